from dataclasses import replace

import pytest

import longtalk as lt
from longtalk import corpora
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkWarning
from longtalk.memory import PromptedSplitter
from made_up import Scripted, numbered

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


@pytest.fixture(scope="module")
def episodes():
    return lt.load("sample_screenplay")


@pytest.mark.parametrize("reply", ["", "Here:\n- Ann rows.", "- Ann rows.\n- Ann sw"])
def test_a_memory_stays_whole_after_an_unreadable_split(reply):
    splitter, text = PromptedSplitter(Scripted(reply)), "Ann rows and swims."
    assert splitter.split([Memory(text, "persona", "Ann")]) == [[text]]
    assert splitter.unreadable == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_split_by_film_keeps_each_film_whole_and_loses_nothing(seed):
    episodes = [replace(numbered(f"e{n}", 2, 2), film=f"f{n % 7}") for n in range(30)]
    divided = corpora.divide(episodes, 0.1, 0.1, by_film=True, seed=seed)
    assert [e.id for e in divided] == [e.id for e in episodes]
    assert len({(e.film, e.split) for e in divided}) == 7
    assert sorted({e.split for e in divided}) == ["test", "train", "valid"]


def test_one_film_cannot_be_split_by_film(episodes):
    with pytest.warns(LongtalkWarning, match="1 film.* cannot be split"):
        assert {e.split for e in corpora.divide(episodes, 0.1, 0.1, by_film=True)} == {"train"}
