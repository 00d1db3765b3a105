"""A conversation in progress. Replies only read the memory; it is managed when a session ends."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

from longtalk.core.blinding import bare_session
from longtalk.core.live import LiveStore, store
from longtalk.core.prompts import build_prompt
from longtalk.core.recalls import Recall
from longtalk.core.rows import contexts_for_writing
from longtalk.core.scoring import context_that_fits
from longtalk.dialogue import Episode, Item, Session, Turn, Utterance
from longtalk.errors import LongtalkError, unknown, warn
from longtalk.lm.cache import diverted_to
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.decoding import Decoding, Generator, Refused
from longtalk.lm.model import LanguageModel
from longtalk.memory.bank import Bank
from longtalk.memory.kept import ChatFile, Header, Line, holds_a_chat
from longtalk.memory.prompted import attributed
from longtalk.memory.saved import describe_each, rebuild_each, trained_folder

_QUOTED_CHARACTERS = 20  # Less may stand in another line by chance.


@dataclass(frozen=True)
class Responder:
    """A model to reply with, which has the recalled lines as a cue just before its reply."""

    generator: Generator
    decoding: Decoding = field(default_factory=Decoding)
    max_context: int | None = None


class Remembered(NamedTuple):
    """An entry of a chat's memory."""

    id: str
    session: int
    text: str


class Chat:
    """Talk with a system. Its prompts and replies are those that `generate` gives for that past.

    system: a trained system's folder, or any condition but an oracle.
    speakers: their names; or an `Episode`, to go on from its last session.
    memory, number, sessions, context, recalled: to begin part way. `number` is the open session's.
    lm: the `LanguageModel` or `Endpoint` that replies, unless the system has its own.
    settings: any fields of `Setup`, such as `k`, `budget`, `max_context` and `decoding`.

    By each reply's id, `recalled` has the texts that it was shown, and `recalled_from` the numbers
    of their sessions. Nothing of a chat goes into the result cache.

    >>> chat = lt.Chat("bm25", ["Ann", "Bob"], lm=lm)
    >>> chat.say("Ann", "I start at the observatory on Monday.")
    >>> chat.reply("Bob")
    >>> chat.end_session()
    >>> chat.forget(chat.entries()[0].id)
    >>> chat.save("ann-and-bob")
    >>> chat = lt.Chat.load("ann-and-bob")
    """

    def __init__(
        self,
        system: object,
        speakers: Sequence[str] | Episode,
        memory: Any = None,
        number: int = 1,
        sessions: Iterable[Session] = (),
        context: Iterable[Utterance] = (),
        recalled: Mapping[str, tuple[str, ...]] | None = None,
        *,
        lm: Generator | None = None,
        _results: dict[bytes, bytes] | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(system, LiveStore):
            sessions, memory, (system, setup) = system.sessions, system.memory, system.given
            settings = vars(setup) | {"cache": False} | settings
            lm = settings.pop("lm") if lm is None else lm
        if isinstance(speakers, Episode):
            settings.setdefault("language", speakers.language)
            sessions, speakers = speakers.sessions, speakers.speakers
        if isinstance(speakers, str) or not all(isinstance(s, str) and s.strip() for s in speakers):
            raise LongtalkError(f"speakers must be a list of names, not {speakers!r:.60}.")
        folder = trained_folder(system)
        self.system, self.speakers, self.memory = folder or system, tuple(speakers), memory
        self.sessions, self.context = list(map(bare_session, sessions)), list(context)
        self.number = max([number, *(session.number + 1 for session in self.sessions)])
        self.recalled = dict(recalled or {})
        self.recalled_from: dict[str, tuple[int | None, ...]] = {}
        self.last_recall: Recall | None = None
        self._settings: dict[str, Any] = settings | {"lm": lm}
        self._date = datetime.now()
        # What the models have computed: first what is not yet in the folder, and then the rest.
        self._results = ChainMap({}, _results or {})
        self._file: ChatFile | None = None
        self._unsaved_header: Header | None = None
        # Taken now, since a folder may be moved or trained again while the chat goes on.
        self._described = describe_each({"system": self.system, **self._settings})
        self._revision = Checkpoint(folder).revision if folder else None
        with diverted_to(self._results):
            settings = {"cache": False} | self._settings
            self._store = store(self.system, repliers=self.speakers, **settings)
        self.name, self.setup = self._store.name, self._store.setup
        if lm and self.setup.lm is not lm:
            raise LongtalkError(f"{self.name} has a model of its own, so it takes no other.")
        self._store_is_current = False
        self._began_from_a_value = memory is not None and not self._store.condition.ranks
        self._live()

    def say(self, speaker: str, text: str, caption: str = "") -> Utterance:
        """Add a line to the open session, and return it."""
        said, lm = self._next(speaker, text, caption), self.setup.writer or self.setup.lm
        if not isinstance(text, str) or not said.content:
            raise LongtalkError("The line is empty, or is no text.")
        if said.content.encode(errors="replace").decode() != said.content:
            raise LongtalkError("The line holds bytes that are no text. Check the encoding.")
        case, layout = (self._item(said, [said]), ()), self.setup.layout
        room = (self.setup.decoding or Decoding()).max_tokens
        if (
            isinstance(lm, LanguageModel)
            and context_that_fits(lm, case, 1, layout, to_write=room) < 1
        ):
            raise LongtalkError(f"The line is too long for the window of {lm.window} tokens.")
        return self._append(said)

    def reply(
        self,
        speaker: str,
        responder: Responder | None = None,
        *,
        on_text: Callable[[str], object] | None = None,
    ) -> str:
        """Write `speaker`'s next line, and return it. If that fails, nothing changes.

        responder: writes in place of the chat's own model.
        on_text: is given the reply in pieces, as it is written.
        """
        setup, item = self.setup, self._item(self._next(speaker), self.context)
        if responder:
            own: dict[str, Any] = {**vars(responder), "layout": "before_reply"}
            setup = replace(setup, writer=own.pop("generator"), **own)
        if not self.context and self._store.condition.ranks:
            raise LongtalkError("There is nothing to reply to: this session has no line yet.")
        writer = setup.generator()
        with diverted_to(self._results):
            found = self._live().recall(item)
        context = contexts_for_writing([found], setup)[0]
        prompt = build_prompt(found.reply, found.text, max_context=context, layout=setup.layout)
        with diverted_to({}):
            if on_text and hasattr(writer, "stream"):
                text = writer.stream(prompt, setup.decoding, on_text=on_text)
            else:
                [text] = writer.generate([prompt], setup.decoding)
                if on_text:
                    on_text(text)
        if isinstance(text, Refused):
            raise LongtalkError(f"{writer.name} refused to reply, or wrote only its reasoning.")
        pieces = found.turns or found.pieces
        shown = tuple(piece.text if isinstance(piece, Turn) else piece for piece in pieces)
        said = self._append(self._next(speaker, text), shown, tuple(map(self._session_of, pieces)))
        self.last_recall = replace(found, reply=replace(found.reply, utterance=said))
        return text

    def end_session(self) -> None:
        """Hand the open session to the memory, and open the next. If that fails, it stays open."""
        if not self.context:
            return
        session, live = Session(self.number, tuple(self.context), self._date), self._live()
        self._store_is_current = False  # Should anything fail, it starts again from `sessions`.
        with diverted_to(self._results):
            live.add(session)
        self._keep(self._header(self.number + 1, live.memory) if self._file else None, [])
        self.sessions.append(session)
        self.memory, self.context, self.number = live.memory, [], self.number + 1
        self._store_is_current = True

    def entries(self) -> list[Remembered]:
        """What the memory holds, oldest first: a bank's entries, or else the ended lines."""
        if isinstance(self.memory, Bank):
            return [Remembered(str(e.id), e.session, attributed(e)) for e in self.memory.active]
        return [Remembered(u.id, s.number, u.line) for s in self.sessions for u in s.utterances]

    def forget(self, id: str | int) -> list[Utterance]:
        """Take an entry out of the memory and the folder for good. Returns the lines that went too.

        Those are its sources. If the entry has 20 characters or more, whatever quotes it whole
        goes as well. `recalled` is emptied.
        """
        self._require_bank_if_given("forget")
        if not (text := {entry.id: entry.text for entry in self.entries()}.get(id := str(id))):
            raise LongtalkError(f"The memory has no entry {id!r:.40}.")
        said = [u for session in self._all_sessions() for u in session.utterances]
        memory = self.memory if isinstance(self.memory, Bank) else None
        entry = memory.entries[int(id)] if memory else None
        text, sources = (entry.text, entry.evidence) if entry else (text, (id,))
        words = [text, *(u.content for u in said if u.id in sources and u.content in text)]

        def quotes(other: str) -> bool:
            return any(own in other for own in words if len(own) >= _QUOTED_CHARACTERS)

        while memory and (found := [e for e in memory.active if str(e.id) == id or quotes(e.text)]):
            memory = memory.without(found[0].id)
        gone = {u: None for u in said if u.id in sources or quotes(u.content)}
        *past, now = (
            replace(session, utterances=tuple(u for u in session.utterances if u not in gone))
            for session in self._all_sessions()
        )
        # A new chat reads only the results that it still needs, and the others go.
        state = memory, self.number, [s for s in past if s.utterances], now.utterances
        known = dict(self._results)
        left = Chat(self.system, self.speakers, *state, _results=known, **self._settings)
        left._results, left._date = ChainMap({}, left._results.maps[0]), self._date
        left._warn_if_trained_since(self._revision)
        if self._file:
            left._write_anew(self._file)
        self._store.close()
        vars(self).update(vars(left))
        return list(gone)

    def save(self, folder: str | Path) -> None:
        """Keep the chat in a folder, now and after every turn. No other process can open it."""
        folder = Path(folder).expanduser().resolve()
        self._require_bank_if_given("be kept")
        if not (self._file and self._file.folder == folder):
            if holds_a_chat(folder):
                raise LongtalkError(f"{folder} holds another chat. Open it with Chat.load.")
            self._write_anew(ChatFile(folder))

    @classmethod
    def load(cls, folder: str | Path, system: object = None, **arguments: Any) -> Self:
        """The chat that is kept in a folder, where it goes on being kept.

        Give `system`, `lm` or a setting if it has moved or is your own code, which is never kept.
        What you give replaces what the folder names, from the next turn on.
        """
        if not holds_a_chat(folder := Path(folder).expanduser().resolve()):
            raise LongtalkError(f"{folder} holds no kept chat.")
        header, lines, results = (file := ChatFile(folder)).read()
        arguments |= {} if system is None else {"system": system}
        if missing := [name for name in header.left_out if name not in arguments]:
            raise LongtalkError(f"The {missing[0]} of {folder} is your own code. Give it again.")
        kept = {name: value for name, value in header.arguments.items() if name not in arguments}
        sessions = [
            Session(number, tuple(line.utterance for line in own), date)
            for (number, date), own in groupby(lines, lambda line: (line.session, line.date))
        ]
        is_open = sessions and sessions[-1].number == header.number
        now = sessions.pop() if is_open else Session(header.number, ())
        bank = Bank.from_json(header.bank, str(folder)) if header.bank else None
        state = {"memory": bank, "sessions": sessions, "context": now.utterances}
        arguments |= rebuild_each(kept, folder) | state | {"_results": results}
        chat = cls(speakers=header.speakers, number=header.number, **arguments)
        if chat.name != header.name:
            raise LongtalkError(f"{folder} is a chat with {header.name}, not with {chat.name}.")
        chat._warn_if_trained_since(header.revision)
        chat._file, chat._date = file, now.date or chat._date
        if (current := chat._header(chat.number, chat.memory)) != header:
            chat._unsaved_header = current
        for line in lines:
            chat._note_recall(line)
        return chat

    def warm_up(self) -> None:
        """Load the models and build the index now, so that the first reply does not wait."""
        if isinstance(self.setup.lm, LanguageModel):
            with diverted_to({}):
                self.setup.lm.generate(["One, two,"], Decoding(max_tokens=2, stop=()))
        said = self._next(self.speakers[0], str(datetime.now()))  # new, so that an encoder is asked
        with diverted_to(self._results):
            self._live().recall(self._item(self._next(self.speakers[-1]), [said]))

    def close(self) -> None:
        """Let go of the folder and the store. The open session stays open in the folder."""
        if self._file:
            self._file.lock.release()
        self._store.close()

    def _live(self) -> LiveStore:
        """The store, holding just what the chat does. A user may have replaced `memory`."""
        if not self._store_is_current:
            with diverted_to(self._results):
                self._store.restore(self.sessions, self.memory)
            self.memory, self._store_is_current = self._store.memory, True
        self._store.memory = self.memory
        return self._store

    def _require_bank_if_given(self, action: str) -> None:
        """Any memory but a bank is made again from the lines, which would lose a given one."""
        if self._began_from_a_value and not isinstance(self.memory, Bank):
            raise LongtalkError(f"A chat that began from a memory can {action} only with a Bank.")

    def _warn_if_trained_since(self, revision: str | None) -> None:
        if revision != self._revision:
            warn(f"{self.name} was trained again or replaced. The chat goes on with the new one.")

    def _next(self, speaker: str, text: str = "", caption: str = "") -> Utterance:
        if speaker not in self.speakers:
            raise unknown("speaker", speaker, self.speakers)
        ids = (f"D{self.number}:{n}" for n in count(len(self.context) + 1))
        taken = {u.id for u in self.context}
        return Utterance(next(id for id in ids if id not in taken), speaker, text, caption)

    def _item(self, target: Utterance, context: Sequence[Utterance]) -> Item:
        language = self.setup.language or "en"
        return Item("chat", self.speakers, self.number, target, tuple(context), (), language)

    def _session_of(self, piece: Turn | str) -> int | None:
        """A store gives only a text, which is traced to the latest entry that it holds."""
        if isinstance(piece, Turn):
            return piece.session
        return next((e.session for e in reversed(self.entries()) if e.text in piece), None)

    def _append(
        self,
        said: Utterance,
        shown: tuple[str, ...] | None = None,
        sessions: tuple[int | None, ...] = (),
    ) -> Utterance:
        self._date = self._date if self.context else datetime.now()
        line = Line(self.number, self._date, said, shown, sessions)
        self._keep(None, [line])
        self.context.append(said)
        self._note_recall(line)
        return said

    def _note_recall(self, line: Line) -> None:
        if line.recalled is not None:
            self.recalled[line.utterance.id] = line.recalled
            self.recalled_from[line.utterance.id] = line.recalled_from

    def _all_sessions(self) -> list[Session]:
        return [*self.sessions, Session(self.number, tuple(self.context), self._date)]

    def _header(self, number: int, memory: object) -> Header:
        bank = memory.to_json() if isinstance(memory, Bank) else None
        return Header(self.name, *self._described, self._revision, self.speakers, number, bank)

    def _keep(self, header: Header | None, lines: list[Line]) -> None:
        """The folder changes first, so that the chat never holds what the folder lacks."""
        new, kept = self._results.maps
        if self._file:
            results = {key: new[key] for key in new if key not in kept}
            self._file.write(header or self._unsaved_header, lines, results)
        self._unsaved_header = None
        kept.update(new)
        new.clear()

    def _write_anew(self, file: ChatFile) -> None:
        lines = [
            Line(s.number, s.date, u, self.recalled.get(u.id), self.recalled_from.get(u.id, ()))
            for s in self._all_sessions()
            for u in s.utterances
        ]
        file.write(self._header(self.number, self.memory), lines, self._results, anew=True)
        self._file, self._results = file, ChainMap({}, dict(self._results))
