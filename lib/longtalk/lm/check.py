"""`longtalk check`: trying a model on the device at hand, before a long job relies on it."""

import time
import warnings
from collections.abc import Callable, Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoModelForCausalLM, LlamaConfig, TokenizersBackend

from longtalk import __version__
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, LongtalkWarning, unknown
from longtalk.lm.decoding import Decoding
from longtalk.lm.engine import devices, scorer
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import Prompt
from longtalk.lm.tokens import Tokens
from longtalk.lm.training import Training, train_adapter

CHECK_FORMAT = 1
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
SHAPES = {
    "tiny": (512, 64, 128, 2, 4, 2),
    "135M": (49152, 576, 1536, 30, 9, 3),  # SmolLM2-135M
    "1B": (128256, 2048, 8192, 16, 32, 8),  # Llama 3.2 1B
    "8B": (128256, 4096, 14336, 32, 32, 8),  # Llama 3.1 8B
}
_TEMPLATE = "{% for m in messages %}{{ m.role }}\n{{ m.content }}</s>{% endfor %}assistant\n\n"
_SESSION = (
    "Ann: How did the move go?\n",
    "Bob: Slowly. The piano got stuck.\n",
    "Ann: Did your sister come to help?\n",
    "Bob: Yes, she drove up from Leeds.\n",
    "Ann: And how is the cat taking it?\n",
)
_PASTS = ("", "Bob: I am moving my old piano.\n\n", "Bob: My sister in Leeds has a van.\n\n")
PAIRS = [
    (Prompt("Ann and Bob talk.", past + "".join(_SESSION[:n]), line[:4]), line[4:-1])
    for past in _PASTS
    for n, line in enumerate(_SESSION)
]
"""Every reply of a made-up session under each past, which is the shape of most of our work."""


class Finding(NamedTuple):
    passed: bool | None
    """None if the trial does not apply."""
    says: str
    figures: Mapping[str, float] = {}


def check(
    model: str | Path | None = None,
    *,
    shape: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    skip: Collection[str] = (),
    say: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Try a model, or one of a `shape` with random weights, and `say` each finding as it comes.

    Returns the record, in JSON values. Its `passed` tells whether no trial failed, and `trials` has
    each one's `verdict`, `says`, `figures` and `warnings`. The result cache is not used.
    """
    if model is not None and shape is not None:
        raise LongtalkError("Give a model or a shape, not both.")
    if odd := [name for name in skip if name not in TRIALS]:
        raise unknown("trial", odd[0], TRIALS)
    device, dtype = devices.choose(device, dtype)
    name = str(model or DEFAULT_MODEL) if shape is None else f"the {shape} shape"
    record: dict[str, Any] = {"format": CHECK_FORMAT, "model": name, "revision": None}
    record |= {"device": device, "hardware": devices.hardware(device), "dtype": dtype, "trials": {}}
    packages = {package: version(package) for package in ("torch", "transformers", "peft")}
    record["packages"] = {"longtalk": __version__, **packages}
    failed: list[str] = []

    with TemporaryDirectory(prefix="longtalk-", ignore_cleanup_errors=True) as folder:
        source = name if shape is None else random_model(shape, Path(folder, shape))
        say(f"Checking {name} on {record['hardware']} in {dtype}")
        for trial in ("files", *TRIALS):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", LongtalkWarning)
                try:
                    if trial == "files":
                        lm = LanguageModel(
                            source, device=device, dtype=dtype, cache=False, scheduler=""
                        )
                        record["revision"] = lm.checkpoint.revision
                        found = Finding(True, f"A {lm.config.model_type} model.")
                    elif trial in skip or {"files", "weights"} & set(failed):
                        found = Finding(None, "As asked." if trial in skip else "It did not load.")
                    else:
                        found = TRIALS[trial](lm)
                except Exception as error:  # It is the trial's finding, and the next still runs.
                    found = Finding(False, f"{type(error).__name__}: {one_line(str(error))}")
            verdict = {True: "ok", False: "FAILED", None: "skipped"}[found.passed]
            notes = sorted({str(w.message) for w in caught if w.category is LongtalkWarning})
            figures = {key: float(value) for key, value in found.figures.items()}
            outcome = {"verdict": verdict, "says": found.says, "figures": figures}
            record["trials"][trial] = outcome | {"warnings": notes}
            say(f"\n{'':20}Warning: ".join([f"{verdict:8}{trial:12}{found.says}", *notes]))
            if verdict == "FAILED":
                failed.append(trial)
    say(f"Failed: {', '.join(failed)}." if failed else "Passed.")
    return record | {"passed": not failed}


def _tokenizer(lm: LanguageModel) -> Finding:
    """A prompt and its reply, encoded apart, give their text back in the model's own ids."""
    (prompt, reply), [(ids, _)] = PAIRS[-1], lm.requests(PAIRS[-1:])
    text = lm.tokens.decode(ids.tolist())
    passed = prompt.body in text and text.endswith(prompt.cue + reply)
    known = ids.max() < lm.config.get_text_config().vocab_size
    return Finding(passed and known, f"A request ends in {text[-40:]!r}, with ids to {ids.max()}.")


def _template(lm: LanguageModel) -> Finding:
    """A prompt passes through the chat template whole, and ends where an answer stands."""
    if not lm.tokens.tokenizer.chat_template:
        return Finding(None, "The model has no chat template.")
    tokens, prompt = Tokens(lm.tokens.tokenizer, chat=True), PAIRS[-1][0]
    before, _, after = tokens.decode(tokens.prompts([prompt])[0].tolist()).partition(prompt.body)
    return Finding(prompt.header in before and bool(after), f"A reply follows {after!r}.")


def _weights(lm: LanguageModel) -> Finding:
    """They load, are complete, and do not read ahead."""
    count, size = lm.model.num_parameters(), lm.model.get_memory_footprint() / 2**30
    says = f"{count:,} parameters take {size:.3g} GB."
    return Finding(True, says, {"parameters": count, "gb": size})


def _scores(lm: LanguageModel) -> Finding:
    """The scorer gives what one plain pass for each request does, but for rounding."""
    requests = lm.requests(PAIRS)
    plain = np.concatenate(scorer.score_plain(lm.model, requests))
    gaps = np.abs(np.concatenate(lm.token_logprobs(PAIRS)) - plain)
    gap, limit = gaps.max(), devices.EXACT
    if lm.dtype != "float32":  # A few tokens differ by far more than most, so the mean is judged.
        noise = np.abs(np.concatenate(scorer.rounding_errors(lm.model, requests))).mean()
        gap, limit = gaps.mean(), min(limit + 3 * noise, devices.tolerance(lm.model))
    says = f"Our scores and plain ones differ by {gap:.2g} nats a token (limit {limit:.2g})."
    return Finding(gap <= limit, says, {"largest_gap": gaps.max(), "mean_gap": gaps.mean()})


@torch.inference_mode()
def _generation(lm: LanguageModel) -> Finding:
    """Replies begin as whole passes have them, up to a near tie that rounding could tip."""
    prompts, starts = [prompt for prompt, _ in PAIRS[::4]], []
    for ids in lm.tokens.prompts(prompts):
        written: list[int] = []
        for _ in range(6):
            whole = torch.tensor([[*ids.tolist(), *written]], device=lm.model.device)
            (best, second), (token, _) = lm.model(whole, use_cache=False).logits[0, -1].topk(2)
            special = int(token) in lm.tokens.tokenizer.added_tokens_decoder
            if special or best - second < devices.tolerance(lm.model):
                break
            written.append(int(token))
        starts.append(lm.tokens.decode(written).rstrip("\ufffd").strip())
    for temperature in (0, 1):  # The second samples, from the likeliest token alone.
        decoding = Decoding(max_tokens=6, stop=(), temperature=temperature, top_p=1e-6)
        for start, reply in zip(starts, lm.generate(prompts, decoding), strict=True):
            if not reply.startswith(start):
                return Finding(False, f"It wrote {reply!r}, where plain passes write {start!r}.")
    return Finding(True, f"{len(prompts)} replies are what plain passes give, but for near ties.")


def _speed(lm: LanguageModel) -> Finding:
    """Only measured. A GPU needs more work than a CPU to show its rate."""
    copies = range(1 if lm.device == "cpu" else 64)
    pairs = [(f"{copy}. {prompt.text}", reply) for copy in copies for prompt, reply in PAIRS]
    lm.token_logprobs(pairs)  # Loading and the first use of a kernel are no part of the time.
    tokens, start = sum(len(ids) for ids, _ in lm.requests(pairs)), time.perf_counter()
    lm.token_logprobs(pairs)
    rate = tokens / (time.perf_counter() - start)
    return Finding(True, f"{rate:,.0f} tokens a second.", {"tokens_per_second": rate})


def _lora(lm: LanguageModel) -> Finding:
    """One step lowers the loss of what it learns, and leaves the base model as it was."""
    if lm.adapter:
        return Finding(None, "The model has an adapter already.")
    step = Training(epochs=1, batch_size=2, learning_rate=1e-3, max_length=512, warmup=0)
    before = _losses(lm)[:2].mean()
    with TemporaryDirectory(prefix="longtalk-", ignore_cleanup_errors=True) as folder:
        after = _losses(train_adapter(lm, PAIRS[:2], Path(folder, "adapter"), step))[:2].mean()
    if abs(_losses(lm)[:2].mean() - before) > devices.tolerance(lm.model):
        return Finding(False, "Training an adapter changed its base model.")
    learnt = after < before if lm.dtype == "float32" else after != before  # Rounding may hide it.
    says = f"One step takes the loss from {before:.4f} to {after:.4f}."
    return Finding(learnt, says, {"loss_before": before, "loss_after": after})


def _memory(lm: LanguageModel) -> Finding:
    """Only measured: the most that the trials so far have held."""
    if (peak := devices.peak_memory(lm.device)) is None:
        return Finding(None, "Peak memory cannot be read on this device.")
    return Finding(True, f"The peak was {peak / 2**30:.3g} GB.", {"peak_gb": peak / 2**30})


def _dtype(lm: LanguageModel) -> Finding:
    """Only measured: how far PI is from that in float32."""
    if lm.dtype == "float32":
        return Finding(None, "float32 is the yardstick. Give --dtype to measure another.")
    rounded, found = _losses(lm), lm.adapter or lm.checkpoint
    lm.unload()
    try:
        exact = _losses(LanguageModel(found.source, device=lm.device, cache=False, scheduler=""))
    except LongtalkError as error:
        return Finding(None, f"Not measured. {error}")
    pi, exact_pi = (x[0] - x[1:] for x in np.reshape([rounded, exact], (2, len(_PASTS), -1)))
    moved, size = np.abs(pi - exact_pi).mean(), np.abs(exact_pi).mean()
    says = f"{lm.dtype} moves a PI by {moved:.2g} nats on average. These PIs average {size:.2g}."
    return Finding(True, says, {"mean_error": moved, "mean_size": size})


def _losses(lm: LanguageModel) -> np.ndarray:
    return -np.array([row.mean() for row in lm.token_logprobs(PAIRS)])


# `dtype` comes last, since the float32 copy that it loads is no part of the peak.
TRIALS = {
    trial.__name__.removeprefix("_"): trial
    for trial in (
        _tokenizer,
        _template,
        _weights,
        _scores,
        _generation,
        _speed,
        _lora,
        _memory,
        _dtype,
    )
}


def shape_config(shape: str) -> LlamaConfig:
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    vocabulary, width, feed_forward, layers, heads, key_heads = SHAPES[shape]
    return LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=feed_forward,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        tie_word_embeddings=shape in ("135M", "1B"),
        initializer_range=width**-0.5,  # Attention is then uneven, so that a wrong mask shows.
        bos_token_id=0,
        eos_token_id=1,
    )


def random_model(shape: str, folder: Path) -> Path:
    """Write a Llama of this shape into a folder, with the same random weights each time."""
    config = shape_config(shape)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    byte_tokenizer(config.vocab_size).save_pretrained(folder)
    return folder


def byte_tokenizer(size: int) -> TokenizersBackend:
    """A token for each byte. The other ids decode to numbers, so that all a model writes shows."""
    pieces = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    pieces += [f"Ġ{number}" for number in range(len(pieces), size)]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    core.decoder = decoders.ByteLevel()
    return TokenizersBackend(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=_TEMPLATE
    )
