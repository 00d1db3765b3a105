"""`measure`, and its twin `generate`: items and conditions in, one tidy table out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from longtalk.core.conditions import PLACEBO, Condition
from longtalk.core.items import Draw, given_or_drawn, held_out
from longtalk.core.recalls import Recall, recall, with_random_padded
from longtalk.core.resolving import Conditions, as_condition, resolve
from longtalk.core.rows import score, setup_columns, write
from longtalk.core.setup import Setup
from longtalk.corpora.checks import as_episodes
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, warn
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import WORDING
from longtalk.lm.scoring import Scorer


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
    chosen = given_or_drawn(items, task, n, scored=True)
    return run(score, chosen, conditions, setup, as_episodes(episodes))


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
    chosen = given_or_drawn(items, task, n, scored=False)
    return run(write, chosen, conditions, setup, as_episodes(episodes))


def run(
    make_rows: Callable[[Sequence[Recall], Setup], pd.DataFrame],
    items: Sequence[Item] | Draw,
    conditions: Conditions,
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> pd.DataFrame:
    """The experiment itself: recall under every condition, then `score` or `write`."""
    given = [] if callable(items) else items
    setup = setup.completed(episodes or given)
    if setup.language not in WORDING:
        warn(
            f"The text's language is taken to be {setup.language!r}, and the few fixed words of "
            "its prompts are English. Use a model that knows the language: SmolLM2 is for English."
        )
    resolved = resolve(conditions, setup)
    # Training episodes go before any draw, so that it still has `n` items.
    episodes, given = held_out(episodes, given, resolved.values(), setup)
    items = items(episodes, setup.seed) if callable(items) else given
    items = [replace(item, language=setup.language or item.language) for item in items]

    if not (recalls := recall(items, resolved, setup, episodes)):
        raise LongtalkError("No condition recalled for any item.")
    has_twins = any(found.condition.endswith(PLACEBO) for found in recalls)
    wants_twins = setup.placebo and any(found.source.has_placebo for found in recalls)
    if wants_twins and not has_twins:
        if "random" not in resolved:
            chance = resolve(["random"], setup)
            first = recalls[0].source
            chance["random"].lm, chance["random"].trained_for = first.lm, first.trained_for
            recalls += recall(items, chance, replace(setup, placebo=False))
        recalls = with_random_padded(recalls, setup)

    # All of a model's prompts go in one call, so that they share their prefixes.
    by_model: dict[object, list[Recall]] = defaultdict(list)
    for found in recalls:
        by_model[id(found.source.lm), *found.source.trained_for.items()].append(found)
    tables = []
    for group in by_model.values():
        own = setup.for_condition(group[0].source)
        columns = setup_columns(setup, own, group[0].source.lm, writes=make_rows is write)
        tables.append(make_rows(group, own).assign(**columns))
    return pd.concat(tables, ignore_index=True)


@dataclass(frozen=True)
class System:
    """A condition with a model of its own, such as one that was trained to use what it recalls.

    The last four fields are those of `Setup` that the model was trained for. Its layout always
    holds, and the others do unless the setup gives them. `memory.save_system` makes it a folder.
    """

    name: str
    lm: Scorer | Generator
    ranker: object = None
    """Any condition. None recalls nothing."""
    layout: str | None = None
    max_context: int | None = None
    decoding: Decoding | None = None
    language: str | None = None

    def as_condition(self, setup: Setup) -> Condition:
        own, fields = Condition(), ("layout", "max_context", "decoding", "language")
        own.name, own.lm = self.name, self.lm
        own.trained_for = {f: getattr(self, f) for f in fields if getattr(self, f) is not None}
        inner = "none" if self.ranker is None else self.ranker
        condition = copy(as_condition(inner, setup.for_condition(own)))
        vars(condition).update(vars(own))
        return condition

    def recalls(self, replies: Sequence[Item]) -> list[Recall]:
        """What it recalls for each of these items."""
        setup = Setup(placebo=False).completed(replies)
        return recall(replies, resolve([self], setup), setup)


def _setup(lm: Scorer | Generator | Setup, settings: dict[str, Any]) -> Setup:
    return replace(lm, **settings) if isinstance(lm, Setup) else Setup(lm=lm, **settings)
