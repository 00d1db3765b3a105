import warnings
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora import TooFewEpisodes, split_episodes
from made_up import episode, numbered

ROLES = [numbered(f"e{n}", 2, 2, speakers=("user", "assistant")) for n in range(20)]


def ids(part):
    return {e.id for e in part}


def test_the_parts_have_their_shares_and_no_episode_in_common():
    splits = split_episodes(ROLES, dev=0.1, test=0.2)
    assert list(splits.sizes()["episodes"]) == [14, 7, 7, 2, 4]
    parts = [ids(part) for part in (splits.half_a, splits.half_b, splits.dev, splits.test)]
    assert set().union(*parts) == ids(ROLES) and parts[0] | parts[1] == ids(splits.train)


def test_the_seed_decides_and_the_episodes_order_does_not():
    first = ids(split_episodes(ROLES).test)
    assert first == ids(split_episodes(ROLES[::-1]).test) != ids(split_episodes(ROLES, seed=1).test)


@given(
    st.sets(st.frozensets(st.integers(0, 39), min_size=2, max_size=2), min_size=20),
    st.integers(0, 9),
)
def test_nobody_is_in_two_parts(pairs, seed):
    talks = [
        numbered(f"e{n}", 2, 2, speakers=[f"P{person}" for person in pair])
        for n, pair in enumerate(sorted(map(sorted, pairs)))
    ]
    busy = {
        s for e in talks for s in e.speakers if sum(s in t.speakers for t in talks) > len(talks) / 2
    }
    with warnings.catch_warnings(action="ignore"):
        try:
            splits = split_episodes(talks, seed=seed)
        except TooFewEpisodes:
            return
    parts = (splits.half_a, splits.half_b, splits.dev, splits.test)
    for one, other in [*combinations(parts, 2), (splits.train, splits.dev + splits.test)]:
        people = [{s for e in part for s in e.speakers} - busy for part in (one, other)]
        assert one and other and people[0].isdisjoint(people[1]) and ids(one).isdisjoint(ids(other))


def test_a_chain_of_acquaintances_is_cut_and_the_loss_is_reported():
    talks = [numbered(f"e{n}", 2, 2, speakers=(f"P{n}", f"P{n + 1}")) for n in range(30)]
    with pytest.warns(UserWarning, match="would bridge"):
        splits = split_episodes(talks)
    assert len(splits.test) == 6 and len(splits.train) >= 17


@pytest.mark.parametrize("seed", range(8))
def test_episodes_that_share_a_session_stay_together(seed):
    shared = ["user: " + "la " * 80, "assistant: Yes."]
    twins = [episode(name, shared, ["user: Hi", f"assistant: {name}"]) for name in ("x", "y")]
    splits = split_episodes([*ROLES, *twins], seed=seed)
    assert all(len(ids(part) & {"x", "y"}) in (0, 2) for part in vars(splits).values())


def test_too_few_episodes_and_wrong_shares_are_refused():
    with pytest.raises(TooFewEpisodes, match="four groups"):
        split_episodes(ROLES[:3])
    with pytest.raises(lt.LongtalkError, match="sum to less than 1"):
        split_episodes(ROLES, 0.5, 0.5)
    with pytest.warns(UserWarning, match="1 episodes have no reply with a past"):
        assert "lone" not in ids(split_episodes([*ROLES, numbered("lone", 4)]).train)
