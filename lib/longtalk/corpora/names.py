"""The speakers' names and nicknames, as they occur in what is said."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import regex

from longtalk.dialogue import Utterance
from longtalk.words import FUNCTION_WORDS, WORD, split_words

# A capitalised word that follows another and ends its clause, as in "Thanks, Mel!".
_ADDRESS = re.compile(r"(?<=[\w,] )([^\W\d_]{2,})(?=[,.!?]|$)")
_ROLES = frozenset(
    WORD.findall("""
    user human assistant ai bot chatbot gpt model system agent customer client me you self other
    speaker person partner friend guest host interviewer interviewee teacher student tutor doctor
    patient therapist caller operator unknown narrator man woman boy girl mum mom dad
    """)
) | {"ユーザー", "ユーザ", "アシスタント", "システム", "自分", "相手", "私"}
_TITLES = frozenset(WORD.findall("mr mrs ms miss dr prof sir lady aunt uncle old young big little"))
_MONTHS = frozenset(WORD.findall("jan mar april may june august"))
_ALSO_WORDS = _MONTHS | frozenset(
    WORD.findall("""
    amber angel art ash autumn bill bob brook buck bud carol cat chance chase chip chuck clay cliff
    crystal daisy dawn dean don dot drew earl eve faith fern frank gene ginger grace grant gray guy
    harmony hazel heather holly honey hope hunter iris ivy jack jade jay jimmy josh joy king kit
    lance lily mark mat max melody miles misty nick olive pat patty pearl penny pepper poppy ray
    reed rich river rob robin rocky rod rose ruby rusty sage sandy sky spring star sue summer sunny
    ted victor violet wade ward will willow win winter
    """)
)
_GREETING = re.compile(r"\b(hi|hey|hello|thanks|thank you|bye|dear|sorry|morning|night),? $", re.I)
_HONORIFIC = re.compile(">|さん|ちゃん|くん|君|さま|様|先生|氏")
_UNCASED = regex.compile(r"\p{Lo}")


def nicknames(utterances: Iterable[Utterance], name: str) -> list[str]:
    """The short forms of a name by which the others address its owner, commonest first.

    A short form is the name's beginning (Mel), or three or more letters of it with a short
    ending (Debs, Debbie). Unrelated ones, such as Bill for William, are not found.
    """
    opening = name.title()[:2]  # Most texts lack even this, and need no search.
    texts = (u.text for u in utterances if opening in u.text and u.speaker != name)
    addressed = Counter(word for text in texts for word in _ADDRESS.findall(text))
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
    """Whether a tag is a name. `user`, `AI`, `A` or `17` mean something else in a text."""
    spelt_so = regex.fullmatch(r"\p{Lo}|\p{L}[\p{L}\p{M} .'’-]+", speaker)
    return bool(spelt_so) and not is_role(speaker)


def is_role(speaker: str) -> bool:
    """Whether a tag names a part that anyone may play, as `user`, `Bot` and `Speaker 1` do."""
    words = re.split(r"[\s_-]+", speaker.lower())
    return set(words) <= _ROLES or (words[0] in ("speaker", "person", "the") and len(words) > 1)


def spoken(name: str) -> tuple[str, str]:
    """A speaker's tag as people write it in a sentence: in full, and as they address its owner."""
    whole = name.title() if name.islower() or (name.isupper() and len(name) > 2) else name
    first = whole.split()[0]
    return whole, whole if len(first) < 2 or first.lower().rstrip(".") in _TITLES else first


def rename(text: str, names: Mapping[str, str]) -> str:
    """Replace whole names, all at once so that two of them can trade places.

    Where a word may be no name, as in "Will you come in May?", the text stays.
    """
    if not names:
        return text
    in_any_case = {old.lower(): new for old, new in names.items()}

    def replacement(match: re.Match[str]) -> str:
        word = match[0]
        if not _names_someone(text[: match.start()], word, text[match.end() :]):
            return word
        new = names.get(word) or in_any_case.get(word.lower(), word)
        return new.lower() if word.islower() else new

    choices = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    # Not \b, because Japanese sets no space around a name.
    letter = "[0-9A-Za-zÀ-ÖØ-öø-ӿ]"
    return re.sub(f"(?i)(?<!{letter})(?:{choices})(?!{letter}|['’]t\\b)", replacement, text)


def _names_someone(before: str, word: str, after: str) -> bool:
    """Whether a word that is spelt like a name is one, here."""
    if _HONORIFIC.match(after):
        return True
    if _UNCASED.match(word):
        return _stands_out(before[-1:], word, after[:1])
    opens_sentence = bool(re.search(r"(^|[.!?…]\s)[\s\"“(]*$", before[-8:]))
    greeted = bool(_GREETING.search(before[-12:]))
    if (
        (greeted and re.match(r"[,.!?:)]|$", after))
        or (before.endswith(", ") and re.match(r"[.!?]|$", after))
        or (opens_sentence and re.match(r"[,!](?! ?\d)", after))
    ):
        return True
    plain = word.lower()
    if plain in _ALSO_WORDS or plain in FUNCTION_WORDS or (len(word) < 3 and not word.istitle()):
        if greeted and plain not in ("will", "may", "hope"):
            return True
        # Only a capital letter that nothing else explains makes such a word a name.
        explained = plain in _MONTHS or re.match(r" [A-Z][a-z]", after)
        asks = opens_sentence and not re.match(r"['’]s\b| (is|was|has|and|said|\w+ed|met)\b", after)
        return word.istitle() and not explained and not asks
    # A writer who uses no capitals at all leaves them off names too.
    no_capitals = (before + after).islower() and not re.search(r"\b(an?|the|my|your) $", before)
    return greeted or no_capitals or not word.islower()


def _stands_out(before: str, word: str, after: str) -> bool:
    """Without capitals or spaces, a name shows only by a change of script at its ends."""
    if regex.fullmatch(r"\p{Hiragana}+|.", word):
        return not _UNCASED.search(before + after)
    katakana = regex.compile(r"[\p{Katakana}ー]")
    return not (katakana.match(word) and katakana.search(before + after))
