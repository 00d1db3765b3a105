"""Screenplays, cut into episodes as SHARE was (Kim et al. 2025).

Fountain and the indented text of script archives are both read. The columns are measured for each
file, so a file must keep one layout. `BOTH`, aliases and misspelt names are speakers of their own.

No Fountain library is used: screenplain 0.12 takes a cue such as `McCOY` for action, and needs
quadratic time for an unclosed comment.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from longtalk.corpora.formats.screenplay.cues import with_cues
from longtalk.corpora.formats.screenplay.lines import heading, split_lines
from longtalk.corpora.formats.screenplay.parsing import Scene, Speech, scenes
from longtalk.corpora.formats.share import episode_id
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import utterance_id
from longtalk.corpora.sources import Source, unpacked
from longtalk.dialogue import Episode, Session, Utterance

__all__ = ["Scene", "Speech", "read", "read_text", "recognises", "recognises_text", "scenes"]

MIN_SCENES = 3
_OPENING = 100_000  # characters; enough to get past any title page
# A table's header or a code fence: such a file only quotes a screenplay.
_QUOTING = re.compile(r'\A\W?"?\w+"?[,;\t]"?[^\W\d]|^```', re.M)


def recognises(source: Source) -> bool:
    return source.text is not None and recognises_text(source.text.open().read(_OPENING))


def read(source: Source) -> list[Episode]:
    assert source.text
    return read_text(source.text.open().read(), unpacked(source.path).stem, source.repairs)


def recognises_text(text: str) -> bool:
    """A scene heading, and after it a fair share of lines that could be cues."""
    text = text[:_OPENING]
    lines = with_cues(split_lines(text))
    start = next(
        (n for n, line in enumerate(lines) if heading(line, line.text.isupper())), len(lines)
    )
    names = [line.name for line in lines[start:] if line.name]
    return len(set(names)) >= 2 and 20 * len(names) > len(lines) and not _QUOTING.search(text)


def read_text(text: str, name: str, repairs: Repairs) -> list[Episode]:
    """An episode of the film `name` for each pair who have three or more scenes to themselves."""
    found = scenes(text, repairs)
    if not any(scene.speeches for scene in found):
        repairs.note("screenplays in which no speech can be told from action, skipped", name)
        return []
    for scene in found:
        if not scene.complete:
            repairs.note("scenes with speeches side by side, skipped", scene.heading)
        elif len(scene.speakers) != 2:
            repairs.note("scenes without exactly two speakers, skipped")
    episodes = []
    for pair, shared in _by_pair(found).items():
        if len(shared) < MIN_SCENES:
            repairs.note(f"pairs with fewer than {MIN_SCENES} scenes, skipped", " & ".join(pair))
            continue
        sessions = tuple(_session(number, scene) for number, scene in enumerate(shared, start=1))
        episodes.append(Episode(episode_id(name, pair), sessions, film=name))
    return episodes


def _by_pair(found: Sequence[Scene]) -> dict[tuple[str, ...], list[Scene]]:
    pairs = defaultdict[tuple[str, ...], list[Scene]](list)
    for scene in found:
        if scene.complete and len(scene.speakers) == 2:
            pairs[scene.speakers].append(scene)
    return pairs


def _session(number: int, scene: Scene) -> Session:
    said = enumerate(scene.speeches, start=1)
    utterances = (Utterance(utterance_id(number, n), s.speaker, s.text) for n, s in said)
    return Session(number, tuple(utterances))
