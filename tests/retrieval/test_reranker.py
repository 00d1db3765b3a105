import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import longtalk as lt
from longtalk.core.ranking import score_candidates
from longtalk.lm.training import Training
from longtalk.memory.saved import save_system
from longtalk.retrieval import Dense, Reranker
from longtalk.retrieval.reranker import train_reranker
from longtalk.retrieval.training import Pool
from made_up import episode

BRIEF = Training(epochs=6, batch_size=4, learning_rate=0.03, max_length=32)


def talks(count, seed):
    """No word is common. The replier opens with a word of one past turn, which the query lacks."""
    rng, made = random.Random(seed), []
    for n in range(count):
        words = [f"w{number}" for number in rng.sample(range(10**5, 10**6), 10)]
        past = [f"{'AB'[place % 2]}: {word}" for place, word in enumerate(words[:8])]
        now = [f"B: {rng.choice(words[:8])}", f"A: {words[8]}", f"B: {words[9]}"]
        made.append(episode(f"e{seed}-{n}", past, now))
    return made


def pools_of(episodes):
    replies = [list(e.replies())[-1] for e in episodes]
    held = [[float(r.context[0].text in t.text) for t in r.candidates()] for r in replies]
    return [Pool(r, (*r.candidates(),), (*own,)) for r, own in zip(replies, held, strict=True)]


def train(folder, encoder, settings=BRIEF, temperature=0.1):
    episodes, encoder = talks(24, 0), Dense(encoder)
    saved = train_reranker(pools_of(episodes), episodes, encoder, folder, settings, temperature)
    return Reranker(saved, encoder)


@pytest.fixture(scope="module")
def reranker(tiny_encoder, tmp_path_factory):
    return train(tmp_path_factory.mktemp("reranker") / "r", tiny_encoder)


def test_it_learns_what_no_signal_shows(reranker):
    pools = pools_of(talks(30, 1))
    scores = score_candidates(reranker, [pool.reply for pool in pools])
    assert np.mean([p.labels[own.argmax()] for p, own in zip(pools, scores, strict=True)]) > 0.9


def test_a_seed_decides_it(reranker, tiny_encoder, tmp_path):
    replies = [pool.reply for pool in pools_of(talks(2, 1))]
    again = train(tmp_path / "again", tiny_encoder)
    other = train(tmp_path / "other", tiny_encoder, replace(BRIEF, seed=1))
    first, *found = (score_candidates(one, replies) for one in (reranker, again, other))
    assert [np.array_equal(first, scores) for scores in found] == [True, False]


def test_it_is_not_measured_on_its_own_episodes(reranker, tiny):
    with pytest.raises(lt.LongtalkError, match="All of these episodes were in the training"):
        lt.measure(talks(24, 0), tiny, [reranker], n=2)


def test_its_system_can_be_moved_and_talked_to(reranker, tiny, tmp_path):
    save_system(lt.core.System("reranker", tiny, reranker), tmp_path / "saved")
    chat = lt.Chat(shutil.move(tmp_path / "saved", tmp_path / "moved"), ["A", "B"])
    for place, word in enumerate(["w111111", "w222222", "w333333", "w444444", "w555555", "w6"]):
        chat.say("AB"[place % 2], word)
    chat.end_session()
    chat.say("B", "w444444")
    chat.say("A", "w777777")
    chat.reply("B")
    assert "w333333" in str(chat.recalled) and "w111111" not in str(chat.recalled)


def test_bad_input_is_refused(tiny_encoder, tmp_path):
    with pytest.raises(lt.LongtalkError, match="temperature must be"):
        train(tmp_path / "r", tiny_encoder, temperature=0)
    with pytest.raises(lt.LongtalkError, match="holds no reranker"):
        Reranker(tiny_encoder, Dense(tiny_encoder))
