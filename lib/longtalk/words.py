"""Splitting text into words and sentences, for retrievers and metrics alike."""

import unicodedata
from functools import cache, lru_cache
from typing import Any

import regex
import Stemmer

from longtalk.errors import LongtalkError, unknown

OTHER = "other"
"""A language that is not listed, or a mix of several."""
# ISO 639-1 codes. Snowball has a stemmer for each of the first group.
_STEMMED = "ar ca da de el en es eu fi fr hi hu hy id it lt ne nl no pt ro ru sr sv ta tr"
_UNSTEMMED = "bg bn cs fa he hr ja km ko lo ms my pl sk sw te th tl uk ur vi zh"
LANGUAGES = (*_STEMMED.split(), *_UNSTEMMED.split(), OTHER)

# A run of letters, marks and digits in any script. Scripts that are written without spaces fall
# back to single characters.
_ALPHABETS = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = rf"\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{_ALPHABETS}"
WORD = regex.compile(
    rf"(?V1)[{UNSPACED}]\p{{M}}*"
    rf"|[[\p{{L}}\p{{N}}]--[{UNSPACED}]][[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]*"
)
_UNSPACED_LETTERS = regex.compile(rf"(?V1)([[{_ALPHABETS}]&&[\p{{L}}\p{{M}}]]+)")
_SYLLABLES = regex.compile(r"[\p{Han}\p{Hangul}]+")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|\s+-\s+|(?<=[。！？])")

# English function words, and what is left of a contraction once it is split at the apostrophe.
FUNCTION_WORDS = frozenset(
    WORD.findall("""
    a an the this that these those some any each both all few more most other such same own no not
    i me my myself we us our ours ourselves you your yours yourself he him his himself she her hers
    herself it its itself they them their theirs themselves what which who whom when where why how
    am is are was were be been being have has had having do does did doing will would can could
    should and but or nor if so than then because as while until of at by for with about against
    between into through during before after above below to from up down in out on off over under
    again once here there only very too just now
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn couldn shouldn
    """)
)
# The 33 that search engines built on Lucene leave out, and so most published BM25 baselines.
LUCENE_STOP_WORDS = frozenset(
    WORD.findall("""
    a an and are as at be but by for if in into is it no not of on or such that the their then
    there these they this to was will with
    """)
)


def require_language(language: str) -> None:
    if language not in LANGUAGES:
        raise unknown("language", language, LANGUAGES)


def split_words(text: str, language: str = "en") -> list[str]:
    """Lower-case words, with no punctuation. Japanese is split by MeCab with UniDic.

    Chinese goes by characters. In Thai and its neighbours a character is only a letter, which any
    two texts share, so there each three letters in a row stand for a word.
    """
    require_language(language)
    text = unicodedata.normalize("NFKC", text).lower()
    if language == "ja":
        # MeCab reads C strings, and would stop at a NUL.
        tokens = _mecab()(text.replace("\0", " "))
        return [token.surface for token in tokens if WORD.search(token.surface)]
    if language == "en":
        return WORD.findall(text)
    words: list[str] = []
    for place, part in enumerate(_UNSPACED_LETTERS.split(text)):  # every second part is a match
        words += (_overlapping(part, 3) or [part]) if place % 2 else WORD.findall(part)
    return words


@lru_cache(maxsize=100_000)
def content_words(
    text: str, language: str = "en", stop_words: frozenset[str] = FUNCTION_WORDS
) -> tuple[str, ...]:
    """The words that lexical matching uses, stemmed where the language has a stemmer.

    Only English loses its stop words. Chinese words are not marked off and Korean ones take
    particles, so both are matched by their syllables and by each two in a row.
    """
    words = split_words(text, language)
    if language == "en":
        words = [word for word in words if word not in stop_words]
    elif language != "ja":
        words = [word for word in words if not _SYLLABLES.fullmatch(word)]
        for run in _SYLLABLES.findall(unicodedata.normalize("NFKC", text)):
            words += [*run, *_overlapping(run, 2)]
    return tuple(stemmer.stemWords(words) if (stemmer := _stemmer(language)) else words)


def sentences(text: str) -> list[str]:
    """The sentences of a text, in order, each on one line and with its closing mark.

    One ends at `.`, `!` or `?` before a space, at `。`, `！` or `？`, and at a hyphen between
    spaces, which chat uses for a full stop and which is dropped. So "Dr. Lee" is split too.
    """
    parts = (" ".join(part.split()) for part in _SENTENCE_END.split(text))
    return [part for part in parts if part]


def _overlapping(run: str, size: int) -> list[str]:
    return [run[start : start + size] for start in range(len(run) - size + 1)]


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language) if language in _STEMMED.split() else None


@cache
def _mecab() -> Any:
    try:
        import fugashi
        import unidic_lite
    except ImportError as error:
        raise LongtalkError(
            "Japanese needs MeCab and UniDic: in the checkout, run pip install '.[ja]'."
        ) from error
    return fugashi.Tagger(f'-d "{unidic_lite.DICDIR}" -r "{unidic_lite.DICDIR}/mecabrc"')
