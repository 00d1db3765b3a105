import random
import shutil
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.losses import TripletDistanceMetric, TripletLoss

import longtalk as lt
from longtalk.core import resolve
from longtalk.core.ranking import score_candidates
from longtalk.lm.training import Training, prepare
from longtalk.retrieval import Dense, training
from longtalk.retrieval.training import Pool, session_triplets, triplet_loss
from made_up import episode, numbered

BRIEF = Training(epochs=4, batch_size=8, micro_batch=8, learning_rate=0.01, max_length=32)
FILLER = ["red", "blue", "old", "new", "big", "small", "warm", "cold", "fast", "slow", "dry", "wet"]
TOPICS = ["kite", "boat", "cake", "piano"]


def talks(count, seed):
    """Each session has one topic, drowned in other words. The last takes up an earlier one's."""
    rng = random.Random(seed)

    def session(topic):
        return [f"{who}: {' '.join(rng.sample(FILLER, 5))} {topic}" for who in ("Ann", "Bob") * 2]

    orders = (rng.sample(TOPICS, 4) for _ in range(count))
    return [episode(f"e{n}", *map(session, [*o, rng.choice(o)])) for n, o in enumerate(orders)]


def train_keynext(episodes, encoder, folder, settings):
    return Dense(str(training.train_keynext(episodes, Dense(encoder), folder, settings, None)))


def train_retriever(pools, encoder, folder, settings):
    return Dense(str(training.train_retriever(pools, Dense(encoder), folder, settings)))


def last_replies(episodes):
    return [list(e.replies())[-1] for e in episodes]


def cake_pools(count, seed):
    pools = [(r, tuple(r.candidates()[::2])) for r in last_replies(talks(count, seed))]
    return [Pool(r, turns, tuple(float("cake" in t.text) for t in turns)) for r, turns in pools]


def firsts(retriever, replies):
    scores = score_candidates(retriever, replies)
    return [r.candidates()[own.argmax()].text for r, own in zip(replies, scores, strict=True)]


def plain_loss(model, pools):
    """By sentence-transformers' own loss, on each pair of keys in turn."""
    dot = model.similarity_fn_name == "dot"
    metric = (lambda x, y: -(x * y).sum(1)) if dot else TripletDistanceMetric.EUCLIDEAN
    hinge, means = TripletLoss(model, metric, triplet_margin=1), []
    for (query, *keys), labels in pools:
        labelled = permutations(zip(keys, labels, strict=True), 2)
        triplets = [(query, one, other) for (one, a), (other, b) in labelled if a > b]
        columns = [model.preprocess(list(column)) for column in zip(*triplets, strict=True)]
        means.append(hinge(columns, None))
    return torch.stack(means).mean()


@pytest.mark.parametrize("similarity", ["dot", "euclidean"])
def test_gradients_equal_those_of_sentence_transformers(tiny_encoder, similarity):
    """With texts of unlike length, equal labels, pools of two sizes and a text in both."""
    pools = [(["kite", "boat " * 20, "cake", "red piano"], [0.1, -0.2, 0.1])]
    pools += [(["cake", "old", "kite wet"], [1, 0])]
    ours, plain = (SentenceTransformer(tiny_encoder, similarity_fn_name=similarity) for _ in "ab")
    losses = triplet_loss(prepare(ours).eval(), pools), plain_loss(plain.eval(), pools)
    sum(losses).backward()
    assert losses[0].item() == pytest.approx(losses[1].item(), abs=1e-4) and losses[0] > 0
    found, expected = (
        torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])
        for model in (ours, plain)
    )
    assert (found - expected).norm() < 1e-3 * expected.norm()


def test_a_triplet_is_one_speakers_with_the_negative_from_an_earlier_session():
    triplets = session_triplets([numbered("e", 4, 4, 4)])
    assert len(triplets) == 8 and len(session_triplets([numbered("e", 4, 4, 4)], 3)) == 3
    for query, positive, negative in triplets:  # each reads as `es2u0`
        assert query != positive and query[2] == positive[2] > negative[2]
        assert len({int(text[4]) % 2 for text in (query, positive, negative)}) == 1


def test_a_positive_is_never_its_own_negative(tiny_encoder, tmp_path):
    talk = episode("e", ["A: Hi", "B: Hi", "A: Tea"], ["A: Hi", "B: Hi", "A: Hi", "A: Cake"])
    assert sorted(session_triplets([talk])) == [("Cake", "Hi", "Tea"), ("Hi", "Cake", "Tea")]
    [pool] = cake_pools(1, 0)
    twice = Pool(pool.reply, pool.turns[:1] * 2, (0.1, 0.2))
    with pytest.raises(lt.LongtalkError, match="nothing to train"):
        train_retriever([twice], tiny_encoder, tmp_path / "r", BRIEF)


@pytest.fixture(scope="module")
def keynext(tiny_encoder, tmp_path_factory):
    episodes = [replace(e, sessions=e.sessions[:4]) for e in talks(16, 0)]
    return train_keynext(episodes, tiny_encoder, tmp_path_factory.mktemp("r") / "keynext", BRIEF)


def test_keynext_learns_what_holds_a_session_together(tiny_encoder, keynext):
    replies = last_replies(talks(40, 1))
    topics = [reply.utterance.text.split()[-1] for reply in replies]
    before, after = (
        np.mean([t in text for t, text in zip(topics, firsts(r, replies), strict=True)])
        for r in (Dense(tiny_encoder), keynext)
    )
    assert before < 0.7 and after > 0.9


def test_a_retriever_that_is_trained_again_is_kept(tiny_encoder, keynext, tmp_path):
    folder = shutil.copytree(keynext.checkpoint.source, tmp_path / "keynext")
    with pytest.warns(UserWarning, match="is kept as"):
        again = train_keynext(talks(2, 0), tiny_encoder, folder, replace(BRIEF, epochs=1))
    [kept] = tmp_path.glob("keynext.earlier-*")
    assert Dense(str(kept)).checkpoint.revision == keynext.checkpoint.revision
    assert again.checkpoint.revision != keynext.checkpoint.revision


def test_keynext_is_the_distance_to_the_cue_in_plain_sentence_transformers_too(keynext):
    talk = episode("e", ["B: kite", "A: boat", "B: cake"], ["A: piano", "B: old"])
    [reply] = talk.replies()
    plain = SentenceTransformer(keynext.checkpoint.source)
    expected = plain.similarity(plain.encode(["piano"]), plain.encode(["kite", "boat"]))[0]
    [(name, named)] = resolve([keynext.checkpoint.source]).items()
    assert name == "keynext" and (expected < 0).all()
    assert score_candidates(named.ranker, [reply])[0] == pytest.approx(expected.numpy(), abs=1e-4)


def test_a_retriever_learns_planted_labels(tiny_encoder, tmp_path):
    pools = cake_pools(48, 0)
    pools[0] = Pool(pools[0].reply, pools[0].turns[:2], (1.0, 0.0))  # a narrower one
    trained = train_retriever(pools, tiny_encoder, tmp_path / "r", BRIEF)
    replies = last_replies(talks(30, 1))
    before, after = (
        np.mean(["cake" in text for text in firsts(r, replies)])
        for r in (Dense(tiny_encoder), trained)
    )
    assert before < 0.6 and after > 0.9

    plain, reply = SentenceTransformer(str(tmp_path / "r")), replies[0]
    texts = [reply.context[-1].content], [turn.text for turn in reply.candidates()]
    expected = plain.similarity(*map(plain.encode, texts))[0].numpy()
    assert score_candidates(trained, [reply])[0] == pytest.approx(expected, abs=1e-3)
    assert not [f for f in (tmp_path / "r").rglob("*.json") if "Ann:" in f.read_text("utf-8")]


def test_a_killed_run_resumes_to_the_same_retriever(tiny_encoder, tmp_path, killed_at):
    pools = cake_pools(16, 0)
    settings = replace(BRIEF, epochs=3, micro_batch=4, checkpoint_seconds=0)
    whole = train_retriever(pools, tiny_encoder, tmp_path / "whole", settings)
    with killed_at(4):
        train_retriever(pools, tiny_encoder, tmp_path / "cut", settings)
    with killed_at(None) as steps:
        resumed = train_retriever(pools, tiny_encoder, tmp_path / "cut", settings)
    assert steps == [4, 5, 6]
    assert np.array_equal(resumed.embed(TOPICS, query=True), whole.embed(TOPICS, query=True))


def test_a_trained_retrievers_bare_name_says_where_to_find_it():
    with pytest.raises(lt.LongtalkError, match="Notebooks 07 to 10 write those"):
        resolve(["proposed"])


def test_an_encoder_learns_the_same_in_smaller_passes_with_checkpointing(
    tiny_encoder, tmp_path, monkeypatch
):
    pools = cake_pools(8, 0)

    def short_of_memory(model, some):
        if len(some) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        assert model[0].auto_model.is_activation_checkpointing
        return triplet_loss(model, some)

    # Other passes would draw other dropout masks.
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, *_, **__: x)
    attend = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        torch.nn.functional,
        "scaled_dot_product_attention",
        lambda *given, **options: attend(*given, **options | {"dropout_p": 0.0}),
    )
    whole = train_retriever(pools, tiny_encoder, tmp_path / "whole", BRIEF)
    monkeypatch.setattr(training, "triplet_loss", short_of_memory)
    lean = replace(BRIEF, gradient_checkpointing=True)
    with pytest.warns(UserWarning, match="ran out of memory"):
        parts = train_retriever(pools, tiny_encoder, tmp_path / "parts", lean)
    losses = [one.checkpoint.record["losses"] for one in (whole, parts)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-3) and losses[0][-1] < losses[0][0]
