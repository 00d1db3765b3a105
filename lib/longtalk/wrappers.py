"""The first release's drivers, each as a few lines around the core. New code uses `measure`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from longtalk.core import experiment, resolving, rows
from longtalk.core.conditions import PLACEBO
from longtalk.core.experiment import System, measure
from longtalk.core.placebo import Strangers
from longtalk.core.plugins import CONDITIONS
from longtalk.core.ranking import Ranked, Ranker
from longtalk.core.recalls import Recall, recall
from longtalk.core.setup import Setup
from longtalk.corpora.checks import as_episodes
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.model import LanguageModel

Method = Callable[[Sequence[Item]], Iterable[Recall]]
Replies = int | Iterable[Item] | None
Settings = Setup


def _ranker(given: Any, settings: Setup) -> Ranker:
    condition = resolving.as_condition(given, settings.completed())
    if not isinstance(condition, Ranked):
        raise LongtalkError(f"{given!r} is no retriever or oracle: give it to lt.measure.")
    return condition.ranker


RANKERS: dict[str, Callable[[Setup], Ranker]] = {
    name: lambda settings, name=name: _ranker(name, settings)  # type: ignore[misc]
    for name, path in CONDITIONS.items()
    if path.startswith("longtalk.retrieval.") and name != "evidence"
}


def _from_rankers(given: Any, settings: Setup) -> Any:
    """A program may have added its own names to `RANKERS`."""
    return RANKERS[given](settings) if isinstance(given, str) and given in RANKERS else given


def resolve(rankers: Iterable[str | Ranker], settings: Setup | None = None) -> dict[str, Ranker]:
    """Retrievers and oracles, by the name that their condition gets."""
    setup = (settings or Setup()).completed()
    found = resolving.resolve(_each(rankers, setup), setup)
    return {name: _ranker(condition, setup) for name, condition in found.items()}


def _each(conditions: Any, setup: Setup) -> Any:
    listed = isinstance(conditions, Iterable) and not isinstance(conditions, str)
    return [_from_rankers(given, setup) for given in conditions] if listed else conditions


def perplexity_improvement(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    retrievers: Iterable[str | Ranker] = ("random", "recent", "bm25", "dense"),
    *,
    replies: Replies = None,
    k: int = 1,
    max_context: int | None = None,
    layout: str = "before_context",
    language: str | None = None,
    seed: int = 0,
    strangers: Strangers | None = None,
) -> pd.DataFrame:
    """`measure` on replies, without corpus text. `replies` is a number, or the replies."""
    shared: Any = {"layout": layout, "language": language, "seed": seed, "strangers": strangers}
    setup = Setup(lm=lm, k=k, max_context=max_context, **shared).completed(as_episodes(episodes))
    draw: Any = {"items": list(replies)} if isinstance(replies, Iterable) else {"n": replies}
    if draw.get("items") == []:
        raise LongtalkError("replies is empty: give some, or their number.")
    return rows.without_text(measure(episodes, setup, _each(retrievers, setup), **draw))


def memory_improvement(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    systems: Iterable[Any],
    *,
    retrievers: Sequence[str | Ranker] = (),
    replies: Replies = None,
    max_context: int | None = None,
    layout: str = "before_context",
    seed: int = 0,
    strangers: Strangers | None = None,
) -> pd.DataFrame:
    """`perplexity_improvement` for memory systems, beside any retrievers' best turns."""
    if not all(isinstance(x, Iterable) and not isinstance(x, str) for x in (systems, retrievers)):
        raise LongtalkError("systems and retrievers each come in a list.")
    shared: Any = {"max_context": max_context, "layout": layout, "strangers": strangers, "k": None}
    conditions = [*systems, *retrievers]
    return perplexity_improvement(episodes, lm, conditions, replies=replies, seed=seed, **shared)


def _method(conditions: Mapping[str, Any], **settings: Any) -> Method:
    setup = Setup(placebo=False, **settings)
    return lambda replies: recall(replies, resolving.resolve(conditions, setup), setup)


def best_turns(rankers: Mapping[str, Ranker], k: int = 1) -> Method:
    """Each ranker's top `k` turns, best first."""
    return _method(rankers, k=k)


def turns_within(
    rankers: Mapping[str, Ranker],
    budgets: Sequence[int],
    lm: LanguageModel,
    max_context: int | None = None,
) -> Method:
    """Each ranker's best turns within each token budget."""
    return _method(rankers, budget=budgets, lm=lm, max_context=max_context)


def latest_history(
    budgets: Sequence[int], lm: LanguageModel, max_context: int | None = None
) -> Method:
    """The end of the past within each token budget."""
    return _method({"history": "history"}, budget=budgets, lm=lm, max_context=max_context)


def with_placebos(method: Method, replies: Sequence[Item], strangers: Strangers) -> list[Recall]:
    """A method's recalls, each followed by its twin: the same method on a stranger's past."""
    twins = method([strangers.swap(reply) for reply in replies])
    return [
        found
        for own, twin in zip(method(replies), twins, strict=True)
        for found in (own, replace(twin, condition=twin.condition + PLACEBO))
    ]


def score_recalls(
    lm: LanguageModel,
    recalls: Sequence[Recall],
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    baseline: LanguageModel | None = None,
) -> pd.DataFrame:
    """`measure`'s row for each recall, without corpus text."""
    setup = Setup(lm=lm, max_context=max_context, layout=layout, baseline=baseline)
    return rows.without_text(rows.score(list(recalls), setup)).reset_index(drop=True)


def generate_replies(
    generator: Generator,
    recalls: Sequence[Recall],
    decoding: Decoding | None = None,
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    language: str | None = None,
) -> pd.DataFrame:
    """`generate`'s row for each recall, without the recalled text."""
    setup = Setup(writer=generator, decoding=decoding, max_context=max_context, layout=layout)
    if language:
        recalls = [replace(r, reply=replace(r.reply, language=language)) for r in recalls]
    return rows.write(recalls, setup).drop(columns="recalled_text")


def score_systems(
    systems: Sequence[System],
    replies: Sequence[Item],
    baseline: LanguageModel | None = None,
    strangers: Strangers | None = None,
    *,
    max_context: int | None = None,
) -> pd.DataFrame:
    """`measure` under each system's own model; with `strangers`, for its placebo too."""
    setup = Setup(
        baseline=baseline, strangers=strangers, placebo=bool(strangers), max_context=max_context
    )
    tables = [experiment.run(rows.score, replies, [system], setup) for system in systems]
    return rows.without_text(pd.concat(tables, ignore_index=True))


def generate_systems(
    systems: Sequence[System],
    replies: Sequence[Item],
    decoding: Decoding | None = None,
    *,
    max_context: int | None = None,
) -> pd.DataFrame:
    """`generate` by each system's own model."""
    setup = Setup(decoding=decoding, placebo=False, max_context=max_context)
    tables = [experiment.run(rows.write, replies, [system], setup) for system in systems]
    return pd.concat(tables, ignore_index=True).drop(columns="recalled_text")
