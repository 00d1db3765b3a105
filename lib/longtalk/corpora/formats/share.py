"""SHARE (Kim et al. 2025): pairs of film characters, with memories and labelled utterances."""

import ast
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from pydantic import ConfigDict, RootModel

from longtalk.corpora.download import HubFiles
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import utterance_id, with_unique_ids
from longtalk.corpora.sources import Source, unpacked
from longtalk.dialogue import Episode, Memory, MemoryKind, Session, Utterance, one_line
from longtalk.errors import LongtalkError
from longtalk.files import replace_text

DATASET = "eunwoneunwon/SHARE"
FILES = ("train.json", "valid.json", "test.json")
NO_MEMORY = "Everyday Language"
OWN: dict[MemoryKind, str] = {"persona": "'s persona", "personal_event": "'s temporary event"}
JOINT: dict[MemoryKind, str] = {"shared_memory": "Shared memory", "mutual_event": "Mutual event"}
# The paper's labelling prompt has the model name a memory's list after it: "(Ann's persona)".
_LIST_NAME = re.compile(r"\((?=[^()]*(?:persona|tempor|shared|mutual))[^()]*\)[.\s]*$", re.I)


class _ShareLine(Model):
    speaker: str
    text: str
    label: list[str] | str | None = None


class _ShareSession(Model):
    model_config = ConfigDict(extra="allow")  # the memory lists, named after the speakers
    session: int = 0
    dialogues: list[_ShareLine]


class _SharePair(Model):
    movie: str = ""
    dialogue: list[_ShareSession]


def recognises(source: Source) -> bool:
    pairs = source.document.items() if isinstance(source.document, dict) else ()
    return any(str(k).startswith("(") and isinstance(v, dict) and "dialogue" in v for k, v in pairs)


def read(source: Source) -> Iterator[Episode]:
    path = unpacked(source.path)
    pairs = validate(RootModel[dict[str, _SharePair]], source.document, str(path))
    for key, record in pairs.root.items():
        episode = _episode(_names(key, path), record, source.repairs)
        yield replace(episode, split=path.stem) if path.name in FILES else episode


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """Namesakes are told apart by content, so that no id depends on the order of the files."""
    namesakes, episodes = Counter(episode.id for episode in parts), []
    for episode in parts:
        if namesakes[id := episode.id] > 1:
            repairs.note("episodes with another's film and pair, kept apart", id)
            content = json.dumps([[u.line for u in s.utterances] for s in episode.sessions])
            id += f" {hashlib.sha256(content.encode()).hexdigest()[:6]}"
        episodes.append(replace(episode, id=id))
    return with_unique_ids(episodes)


def episode_id(film: str, pair: Iterable[str]) -> str:
    """As in "film: ANN & BO", whichever of the two is named first."""
    return (f"{film}: " if film else "") + " & ".join(sorted(pair))


def _names(key: str, path: Path) -> tuple[str, str]:
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        match ast.literal_eval(key):
            case (str(first), str(second)):
                return first, second
    raise LongtalkError(f"{path}: {key!r} is not a pair of names, such as \"('ANN', 'BO')\".")


def _episode(pair: tuple[str, str], record: _SharePair, repairs: Repairs) -> Episode:
    id, sessions = episode_id(record.movie, pair), list[Session]()
    speakers = [*pair, *(line.speaker for s in record.dialogue for line in s.dialogues)]
    owners, known = _by_spelling(speakers), dict[str, str]()
    for session in sorted(record.dialogue, key=lambda session: session.session):
        lines = [line for line in session.dialogues if line.text.strip()]
        repairs.note("lines without text, dropped", id, times=len(session.dialogues) - len(lines))
        if not lines:
            repairs.note("empty sessions, dropped with their memories", id)
            continue
        memories, number, said = list(_memories(session, owners, repairs)), len(sessions) + 1, []
        known |= _by_spelling([memory.text for memory in memories])
        for n, line in enumerate(lines, start=1):
            text, labels = line.text.strip(), tuple(dict.fromkeys(_labels(line, known, repairs)))
            said.append(Utterance(utterance_id(number, n), line.speaker, text, labels=labels))
        for n, memory in enumerate(memories):
            evidence = tuple(u.id for u in said if memory.text in u.labels)
            memories[n] = replace(memory, evidence=evidence)
        sessions.append(Session(number, tuple(said), memories=tuple(memories)))
    return Episode(id, tuple(sessions), film=record.movie)


def _memories(session: _ShareSession, owners: dict[str, str], repairs: Repairs) -> Iterator[Memory]:
    for title, value in (session.model_extra or {}).items():
        kind = next((k for k, end in (OWN | JOINT).items() if title.endswith(end)), None)
        # The authors' code takes quotes and brackets out of a name before it names a list.
        name = title.removesuffix(OWN[kind]) if kind in OWN else None
        owner = None if name is None else owners.get(name, owners.get(_loosely(name)))
        if kind is None or (kind in OWN and owner is None):
            repairs.note("unknown fields of a session, ignored", title)
            continue
        for text in value if isinstance(value, list) else filter(None, [value]):
            if isinstance(text, str) and _loosely(text) not in ("", "none"):
                yield Memory(text.strip(), kind, owner)
            else:
                repairs.note("memories that are empty, 'None' or no text, dropped")


def _labels(line: _ShareLine, known: dict[str, str], repairs: Repairs) -> Iterator[str]:
    for label in [line.label] if isinstance(line.label, str) else line.label or []:
        bare = _loosely(_LIST_NAME.sub("", label))
        if text := known.get(label.strip()) or known.get(_loosely(label)) or known.get(bare):
            yield text
        elif bare not in ("", NO_MEMORY.lower()):
            repairs.note("labels that match no memory so far, dropped", label)


def _by_spelling(texts: list[str]) -> dict[str, str]:
    """Each text under its loose spelling, and under its own, which comes first."""
    distinct = {text: text for text in texts}
    return {_loosely(text): text for text in distinct} | distinct


def _loosely(text: str) -> str:
    """Without case, quotes, brackets, extra spaces or a final full stop."""
    return one_line(re.sub("""['"‘’“”()]""", "", text)).casefold().rstrip(". ")


def fetch() -> list[Path]:
    """The three splits, from the first folder that holds them all, or else from Hugging Face."""
    return HubFiles("share", DATASET, {f"data/{name}": None for name in FILES}).fetch()


def write(episodes: Iterable[Episode], path: str | PathLike[str]) -> None:
    """Save in SHARE's format, which has no place for ids, dates, captions or questions."""
    data, seen = {}, Counter[tuple[str, ...]]()
    for episode in episodes:
        if len(pair := tuple(sorted(episode.speakers))) != 2:
            raise LongtalkError(f"SHARE holds pairs, but {episode.id} has the speakers {pair}.")
        seen[pair] += 1
        # With a comment after it, a repeated key is unique and still the text of a Python tuple.
        key = repr(pair) if seen[pair] == 1 else f"{pair!r} #{seen[pair]}"
        data[key] = {"movie": episode.film, "dialogue": list(_records(episode, pair))}
    target = Path(path).expanduser()
    try:
        replace_text(target, json.dumps(data, indent=1) + "\n")
    except OSError as error:
        raise LongtalkError(f"{target} cannot be written: {error}") from error


def _records(episode: Episode, pair: tuple[str, ...]) -> Iterator[dict[str, object]]:
    known = set[str]()
    for number, session in enumerate(episode.sessions, start=1):
        titles = [name + end for end in OWN.values() for name in pair] + list(JOINT.values())
        lists: dict[str, list[str]] = {title: [] for title in titles}
        for m in session.memories:
            if m.kind in OWN and m.owner not in pair:
                raise LongtalkError(f"{episode.id}: the memory {m.text!r} is of neither speaker.")
            lists[JOINT.get(m.kind) or f"{m.owner}{OWN[m.kind]}"].append(m.text)
            known.add(m.text)
        if stray := [label for u in session.utterances for label in u.labels if label not in known]:
            raise LongtalkError(f"{episode.id}: the label {stray[0]!r} is no memory so far.")
        lines = [
            {"speaker": u.speaker, "text": u.text, "label": u.labels or [NO_MEMORY], "utterance": n}
            for n, u in enumerate(session.utterances, start=1)
        ]
        yield {"session": number, "dialogues": lines, **lists}
