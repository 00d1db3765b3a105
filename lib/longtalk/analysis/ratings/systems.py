"""Two systems, the episodes that they may be rated on, and their replies laid out for sheets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from longtalk.core.experiment import System, run
from longtalk.core.resolving import as_condition
from longtalk.core.rows import write
from longtalk.core.setup import Setup
from longtalk.corpora.registry import label
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError, require_count, unknown
from longtalk.lm.decoding import Decoding
from longtalk.lm.model import LanguageModel

ModelAndCondition = tuple[LanguageModel, Any]


def two_systems(
    first: ModelAndCondition, second: ModelAndCondition, settings: Setup | None = None
) -> list[System]:
    """Two systems, each from a model and a condition or None, named by what tells them apart."""
    if first == second:
        raise LongtalkError("The two systems are the same: give one another model or retriever.")
    systems = []
    for lm, retriever in (first, second):
        setup = replace(settings or Setup(), lm=lm).completed()
        made = None if retriever is None else as_condition(retriever, setup)
        name = made.name if made else "none"
        ranker = getattr(made, "ranker", made)
        systems.append(System(name if first[0] is second[0] else f"{lm.name} + {name}", lm, ranker))
    if systems[0].name == systems[1].name:
        return [replace(s, name=f"{s.name} ({x})") for s, x in zip(systems, "AB", strict=True)]
    return systems


def held_out(episodes: Sequence[Episode], splits: Splits | None, part: str | None) -> list[Episode]:
    """The `dev` or `test` part of `splits`, or without them all episodes."""
    if splits is None:
        return list(episodes)
    if part not in ("dev", "test"):
        raise unknown("split", part, ("dev", "test"))
    return list(getattr(splits, part))


def replies_to_rate(
    systems: Sequence[System],
    replies: Sequence[Reply],
    decoding: Decoding | None = None,
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    shown_context: int | None = None,
) -> pd.DataFrame:
    """The table that `write_sheets` takes.

    Raters see the last `shown_context` utterances of the session (None: all), and never the
    recalled text, which would give the system away.
    """
    if shown_context is not None:
        require_count("shown_context", shown_context)
    contexts = ["\n".join(u.line for u in r.context[-(shown_context or 0) :]) for r in replies]
    speakers = [reply.utterance.speaker for reply in replies]
    setup = Setup(decoding=decoding, max_context=max_context, layout=layout, placebo=False)
    tables = [
        run(write, replies, [system], setup)
        .filter(["episode", "session", "reply", "condition", "generated"])
        .assign(context=contexts, speaker=speakers)
        for system in systems
    ]
    return pd.concat(tables, ignore_index=True)


def sources_of(episodes: Sequence[Episode], systems: Sequence[System]) -> list[str]:
    """The corpus and the models, as a figure's stamp words them."""
    return list(dict.fromkeys([label(episodes[0].corpus), *(s.lm.name for s in systems)]))
