"""Select's labels on disk, the `subset` parameter that uses them, and the replies to compare."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk.analysis.select_rule import EVIDENCE, select_again, select_replies
from longtalk.core import Strangers
from longtalk.core.items import own_picks_error
from longtalk.corpora.registry import checksum
from longtalk.corpora.sampling import Picks, sample_replies
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError, unknown
from longtalk.files import bundled, replace_text
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.model import LanguageModel
from longtalk.lm.scoring import Scorer
from longtalk.retrieval.dense import Dense, encoder_for

FORMAT_VERSION = 1
SUBSETS = ("all", "select", "select_v2")
SELECTORS = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-360M")


def selection(
    episodes: Sequence[Episode], lm: Scorer, replies: Sequence[Reply] | None = None, **options: Any
) -> pd.DataFrame:
    """LoCoMo's shipped labels, if these are its episodes; else those of `select_replies`."""
    shipped = _shipped(episodes)
    table = select_replies(episodes, lm, replies, **options) if shipped is None else shipped
    table.attrs["shipped"] = shipped is not None
    return table


def second_selection(episodes: Sequence[Episode], first: pd.DataFrame, lm: Scorer) -> pd.DataFrame:
    """The second version of `selection`'s labels. Its embeddings go to the cache of `lm`."""
    if (shipped := _shipped(episodes, "select_v2")) is not None:
        return shipped
    encoder = Dense(encoder_for(episodes[0].language), cache=lm.cache.path or False)
    return select_again(episodes, first, encoder)


def subset_keys(
    subset: str,
    episodes: Sequence[Episode],
    lm: Scorer,
    *,
    selector: Scorer | None = None,
    language: str | None = None,
    with_evidence: bool = False,
    to_score: bool = True,
) -> Picks | None:
    """The replies of a named subset, for `sample_replies(among=...)`. None stands for all.

    lm: the model that will score them, which must not be the one that selected them.
    selector: selects where no labels are shipped. By default the first of `SELECTORS` but `lm`.
    with_evidence: add the utterances that those replies draw on.
    to_score: False if they are only counted or searched for, which any `lm` may do.
    """
    if _is_all(subset):
        return None
    if not selector and _shipped(episodes) is None:
        name = next(n for n in SELECTORS if Checkpoint(n).revision != lm.checkpoint.revision)
        selector = LanguageModel(name, cache=lm.cache.path or False)
    table = selection(episodes, selector or lm, language=language)
    if to_score and lm.checkpoint.revision == table.attrs["revision"]:
        raise own_picks_error(table.attrs["model"])
    table = second_selection(episodes, table, lm) if subset == "select_v2" else table
    if not (keys := keys_of(table[table["selected"]])):
        raise LongtalkError("The Select rule picks no reply in this corpus; use subset='all'.")
    if with_evidence:
        sources = table[table.get("confirmed", table["evidence"].notna()).fillna(False)]
        keys |= keys_of(sources.assign(reply=sources["evidence"]))
    return Picks(keys, table.attrs["revision"])


def strangers_for(subset: str, episodes: Sequence[Episode], seed: int = 0) -> Strangers:
    """Whose pasts make the placebos. On Select's replies, never the rule's own strangers."""
    if _is_all(subset) or _shipped(episodes) is not None:  # `Strangers` knows who chose those.
        return Strangers(episodes, seed)
    return Strangers(episodes, seed, unlike=Strangers.of_select(episodes))


def keys_of(table: pd.DataFrame) -> set[tuple[str, str]]:
    """The rows' keys, for `sample_replies`. Selected rows' keys know the model that picked them."""
    keys = set(zip(table["episode"], table["reply"], strict=True))
    picked = "selected" in table and table["selected"].all() and "revision" in table.attrs
    return Picks(keys, table.attrs["revision"]) if picked else keys


def whole_sessions(
    episodes: Sequence[Episode], n: int | None, seed: int = 0, **limits: Any
) -> list[Reply]:
    """All the replies of up to `n` sessions, drawn as by `sample_replies` with these limits."""
    drawn = {(r.episode, r.session) for r in sample_replies(episodes, n, seed=seed, **limits)}
    return [reply for reply in sample_replies(episodes) if (reply.episode, reply.session) in drawn]


def matched_controls(
    chosen: Sequence[Reply], labels: pd.DataFrame, episodes: Sequence[Episode], seed: int = 0
) -> list[Reply]:
    """For each of these, an unselected reply of its episode, nearest by position and session."""
    pool, controls = sample_replies(episodes, among=keys_of(labels[~labels["selected"]])), []
    if len(pool) < len(chosen):
        raise LongtalkError(f"Only {len(pool)} replies are unselected, too few for {len(chosen)}.")
    random.Random(seed).shuffle(pool)
    for to in chosen:
        gaps = [
            (r.episode != to.episode, abs(r.position - to.position), abs(r.session - to.session))
            for r in pool
        ]
        controls.append(pool.pop(gaps.index(min(gaps))))
    return controls


def save_selection(table: pd.DataFrame, path: str | Path, episodes: Sequence[Episode]) -> None:
    """Write the labels as CSV, and beside them as JSON how and on what text they were made."""
    replies = (reply for episode in episodes for reply in episode.replies())
    if missing := {r.key for r in replies if r.utterance.text.strip()} - keys_of(table):
        raise LongtalkError(f"{len(missing)} replies of these episodes have no label to save.")
    about = {"format": FORMAT_VERSION, **table.attrs}
    about["episodes"] = {episode.id: checksum([episode]) for episode in episodes}
    replace_text(Path(path), table.to_csv(index=False, lineterminator="\n"))
    replace_text(Path(path).with_suffix(".json"), json.dumps(about, indent=1) + "\n")


def read_selection(path: str | Path, episodes: Sequence[Episode]) -> pd.DataFrame | None:
    """The saved labels of these episodes, or None if they were made on other text."""
    about = json.loads(Path(path).with_suffix(".json").read_text())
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


def _shipped(episodes: Sequence[Episode], subset: str = "select") -> pd.DataFrame | None:
    return read_selection(bundled(f"data/locomo_{subset}.csv"), episodes)


def _is_all(subset: str) -> bool:
    if subset not in SUBSETS:
        raise unknown("subset", subset, SUBSETS)
    return subset == "all"
