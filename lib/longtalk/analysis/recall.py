"""Every condition does the same thing: given a reply's past, it recalls some text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from longtalk.corpora import Strangers
from longtalk.dialogue import Reply, Turn, Utterance
from longtalk.errors import require_count
from longtalk.evaluation import PLACEBO
from longtalk.lm import LanguageModel, build_prompt, transcript
from longtalk.memory.chat import cue_text
from longtalk.retrieval import Ranker, ranked_turns

_SLACK = 16  # tokens for the label above recalled text


@dataclass(frozen=True)
class Recall:
    """What one condition puts before one reply."""

    reply: Reply
    condition: str
    passages: tuple[tuple[Utterance, ...], ...] = ()
    age: int | None = None
    """How many sessions back the best-ranked turn lies."""
    budget: int | None = None
    limit: str = ""
    """`past` or `window`, where that ran out before the budget did."""
    notes: tuple[str, ...] = ()
    """What a memory system recalls in place of passages."""

    @classmethod
    def of(cls, reply: Reply, condition: str, turns: Sequence[Turn], **details: Any) -> "Recall":
        age = reply.age(turns[0]) if turns else None
        return cls(reply, condition, tuple(turn.utterances for turn in turns), age, **details)

    @property
    def text(self) -> str:
        return cue_text(self.notes) or transcript(self.passages)

    def row(self) -> dict[str, Any]:
        """The columns that say whose result this is. They hold no corpus text."""
        ids = " ".join("+".join(u.id for u in passage) for passage in self.passages)
        budget = {} if self.budget is None else {"budget": self.budget, "limit": self.limit}
        own = {"condition": self.condition, **budget, "recalled": ids, "age": self.age}
        return reply_columns(self.reply) | own


Method = Callable[[Sequence[Reply]], Iterable[Recall]]


def reply_columns(reply: Reply) -> dict[str, Any]:
    return {
        "episode": reply.episode,
        "session": reply.session,
        "reply": reply.utterance.id,
        "position": reply.position,
    }


def session_columns(episode: str, session: int) -> dict[str, Any]:
    """For a row that measures a whole session: `compare` takes it for one reply."""
    return {"episode": episode, "session": session, "reply": session}


def with_placebos(method: Method, replies: Sequence[Reply], strangers: Strangers) -> list[Recall]:
    """A method's recalls, each followed by its twin: the same method on a stranger's past."""
    twins = method([strangers.swap(reply) for reply in replies])
    return [
        recall
        for own, twin in zip(method(replies), twins, strict=True)
        for recall in (own, replace(twin, condition=twin.condition + PLACEBO))
    ]


def best_turns(rankers: Mapping[str, Ranker], k: int = 1) -> Method:
    """Each ranker's top `k` turns, best first."""
    require_count("k", k)

    def method(replies: Sequence[Reply]) -> Iterator[Recall]:
        for name, reply, turns in _ranked(rankers, replies):
            yield Recall.of(reply, name, turns[:k])

    return method


def turns_within(
    rankers: Mapping[str, Ranker],
    budgets: Sequence[int],
    lm: LanguageModel,
    max_context: int | None = None,
) -> Method:
    """Each ranker's turns, best first, up to the first that would exceed the token budget.

    A turn that alone exceeds it is passed over, or a ranker that favours long turns would often
    recall nothing.
    """
    budgets = _distinct(budgets)

    def method(replies: Sequence[Reply]) -> Iterator[Recall]:
        room = _room(lm, replies, max_context)
        for name, reply, turns in _ranked(rankers, replies):
            for budget in budgets:
                short = [turn for turn in turns if _cost(lm, turn.utterances) <= budget]
                passages = (turn.utterances for turn in short)
                n, limit = _fill(lm, passages, budget, room[reply.episode, reply.session])
                if limit == "past" and len(short) < len(turns):
                    limit = ""
                yield Recall.of(reply, name, short[:n], budget=budget, limit=limit)

    return method


def latest_history(
    budgets: Sequence[int], lm: LanguageModel, max_context: int | None = None
) -> Method:
    """The condition `history`: the end of the past, in whole utterances, within each budget."""
    budgets = _distinct(budgets)

    def method(replies: Sequence[Reply]) -> Iterator[Recall]:
        room = _room(lm, replies, max_context)
        for reply in replies:
            said = [(session.number, u) for session in reply.past for u in session.utterances]
            for budget in budgets:
                passages = ((u,) for _, u in reversed(said))
                n, limit = _fill(lm, passages, budget, room[reply.episode, reply.session])
                sessions = groupby(said[len(said) - n :], key=lambda pair: pair[0])
                kept = tuple(tuple(u for _, u in session) for _, session in sessions)
                yield Recall(reply, "history", kept, budget=budget, limit=limit)

    return method


def _ranked(
    rankers: Mapping[str, Ranker], replies: Sequence[Reply]
) -> Iterator[tuple[str, Reply, list[Turn]]]:
    for name, ranker in rankers.items():
        for reply, turns in zip(replies, ranked_turns(ranker, replies), strict=True):
            yield name, reply, turns


def _fill(
    lm: LanguageModel, passages: Iterable[Sequence[Utterance]], budget: int, room: int
) -> tuple[int, str]:
    """How many of the passages fit, and what cut them short if the budget did not."""
    used = n = 0
    for passage in passages:
        used += _cost(lm, passage)
        if used > min(budget, room):
            return n, "window" if room < budget else ""
        n += 1
    return n, "past"


def _cost(lm: LanguageModel, passage: Sequence[Utterance]) -> int:
    # A line break is one token in most vocabularies, and so is a blank line.
    return sum(lm.tokens.count(u.line) + 1 for u in passage) + (len(passage) > 1)


def _room(
    lm: LanguageModel, replies: Sequence[Reply], max_context: int | None
) -> dict[tuple[str, int], int]:
    """The tokens that the window leaves for recalled text, by session.

    A session's replies all get the least of theirs, so that they can share one pass.
    """
    room: dict[tuple[str, int], int] = {}
    prompts = lm.tokens.prompts([build_prompt(r, max_context=max_context) for r in replies])
    for reply, prompt in zip(replies, prompts, strict=True):
        taken = len(prompt) + lm.tokens.count(reply.utterance.line) + _SLACK + 2 * len(reply.past)
        key = reply.episode, reply.session
        room[key] = min(room.get(key, lm.window), lm.window - taken)
    return room


def _distinct(budgets: Sequence[int]) -> list[int]:
    for budget in budgets:
        require_count("A token budget", budget, minimum=0)
    return sorted(set(budgets))
