"""Episodes as an utterance table in JSON Lines, which `load` reads back."""

import json
from collections.abc import Iterator, Sequence

from longtalk.corpora.sittings import utterance_id
from longtalk.dialogue import Episode
from longtalk.errors import warn

# JSON lets these stand as they are, but some programs end a line at them.
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def to_json_lines(episodes: Sequence[Episode]) -> Iterator[str]:
    """A line to an utterance, with its session's `date`, `caption` and `utterance_id` if any.

    The lines load back as the same sessions and utterances. A warning counts what has no place in
    them, such as questions and memories.

    >>> Path("talk.jsonl").write_text("".join(to_json_lines(episodes)), "utf-8")
    """
    _warn_of_losses(episodes)
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for episode in episodes:
        said = [(s, n, u) for s in episode.sessions for n, u in enumerate(s.utterances, 1)]
        own_ids = any(u.id != utterance_id(session.number, n) for session, n, u in said)
        for session, _, u in said:
            row = {"episode": episode.id, "session": session.number}
            row |= {"speaker": u.speaker, "text": u.text}
            extras = {
                "date": session.date and session.date.isoformat(),
                "caption": u.caption,
                "utterance_id": u.id if own_ids else "",
            }
            line = encode(row | {key: value for key, value in extras.items() if value})
            yield (line if line.isascii() else line.translate(_BREAKS)) + "\n"


def _warn_of_losses(episodes: Sequence[Episode]) -> None:
    sessions = [session for episode in episodes for session in episode.sessions]
    counts = {
        "questions": sum(len(episode.questions) for episode in episodes),
        "memories": sum(len(session.memories) for session in sessions),
        "summaries": sum(bool(session.summary) for session in sessions),
        "labels": sum(len(u.labels + u.callbacks) for s in sessions for u in s.utterances),
        "film titles": len({episode.film for episode in episodes if episode.film}),
        "splits": len({episode.split for episode in episodes if episode.split}),
        "empty sessions": sum(not session.utterances for session in sessions),
        "empty episodes": sum(not episode.sessions for episode in episodes),
    }
    if lost := [f"{what}: {count}" for what, count in counts.items() if count]:
        warn(f"A table of utterances has no place for {'; '.join(lost)}.")
