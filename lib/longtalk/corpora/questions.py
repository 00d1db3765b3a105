"""A user's own questions: a table with a question to a row, beside the conversations."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from longtalk.corpora import options
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.sources import File, open_source
from longtalk.corpora.spreadsheet import Columns, read_delimited
from longtalk.dialogue import Episode, Question
from longtalk.errors import LongtalkError

HEADINGS = {
    name: headings.split()
    for name, headings in {
        "question": "question question_text query q prompt text 質問",
        "answer": "answer gold_answer golden_answer gold reference_answer reference "
        "expected_answer expected correct_answer ground_truth a 正解 回答 答え",
        "episode": f"{' '.join(options.HEADINGS['episode'])} sample_id",
        "category": "category question_type type kind カテゴリ 種類",
        "evidence": "evidence evidence_ids evidence_id utterance_ids utterance_id dia_ids 根拠",
    }.items()
}
NO_CATEGORY = "all"
_ADVICE = "A table of questions needs the headings question and answer."


def with_questions(
    episodes: Sequence[Episode],
    tables: Iterable[tuple[Any, str]],
    encoding: str | None,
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
    ids_of = cache(lambda name: {u.id for u in by_id[name].utterances})
    seen = set[tuple[str, str]]()
    for table, usual in tables:
        for where, cells, cited in _rows(table, encoding, repairs):
            if (cells.get("episode") or usual) in left_out:
                repairs.note("questions on chats that are left out, skipped")
                continue
            name = _episode_id(cells.get("episode", ""), usual, by_id, where)
            text, category = cells["question"], cells.get("category") or NO_CATEGORY
            if (name, text) in seen:
                repairs.note("repeated questions, kept", where)
            seen.add((name, text))
            evidence = tuple(dict.fromkeys(_evidence(cited, ids_of(name), where, repairs)))
            asked[name].append(Question(text, cells.get("answer") or None, category, evidence))
    for episode in (episode for episode in episodes if episode.questions):
        repairs.note("episodes whose own questions give way to the table's", episode.id)
    return [replace(episode, questions=tuple(asked[episode.id])) for episode in episodes]


def _records(table: Any, encoding: str | None, repairs: Repairs) -> tuple[str, Records]:
    """The table's name and its rows."""
    if not isinstance(table, str | PathLike | File):
        import pandas as pd  # slow to import

        from longtalk.corpora.frames import frame_records

        if not isinstance(table, pd.DataFrame):
            raise LongtalkError(f"questions must be a path or a DataFrame, not {table!r:.80}.")
        return "questions", frame_records(table, "questions")
    file = table if isinstance(table, File) else File(Path(table).expanduser())
    columns = Columns(HEADINGS, ["question", "answer"])
    source = open_source(file, encoding, repairs, columns)
    if source.text is None:
        return str(file.path), source.records
    return str(file.path), read_delimited(source.text, columns, repairs)[1]


def _rows(
    table: Any, encoding: str | None, repairs: Repairs
) -> Iterator[tuple[str, dict[str, str], Any]]:
    """Each question's place, its cells as text, and its evidence as it stands."""
    name, records = _records(table, encoding, repairs)
    # A record may leave out an answer that it lacks, so long as some record has the field.
    reader, has_answers = options.Cells(Columns(HEADINGS, ["question"]), repairs, _ADVICE), False
    for where, record in records:
        if isinstance(record, dict) and not record:
            continue
        values = {key: record[heading] for key, heading in reader.headings(record, where).items()}
        cited = values.pop("evidence", None)
        cells = {key: options.as_cell(value, key, where) for key, value in values.items()}
        if cells["question"]:
            has_answers |= "answer" in cells
            yield where, cells, cited
        elif cells.get("answer"):
            raise LongtalkError(f"{where}: the question is empty. Fill it in, or remove the row.")
        else:
            repairs.note("rows without question and answer, skipped", where)
    if not has_answers:
        raise LongtalkError(f"{name} has no row with a question and an answer. {_ADVICE}")


def _episode_id(cell: str, usual: str, by_id: dict[str, Episode], where: str) -> str:
    name = cell or (next(iter(by_id)) if len(by_id) == 1 else usual)
    if name in by_id:
        return name
    cause = f"there is no episode {cell!r:.60}" if cell else "the question names no episode"
    some = ", ".join(list(by_id)[:5]) + (", ..." if len(by_id) > 5 else "")
    raise LongtalkError(f"{where}: {cause}. Its episode column must hold one of: {some}.")


def _evidence(cited: Any, ids: set[str], where: str, repairs: Repairs) -> Iterator[str]:
    listed = isinstance(cited, Iterable) and not isinstance(cited, str | bytes | dict)
    for entry in cited if listed else [cited]:
        for id in _split(options.as_cell(entry, "evidence", where), ids):
            if id in ids:
                yield id
            else:
                repairs.note("evidence ids that match no utterance, dropped", f"{id:.40}")


def _split(text: str, ids: set[str]) -> Iterator[str]:
    """From "D1:2; D1:3", or a list as pandas saves it. A space may also be part of an id."""
    for part in [text] if text in ids else re.split(r"[,;|、\n\[\]'\"]", text):
        yield from [part.strip()] if part.strip() in ids else part.split()
