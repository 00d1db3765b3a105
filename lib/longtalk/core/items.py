"""Which items are measured: those given, or a draw of replies or questions.

No model is measured on the episodes that it was trained on, or the replies that it selected.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from longtalk.core.conditions import Condition
from longtalk.core.setup import Setup
from longtalk.corpora import wrong_answers
from longtalk.corpora.checks import as_episodes
from longtalk.corpora.sampling import sample_replies, take_turns
from longtalk.corpora.splits import training_episodes_among
from longtalk.dialogue import Episode, Item, Utterance
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.lm.checkpoint import Checkpoint, read_record
from longtalk.lm.scoring import Scorer

TASKS = ("replies", "questions")
Draw = Callable[[Sequence[Episode], int], list[Item]]
"""Draws items from episodes, with a seed."""


def given_or_drawn(
    items: Iterable[Item] | None, task: str, n: int | None, scored: bool
) -> list[Item] | Draw:
    """The items that were given, checked; or else how to draw them."""
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    if items is None:
        return partial(_draw, task, n, scored)
    found = list(items) if isinstance(items, Iterable) else []
    if not found or not all(isinstance(item, Item) for item in found):
        raise LongtalkError(f"items must hold some replies or questions, but is {items!r:.60}.")
    if n is not None:
        raise LongtalkError("Give items or n, not both.")
    if len({item.task for item in found}) > 1:
        raise LongtalkError("items must all be of one task: measure replies and questions apart.")
    if task not in ("replies", found[0].task):
        raise LongtalkError(f"task is {task!r}, but items holds {found[0].task}.")
    if not (kept := [item for item in found if not scored or item.utterance.text.strip()]):
        raise LongtalkError("items must hold some text to score, but all of them are blank.")
    if blank := len(found) - len(kept):
        warn(f"{blank} items have no text to score, and are left out.")
    return kept


def _draw(
    task: str, n: int | None, scored: bool, episodes: Sequence[Episode], seed: int
) -> list[Item]:
    if task == "replies":
        return sample_replies(episodes, n, seed=seed)
    # A question without an answer has nothing to score, but can still be put to a writer.
    if items := sample_questions(episodes, n, seed=seed, unanswerable=not scored):
        return items
    raise LongtalkError(
        "These episodes have no questions with an answer. Give your own as a table: "
        "lt.load(conversations, questions='questions.csv')."
    )


def questions_of(episode: Episode) -> list[Item]:
    """Each question as an item. Its id is its number from 1, and its past is the whole episode."""
    speakers, after = episode.speakers, max((s.number for s in episode.sessions), default=0) + 1
    return [
        Item(
            episode.id,
            speakers,
            after,
            Utterance(str(number), "", question.answer or ""),
            (Utterance("question", "", question.text),),
            episode.sessions,
            episode.language,
            "questions",
            question,
        )
        for number, question in enumerate(episode.questions, start=1)
    ]


def sample_questions(
    episodes: Sequence[Episode],
    n: int | None = None,
    *,
    seed: int = 0,
    unanswerable: bool = False,
    audited: bool = False,
    where: Callable[[Item], bool] | None = None,
) -> list[Item]:
    """A seeded draw of `n` questions (None: all), spread evenly over the episodes, in their order.

    unanswerable: also those without an answer, which can be generated for but have no PI.
    audited: leave out those whose gold answer LoCoMo's audit found wrong.
    where: only the items for which this is true.

    >>> asked = lt.sample_questions(episodes, 5, audited=True)
    """
    episodes = as_episodes(episodes)
    wrong = {(id, str(number)) for id, number in wrong_answers(episodes)} if audited else set()

    def qualifies(item: Item) -> bool:
        # Two of LoCoMo's adversarial questions have an answer, but its F1 takes none for right.
        has_answer = item.utterance.text.strip() and category_of(item) != "adversarial"
        wanted = item.key not in wrong and (where is None or where(item))
        return bool(unanswerable or has_answer) and wanted

    by_episode = [questions_of(episode) for episode in episodes]
    eligible = {item.key: item for own in by_episode for item in own if qualifies(item)}
    if n is None:
        return list(eligible.values())
    require_count("n, the number of questions,", n)
    if n > len(eligible) > 0:
        warn(f"{n} questions were asked for, but only {len(eligible)} qualify.")
    # All are shuffled before any is left out, so draws with other options overlap as far as can be.
    rng = random.Random(seed)
    queues = [[i for i in rng.sample(own, len(own)) if i.key in eligible] for own in by_episode]
    rng.shuffle(queues)
    chosen = {item.key for item in take_turns(queues)[:n]}
    return [item for key, item in eligible.items() if key in chosen]


def category_of(item: Item) -> str | None:
    """The kind of its question, as its corpus names it."""
    return item.question.category if item.question else None


class Fitted(NamedTuple):
    """Kept as an attribute by what was fitted in memory, which has no checkpoint to say so."""

    name: str
    record: Mapping[str, list[str]]
    """The `training_record` of its data."""


def held_out(
    episodes: Sequence[Episode],
    items: Sequence[Item],
    conditions: Iterable[Condition],
    setup: Setup,
) -> tuple[list[Episode], list[Item]]:
    """The episodes and items that none of the models of `conditions` or `setup` was trained on.

    The others lend no placebo either. A warning counts those that would have been measured, and
    if they are all, that is an error.
    """
    parts, seen = [setup.lm, setup.baseline, setup.writer, *conditions], set[int]()
    records = [(c.name, c.record) for part in parts for c in _trained_parts(part, seen)]
    records += [(setup.encoder, read_record(Path(setup.encoder)))] if setup.encoder else []
    sources: list[Episode | Item] = [*episodes, *items]
    overlaps = [
        (name, training_episodes_among(sources, record)) for name, record in records if record
    ]
    trained_on = {id for _, ids in overlaps for id in ids}
    other_episodes = [episode for episode in episodes if episode.id not in trained_on]
    other_items = [item for item in items if item.episode not in trained_on]
    names = ", ".join(dict.fromkeys(name for name, ids in overlaps if ids))
    if trained_on and not (other_items if items else other_episodes):
        raise LongtalkError(
            f"All of these episodes were in the training of {names}, so results on them would "
            "flatter it. Measure on others, such as the `test` part of the split that it came from."
        )
    if trained_on and (not items or len(other_items) < len(items)):
        lost = f", with {len(items) - len(other_items)} of the items" if items else ""
        warn(f"{len(trained_on)} episodes were in the training of {names}, and are left out{lost}.")
    return other_episodes, other_items


def refuse_own_picks(items: Iterable[Item], *models: object) -> None:
    """Raise an error if one of the models, with or without an adapter, selected any item."""
    selectors = {getattr(item, "selector", "") for item in items} - {""}
    for model in models if selectors else ():
        for checkpoint in _trained_parts(model, set()):
            if isinstance(checkpoint, Checkpoint) and checkpoint.revision in selectors:
                raise own_picks_error(checkpoint.name)


def own_picks_error(model: str) -> LongtalkError:
    """For a model that is about to score the replies that it selected."""
    return LongtalkError(
        f"{model} selected these replies, and would overrate its gains on them. Measure them with "
        "another model, or use subset='all'."
    )


def _trained_parts(thing: object, seen: set[int], depth: int = 6) -> Iterator[Checkpoint | Fitted]:
    """Those among an object's attributes and theirs, since a retriever may wrap a trained one."""
    if not depth or id(thing) in seen or isinstance(thing, type | ModuleType):
        return
    seen.add(id(thing))
    if isinstance(thing, Checkpoint | Fitted):
        yield thing
        return
    for part in list(getattr(thing, "__dict__", {}).values()):
        # Models share their weights, but not what their adapters have learnt.
        if isinstance(part, Checkpoint) or not isinstance(thing, Scorer):
            yield from _trained_parts(part, seen, depth - 1)
