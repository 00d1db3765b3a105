from collections import Counter

import pytest

import longtalk as lt
from longtalk.corpora import sample_replies
from longtalk.errors import LongtalkWarning
from made_up import episode, numbered

EPISODES = [numbered(f"e{i}", 6, 6, 6, 6 + 5 * i) for i in range(4)]


def test_the_draw_is_seeded_even_and_grows_by_adding():
    few, more = sample_replies(EPISODES, 8), sample_replies(EPISODES, 20)
    assert set(Counter(r.episode for r in more).values()) == {5}
    assert {r.key for r in few} < {r.key for r in more}
    assert few == sample_replies(EPISODES, 8) != sample_replies(EPISODES, 8, seed=1)


def test_limits_hold():
    drawn = sample_replies(EPISODES, 12, per_session=3, max_position=3, min_past=12)
    assert list(Counter((r.episode, r.session) for r in drawn).values()) == [3] * 4
    assert all(r.position <= 3 and r.session >= 3 for r in drawn)
    assert {r.session for r in sample_replies(EPISODES, min_past=999)} == {4}
    assert [r.key for r in sample_replies(EPISODES, among={("e1", "D2:2")})] == [("e1", "D2:2")]


def test_shortfalls_are_reported():
    with pytest.warns(LongtalkWarning, match="only 20 qualify"):
        assert len(sample_replies(EPISODES, 99, sessions=[2])) == 20
    with pytest.warns(LongtalkWarning, match="1 replies have no text"):
        assert len(sample_replies([episode("e", ["A: a"], ["A: a", "B: ", "A: b"])])) == 1
    with pytest.raises(lt.LongtalkError, match="earlier session"):
        sample_replies([numbered("e", 9)])
    with pytest.raises(lt.LongtalkError, match="whole number"):
        sample_replies(EPISODES, 0)


def test_a_subset_is_made_up_with_its_earliest_replies_when_the_limits_leave_too_few(sample):
    subset = [r for r in sample[0].replies() if r.position == 3]
    with pytest.warns(UserWarning, match="Only 1 replies of the subset"):
        drawn = sample_replies(sample, 3, sessions=[6], among={r.key for r in subset})
    assert [reply.session for reply in drawn] == [2, 3, 6]
    with pytest.warns(UserWarning, match="latest others"):
        drawn = sample_replies(sample, 3, min_past=999, among={r.key for r in subset})
    assert [reply.session for reply in drawn] == [4, 5, 6]
