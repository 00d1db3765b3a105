"""What keeps a condition honest: it is shown no target, and may not recall what its past lacks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

from longtalk.core.conditions import PLACEBO, Pieces
from longtalk.dialogue import Episode, Item, Opening, Session, Turn, Utterance
from longtalk.errors import LongtalkError
from longtalk.words import content_words

# An utterance is quoted where a text holds it, or its first or last characters, however set.
_QUOTED_CHARACTERS = 80
# Less may come about by rewording: "I am a music teacher." is a fact, and also what somebody says.
_FEWEST_LETTERS, _FEWEST_NEW_WORDS = 30, 4
# Nobody rewords their way to a longer quote. One new word may still be half of an old one.
_LONG_LETTERS, _LONG_NEW_WORDS = 40, 2


def bare(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    """Without their annotations."""
    return tuple(
        replace(u, labels=(), callbacks=()) if u.labels or u.callbacks else u for u in utterances
    )


def bare_session(session: Session) -> Session:
    """Without its gold memories, summary and annotations; the same object if it has none."""
    stripped = Session(session.number, bare(session.utterances), session.date)
    return session if stripped == session else stripped


def bare_turn(turn: Turn) -> Turn:
    """Without its utterances' annotations."""
    cue, answer = (u and bare([u])[0] for u in (turn.cue, turn.answer))
    return replace(turn, cue=cue, answer=answer)


def blinded(items: Sequence[Item]) -> list[Item]:
    """The items without their targets or any annotation. What they shared, they still share."""
    made: dict[int, Any] = {}

    def once(make: Any, original: object) -> Any:
        if id(original) not in made:
            made[id(original)] = make(original)
        return made[id(original)]

    def blind(item: Item) -> Item:
        whole = item.context.whole if isinstance(item.context, Opening) else item.context
        return replace(
            item,
            utterance=Utterance("", item.utterance.speaker, ""),
            context=Opening(once(bare, whole), item.position),
            past=once(lambda past: tuple(once(bare_session, s) for s in past), item.past),
            question=None,
        )

    return [blind(item) for item in items]


def letters(text: str) -> str:
    """A text's letters and digits in lower case, so that a quote is found however it is set."""
    return re.sub(r"[\W_]+", "", text.casefold())


class Leaks:
    """Finds recalled texts that quote the target, later text or another conversation."""

    def __init__(self, episodes: Sequence[Episode], items: Sequence[Item]) -> None:
        measured = {item.episode for item in items}
        sessions = {id(s): (e.id, s) for e in episodes if e.id in measured for s in e.sessions}
        for item in {id(item.past): item for item in items}.values():
            sessions |= {id(session): (item.episode, session) for session in item.past}
        self._sessions = sessions
        """All that a condition may have read, with each session's episode, by the session's id."""
        self._quotes: dict[str, set[str]] = {}

    def checked(self, condition: str, item: Item, pieces: Pieces) -> Pieces:
        """The same pieces. All texts are checked, since a leak may rank too low to be shown."""
        rest: Iterator[Any] = iter(pieces)
        first = list(islice(rest, 1))
        if first and isinstance(first[0], str):
            self._check(condition, item, texts := [*first, *rest])
            return texts
        return (self._checked_turn(condition, item, turn) for turn in chain(first, rest))

    def _check(self, condition: str, item: Item, texts: Iterable[str]) -> None:
        """Raise an error if a text holds a quote that the item's past could not have given."""
        past, target = set(map(id, item.past)), item.utterance
        own_reply = item.task == "replies" and not condition.endswith(PLACEBO)
        for text in texts:
            for quote in self._quotes_in(text):
                if past.isdisjoint(sources := self._sources[quote]):
                    source, wording = next(iter(sources.values()))
                    fewest = _LONG_NEW_WORDS if len(quote) >= _LONG_LETTERS else _FEWEST_NEW_WORDS
                    if len(_new_words(wording, item)) >= fewest:
                        raise _leak(condition, item, source)
            # However short, the very reply is no accident where the past has none of its words.
            if own_reply and text in (target.line, target.text):
                words = set(content_words(target.text))
                if words and _new_words(target.text, item) == words:
                    raise _leak(condition, item, f"utterance {target.id} of {item.episode}")

    def _checked_turn(self, condition: str, item: Item, turn: Turn) -> Turn:
        """The turn, once it is known to hold nothing that the item's past and context lack."""
        for u in turn.utterances:
            sources = self._sources.get(u.line)
            elsewhere = sources and not any(id(session) in sources for session in item.past)
            if elsewhere and all(u.line != said.line for said in item.context):
                raise _leak(condition, item, next(iter(self._sources[u.line].values()))[0])
        self._check(condition, item, (u.line for u in turn.utterances))
        return turn

    def _quotes_in(self, text: str) -> set[str]:
        if text not in self._quotes:
            plain, lengths = letters(text), self._lengths
            self._quotes[text] = self._sources.keys() & {
                plain[start : start + length]
                for start in range(len(plain))
                for length in lengths.get(plain[start : start + _FEWEST_LETTERS], ())
            }
        return self._quotes[text]

    @cached_property
    def _sources(self) -> dict[str, dict[int, tuple[str, str]]]:
        """For each line and quote, by the id of each session that holds it: whose, and its text."""
        sources: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
        for key, (episode, session) in self._sessions.items():
            for u in session.utterances:
                parts = u.text, u.text[:_QUOTED_CHARACTERS], u.text[-_QUOTED_CHARACTERS:]
                for quote, wording in {u.line: u.text, **{letters(p): p for p in parts}}.items():
                    sources[quote][key] = f"utterance {u.id} of {episode}", wording
        return sources

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        """The quotes' lengths by their first letters, so that a text is searched in one pass."""
        lengths = defaultdict(set)
        for quote in self._sources:
            if len(quote) >= _FEWEST_LETTERS and quote.isalnum():
                lengths[quote[:_FEWEST_LETTERS]].add(len(quote))
        return lengths


def _new_words(text: str, item: Item) -> set[str]:
    """A text's content words that the nearest exchange in the item's past or context lacks."""
    words = set(content_words(text))
    known = chain(item.context, *(session.utterances for session in item.past))
    exchanges = pairwise([(), *(content_words(u.line) for u in known)])
    return min((words.difference(*exchange) for exchange in exchanges), key=len, default=words)


def _leak(condition: str, item: Item, source: str) -> LongtalkError:
    return LongtalkError(
        f"{condition} leaks: for {item.episode} {item.utterance.id} it recalled {source}, which is "
        "not in the past that it was given. Each conversation needs a memory that starts empty, "
        "and that holds only the sessions that are added to it."
    )
