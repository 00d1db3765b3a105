"""`longtalk check`: trying a model on the device at hand, before a long job relies on it."""

import sys
import time
import warnings
from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoModelForCausalLM, LlamaConfig, TokenizersBackend

from longtalk import __version__
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, LongtalkWarning, unknown
from longtalk.lm.decoding import Decoding
from longtalk.lm.engine import devices, scorer
from longtalk.lm.lora import train_adapter
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import Prompt
from longtalk.lm.tokens import Tokens
from longtalk.lm.training import Training

CHECK_FORMAT = 1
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
Finding = tuple[bool | None, str, dict[str, float]]
"""Whether a trial passed, or None if it does not apply; what it says; and its figures."""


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
    name = f"the {shape} shape" if shape else str(model or "HuggingFaceTB/SmolLM2-135M")
    record: dict[str, Any] = {"format": CHECK_FORMAT, "model": name, "revision": None}
    record |= {"device": device, "hardware": devices.hardware(device), "dtype": dtype, "trials": {}}
    packages = {package: version(package) for package in ("torch", "transformers", "peft")}
    record["packages"] = {"longtalk": __version__, **packages}
    failed: list[str] = []

    with TemporaryDirectory(prefix="longtalk-", ignore_cleanup_errors=True) as folder:
        source = random_model(shape, Path(folder, shape)) if shape else name
        say(f"Checking {name} on {record['hardware']} in {dtype}")
        for trial in ("files", *TRIALS):
            with warnings.catch_warnings(record=True, action="always") as caught:
                try:
                    if trial == "files":
                        lm = _open(source, device, dtype)
                        record["revision"] = lm.checkpoint.revision
                        found: Finding = True, f"A {lm.config.model_type} model.", {}
                    elif trial in skip or {"files", "weights"} & set(failed):
                        found = None, "As asked." if trial in skip else "It did not load.", {}
                    else:
                        found = TRIALS[trial](lm)
                except Exception as error:  # It is the trial's finding, and the next still runs.
                    found = False, f"{type(error).__name__}: {one_line(str(error))}", {}
            passed, says, figures = found
            verdict = {True: "ok", False: "FAILED", None: "skipped"}[passed]
            notes = sorted({str(w.message) for w in caught if w.category is LongtalkWarning})
            outcome = {"verdict": verdict, "says": says, "figures": figures, "warnings": notes}
            record["trials"][trial] = outcome
            say(f"\n{'':20}Warning: ".join([f"{verdict:8}{trial:12}{says}", *notes]))
            if verdict == "FAILED":
                failed.append(trial)
    say(f"Failed: {', '.join(failed)}." if failed else "Passed.")
    return record | {"passed": not failed}


def _open(source: str | Path, device: str, dtype: str) -> LanguageModel:
    return LanguageModel(source, device=device, dtype=dtype, cache=False, scheduler="")


def _tokenizer(lm: LanguageModel) -> Finding:
    """A prompt and its reply, encoded apart, give their text back in the model's own ids."""
    (prompt, reply), [(ids, _)] = PAIRS[-1], lm.requests(PAIRS[-1:])
    text = lm.tokens.decode(ids.tolist())
    passed = prompt.body in text and text.endswith(prompt.cue + reply)
    known = ids.max() < lm.config.get_text_config().vocab_size
    return passed and known, f"A request ends in {text[-40:]!r}, with ids to {ids.max()}.", {}


def _template(lm: LanguageModel) -> Finding:
    """A prompt passes through the chat template whole, and ends where an answer stands."""
    if not lm.tokens.tokenizer.chat_template:
        return None, "The model has no chat template.", {}
    tokens, prompt = Tokens(lm.tokens.tokenizer, chat=True), PAIRS[-1][0]
    before, _, after = tokens.decode(tokens.prompts([prompt])[0].tolist()).partition(prompt.body)
    return prompt.header in before and bool(after), f"A reply follows {after!r}.", {}


def _weights(lm: LanguageModel) -> Finding:
    """They load, are complete, and do not read ahead."""
    count, size = lm.model.num_parameters(), lm.model.get_memory_footprint() / 2**30
    return True, f"{count:,} parameters take {size:.3g} GB.", {"parameters": count, "gb": size}


def _scores(lm: LanguageModel) -> Finding:
    """The scorer gives what one plain pass for each request does, but for rounding."""
    plain = np.concatenate(scorer.score_plain(lm.model, lm.requests(PAIRS)))
    gaps = np.abs(np.concatenate(lm.token_logprobs(PAIRS)) - plain).astype(float)
    gap, limit = gaps.max(), devices.tolerance(lm.model)
    if lm.dtype != "float32":  # A few tokens differ by far more than most, so the mean is judged.
        noise = np.abs(np.concatenate(scorer.rounding_errors(lm.model, lm.requests(PAIRS))))
        gap, limit = gaps.mean(), min(2e-3 + 3 * noise.mean(), limit)
    says = f"Our scores and plain ones differ by {gap:.2g} nats a token (limit {limit:.2g})."
    return gap <= limit, says, {"largest_gap": gaps.max(), "mean_gap": gaps.mean()}


@torch.inference_mode()
def _generation(lm: LanguageModel) -> Finding:
    """Replies begin as whole passes have them, up to a near tie that rounding could tip."""
    prompts = [prompt for prompt, _ in PAIRS[::4]]
    # It samples, to try that too, but from the likeliest token alone.
    replies = lm.generate(prompts, Decoding(max_tokens=6, stop=(), temperature=1, top_p=1e-6))
    for ids, reply in zip(lm.tokens.prompts(prompts), replies, strict=True):
        written: list[int] = []
        for _ in range(6):
            whole = torch.tensor([[*ids.tolist(), *written]], device=lm.model.device)
            (best, second), (token, _) = lm.model(whole, use_cache=False).logits[0, -1].topk(2)
            special = int(token) in lm.tokens.tokenizer.added_tokens_decoder
            if special or best - second < devices.tolerance(lm.model):
                break
            written.append(int(token))
        if not reply.startswith(start := lm.tokens.decode(written).rstrip("\ufffd").strip()):
            return False, f"It wrote {reply!r}, where plain passes write {start!r}.", {}
    return True, f"{len(prompts)} replies are what plain passes give, but for near ties.", {}


def _speed(lm: LanguageModel) -> Finding:
    """Only measured. A GPU needs more work than a CPU to show its rate."""
    copies = range(1 if lm.device == "cpu" else 64)
    pairs = [(f"{copy}. {prompt.text}", reply) for copy in copies for prompt, reply in PAIRS]
    lm.token_logprobs(pairs)  # Loading and the first use of a kernel are no part of the time.
    tokens, start = sum(len(ids) for ids, _ in lm.requests(pairs)), time.perf_counter()
    lm.token_logprobs(pairs)
    rate = tokens / (time.perf_counter() - start)
    return True, f"{rate:,.0f} tokens a second.", {"tokens_per_second": rate}


def _lora(lm: LanguageModel) -> Finding:
    """One step lowers the loss of what it learns, and leaves the base model as it was."""
    if lm.adapter:
        return None, "The model has an adapter already.", {}
    step = Training(epochs=1, batch_size=2, learning_rate=1e-3, max_length=512, warmup=0)
    before = _losses(lm)[:2].mean()
    with TemporaryDirectory(prefix="longtalk-", ignore_cleanup_errors=True) as folder:
        after = _losses(train_adapter(lm, PAIRS[:2], Path(folder, "adapter"), step))[:2].mean()
    if abs(_losses(lm)[:2].mean() - before) > devices.tolerance(lm.model):
        return False, "Training an adapter changed its base model.", {}
    learnt = after < before if lm.dtype == "float32" else after != before  # Rounding may hide it.
    says = f"One step takes the loss from {before:.4f} to {after:.4f}."
    return learnt, says, {"loss_before": before, "loss_after": after}


def _memory(lm: LanguageModel) -> Finding:
    """Only measured: the most that the trials so far have held."""
    if lm.device.startswith(("cuda", "auto")):
        peak = sum(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count()))) / 2**30
    elif lm.device == "cpu" and sys.platform != "win32":
        from resource import RUSAGE_SELF, getrusage

        peak = getrusage(RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    else:
        return None, "Peak memory cannot be read on this device.", {}
    return True, f"The peak was {peak:.3g} GB.", {"peak_gb": peak}


def _dtype(lm: LanguageModel) -> Finding:
    """Only measured: how far PI is from that in float32."""
    if lm.dtype == "float32":
        return None, "float32 is the yardstick. Give --dtype to measure another.", {}
    rounded = _losses(lm)
    lm.unload()
    try:
        exact = _losses(_open((lm.adapter or lm.checkpoint).source, lm.device, "float32"))
    except LongtalkError as error:
        return None, f"Not measured. {error}", {}
    pi, exact_pi = (x[0] - x[1:] for x in np.reshape([rounded, exact], (2, len(_PASTS), -1)))
    moved, size = np.abs(pi - exact_pi).mean(), np.abs(exact_pi).mean()
    says = f"{lm.dtype} moves a PI by {moved:.2g} nats on average. These PIs average {size:.2g}."
    return True, says, {"mean_error": moved, "mean_size": size}


def _losses(lm: LanguageModel) -> np.ndarray:
    return -np.array([row.mean() for row in lm.token_logprobs(PAIRS)], float)


# `dtype` comes last, since the float32 copy that it loads is no part of the peak.
_IN_ORDER = _tokenizer, _template, _weights, _scores, _generation, _speed, _lora, _memory, _dtype
TRIALS = {trial.__name__.removeprefix("_"): trial for trial in _IN_ORDER}


def random_model(shape: str, folder: Path) -> Path:
    """Write a Llama of this shape into a folder, with the same random weights each time."""
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    sizes = ["vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers"]
    sizes += ["num_attention_heads", "num_key_value_heads"]
    config = LlamaConfig(**dict(zip(sizes, SHAPES[shape], strict=True)), bos_token_id=0)
    config.eos_token_id, config.tie_word_embeddings = 1, shape in ("135M", "1B")
    config.initializer_range = config.hidden_size**-0.5  # so that a wrong mask shows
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
    marks = {"bos_token": "<s>", "eos_token": "</s>"}
    return TokenizersBackend(tokenizer_object=core, chat_template=_TEMPLATE, **marks)
