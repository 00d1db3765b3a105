"""A user's own questions: a table with a question to a row, beside the conversations."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path

from longtalk.corpora import sources
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.sources import File, Options, open_source
from longtalk.corpora.spreadsheet import Cells, Columns, frame_records, is_list, read_delimited
from longtalk.dialogue import Episode, Question
from longtalk.errors import LongtalkError

HEADINGS = {
    name: headings.split()
    for name, headings in {
        "question": "question question_text query q prompt text 質問",
        "answer": "answer gold_answer golden_answer gold reference_answer reference "
        "expected_answer expected correct_answer ground_truth a 正解 回答 答え",
        "episode": f"{' '.join(sources.HEADINGS['episode'])} sample_id",
        "category": "category question_type type kind カテゴリ 種類",
        "evidence": "evidence evidence_ids evidence_id utterance_ids utterance_id dia_ids 根拠",
    }.items()
}
NO_CATEGORY = "all"
_ID = r"D:?(\d{1,9}):(\d{1,9})"
_ADVICE = "A table of questions needs the headings question and answer."


def with_questions(
    episodes: Sequence[Episode],
    tables: Iterable[tuple[object, str]],
    options: Options,
    repairs: Repairs,
    left_out: Container[str] = (),
) -> list[Episode]:
    """The episodes with the tables' questions, in place of any of their own.

    Each table is a path or a DataFrame, with the id of the episode for rows that name none.
    Questions on the chats that are `left_out` are skipped.

    A blank answer means that the conversation does not answer the question. Evidence is a list of
    utterance ids, or text with commas, semicolons or spaces between them.
    """
    by_id, asked = {e.id: e for e in episodes}, defaultdict[str, list[Question]](list)
    ids_of = cache(lambda name: {u.id: u for u in by_id[name].utterances})
    for table, usual in tables:
        for where, cells in _rows(table, options, repairs):
            if (cells.get("episode") or usual) in left_out:
                repairs.note("questions on chats that are left out, skipped")
                continue
            name = _episode_id(cells.get("episode", ""), usual, by_id, where)
            text, category = cells["question"], cells.get("category") or NO_CATEGORY
            evidence = find_evidence([cells.get("evidence", "")], ids_of(name), repairs)
            asked[name].append(Question(text, cells.get("answer") or None, category, evidence))
    for episode in (episode for episode in episodes if episode.questions):
        repairs.note("episodes whose own questions give way to the table's", episode.id)
    return [replace(episode, questions=tuple(asked[episode.id])) for episode in episodes]


def _rows(table: object, options: Options, repairs: Repairs) -> Records:
    """Each question's place, and its cells as text."""
    if isinstance(table, str | PathLike | File):
        file = table if isinstance(table, File) else File(Path(table).expanduser())
        name, columns = str(file.path), Columns(HEADINGS, ["question", "answer"])
        source = open_source(file, options, repairs, columns)
        rows = read_delimited(source.text, columns, repairs)[1] if source.text else source.records
    else:
        name, rows = "questions", frame_records(table, "questions")
    # A record may leave out an answer that it lacks, so long as some record has the field.
    reader, has_answers = Cells(Columns(HEADINGS, ["question"]), repairs, _ADVICE), False
    for where, record in (row for row in rows if row[1] != {}):
        key = reader.headings(record, where).get("evidence")
        if is_list(record.get(key)):
            record = record | {key: ";".join(map(str, record[key]))}
        cells = reader.take(record, where)
        if cells["question"]:
            has_answers |= "answer" in cells
            yield where, cells
        elif any(cells.values()):
            raise LongtalkError(f"{where}: the question is empty. Fill it in, or remove the row.")
    if not has_answers:
        raise LongtalkError(f"{name} has no row with a question and an answer. {_ADVICE}")


def _episode_id(cell: str, usual: str, by_id: dict[str, Episode], where: str) -> str:
    name = cell or (next(iter(by_id)) if len(by_id) == 1 else usual)
    if name in by_id:
        return name
    some = ", ".join(list(by_id)[:5]) + (", ..." if len(by_id) > 5 else "")
    raise LongtalkError(f"{where}: the episode is {cell!r:.60}, but must be one of: {some}.")


def find_evidence(cited: Iterable[str], ids: Collection[str], repairs: Repairs) -> tuple[str, ...]:
    """The `ids` that are cited, however the citations are joined, misspelt or given as ranges."""
    found = []
    for part in (part for entry in cited for part in _split(entry, ids)):
        if part in ids:
            found.append(part)
        elif matches := _spelt_out(part, ids):
            repairs.note("misspelt evidence ids and ranges of them, repaired", part)
            found += matches
        else:
            repairs.note("evidence ids that match no utterance, dropped", f"{part:.40}")
    return tuple(dict.fromkeys(found))


def _split(text: str, ids: Container[str]) -> Iterator[str]:
    """From "D1:2; D1:3", or a list as pandas saves it. A space may also be part of an id."""
    separators = r"[,;|、\n\[\]'\"]|(?<=:\d)\.|(?<=:\d\d)\."
    for part in [text] if text in ids else map(str.strip, re.split(separators, text)):
        yield from [part] if part in ids else re.sub(r"(?<=\d)\s*[-–]\s*", "-", part).split()


def _spelt_out(citation: str, ids: Iterable[str]) -> list[str]:
    """It goes by an id's numbers, which need not be its session's and its place."""
    if not (match := re.fullmatch(rf"{_ID}(?:-(?:D?(\d{{1,9}}):)?(\d{{1,9}}))?", citation)):
        return []
    first = int(match[1]), int(match[2])
    last = int(match[3] or match[1]), int(match[4] or match[2])
    numbered = filter(None, (re.fullmatch(_ID, id) for id in ids))
    return [id[0] for id in numbered if first <= (int(id[1]), int(id[2])) <= last]
