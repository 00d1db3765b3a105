"""Opening a model's tokenizer so that it splits text as it did when the model was trained."""

import json
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from longtalk.errors import LongtalkError, warn
from longtalk.lm.checkpoint import Checkpoint

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# Every transcript has lines like these. No Unicode normalisation changes either text.
_LINES = "Now:\nAnn: Tea, or 2 cakes?\n\nBob: I don't know."
_RARE = "Ann: 麒麟 é 🦒"
_INSTALL = "pip install '.[ja]' in the checkout"


def open_tokenizer(found: Checkpoint) -> "PreTrainedTokenizerBase":
    """A causal model's tokenizer, known to keep line breaks and to give its text back."""
    from transformers import AutoTokenizer, TokenizersBackend

    with found.loading():
        if not find_spec("sentencepiece") and _has_only_sentencepiece(found):
            raise LongtalkError(f"{found.name}'s tokenizer needs sentencepiece: {_INSTALL}.")
        tokenizer = AutoTokenizer.from_pretrained(
            found.source, trust_remote_code=False, **found.pin
        )
        # transformers builds some classes by a fixed recipe: T5's drops line breaks and byte
        # fallback, whatever the vocabulary has. The general class follows the model's own files.
        if _kept(tokenizer) != (True, True):
            file = tokenizer.init_kwargs.get("vocab_file")
            own = {"vocab_file": file} if str(file).endswith(".model") else {}
            if own or found.file("tokenizer.json"):
                general = TokenizersBackend.from_pretrained(found.source, **own, **found.pin)
                tokenizer = max(tokenizer, general, key=_kept)
    lines, rare = _kept(tokenizer)
    if not lines:
        raise LongtalkError(
            f"{found.name}'s tokenizer does not give its text back: {_LINES!r} becomes "
            f"{_there_and_back(tokenizer, _LINES)!r}. PI needs a causal model whose tokenizer "
            "keeps text and line breaks."
        )
    if not rare:
        warn(
            f"{found.name}'s tokenizer loses the characters that it does not know: {_RARE!r} "
            f"becomes {_there_and_back(tokenizer, _RARE)!r}. Scores of such text mean little."
        )
    return tokenizer


def as_json(tokenizer: "PreTrainedTokenizerBase") -> str:
    """As `tokenizers` saves it. Empty if that alone would split otherwise, or lose a warning."""
    from transformers import TokenizersBackend

    steps = ("__call__", "encode", "_encode_plus", "decode", "_decode")
    plain = all(
        getattr(type(tokenizer), step) is getattr(TokenizersBackend, step) for step in steps
    )
    return tokenizer.backend_tokenizer.to_str() if plain and all(_kept(tokenizer)) else ""


def encoder_options(found: Checkpoint) -> dict[str, Any]:
    """What an encoder's tokenizer must be told, beside its files. For most it is nothing.

    Tohoku's first Japanese BERTs name no dictionary for MeCab. They were trained with IPAdic, which
    was once the default, but transformers now takes UniDic, which cuts words otherwise.
    """
    if found.record:  # longtalk trained it, with the dictionary that its files now give.
        return {}
    with found.explained():
        path = found.file("tokenizer_config.json")
        config = json.loads(path.read_bytes()) if path else {}
    mecab = config.get("mecab_kwargs") or {}
    if config.get("word_tokenizer_type") != "mecab" or "mecab_dic" in mecab:
        return {}
    if not (find_spec("fugashi") and find_spec("ipadic")):
        raise LongtalkError(f"{found.name}'s tokenizer needs fugashi and ipadic: {_INSTALL}.")
    return {"mecab_kwargs": mecab | {"mecab_dic": "ipadic"}}


def _has_only_sentencepiece(found: Checkpoint) -> bool:
    names = ("spiece.model", "tokenizer.model")
    return not found.file("tokenizer.json") and any(map(found.file, names))


def _kept(tokenizer: "PreTrainedTokenizerBase") -> tuple[bool, bool]:
    """Whether it keeps plain lines, and whether it keeps rare characters."""
    lines, rare = (_there_and_back(tokenizer, text) == text for text in (_LINES, _RARE))
    return lines, rare


def _there_and_back(tokenizer: "PreTrainedTokenizerBase", text: str) -> str:
    ids = tokenizer.encode(text, add_special_tokens=False)
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False).removeprefix(" ")
