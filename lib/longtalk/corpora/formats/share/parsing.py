"""From a SHARE file to episodes."""

import ast
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict

from longtalk.corpora.formats.share.fields import JOINT, NO_MEMORY, OWN
from longtalk.corpora.reading import Repairs, validate
from longtalk.corpora.sittings import utterance_id
from longtalk.dialogue import Episode, Memory, Session, Utterance, one_line
from longtalk.errors import LongtalkError

# The paper's labelling prompt has the model name a memory's list after it: "(Ann's persona)".
_LIST_NAME = re.compile(r"\((?=[^()]*(?:persona|tempor|shared|mutual))[^()]*\)[.\s]*$", re.I)


class _Line(BaseModel):
    speaker: str
    text: str
    label: list[str] | str | None = None


class _Session(BaseModel):
    model_config = ConfigDict(extra="allow")  # the memory lists, named after the speakers
    session: int = 0
    dialogues: list[_Line]


class _Pair(BaseModel):
    movie: str = ""
    dialogue: list[_Session]


class _Texts(BaseModel):
    texts: list[str] | str | None


def recognises(data: Any) -> bool:
    key, first = next(iter(data.items())) if isinstance(data, dict) and data else ("", None)
    return isinstance(first, dict) and "dialogue" in first and str(key).startswith("(")


def read(data: Any, repairs: Repairs) -> list[Episode]:
    if not isinstance(data, dict):
        raise LongtalkError("a SHARE file maps pairs of names to their sessions")
    return [_episode(_names(k), validate(_Pair, v, str(k)), repairs) for k, v in data.items()]


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """Namesakes are told apart by content, so that no id depends on the order of the files."""
    namesakes, copies, episodes = Counter(e.id for e in parts), Counter[str](), []
    for episode in parts:
        if namesakes[id := episode.id] > 1:
            repairs.note("episodes with another's film and pair, kept apart", id)
            content = json.dumps([[u.line for u in s.utterances] for s in episode.sessions])
            id += f" {hashlib.sha256(content.encode()).hexdigest()[:6]}"
        copies[id] += 1
        episodes.append(replace(episode, id=id if copies[id] == 1 else f"{id}-{copies[id]}"))
    return episodes


def episode_id(film: str, pair: Iterable[str]) -> str:
    """As in "film: ANN & BO", whichever of the two is named first."""
    return (f"{film}: " if film else "") + " & ".join(sorted(pair))


def _names(key: Any) -> tuple[str, str]:
    try:
        match ast.literal_eval(key):
            case (str(first), str(second)):
                return first, second
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        pass
    raise LongtalkError(f"the key {key!r} is not a pair of names, such as \"('ANN', 'BO')\"")


def _episode(pair: tuple[str, str], record: _Pair, repairs: Repairs) -> Episode:
    id, listed = episode_id(record.movie, pair), record.dialogue
    if all("session" in s.model_fields_set for s in listed):
        listed = sorted(listed, key=lambda s: s.session)
    if listed != record.dialogue:
        repairs.note("episodes whose sessions are out of order, sorted", id)
    speakers = dict.fromkeys(line.speaker for s in listed for line in s.dialogues)
    if set(speakers) != set(pair):
        repairs.note("episodes whose speakers are not the pair named, kept", id)
    names = {_loosely(name): name for name in (*pair, *speakers)}
    owners = names | {name: name for name in speakers}
    sessions: list[Session] = []
    exact, loose = set[str](), dict[str, str]()
    for session in listed:
        lines = [line for line in session.dialogues if line.text.strip()]
        repairs.note("lines without text, dropped", id, times=len(session.dialogues) - len(lines))
        if not lines:
            repairs.note("empty sessions, dropped with their memories", id)
            continue
        memories = list(_memories(session, owners, id, repairs))
        exact.update(memory.text for memory in memories)
        loose |= {_loosely(memory.text): memory.text for memory in memories}
        number, said, users = len(sessions) + 1, [], dict[str, list[str]]()
        for n, line in enumerate(lines, start=1):
            labels = tuple(dict.fromkeys(_labels(line, exact, loose, repairs)))
            text = line.text.strip()
            said.append(Utterance(utterance_id(number, n), line.speaker, text, labels=labels))
            for label in labels:
                users.setdefault(label, []).append(said[-1].id)
        cited = tuple(replace(m, evidence=tuple(users.get(m.text, ()))) for m in memories)
        sessions.append(Session(number, tuple(said), memories=cited))
    return Episode(id, tuple(sessions), film=record.movie)


def _memories(
    session: _Session, owners: dict[str, str], id: str, repairs: Repairs
) -> Iterator[Memory]:
    for title, value in (session.model_extra or {}).items():
        kind = next((k for k, end in (OWN | JOINT).items() if title.endswith(end)), None)
        if kind is None:
            repairs.note("unknown fields of a session, ignored", title)
            continue
        # The authors' code takes quotes and brackets out of a name before it names a list.
        name = title.removesuffix(OWN[kind]) if kind in OWN else None
        owner = None if name is None else owners.get(name, owners.get(_loosely(name)))
        for text in _texts(validate(_Texts, {"texts": value}, f"{id}, {title}").texts):
            if _loosely(text) in ("", "none"):
                repairs.note("memories that are empty or 'None', dropped")
            elif kind in OWN and owner is None:
                repairs.note("memories of neither speaker, dropped", title)
            else:
                yield Memory(text, kind, owner)


def _labels(line: _Line, exact: set[str], loose: dict[str, str], repairs: Repairs) -> Iterator[str]:
    for label in _texts(line.label):
        forms = (_loosely(label), _loosely(_LIST_NAME.sub("", label)))
        if label in exact:
            yield label
        elif text := loose.get(forms[0]) or loose.get(forms[1]):
            yield text
        elif forms[1] not in ("", _loosely(NO_MEMORY)):
            repairs.note("labels that match no memory so far, dropped", label)


def _texts(value: list[str] | str | None) -> list[str]:
    return [text.strip() for text in ([value] if isinstance(value, str) else value or [])]


def _loosely(text: str) -> str:
    """Without case, quotes, brackets, extra spaces or a final full stop."""
    return one_line(re.sub("""['"‘’“”()]""", "", text)).casefold().rstrip(". ")
