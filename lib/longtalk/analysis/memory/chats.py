"""Kim et al.'s self-chat protocol, and the measures of it that need no judge."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.core.conditions import PLACEBO
from longtalk.core.stores import PerConversationStore
from longtalk.corpora.names import name_words
from longtalk.dialogue import Episode, Session
from longtalk.evaluation.text import distinct
from longtalk.memory.chat import Chat, Responder, end_sessions, speak
from longtalk.memory.prompted import lines
from longtalk.report.names import condition_label
from longtalk.words import content_words, split_words

REAL, SESSIONS = 2, 6
GIVEN, GENERATED = 2, 8  # utterances
Chats = dict[tuple[str, str], Chat]
"""By episode id and the system's name."""


def long_enough(episodes: Sequence[Episode]) -> list[Episode]:
    """Those of two speakers whose first six sessions can all be opened."""
    return [
        episode
        for episode in episodes
        if len(episode.speakers) == 2
        and sum(len(s.utterances) >= GIVEN for s in episode.sessions[:SESSIONS]) == SESSIONS
    ]


def self_chat(
    episodes: Sequence[Episode], systems: Mapping[str, Any], responder: Responder
) -> Chats:
    """Two real sessions, and four that the responder carries on from their real opening."""
    chats = {(e.id, name): Chat(own, e.speakers) for name, own in systems.items() for e in episodes}
    stores = {key: own for key in chats if isinstance(own := systems[key[1]], PerConversationStore)}
    _carry_on({key: chat for key, chat in chats.items() if key not in stores}, episodes, responder)
    for key, store in stores.items():
        with store.open(key[0]) as chats[key].system:
            _carry_on({key: chats[key]}, episodes, responder)
    return chats


def _carry_on(chats: Chats, episodes: Sequence[Episode], responder: Responder) -> None:
    by_id = {episode.id: episode for episode in episodes}
    for index in range(SESSIONS):
        for (id, _), chat in chats.items():
            for u in by_id[id].sessions[index].utterances[: None if index < REAL else GIVEN]:
                chat.say(u.speaker, u.text, u.caption)
        for _ in range(0 if index < REAL else GENERATED):
            speak([(chat, _listener(chat)) for chat in chats.values()], responder)
        end_sessions(list(chats.values()))


def _listener(chat: Chat) -> str:
    return next(speaker for speaker in chat.speakers if speaker != chat.context[-1].speaker)


def generated_sessions(chats: Chats) -> Iterator[tuple[dict[str, Any], Chat, Session]]:
    """Each with the columns that say whose it is."""
    for (id, name), chat in chats.items():
        for session in chat.sessions[REAL:]:
            yield session_columns(id, session.number) | {"condition": name}, chat, session


def _recalled(chat: Chat, session: Session) -> list[str]:
    """What was put before each generated line."""
    return [" ".join(chat.recalled[u.id]) for u in session.utterances[GIVEN:]]


def variety(chats: Chats) -> pd.DataFrame:
    """For each generated session: `repetition`, `distinct2`, the words of a generated line, and
    the share of those lines that were written `with_memory`.
    """
    rows = []
    for place, chat, session in generated_sessions(chats):
        seen, again = set(), []
        for position, utterance in enumerate(session.utterances):
            words = split_words(utterance.text)
            for trigram in zip(words, words[1:], words[2:], strict=False):
                again += [trigram in seen] * (position >= GIVEN)
                seen.add(trigram)
        texts = [utterance.text for utterance in session.utterances[GIVEN:]]
        measures = {
            "repetition": sum(again) / len(again) if again else None,
            "distinct2": distinct(texts, 2),
            "words_per_line": len(split_words(" ".join(texts))) / len(texts),
            "with_memory": sum(map(bool, _recalled(chat, session))) / len(texts),
        }
        rows.append(place | measures)
    return pd.DataFrame(rows)


def memory_use(chats: Chats) -> pd.DataFrame:
    """The share of a session's newly generated content words that had just been recalled.

    A long recall shares some by chance, so the placebo sets the same words against what the system
    recalled at that point of another episode. With one episode there is none. That is a floor, and
    no test of use: what is selected for a context also shares words with whatever follows it.
    """
    ids = list(dict.fromkeys(id for id, _ in chats))
    others = dict(zip(ids, ids[1:] + ids[:1], strict=True))
    rows = []
    for place, chat, session in generated_sessions(chats):
        name, other = place["condition"], others[place["episode"]]
        rows.append(place | {"memory_use": _used(session, chat, chat)})
        if len(ids) > 1:
            placebo = _used(session, chat, chats[other, name])
            rows.append(place | {"condition": name + PLACEBO, "memory_use": placebo})
    return pd.DataFrame(rows)


def _used(session: Session, chat: Chat, source: Chat) -> float:
    seen = set(content_words(" ".join(name_words(session.utterances, chat.speakers))))
    new_words = recalled = 0
    for utterance in session.utterances:
        words = set(content_words(utterance.content)) - seen
        seen |= words
        if utterance.id in chat.recalled:
            new_words += len(words)
            recalled += len(
                words.intersection(content_words(" ".join(source.recalled[utterance.id])))
            )
    return recalled / max(new_words, 1)


def as_rows(chats: Chats) -> pd.DataFrame:
    """A row for each generated session: its real opening as `prompt`, the rest as `generated`,
    and a line of `recalled_text` for each generated one.
    """
    return pd.DataFrame(
        place
        | {"prompt": lines(s.utterances[:GIVEN]), "generated": lines(s.utterances[GIVEN:])}
        | {"recalled_text": "\n".join(_recalled(chat, s))}
        for place, chat, s in generated_sessions(chats)
    )


def about_sameness(rows: pd.DataFrame) -> str:
    """Which systems wrote the very same sessions, from `as_rows`. Those cannot tell them apart."""
    wide = rows.pivot(index=["episode", "session"], columns="condition")
    texts, recalled = wide["generated"], wide["recalled_text"]
    same = [
        f"{condition_label(one)} and {condition_label(other)} in {alike.sum()} of {len(texts)} "
        f"({(recalled[one] == recalled[other])[alike].sum()} from the same memories)"
        for one, other in combinations(rows["condition"].unique(), 2)
        if (alike := texts[one] == texts[other]).any()
    ]
    if not same:
        return "No two systems wrote the same session."
    return f"Identical sessions, which test no difference between systems: {'; '.join(same)}."


def transcripts(chats: Chats, episode: str, names: Sequence[str]) -> dict[str, list[str]]:
    """The last session under each of these systems, line by line, for `report.Grid`."""
    own = [chats[episode, name] for name in names]
    rows = {"System": list(names)}
    for number, said in enumerate(zip(*(c.sessions[-1].utterances for c in own), strict=True), 1):
        rows[f"{number}" if number > GIVEN else f"{number} (real)"] = [
            "\n".join([*(f"[{line}]" for line in chat.recalled.get(u.id, ())), u.line])
            for chat, u in zip(own, said, strict=True)
        ]
    return rows
