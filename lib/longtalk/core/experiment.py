"""`measure`, and its twin `generate`: items and conditions in, one tidy table out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from longtalk.core.conditions import Condition, ConditionFailed
from longtalk.core.held_out import held_out, refuse_own_picks
from longtalk.core.placebo import Strangers
from longtalk.core.questions import sample_questions
from longtalk.core.recalls import Recall, recall, report_failure
from longtalk.core.resolving import Conditions, as_condition, resolve
from longtalk.core.rows import score, setup_columns, write
from longtalk.core.setup import Setup
from longtalk.corpora.checks import as_episodes
from longtalk.corpora.sampling import sample_replies
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, unknown, warn
from longtalk.lm.decoding import Generator
from longtalk.lm.prompts import WORDING
from longtalk.lm.scoring import Scorer

TASKS = ("replies", "questions")
MakeRows = Callable[[Sequence[Recall], Setup], pd.DataFrame]


def measure(
    episodes: Sequence[Episode],
    lm: Scorer | Setup,
    conditions: Conditions,
    *,
    task: str = "replies",
    n: int | None = None,
    items: Iterable[Item] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """How much likelier each condition's recall makes each item, beside its placebo twin's.

    episodes: as `load` gives them.
    lm: the `LanguageModel` or `Endpoint` that scores, or a `Setup` that holds it.
    conditions: a list of names ("bm25", "mine.py:MyStore"), stores, retrievers, oracles and memory
        systems, mixed at will; or a dict of them by the names that they should have.
    task: "replies", or "questions".
    n: how many items to draw, evenly from the episodes. By default all.
    items: the items themselves, as from `sample_replies`, in place of a draw.
    settings: any fields of `Setup`, such as `budget`, `k`, `max_context` and `seed`.

    Returns a row for each item and condition, with its `pi`. `docs/methods.md` lists the columns.
    Episodes that a model or retriever was trained on are left out. Where there is no stranger, as
    for one chat alone, there are no placebos, and `random` is added to compare with.

    >>> rows = lt.measure(episodes, lm, ["bm25", MyStore], task="questions", n=100, budget=128)
    """
    setup = _setup(lm, settings)
    setup.model()
    if items is None:
        return _run_on_a_draw(score, task, n, conditions, setup, episodes)
    given = _given(items, n, task)
    if blank := sum(not item.utterance.text.strip() for item in given):
        warn(f"{blank} items have no text to score, and are left out.")
        given = _given((item for item in given if item.utterance.text.strip()), None, task)
    return run(score, given, conditions, setup, as_episodes(episodes))


def generate(
    episodes: Sequence[Episode],
    lm: Generator | Setup,
    conditions: Conditions,
    *,
    task: str = "replies",
    n: int | None = None,
    items: Iterable[Item] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """As `measure`, but each row has the text that was `generated` after the recall.

    Replies come with their overlap with the real one, and answers with their `f1`. `lm` may be an
    `Endpoint`. If it has no tokenizer to count a budget, make it the `writer` beside a local `lm`.

    >>> written = lt.generate(episodes, lm, ["none", "bm25"], n=20)
    >>> lt.compare(written, "rouge1", against="none")
    """
    setup = _setup(lm, settings)
    setup.generator()
    if items is None:
        return _run_on_a_draw(write, task, n, conditions, setup, episodes)
    return run(write, _given(items, n, task), conditions, setup, as_episodes(episodes))


def run(
    make_rows: MakeRows,
    items: Sequence[Item],
    conditions: Conditions,
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> pd.DataFrame:
    """The experiment itself: recall under every condition, then `score` or `write`."""
    setup = setup.completed(episodes or items)
    if setup.language not in WORDING:
        warn(
            f"The text's language is taken to be {setup.language!r}, and the few fixed words of "
            "its prompts are English. Use a model that knows the language: SmolLM2 is for English."
        )
    resolved = resolve(conditions, setup)
    episodes, items = held_out(episodes, items, resolved.values(), setup)
    items = [replace(item, language=setup.language or item.language) for item in items]
    needs_random = False
    if setup.placebo and any(condition.has_placebo for condition in resolved.values()):
        strangers = setup.strangers or Strangers(episodes, setup.seed)
        setup = replace(setup, strangers=strangers)
        needs_random = "random" not in resolved and not any(map(strangers.can_lend_to, items))
    by_model: dict[int, dict[str, Condition]] = defaultdict(dict)
    for name, condition in resolved.items():
        by_model[id(condition.lm)][name] = condition
    tables: list[pd.DataFrame] = []
    for nth, group in enumerate(by_model.values(), start=1):
        model = next(iter(group.values())).lm
        own = setup if model is None else replace(setup, lm=model, writer=None)
        if make_rows is write:
            refuse_own_picks(items, own.writer or own.lm)
        try:
            recalls = recall(items, group, own, episodes)
        except ConditionFailed as failure:
            if nth == len(by_model) and not tables:
                raise
            report_failure(list(group)[-1], failure)
            continue
        if needs_random and not tables:
            recalls += recall(items, resolve(["random"], own), replace(own, placebo=False))
        # All of a model's prompts go in one call, so that they share their prefixes.
        stamp = setup_columns(setup, model, writes=make_rows is write)
        tables.append(make_rows(recalls, own).assign(**stamp))
    return pd.concat(tables, ignore_index=True)


def _run_on_a_draw(
    make_rows: MakeRows,
    task: str,
    n: int | None,
    conditions: Conditions,
    setup: Setup,
    episodes: Sequence[Episode],
) -> pd.DataFrame:
    """Training episodes go before the draw, so that it still has `n` items."""
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    episodes = as_episodes(episodes)
    setup = setup.completed(episodes)
    resolved = resolve(conditions, setup)
    episodes, _ = held_out(episodes, [], resolved.values(), setup)
    if task == "replies":
        items = sample_replies(episodes, n, seed=setup.seed)
    else:
        # A question without an answer has nothing to score, but can still be put to a writer.
        items = sample_questions(episodes, n, seed=setup.seed, unanswerable=make_rows is write)
        if not items:
            raise LongtalkError(
                "These episodes have no questions with an answer. Give your own as a table: "
                "lt.load(conversations, questions='questions.csv')."
            )
    return run(make_rows, items, resolved, setup, episodes)


@dataclass(frozen=True)
class System:
    """A condition with a model of its own, such as one that was trained to use what it recalls."""

    name: str
    lm: Scorer | Generator
    ranker: object = None
    """Any condition. None recalls nothing."""

    def as_condition(self, setup: Setup) -> Condition:
        inner = "none" if self.ranker is None else self.ranker
        condition = copy(as_condition(inner, replace(setup, lm=self.lm)))
        condition.name, condition.lm = self.name, self.lm
        return condition

    def recalls(self, replies: Sequence[Item]) -> list[Recall]:
        """What it recalls for each of these items."""
        setup = Setup(placebo=False).completed(replies)
        return recall(replies, resolve([self], setup), setup)


def _setup(lm: Scorer | Generator | Setup, settings: dict[str, Any]) -> Setup:
    return replace(lm, **settings) if isinstance(lm, Setup) else Setup(lm=lm, **settings)


def _given(items: Iterable[Item], n: int | None, task: str) -> list[Item]:
    found = list(items) if isinstance(items, Iterable) else []
    if not found or not all(isinstance(item, Item) for item in found):
        raise LongtalkError(f"items must hold some replies or questions, but is {items!r:.60}.")
    if n is not None:
        raise LongtalkError("Give items or n, not both.")
    if len({item.task for item in found}) > 1:
        raise LongtalkError("items must all be of one task: measure replies and questions apart.")
    if task not in ("replies", found[0].task):
        raise LongtalkError(f"task is {task!r}, but items holds {found[0].task}.")
    return found
