import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import select
from longtalk.analysis.select_rule import Cover, find_threshold, key_word, words_of
from longtalk.core.experiment import System
from longtalk.core.placebo import Strangers
from longtalk.core.scoring import Scored
from longtalk.corpora import sample_replies
from made_up import episode, numbered

PLANTED = [
    episode(
        "a",
        ["Ann: What is your cat called, Bart?", "Bartholomew: Zanzibar."],
        ["Ann: Nice day.", "Bartholomew: It is."],
        ["Bartholomew: Hello.", "Ann: Hi Bart!", "Bartholomew: My cat Zanzibar is ill."],
    ),
    episode("b", ["Cy: Tea?", "Di: Please.", "Cy: Milk?", "Di: No."]),
]


@pytest.fixture(scope="module")
def planted(smol):
    return select.select_replies(PLANTED, smol)


def test_a_planted_callback_is_selected_with_its_evidence_and_a_nickname_is_not(planted):
    assert list(planted["selected"]) == [False, False, True] and not planted["mirror"].any()
    row = planted.iloc[-1]
    assert (row["evidence"], row["distance"], row["confirmed"]) == ("D1:2", 2, True)
    assert PLANTED[0].utterances[-1].text[row["word_start"] : row["word_end"]] == "Zanzibar"


def test_saved_labels_read_back_whole_and_only_for_the_same_text(planted, tmp_path):
    select.save_selection(planted, tmp_path / "s.csv", PLANTED)
    read = select.read_selection(tmp_path / "s.csv", PLANTED)
    pd.testing.assert_frame_equal(read, planted)
    assert read.attrs == planted.attrs and "Zanzibar" not in (tmp_path / "s.csv").read_text()
    assert select.read_selection(tmp_path / "s.csv", [numbered("a", 2, 2, 3)]) is None
    with pytest.raises(lt.LongtalkError, match="1 replies of these episodes have no label"):
        select.save_selection(planted[1:], tmp_path / "part.csv", PLANTED)


@pytest.mark.parametrize("seed", range(4))
def test_the_subsets_placebo_is_never_the_stranger_that_selected(seed):
    episodes = [numbered(f"e{i}", 2 + i, 2 + i, 2, speakers=(f"A{i}", f"B{i}")) for i in range(7)]
    rules = Strangers.of_select(episodes)
    fair = select.strangers_for("select", episodes, seed)

    def lenders(strangers, reply):
        return {u.text[:2] for session in strangers.swap(reply).past for u in session.utterances}

    assert all(lenders(rules, r).isdisjoint(lenders(fair, r)) for r in sample_replies(episodes))


def test_a_model_does_not_score_its_own_picks(smol, tiny, planted):
    with pytest.raises(lt.LongtalkError, match="selected these replies"):
        select.subset_keys("select", PLANTED, smol, selector=smol)
    for keys in (
        select.subset_keys("select", PLANTED, tiny),
        select.subset_keys("select", PLANTED, tiny, with_evidence=True, to_score=False),
        select.keys_of(planted.query("selected")),
    ):
        picks = sample_replies(PLANTED, among=keys)
        assert len(lt.measure(PLANTED, tiny, ["none"], items=picks)) == 1
        for lm, condition in [(smol, "none"), (tiny, System("theirs", smol))]:
            for experiment in (lt.measure, lt.generate):
                with pytest.raises(lt.LongtalkError, match="with another model"):
                    experiment(PLANTED, lm, [condition], items=picks)


def test_the_model_behind_locomos_labels_may_count_them_but_not_score_them(locomo, smol):
    assert select.subset_keys("select", locomo, smol, to_score=False)
    with pytest.raises(lt.LongtalkError, match="SmolLM2-135M selected these replies"):
        select.subset_keys("select_v2", locomo, smol)


def test_the_subset_is_computed_on_another_corpus(smol, tiny, planted):
    assert select.subset_keys("select", PLANTED, tiny) == {("a", "D3:3")}
    assert select.subset_keys("select", PLANTED, tiny, with_evidence=True) == {
        ("a", "D3:3"),
        ("a", "D1:2"),
    }
    assert select.subset_keys("all", PLANTED, smol) is None
    with pytest.raises(lt.LongtalkError, match="Did you mean 'select'"):
        select.subset_keys("selected", PLANTED, smol)


def test_a_words_margin_is_over_the_better_of_no_past_and_the_other_past():
    words = list(words_of([" Mel", " ka", "yak", ",", " tea"], {"mel"}))
    assert [(w.text, w.start, w.tokens) for w in words] == [
        ("kayak", 4, slice(1, 3)),
        ("tea", 11, slice(4, 5)),
    ]
    alone, own, stranger = [-9, -6, -5, -9, -4], [0, -2, -1, 0, -6], [-9, -3, -7, -9, -2]
    scored = Scored(np.array(alone), np.array([own, stranger]), 0)
    assert [key_word(scored, words, past) for past in (0, 1)] == [(1 + 4, words[0]), (2, words[1])]


@pytest.mark.parametrize(
    ("mirror", "expected"), [([3.1, 3.1], 3), ([3.1, 3.4, 3.4, 3.6], 3.5), ([9] * 3, 9)]
)
def test_the_threshold_is_the_lowest_step_with_a_fifth_as_many_mirrored(mirror, expected):
    table = pd.DataFrame({"margin": [5.0] * 10, "mirror_margin": mirror + [0] * (10 - len(mirror))})
    assert find_threshold(table) == expected


def test_the_cover_takes_each_rare_word_once_and_no_names(tiny):
    past = [
        "A: kayak trip",
        "B: kayak trip",
        "A: Mel here",
        "B: oboe solo",
        "A: good day",
        "B: good day",
    ]
    talk = episode("e", past, ["A: good", "B: Mel, a good kayak and an oboe"])
    cover = Cover([talk], tiny, budget=16, language="en")
    cover.names["e"] = {"mel"}
    picked = cover(next(talk.replies()))
    assert [u.text for u in picked] == ["kayak trip", "oboe solo"]


def test_controls_match_episode_and_position_and_are_unselected():
    episodes = [numbered(f"e{i}", 2, 6, 6, 6) for i in range(2)]
    replies = sample_replies(episodes)
    chosen = [r for r in replies if (r.session, r.position) in {(2, 1), (3, 1), (3, 4)}]
    labels = pd.DataFrame(
        [(*r.key, r in chosen) for r in replies], columns=["episode", "reply", "selected"]
    )
    controls = select.matched_controls(chosen, labels, episodes)
    assert len({r.key for r in controls} - {r.key for r in chosen}) == 6
    assert [r.episode for r in controls] == [r.episode for r in chosen]
    assert [r.position for r in controls] == [1, 2, 4] * 2


def test_saved_labels_are_used_in_place_of_a_model(planted, tmp_path, monkeypatch):
    select.save_selection(planted, tmp_path / "s.csv", PLANTED)
    monkeypatch.setattr(select, "bundled", lambda _: tmp_path / "s.csv")
    labels = select.selection(PLANTED[:1], lm=None)
    assert labels.attrs["shipped"] and set(labels["episode"]) == {"a"}


def test_the_shipped_labels_cover_locomo_follow_their_rule_and_need_no_model(locomo, tiny):
    labels = select.selection(locomo, lm=None)
    replies = {reply.key: reply for reply in sample_replies(locomo)}
    assert select.keys_of(labels) == replies.keys() and len(labels) == 5396
    threshold = find_threshold(labels)
    assert labels.attrs["threshold"] == threshold
    assert labels["selected"].equals(labels["margin"] > threshold)
    assert labels["mirror"].equals(labels["mirror_margin"] > threshold)
    chosen = labels[labels["selected"]]
    for row in chosen.itertuples():
        session = replies[row.episode, row.reply].past[-row.distance]
        assert row.evidence in [utterance.id for utterance in session.utterances]
    assert select.subset_keys("select", locomo, tiny) == select.keys_of(chosen)
