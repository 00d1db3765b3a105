import json

import pandas as pd
import pytest

import longtalk as lt
from longtalk.dialogue import Question
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

TALK = "session,speaker,text\n1,Ann,Tea?\n1,Bob,Yes.\n2,Bob,Cake?\n2,Ann,No.\n"
PLAIN = "question,answer\nWho?,Bob\n"
WHO = (Question("Who?", "Bob", "all", ()),)
TABLE = pd.DataFrame(
    [
        ("007", "Which code?", "007", "single-hop", ["D1:2", "D2:1"]),
        ("NA", "Zoë's, or\nnot?", "NA", None, ["D1:1"]),
        ("007", "Which car?", None, "adversarial", []),
    ],
    columns=["episode", "question", "answer", "category", "evidence"],
)
EXPECTED = [
    (
        Question("Which code?", "007", "single-hop", ("D1:2", "D2:1")),
        Question("Which car?", None, "adversarial", ()),
    ),
    (Question("Zoë's, or\nnot?", "NA", "all", ("D1:1",)),),
]
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "csv.gz": lambda path: TABLE.to_csv(path, index=False, sep=";", encoding="utf-8-sig"),
    "tsv": lambda path: TABLE.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "json": lambda path: TABLE.to_json(path, orient="records"),
    "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "parquet": TABLE.to_parquet,
}


@pytest.fixture
def folder(tmp_path):
    """With two episodes, which are named after their files."""
    for name in ("007", "NA"):
        (tmp_path / f"{name}.csv").write_text(TALK)
    return tmp_path


def asked(*source, **options):
    return [episode.questions for episode in lt.load(*source, **options)]


@pytest.mark.parametrize("ending", WRITERS)
def test_a_table_in_the_folder_is_found_in_any_format(folder, ending):
    WRITERS[ending](folder / f"questions.{ending}")
    assert asked(folder) == EXPECTED


def test_a_table_that_is_given_comes_before_one_that_is_found(folder):
    (folder / "questions.csv").write_text(PLAIN)
    assert asked(folder, questions=TABLE) == EXPECTED
    TABLE.to_parquet(folder / "mine.parquet")
    assert asked(folder, questions=folder / "mine.parquet") == EXPECTED
    (folder / "mine.parquet").rename(folder / ".mine.parquet")
    assert asked(folder, questions=pd.read_parquet(folder / ".mine.parquet")) == EXPECTED


def test_a_table_beside_a_file_is_that_files(folder):
    (folder / "NA.questions.csv").write_text(PLAIN)
    assert asked(folder / "NA.csv") == [WHO] and asked(folder / "007.csv") == [()]
    assert asked(folder) == [(), WHO]


def test_conversations_in_a_file_called_questions_stay_conversations(folder):
    (folder / "questions.csv").write_text(TALK)
    assert asked(folder) == [(), (), ()]


def test_a_table_replaces_the_corpus_own_questions(sample):
    table = pd.DataFrame({"episode": [sample[0].id], "question": "Who?", "answer": "Bob"})
    with pytest.warns(LongtalkWarning, match="give way to the table's: 8"):
        assert asked("sample", questions=table) == [WHO, *[()] * 7]


def test_other_headings_a_title_and_short_or_empty_rows_are_read(folder):
    text = "My questions\n\nQuery;Question Type;Gold answer\nWho?;;Bob\n;;\nWhy?\n"
    (folder / "NA.questions.csv").write_text(text)
    assert asked(folder / "NA.csv") == [(*WHO, Question("Why?", None, "all", ()))]


def test_a_record_may_leave_out_its_answer_or_give_a_number(folder):
    records = [{"question": "Why?"}, {"question": "How many?", "answer": 0}]
    (folder / "NA.questions.json").write_text(json.dumps(records))
    assert [question.answer for question in asked(folder / "NA.csv")[0]] == [None, "0"]


@pytest.mark.parametrize("cell", ["D1:1; D9:9,D2:2", "D1:1 D9:9 D2:2 D1:1", "D1:1|D9:9\nD2:2"])
def test_evidence_is_split_and_dead_ids_are_counted(folder, cell):
    table = pd.DataFrame({"question": ["Who?"], "answer": "Bob", "evidence": cell})
    with pytest.warns(LongtalkWarning, match=r"match no utterance, dropped: 1 \(D9:9\)"):
        [(question,)] = asked(folder / "NA.csv", questions=table)
    assert question.evidence == ("D1:1", "D2:2")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("episode,question,answer\nNA,Who?,Bob\n7,Who?,Bob\n", "line 3: the episode is '7'"),
        (PLAIN, "line 2: the episode is ''.*007, NA"),
        ("episode,question,answer\nNA,,Bob\n", "line 2: the question is empty"),
        ("question,solution\nWho?,Bob\n", r"no header with the column\(s\) answer"),
        ('[{"episode": "NA", "question": "Who?", "solution": "Bob"}]', "question and an answer"),
        ('[{"frage": "Who?"}]', "record 1: no question among.*headings question and answer"),
        ("question,answer\n", "no row with a question"),
    ],
)
def test_a_faulty_table_names_the_cause(folder, content, cause):
    (folder / "questions.csv").write_text(content)
    with pytest.raises(lt.LongtalkError, match=rf"questions\.csv.*{cause}"):
        lt.load(folder)


@pytest.mark.parametrize(("given", "cause"), [(["Who?"], "questions must be"), ("gone", "gone")])
def test_a_wrong_argument_is_named(folder, given, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.load(folder, questions=given)
