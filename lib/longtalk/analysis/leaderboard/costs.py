"""How long each system takes to add an utterance, and to search."""

import json
import platform
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from longtalk.core.conditions import Condition
from longtalk.core.ranking import Ranked
from longtalk.core.resolving import Conditions, as_condition
from longtalk.core.setup import Setup
from longtalk.core.stores import PerConversationStore, Timing
from longtalk.dialogue import Item
from longtalk.lm.cache import ResultCache, digest

_QUERIES = 10


def time_systems(
    given: Conditions, systems: Mapping[str, Condition], items: Sequence[Item], setup: Setup
) -> pd.DataFrame:
    """Milliseconds for each utterance added and for each search, by the clock.

    A store's are from all the conversations that it has been fed. A retriever is made again from
    what was `given`, without the cache, and timed on the first episode of `items`.
    """
    rows, given = [], given.values() if isinstance(given, Mapping) else given
    for original, (name, system) in zip(given, systems.items(), strict=True):
        if isinstance(system, PerConversationStore) and system.timings:
            timings = list(system.timings.values())
        elif isinstance(system, Ranked) and not system.oracle:
            timings = [_timed(original, items, setup.completed(items))]
        else:
            continue
        total = pd.DataFrame(timings).sum(numeric_only=True)
        adding = 1000 * total["add_seconds"] / max(total["utterances"], 1)
        searching = 1000 * total["search_seconds"] / max(total["queries"], 1)
        rows.append((name, adding, searching, int(total["utterances"]), int(total["queries"])))
    columns = ["condition", "add_ms", "search_ms", "utterances", "queries"]
    return pd.DataFrame(rows, columns=columns)


def _timed(given: Any, items: Sequence[Item], setup: Setup) -> Timing:
    """A retriever indexes a past when it first meets it, so that query's surplus is its adding."""
    last = [item for item in items if item.episode == items[0].episode][-1]
    first, *rest = [item for item in items if item.past is last.past][: _QUERIES + 1]

    def measure(_: object) -> Iterator[dict[int, bytes]]:
        system = as_condition(given, replace(setup, cache=False))
        # The first query, on the first session alone, only loads the models.
        warm_up = replace(
            first, past=(replace(first.past[0], utterances=first.past[0].utterances[:1]),)
        )
        seconds = []
        for item in (warm_up, first, *(rest or [first])):
            start = time.perf_counter()
            list(system.recall_all([item]))
            seconds.append(time.perf_counter() - start)
        search = statistics.median(seconds[2:])
        yield {0: json.dumps([max(seconds[1] - search, 0), search]).encode()}

    # A bundled retriever's first timing on a machine is kept, so that a rerun gives the same table.
    bundled = isinstance(given, str) and given.isidentifier()
    said = [u.line for session in first.past for u in session.utterances]
    key = digest("costs", platform.node(), str(given), said, [item.key for item in rest])
    (stored,) = ResultCache((setup.cache or False) if bundled else False).fetch([key], [0], measure)
    adding, search = json.loads(stored)
    queries = max(len(rest), 1)
    return Timing(first.episode, len(said), adding, queries, search * queries)
