"""A condition outside the experiment: fed session by session, and asked at any time."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from longtalk.core import stores
from longtalk.core.blinding import bare_session, blinded
from longtalk.core.conditions import Condition, Pieces
from longtalk.core.prompts import dated
from longtalk.core.ranking import Ranked
from longtalk.core.recalls import Limits, Recall
from longtalk.core.resolving import resolve
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Session, Turn, Utterance
from longtalk.errors import LongtalkError
from longtalk.lm.decoding import Generator
from longtalk.lm.scoring import Scorer


def store(
    condition: object,
    lm: Scorer | Generator | Setup | None = None,
    *,
    repliers: Sequence[str] = (),
    **settings: Any,
) -> "LiveStore":
    """Any condition but an oracle, as an empty store for one conversation.

    condition: as `measure` takes them: a name, a folder, a retriever, a store or a memory system.
    lm: a model, where a `budget` or the condition needs one; or a `Setup`.
    repliers: whose turns `add` indexes. By default it indexes single utterances, for `search`.
    settings: any fields of `Setup`, such as `k`, `budget`, `language` and `cache`.

    >>> memory = lt.store("bm25")
    >>> memory.add(episodes[0].sessions[0])
    >>> memory.search("Where does she work?")[:3]
    """
    if isinstance(repliers, str):
        raise LongtalkError(f"repliers come in a list, such as [{repliers!r}].")
    setup = replace(lm, **settings) if isinstance(lm, Setup) else Setup(lm=lm, **settings)
    [made] = resolve([condition], setup).values()
    if made.oracle:
        raise LongtalkError(f"{made.name} is an oracle: it needs the reply, so it is no store.")
    if len(setup.budgets) > 1:
        raise LongtalkError(f"A store takes one budget, not {setup.budget}.")
    own = setup.for_condition(made).completed()
    if own.language != setup.completed().language:  # A trained system has brought its own.
        [made] = resolve([condition], own).values()
    return LiveStore(made, own, repliers, (condition, setup))


class LiveStore:
    """What `store` returns. It recalls what its `condition` would in `measure` or `generate`.

    sessions: those that were added.
    memory: a memory system's own value, such as a `Bank`, which may be replaced.
    given: the condition and the setup as they were given, from which a `Chat` makes its own store.
    """

    def __init__(
        self,
        condition: Condition,
        setup: Setup,
        repliers: Sequence[str],
        given: tuple[object, Setup],
    ) -> None:
        self.condition, self.setup, self.name, self.given = condition, setup, condition.name, given
        self._repliers = dict.fromkeys(repliers or [""])
        self._opened = ExitStack()
        self.restore(())

    def add(self, session: Session) -> None:
        """Take in the next session, and index it alone. If that fails, it is not kept."""
        self._extend(_in_order([*self.sessions[-1:], session])[-1:], feed=True)

    def search(self, query: str, speaker: str = "") -> list[str]:
        """Texts for a question, best first: all that rank, unless `k` or `budget` is set.

        A retriever gives single utterances after their dates. With a `speaker`, the query is the
        utterance to which that speaker will reply, and it gives that speaker's turns.
        """
        if not isinstance(query, str):
            raise LongtalkError(f"A query is a text, not {query!r:.60}.")
        item = self._item(self.sessions, speaker, query)
        limited = self.setup.k or self.setup.budgets
        pieces = self.recall(item).pieces if limited else self._pieces(item)
        return [dated(piece) if isinstance(piece, Turn) else piece for piece in pieces]

    def recall(self, item: Item) -> Recall:
        """What `generate` would show this item, if its past were the sessions of this store."""
        language = self.setup.language or item.language
        item = replace(item, past=self.sessions, language=language)
        limits = Limits(self.condition, self.setup, [item])
        return limits.take(Recall(item, self.name, source=self.condition), self._pieces(item))[0]

    def restore(self, sessions: Iterable[Session], memory: object = None) -> None:
        """Start again from these sessions: to resume, or to forget what they leave out.

        Embeddings that the cache has are not made again.
        A memory system that is given the `memory` that it had then is not fed at all.
        """
        sessions = _in_order(sessions)
        self.close()
        self.sessions: tuple[Session, ...] = ()
        self.memory: Any = None if self.condition.ranks else memory
        if isinstance(self.condition, stores.Fed):
            self._system = self._opened.enter_context(self.condition.open("its conversation"))
        self._extend(sessions, feed=self.memory is None)

    def close(self) -> None:
        """Close a store of the user's own, if it has a `close`."""
        self._opened.close()

    def _extend(self, sessions: list[Session], feed: bool) -> None:
        if sessions and isinstance(self.condition, Ranked):
            views = [self._item([*self.sessions, *sessions], speaker) for speaker in self._repliers]
            self.condition.index(views, since=sessions[0].number)
        for session in sessions if feed and isinstance(self.condition, stores.Fed) else ():
            [self.memory] = stores.remember(self._system, [(self.memory, session)])
        self.sessions += tuple(sessions)

    def _pieces(self, item: Item) -> Pieces:
        [item], speaker = blinded([item]), item.utterance.speaker
        self._repliers[speaker] = None
        if isinstance(self.condition, stores.Fed):
            return stores.recall(self._system, [stores.Cue(self.memory, item.context, speaker)])[0]
        return next(self.condition.recall_all([item]))[1]

    def _item(self, past: Sequence[Session], speaker: str, query: str = "") -> Item:
        """A reply by `speaker` to the query; or, with no speaker, the answer to it."""
        speakers, task = ((speaker,), "replies") if speaker else ((), "questions")
        target, context = Utterance("", speaker, ""), (Utterance("question", "", query),)
        language = self.setup.language or "en"
        return Item("chat", speakers, 0, target, context, tuple(past), language, task)


def _in_order(sessions: Iterable[Session]) -> list[Session]:
    """The sessions without their annotations, once they are known to be in time order."""
    checked: list[Session] = []
    for session in sessions:
        if not isinstance(session, Session):
            raise LongtalkError(f"A store takes an lt.Session, not {session!r:.60}.")
        if checked and session.number <= checked[-1].number:
            raise LongtalkError(
                f"Session {session.number} cannot follow session {checked[-1].number}: a store "
                "holds one conversation, and takes each of its sessions once, in time order."
            )
        checked.append(bare_session(session))
    return checked
