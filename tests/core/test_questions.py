import json
from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest

import longtalk as lt
from longtalk.core import recall, resolve
from longtalk.dialogue import Question
from longtalk.retrieval.hybrid import HELD_OUT, WEIGHTS, Hybrid
from made_up import Scripted, episode

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")


def dated(made, *questions):
    sessions = tuple(replace(s, date=datetime(2023, 5, s.number)) for s in made.sessions)
    return replace(made, sessions=sessions, questions=questions)


OURS = dated(
    episode("a", ["Ann: Nice day.", "Bob: My cat is Zanzibar."], ["Ann: Rain.", "Bob: Alas."]),
    Question("What is the cat called?", "Zanzibar", "single-hop", ("D1:2",)),
    Question("What is the dog called?", None, "adversarial", ()),
)
TALKS = [OURS, dated(episode("b", ["Cy: Tea?", "Di: Please."], ["Cy: Seen the cat?", "Di: No."]))]


def test_answer_pi_is_the_gain_on_the_gold_answer_after_dated_utterances(smol):
    own, twin = lt.measure(TALKS, smol, ["bm25"], task="questions").itertuples()
    head, tail = (
        "A conversation between Ann and Bob.\n\n",
        "Question: What is the cat called?\nAnswer:",
    )
    earlier = "Earlier:\n[1 May 2023] Bob: My cat is Zanzibar.\n\n"
    alone, helped = smol.token_logprobs([(head + e + tail, " Zanzibar") for e in ("", earlier)])
    assert own.pi == pytest.approx((helped - alone).mean(), abs=1e-4) and own.pi > twin.pi + 1
    assert (own.question, own.category, own.recalled) == (1, "single-hop", "D1:2")
    assert (own.answer_overlap, own.evidence_recall) == (1, 1)
    assert (twin.recalled_text, twin.evidence_recall) == ("[2 May 2023] Ann: Seen the cat?", 0)


def test_the_evidence_is_an_oracle_whose_twin_takes_as_many_utterances(tiny, sample):
    rows = lt.measure(sample, tiny, ["evidence"], task="questions", n=16)
    own, twin = rows[::2], rows[1::2]
    assert set(own["evidence_recall"]) == {1} and set(twin["evidence_recall"]) == {0}
    assert list(own["recalled"].str.count(" ")) == list(twin["recalled"].str.count(" "))


def test_a_store_holds_the_whole_episode_sees_only_the_question_and_is_credited_for_quotes(tiny):
    seen = []

    class Spy:
        def add(self, session):
            seen.append(session.number)

        def search(self, query):
            seen.append(query)
            return ["Bob said: my cat is Zanzibar"]

    [row] = lt.measure(TALKS, tiny, [Spy], task="questions", placebo=False).itertuples()
    assert seen[-3:] == [1, 2, "What is the cat called?"] and row.evidence_recall == 1


def test_answers_are_written_for_unanswerable_questions_too_and_scored_by_f1():
    writer = Scripted(lambda body: "Not mentioned" if "dog" in body else "It is Zanzibar")
    rows = lt.generate(TALKS, writer, ["bm25"], task="questions", placebo=False)
    assert list(rows["f1"]) == pytest.approx([0.5, 1])
    assert "Not mentioned" in writer.prompts[0].wording.named_task


def test_the_draw_is_even_seeded_and_grows_by_adding(sample):
    few, more = (lt.sample_questions(sample, n) for n in (8, 24))
    assert set(Counter(item.episode for item in more).values()) == {3}
    assert {i.key for i in few} < {i.key for i in more}
    assert few != lt.sample_questions(sample, 8, seed=1)


def test_locomo_has_its_known_counts_with_and_without_the_audit(locomo):
    options = ({}, {"audited": True}, {"unanswerable": True})
    assert [len(lt.sample_questions(locomo, **o)) for o in options] == [1540, 1441, 1986]


def test_hybrid_ranks_locomos_questions_with_weights_from_other_episodes(tiny_encoder, monkeypatch):
    used, read = [], Hybrid.signals
    monkeypatch.setattr(Hybrid, "signals", lambda it, q: used.append(it.weights) or read(it, q))
    talks = [replace(OURS, id="conv-26"), TALKS[1]]
    for items in (lt.sample_questions(talks), list(talks[0].replies())):
        recall(items, resolve([Hybrid(tiny_encoder)]), lt.Setup(), talks)
    assert used == [HELD_OUT["conv-26"], WEIGHTS] and len(HELD_OUT) == 10


def test_a_file_of_recalls_is_a_condition_that_says_it_has_no_placebo(tiny, tmp_path):
    path = tmp_path / "theirs.jsonl"
    line = {"episode": "a", "question": "What is the cat  called?", "recalled": ["One.", "Two."]}
    path.write_text(json.dumps(line) + "\r\n", encoding="utf-8-sig")
    with pytest.warns(UserWarning, match="theirs was recalled elsewhere, so it has no placebo"):
        rows = lt.measure(TALKS, tiny, [str(path)], task="questions")
    assert rows[["condition", "recalled_text"]].to_numpy().tolist() == [["theirs", "One.\nTwo."]]
    with pytest.raises(lt.LongtalkError, match="no recall for any of these replies"):
        lt.measure(TALKS, tiny, [path])
    path.write_text(json.dumps({"episode": "a", "question": "Q"}))
    with pytest.raises(lt.LongtalkError, match="recalled: Field required"):
        resolve([path])
