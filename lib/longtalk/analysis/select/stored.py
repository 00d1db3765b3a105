"""Select labels on disk, and the `subset` parameter that uses them."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from longtalk.analysis.select.labels import EVIDENCE, confirmed, select_replies
from longtalk.analysis.select.second import select_again
from longtalk.core.held_out import own_picks_error
from longtalk.core.placebo import Strangers
from longtalk.corpora.languages import shared_language
from longtalk.corpora.registry import checksum
from longtalk.corpora.sampling import Picks
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError, unknown
from longtalk.files import bundled, replace_text
from longtalk.lm.cache import CacheChoice
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.model import LanguageModel
from longtalk.lm.scoring import Scorer

FORMAT_VERSION = 1
SUBSETS = ("all", "select", "select_v2")
LOCOMO_SELECT = "data/locomo_select.csv"
LOCOMO_SELECT_V2 = "data/locomo_select_v2.csv"
SELECTORS = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-360M")
"""The first of these that will not score a subset selects it."""


def selection(
    episodes: Sequence[Episode],
    lm: Scorer,
    replies: Sequence[Reply] | None = None,
    *,
    language: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The labels in `LOCOMO_SELECT`, if they are these episodes'; else the rule's on `replies`.

    `attrs` name the model that selected and the threshold, and `attrs["shipped"]` says which case.
    """
    table = _shipped(episodes)
    shipped = table is not None
    if table is None:
        language = language or shared_language(episodes)
        table = select_replies(episodes, lm, replies, language=language, seed=seed)
    table.attrs["shipped"] = shipped
    return table


def second_selection(
    episodes: Sequence[Episode], first: pd.DataFrame, cache: CacheChoice = True
) -> pd.DataFrame:
    """The second version of `selection`'s labels: from `LOCOMO_SELECT_V2` if those were shipped."""
    shipped = first.attrs.get("shipped")
    table = read_selection(bundled(LOCOMO_SELECT_V2), episodes) if shipped else None
    return select_again(episodes, first, cache) if table is None else table


def subset_keys(
    subset: str,
    episodes: Sequence[Episode],
    lm: Scorer,
    *,
    selector: Scorer | None = None,
    language: str | None = None,
    with_evidence: bool = False,
    to_score: bool = True,
) -> set[tuple[str, str]] | None:
    """The replies of a named subset, for `sample_replies(among=...)`. None stands for all.

    lm: the model that will score them, which must not be the one that selected them.
    selector: selects where no labels are shipped. By default one of `SELECTORS`.
    with_evidence: add the utterances that those replies draw on.
    to_score: False if they are only counted or searched for, which any `lm` may do.
    """
    require_subset(subset)
    if subset == "all":
        return None
    cache = lm.cache.path or False
    if not selector and _shipped(episodes) is None:
        name = next(n for n in SELECTORS if Checkpoint(n).revision != lm.checkpoint.revision)
        selector = LanguageModel(name, cache=cache)
    table = selection(episodes, selector or lm, language=language)
    if to_score and lm.checkpoint.revision == table.attrs["revision"]:
        raise own_picks_error(table.attrs["model"])
    if subset == "select_v2":
        table = second_selection(episodes, table, cache)
    if not table["selected"].any():
        raise LongtalkError("The Select rule picks no reply in this corpus; use subset='all'.")
    sources = confirmed(table) if subset == "select" else table.dropna(subset="evidence")
    keys = keys_of(table[table["selected"]])
    return keys | keys_of(sources.assign(reply=sources["evidence"])) if with_evidence else keys


def _shipped(episodes: Sequence[Episode]) -> pd.DataFrame | None:
    saved = bundled(LOCOMO_SELECT)
    return read_selection(saved, episodes) if saved.exists() else None


def strangers_for(subset: str, episodes: Sequence[Episode], seed: int = 0) -> Strangers:
    """Whose pasts make the placebos, on a named subset.

    On Select's replies they are never the rule's own strangers: with no others there is no placebo.
    """
    require_subset(subset)
    if subset == "all" or _shipped(episodes) is not None:  # `Strangers` knows who chose those.
        return Strangers(episodes, seed)
    return Strangers(episodes, seed, unlike=Strangers.of_select(episodes))


def require_subset(subset: str) -> None:
    if subset not in SUBSETS:
        raise unknown("subset", subset, SUBSETS)


def version_of(subset: str, otherwise: int) -> int:
    """The version of Select that a subset names, or `otherwise` for "all"."""
    require_subset(subset)
    if otherwise not in (1, 2):
        raise LongtalkError(f"Select has the versions 1 and 2, not {otherwise!r}.")
    return {"select": 1, "select_v2": 2}.get(subset, otherwise)


def keys_of(table: pd.DataFrame) -> set[tuple[str, str]]:
    """The rows' (episode id, utterance id) keys, as `sample_replies(among=...)` takes them.

    Those of selected rows alone remember the model that selected them, which cannot score them.
    """
    keys = set(zip(table["episode"], table["reply"], strict=True))
    picked = "selected" in table and table["selected"].all() and "revision" in table.attrs
    return Picks(keys, table.attrs["revision"]) if picked else keys


def save_selection(table: pd.DataFrame, path: str | Path, episodes: Sequence[Episode]) -> None:
    """Write the labels as CSV, and beside them as JSON how and on what text they were made."""
    path = Path(path)
    replies = (reply for episode in episodes for reply in episode.replies())
    if missing := {r.key for r in replies if r.utterance.text.strip()} - keys_of(table):
        raise LongtalkError(f"{len(missing)} replies of these episodes have no label to save.")
    about = {"format": FORMAT_VERSION, **table.attrs}
    about["episodes"] = {episode.id: checksum([episode]) for episode in episodes}
    replace_text(path, table.to_csv(index=False, lineterminator="\n"))
    replace_text(path.with_suffix(".json"), json.dumps(about, indent=1) + "\n")


def read_selection(path: str | Path, episodes: Sequence[Episode]) -> pd.DataFrame | None:
    """The saved labels of these episodes, or None if they were made on other text."""
    path = Path(path)
    about = json.loads(path.with_suffix(".json").read_text())
    if about.pop("format") > FORMAT_VERSION:
        raise LongtalkError(f"{path} was written by a newer longtalk.")
    known = about.pop("episodes")
    if any(known.get(episode.id) != checksum([episode]) for episode in episodes):
        return None
    types = {"episode": "str", "reply": "str", **EVIDENCE}
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    table = table[table["episode"].isin([e.id for e in episodes])].reset_index(drop=True)
    table.attrs = about
    return table
