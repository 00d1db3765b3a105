from dataclasses import replace

import pytest

import longtalk as lt
from longtalk import corpora
from longtalk.analysis import memory
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.memory import Annotator
from longtalk.memory.annotate import ClauseSplitter, PromptedSplitter
from made_up import Scripted, numbered
from servers import asked, completion

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


def answer(body):
    """Extracts one compound memory, splits it, and labels a session's first line alone."""
    if "Last to speak" in body:
        return (
            "1, 2" if body.split("Conversation:\n")[1].split("\n\n")[0].count("\n") == 0 else "none"
        )
    if body.startswith("They"):
        return "- They rowed.\n- They sank."
    return "shared memory: They rowed and sank."


@pytest.fixture(scope="module")
def episodes():
    return lt.load("sample_screenplay")


def test_a_screenplay_becomes_a_corpus_that_the_memory_notebooks_read(episodes, tmp_path):
    annotated = Annotator.prompted(Scripted(answer)).annotate(episodes)
    divided = corpora.divide(annotated, 0.1, 0.1)
    assert memory.save_corpus(divided, tmp_path / "corpus")["episodes"].tolist() == [4, 1, 1]
    read = lt.load(tmp_path / "corpus")
    assert {e.id: e.split for e in read} == {e.id: e.split for e in divided}
    for session in (session for episode in read for session in episode.sessions):
        first, *rest = session.utterances
        assert sorted(first.labels) == ["They rowed.", "They sank."]
        assert not any(u.labels for u in rest)
        assert {(m.kind, m.evidence) for m in session.memories} == {("shared_memory", (first.id,))}
    splits = corpora.split_episodes(read, 0.1, 0.4)
    assert [{e.split for e in part} for part in (splits.train, splits.dev, splits.test)] == [
        {"train"},
        {"valid"},
        {"test"},
    ]


def test_an_interrupted_annotation_asks_only_what_is_missing(episodes, mock, tmp_path):
    def annotate():
        model = lt.Endpoint("m", mock.url, cache=tmp_path / "cache", concurrency=1, retries=0)
        return Annotator.prompted(model).annotate(episodes[:1])

    def working(body):
        return completion(answer(asked(body)))

    mock.answer = lambda body: working(body) if len(mock.bodies) <= 8 else (500, {})
    with pytest.raises(LongtalkError, match="HTTP 500"):
        annotate()
    mock.answer = working
    assert annotate() == Annotator.prompted(Scripted(answer)).annotate(episodes[:1])
    questions = [asked(body) for body in mock.bodies]
    assert len(questions) == len(set(questions)) + 1


@pytest.mark.parametrize("reply", ["", "Here:\n- Ann rows.", "- Ann rows.\n- Ann sw"])
def test_a_memory_stays_whole_after_an_unreadable_split(reply):
    splitter, text = PromptedSplitter(Scripted(reply)), "Ann rows and swims."
    assert splitter.split([Memory(text, "persona", "Ann")]) == [[text]]
    assert splitter.unreadable == 1


def test_the_rule_cuts_only_where_the_owner_begins_a_clause():
    text = "Ann rows, and Ann likes salt and pepper. Ann is called Dr. Ann; Anna is not."
    assert ClauseSplitter().split([Memory(text, "persona", "Ann")]) == [
        ["Ann rows.", "Ann likes salt and pepper.", "Ann is called Dr. Ann; Anna is not."]
    ]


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
