"""The speakers' names and nicknames, as they occur in what is said."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from longtalk.dialogue import Utterance
from longtalk.words import split_words

# A capitalised word that follows another and ends its clause, as in "Thanks, Mel!".
_ADDRESS = re.compile(r"(?<=[\w,] )([^\W\d_]{2,})(?=[,.!?]|$)")


def nicknames(utterances: Iterable[Utterance], name: str) -> list[str]:
    """The short forms of a name by which the others address its owner, commonest first.

    A short form is the name's beginning (Mel), or three or more letters of it with a short
    ending (Debs, Debbie). Unrelated ones, such as Bill for William, are not found.
    """
    addressed = Counter(
        word for u in utterances if u.speaker != name for word in _ADDRESS.findall(u.text)
    )
    return [word for word, _ in addressed.most_common() if _shortens(word, name.title())]


def name_words(utterances: Sequence[Utterance], speakers: Iterable[str]) -> set[str]:
    """The words, in lower case, of the speakers' names and nicknames."""
    names = [form for s in speakers if is_name(s) for form in (s, *nicknames(utterances, s))]
    return set(split_words(" ".join(names)))


def _shortens(word: str, name: str) -> bool:
    shared = next(word[:n] for n in range(len(word), -1, -1) if name.startswith(word[:n]))
    ending = word[len(shared) :]
    if word == name or not shared:
        return False
    doubled = shared[-1]
    endings = ("s", "y", "ie", doubled, doubled + "y", doubled + "ie")
    return not ending or (len(shared) >= 3 and ending in endings)


def is_name(speaker: str) -> bool:
    """Tags such as `user` or `A` are ordinary words where they occur in a text."""
    return len(speaker) > 1 and not speaker.islower()


def rename(text: str, names: Mapping[str, str]) -> str:
    """Replace whole names, all at once so that two of them can trade places."""
    if not names:
        return text
    choices = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    # Not \b, because Japanese sets no space around a name.
    letter = "[0-9A-Za-zÀ-ÖØ-öø-ӿ]"
    return re.sub(f"(?<!{letter})(?:{choices})(?!{letter})", lambda m: names[m[0]], text)
