"""No model is measured on the episodes that it was trained on, or the replies that it selected."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from longtalk.core.conditions import Condition
from longtalk.core.setup import Setup
from longtalk.corpora.splits import training_episodes_among
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, warn
from longtalk.lm.checkpoint import Checkpoint, read_record
from longtalk.lm.scoring import Scorer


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
