"""Training, development and test episodes, with no person or session in two of them."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from longtalk.corpora.checks import require_unique_ids
from longtalk.corpora.sessions import SHORTEST_COPY, connected_groups
from longtalk.dialogue import Episode, Item, Opening, Utterance
from longtalk.errors import LongtalkError, warn

if TYPE_CHECKING:
    import pandas as pd

PARTS = ("train", "valid", "test")
Marks = dict[str, set[str]]
"""By episode id, what would give its content away: its people, and its sessions' texts."""


class TooFewEpisodes(LongtalkError):
    """The corpus cannot fill every split."""


@dataclass(frozen=True)
class Splits:
    """The episodes of each part, in corpus order."""

    train: list[Episode]
    half_a: list[Episode]
    """Of `train`: the proposed response model learns from it."""
    half_b: list[Episode]
    """Of `train`: that model labels it, and the proposed retriever learns from the labels."""
    dev: list[Episode]
    test: list[Episode]

    def sizes(self) -> "pd.DataFrame":
        """A row for each part, with its numbers of episodes, sessions and utterances."""
        import pandas as pd  # slow to import, and not needed for loading

        return pd.DataFrame(
            {
                "split": name,
                "episodes": len(episodes),
                "sessions": sum(len(episode.sessions) for episode in episodes),
                "utterances": sum(len(episode.utterances) for episode in episodes),
            }
            for name, episodes in vars(self).items()
        )


def split_episodes(
    episodes: Sequence[Episode], dev: float = 0.1, test: float = 0.2, seed: int = 0
) -> Splits:
    """A seeded split by episode, in about these shares, and of the training episodes in halves.

    Episodes that share a speaker, or a whole session, stay together. Where a web of them is too
    large for that, it is cut, and the episodes that would bridge the cut are left out. A tag that
    over half of the episodes have, such as `user`, is taken for a role and ties nothing together;
    nor does a film's character. A corpus that comes divided keeps its parts.

    >>> splits = split_episodes(lt.load("locomo"), dev=0.1, test=0.2)
    >>> lt.sample_replies(splits.test, 20)
    """
    _require_shares(dev, test)
    require_unique_ids(list(episodes))
    usable = sorted((e for e in episodes if any(e.replies())), key=lambda episode: episode.id)
    random.Random(seed).shuffle(usable)
    marks = _marks(usable)
    given = {episode.split for episode in usable}
    if given == set(PARTS):
        warn("This corpus comes divided, so its own split is used, whatever the shares.")
        train, tuned, tested = ([e for e in usable if e.split == part] for part in PARTS)
        seen = {mark for episode in train for mark in marks[episode.id]}
        if tied := sum(not seen.isdisjoint(marks[episode.id]) for episode in tuned + tested):
            warn(f"{tied} of its held-out episodes share a speaker or a session with train.")
    elif given in ({"train", "test"}, {"valid", "test"}):
        warn("This corpus comes with its own test episodes, so only the others are split.")
        tested, rest = (
            [e for e in usable if (e.split == "test") == held] for held in (True, False)
        )
        tuned, train = _take(rest, dev * len(rest), marks)
    else:
        if any(given):
            warn("Only a split with test episodes and others is kept; this corpus is split anew.")
        tested, rest = _take(usable, test * len(usable), marks)
        tuned, train = _take(rest, dev * len(usable), marks)
    half_a, half_b = _take(train, len(train) / 2, marks)
    if not half_b:
        raise TooFewEpisodes(
            "Training needs four groups of episodes that have a second session and share no "
            f"speaker, which this corpus's {len(episodes)} episode(s) do not give."
        )
    for count, why in (
        (len(episodes) - len(usable), "have no reply with a past, and are in no split"),
        (len(usable) - len(tested + tuned + train), "would bridge two splits, and are in none"),
        (len(train) - len(half_a + half_b), "would bridge the two halves, and are in neither"),
    ):
        if count:
            warn(f"{count} episodes {why}.")
    parts = ({episode.id for episode in part} for part in (train, half_a, half_b, tuned, tested))
    return Splits(*([episode for episode in episodes if episode.id in ids] for ids in parts))


def divide(
    episodes: Sequence[Episode], dev: float, test: float, by_film: bool = False, seed: int = 0
) -> list[Episode]:
    """Each episode with its `split` set, in about these shares, for a corpus that is to be shared.

    Unlike `split_episodes`, it leaves none out, and a speaker may be in two parts. `by_film` keeps
    each film's episodes in one part.
    """
    _require_shares(dev, test)
    keys = [(episode.film or episode.id) if by_film else episode.id for episode in episodes]
    sizes = Counter(keys)
    waiting, parts = sorted(sizes), dict[str, str]()
    random.Random(seed).shuffle(waiting)
    if len(waiting) < len(PARTS):
        warn(f"{len(waiting)} {'film' if by_film else 'episode'}(s) cannot be split: all is train.")
    else:
        for part, share, spare in (("test", test, 2), ("valid", dev, 1)):
            missing = max(1, round(share * len(episodes)))
            while missing > 0 and len(waiting) > spare:
                key = waiting.pop()
                parts[key], missing = part, missing - sizes[key]
    return [
        replace(e, split=parts.get(key, "train")) for e, key in zip(episodes, keys, strict=True)
    ]


def training_record(sources: Iterable[Episode | Item | str]) -> dict[str, list[str]]:
    """What a trained model's record says of its data, given its episodes, replies or their ids.

    `episodes` has the ids. `sessions` has digests of the text, which outlast a change of id.
    """
    ids, episodes = set[str](), dict[tuple[str, int], Episode | Item]()
    for source in sources:
        if isinstance(source, Item):  # The replies of one session give the same digests.
            episodes[source.episode, id(source.past)] = source
            ids.add(source.episode)
        elif isinstance(source, Episode):
            episodes[source.id, id(source)] = source
            ids.add(source.id)
        else:
            ids.add(source)
    digests = {digest for source in episodes.values() for digest in _session_digests(source)}
    return {"episodes": sorted(ids), "sessions": sorted(digests)}


def training_episodes_among(
    sources: Iterable[Episode | Item], record: Mapping[str, Any]
) -> set[str]:
    """The ids of those episodes that share a session with the data of a `training_record`.

    A record without digests, as older releases wrote, can only be matched by id.
    """
    digests = set(record.get("sessions", ()))
    ids = set() if digests else set(record["episodes"])
    by_episode = defaultdict(list)
    for source in sources:
        by_episode[source.id if isinstance(source, Episode) else source.episode].append(source)
    return {
        id
        for id, own in by_episode.items()
        if id in ids or not digests.isdisjoint(training_record(own)["sessions"])
    }


def _session_digests(source: Episode | Item) -> list[str]:
    """One for each long session, and one for the first two together, however short they are."""
    if isinstance(source, Episode):
        texts = [_text(session.utterances) for session in source.sessions]
    else:
        texts = [_text(session.utterances) for session in source.past]
        texts += [_text(source.context.whole)] if isinstance(source.context, Opening) else []
    known_by = ["\n".join(texts[:2]), *(text for text in texts if len(text) >= SHORTEST_COPY)]
    return [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] for text in known_by]


def _text(utterances: Iterable[Utterance]) -> str:
    return "\n".join(u.content for u in utterances)


def _require_shares(dev: float, test: float) -> None:
    if not (dev > 0 and test > 0 and dev + test < 1):
        raise LongtalkError(
            f"The shares of dev and test must be above 0 and sum to less than 1, not {dev} and "
            f"{test}."
        )


def _marks(episodes: Sequence[Episode]) -> Marks:
    tags = Counter(speaker for e in episodes if not e.film for speaker in e.speakers)
    people = {tag for tag, count in tags.items() if count <= len(episodes) / 2}
    if common := sorted(
        tag for tag, count in tags.items() if len(episodes) / 2 < count < len(episodes)
    ):
        warn(f"{', '.join(common)}: in most episodes, so taken for a role that splits may share.")
    marks = {}
    for episode in episodes:
        texts = (_text(session.utterances) for session in episode.sessions)
        marks[episode.id] = people.intersection(episode.speakers)
        marks[episode.id].update(text for text in texts if len(text) >= SHORTEST_COPY)
    return marks


def _take(pool: list[Episode], wanted: float, marks: Marks) -> tuple[list[Episode], list[Episode]]:
    """About `wanted` episodes, and those of the others that share nothing with them."""
    n, taken, too_large = max(1, round(wanted)), list[Episode](), list[Episode]()
    for group in connected_groups([sorted(marks[episode.id]) for episode in pool]):
        (taken if len(taken) + len(group) <= n else too_large).extend(pool[i] for i in group)
    if len(taken) < 0.75 * n:
        taken += too_large[: n - len(taken)]
    ids, used = {e.id for e in taken}, {mark for e in taken for mark in marks[e.id]}
    return taken, [e for e in pool if e.id not in ids and used.isdisjoint(marks[e.id])]
