"""The work that `speed.py` times. Each function is one side of a row, and runs once a round.

This file is run as a process for each side, with this checkout's longtalk or the release's. So it
uses only what both have, and a side imports only what it needs: imports count towards its memory.
"""

import csv
import json
import os
import pickle
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import longtalk as lt

Pairs = list[tuple[str, str]]
Outcome = dict[str, Any]
"""`seconds`; the `value` that was computed; and the `flop` or `bytes` that it needs, if known."""
SPEAKERS = ("Ann", "Bob")
WARM_UP = "The weights load"
# It ends with its parent, even one that is killed.
BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


def timed(work: Callable[..., object], *arguments: object, **options: object) -> Outcome:
    start = time.perf_counter()
    value = work(*arguments, **options)
    return {"seconds": time.perf_counter() - start, "value": value}


def rates() -> dict[str, float]:
    """The machine's best float32 FLOP and bytes a second, by torch's two matrix libraries.

    A rate that is too low would flatter every share, so each way gets many tries.
    """
    import torch

    square, tall = torch.rand(1536, 1536), torch.ones(65536, 2048)  # No cache holds 512 MiB.
    products, packed = [torch.nn.functional.linear], []
    if torch.backends.mkldnn.is_available():
        products.append(lambda x, y: torch.ops.mkldnn._linear_pointwise(x, y, None, "none", [], ""))
        weight = torch.ops.mkldnn._reorder_linear_weight(square, len(square))
        packed.append(lambda x, _: products[-1](x, weight))

    def least(work: Iterable[Callable[..., object]], *arguments: object) -> float:
        return min(timed(way, *arguments)["seconds"] for way in work for _ in range(12))

    reading = least([*products, lambda _, matrix: matrix.sum()], tall[:1], tall)
    multiplying = least(products + packed, square, square)
    return {"flop": 2 * 1536**3 / multiplying, "bytes": tall.nbytes / reading}


# The command


def notebooks(arguments: list[str], folder: Path, cached: bool = False) -> Outcome:
    """`longtalk run`, with an empty result cache or with the one that an earlier run left."""
    import psutil

    if not cached:
        shutil.rmtree(folder, ignore_errors=True)
    elif not (folder / "filled").exists():
        notebooks(arguments, folder)
    out = folder / ("cached" if cached else "cold")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    command = [sys.executable, "-c", "from longtalk.cli import app; app()", "run", *arguments]
    settings = {"cwd": out, "env": os.environ | {"LONGTALK_CACHE": str(folder / "cache")}}
    start, peak = time.perf_counter(), 0
    with (out / "log").open("w") as log:
        run = subprocess.Popen([*command, "--out", str(out)], stdout=log, stderr=log, **settings)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                first = psutil.Process(run.pid)
                sizes = [one.memory_full_info() for one in (first, *first.children(recursive=True))]
                # Linux's PSS counts a page once, however many of the processes share it.
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            with suppress(subprocess.TimeoutExpired):
                run.wait(timeout=1)
    seconds = time.perf_counter() - start
    if run.returncode:
        raise RuntimeError(f"The run failed. See {out / 'log'}.")
    (folder / "filled").touch()
    return {"seconds": seconds, "peak": peak, "value": _what_a_run_measured(out)}


def _what_a_run_measured(out: Path) -> dict[tuple[str, ...], float]:
    """What no release may change: the sample sizes, and each item's loss with nothing recalled."""
    import pandas as pd

    found = {}
    for record in out.glob("figures/*/*/run.json"):
        name, facts = record.parent.name, json.loads(record.read_bytes())
        found[name, "finished"] = float(facts["status"] == "finished")
        sizes = {key: n for key, n in facts["parameters"].items() if key.startswith("n_")}
        found |= {(name, key): n for key, n in sizes.items() if isinstance(n, int)}
        trains = "response_training" in facts["parameters"]  # Trained weights differ by rounding.
        for path in [] if trains else record.parent.glob("rows/*.parquet"):
            if "base_loss" in (rows := pd.read_parquet(path)):
                item = ["episode", "reply" if "reply" in rows else "question"]
                losses = rows.groupby(item)["base_loss"].min()
                found[name, path.stem, "items"] = len(losses)
                found |= {(name, path.stem, *map(str, key)): own for key, own in losses.items()}
    return found


# Scoring, generating and training


@cache
def opened(model: str, dtype: str) -> lt.LanguageModel:
    return lt.LanguageModel(model, dtype=dtype, cache=False, scheduler="")


@cache
def plain(model: str, dtype: str) -> tuple[Any, Any]:
    """The same weights and tokenizer, as transformers opens them."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from longtalk.lm.engine.weights import arithmetic

    weights = AutoModelForCausalLM.from_pretrained(model, dtype=arithmetic(dtype))
    return weights.to(opened(model, dtype).device), AutoTokenizer.from_pretrained(model)


def _flop(lm: lt.LanguageModel, pairs: Pairs) -> float:
    """Nothing where the processor's rates do not apply."""
    from workloads import needed_flop

    return needed_flop(lm, pairs) if (lm.device, lm.dtype) == ("cpu", "float32") else 0


def score(model: str, dtype: str, pairs: Pairs, count: bool = False) -> Outcome:
    lm = opened(model, dtype)
    lm.loglikelihood([(WARM_UP, " now")])
    return timed(lm.loglikelihood, pairs) | {"flop": count and _flop(lm, pairs)}


def score_beside_a_busy_process(model: str, dtype: str, pairs: Pairs) -> Outcome:
    opened(model, dtype).loglikelihood([(WARM_UP, " now")])
    with subprocess.Popen([sys.executable, "-c", BUSY]) as process:
        try:
            return score(model, dtype, pairs)
        finally:
            process.kill()


def score_by_lm_eval(model: str, dtype: str, pairs: Pairs, batch_size: int) -> Outcome:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    weights, tokenizer = plain(model, dtype)
    has_bos = bool(opened(model, dtype).tokens.start)
    harness = HFLM(weights, tokenizer=tokenizer, add_bos_token=has_bos, batch_size=batch_size)

    def totals(pairs: Pairs) -> list[float]:
        asked = [Instance("loglikelihood", {}, pair, place) for place, pair in enumerate(pairs)]
        return [total for total, _ in harness.loglikelihood(asked, disable_tqdm=True)]

    totals([(WARM_UP, " now")])
    return timed(totals, pairs)


def generate(model: str, dtype: str, prompts: list[str], tokens: int) -> Outcome:
    lm = opened(model, dtype)
    lm.generate([WARM_UP], lt.Decoding(max_tokens=2, stop=()))
    found = timed(lm.generate, prompts, lt.Decoding(max_tokens=tokens, stop=()))
    replies = [f" {text}" for text in found["value"]]
    if len(prompts) > 1:
        return found | {"flop": _flop(lm, list(zip(prompts, replies, strict=True)))}
    # For each token of a lone reply all the weights are read, at least at the size of their file.
    size = lm.model.num_parameters() * lm.checkpoint.config().dtype.itemsize
    return found | {"bytes": size * lm.tokens.count(replies[0])}


def generate_by_transformers(model: str, dtype: str, prompts: list[str], tokens: int) -> Outcome:
    weights, tokenizer = plain(model, dtype)
    tokenizer.pad_token = tokenizer.eos_token
    greedy = {"do_sample": False, "repetition_penalty": 1, "pad_token_id": tokenizer.eos_token_id}

    def texts(prompts: list[str], tokens: int) -> list[str]:
        batch = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
        ids = weights.generate(**batch.to(weights.device), max_new_tokens=tokens, **greedy)
        written = ids[:, batch["input_ids"].shape[1] :]
        return [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]

    texts([WARM_UP], 2)
    return timed(texts, prompts, tokens)


def _time_a_step(train: Callable[[], float]) -> Outcome:
    """From one step of the optimiser to the next, so without setting up and saving."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    ends: list[float] = []
    with register_optimizer_step_post_hook(lambda *_: ends.append(time.perf_counter())):
        first_loss = train()
    return {"seconds": statistics.mean(b - a for a, b in pairwise(ends)), "value": [first_loss]}


def lora_step(model: str, dtype: str, pairs: Pairs, steps: int) -> Outcome:
    from longtalk.lm.lora import train_adapter
    from longtalk.lm.training import Training

    lm = opened(model, dtype)
    training = Training(epochs=steps, batch_size=len(pairs), learning_rate=1e-4, max_length=1024)

    def train() -> float:
        with tempfile.TemporaryDirectory() as folder:
            tuned = train_adapter(lm, pairs, Path(folder, "adapter"), training)
            return tuned.adapter.record["losses"][0]

    # Frozen weights need no gradient, so the backward pass is as much work as the forward one.
    return _time_a_step(train) | {"flop": 2 * _flop(lm, pairs)}


def lora_step_by_peft(model: str, dtype: str, pairs: Pairs, steps: int) -> Outcome:
    """One example at a time, since on a CPU that is faster than a padded batch."""
    import torch
    from peft import LoraConfig, get_peft_model

    weights, tokenizer = plain(model, dtype)
    shape = LoraConfig(r=8, lora_alpha=16, lora_dropout=0.05)
    shape.target_modules = ["q_proj", "k_proj", "v_proj"]
    tuned, encode = get_peft_model(weights, shape).train(), tokenizer.encode
    learnt = [weight for weight in tuned.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(learnt, lr=1e-4, weight_decay=0)

    def backward(prompt: str, reply: str) -> float:
        rest = [id for text in (reply, "\n") for id in encode(text, add_special_tokens=False)]
        ids = torch.tensor([encode(prompt) + rest], device=weights.device)
        labels = ids.clone()
        labels[:, : -len(rest)] = -100
        (loss := tuned(ids, labels=labels, use_cache=False).loss / len(pairs)).backward()
        return loss.item()

    def train() -> float:
        losses = []
        for _ in range(steps):
            losses.append(sum(backward(*pair) for pair in pairs))
            torch.nn.utils.clip_grad_norm_(learnt, 1)
            optimiser.step()
            optimiser.zero_grad()
        return losses[0]

    found = _time_a_step(train)
    tuned.unload()
    return found


# Embedding


@cache
def _sentence_transformer(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(encoder, device="cpu", model_kwargs={"dtype": "float32"})


def embed(encoder: str, texts: list[str]) -> Outcome:
    dense = lt.retrieval.Dense(encoder, cache=False)  # A new one, as it remembers its vectors.
    dense.embed([WARM_UP], query=False)
    return timed(dense.embed, texts, query=False)


def embed_by_sentence_transformers(encoder: str, texts: list[str]) -> Outcome:
    import torch

    model = _sentence_transformer(encoder)
    model.encode([WARM_UP])
    found = timed(model.encode, texts, normalize_embeddings=True)
    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    ids = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)["input_ids"]
    return found | {"flop": 2 * sum(layer.weight.numel() for layer in layers) * sum(map(len, ids))}


# Large inputs, made of a corpus's words


def _sessions(words: list[str], n: int, length: int, seed: int = 0) -> tuple[lt.Session, ...]:
    rng = random.Random(seed)

    def said(number: int, place: int) -> lt.Utterance:
        text = " ".join(rng.choices(words, k=rng.randint(8, 24)))
        return lt.Utterance(f"D{number}:{place + 1}", SPEAKERS[place % 2], text)

    return tuple(
        lt.Session(number, tuple(said(number, place) for place in range(length)))
        for number in range(1, n + 1)
    )


def _time_recalls(condition: str, episodes: list[lt.Episode], items: list[lt.Item]) -> Outcome:
    others = lt.load("sample")
    _recall(condition, others, lt.sample_replies(others, 2))  # for its imports
    return timed(_recall, condition, episodes, items)


def _recall(condition: str, episodes: list[lt.Episode], items: list[lt.Item]) -> dict[Any, str]:
    """What the condition recalls for each item. Its placebo recalls too."""
    setup = lt.Setup(cache=False).completed(episodes)
    found = lt.core.recall(items, lt.core.resolve([condition], setup), setup, episodes)
    assert len(found) == 2 * len(items), "Some item has no placebo."
    return {one.reply.key: one.text for one in found if one.condition == condition}


def retrieve(words: list[str], messages: int) -> Outcome:
    """BM25 for 20 replies from all along one chat. A second chat, as long, is the stranger."""
    episodes = [lt.Episode(str(i), _sessions(words, messages // 25, 25, i)) for i in (0, 1)]
    replies = list(episodes[0].replies())
    items = [replies[len(replies) * i // 20 - 1] for i in range(1, 21)]
    del replies
    return _time_recalls("bm25", episodes, items)


def placebos(words: list[str], episodes: int) -> Outcome:
    """A stranger's past for the last reply of each episode."""
    made = [lt.Episode(str(i), _sessions(words, 4, 12, i)) for i in range(episodes)]
    return _time_recalls("recent", made, [list(episode.replies())[-1] for episode in made])


def load(words: list[str], utterances: int) -> Outcome:
    """A spreadsheet's table, whose sessions are marked by their times alone."""
    rng, now = random.Random(0), datetime(2020, 1, 1)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "talk.csv")).open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["episode", "time", "speaker", "text"])
            for number in range(utterances):
                now += timedelta(hours=7 * (number % 25 == 0), seconds=rng.randint(1, 60))
                when, text = f"{now:%m/%d/%Y %I:%M:%S %p}", " ".join(rng.choices(words, k=20))
                table.writerow([f"pair-{number // 1000}", when, SPEAKERS[number % 2], text])
        lt.load("sample")  # for its imports
        found = timed(lt.load, path, date_order="mdy")
    return found | {"value": [sum(len(e.utterances) for e in found["value"]) / utterances]}


def compare(items: int) -> Outcome:
    """`compare`, `head_to_head` and `estimate`, on ten conditions and 100 episodes."""
    import numpy as np
    import pandas as pd

    conditions = [name + twin for name in "abcde" for twin in ("", "_placebo")]
    rows = pd.MultiIndex.from_product([range(items), conditions], names=["reply", "condition"])
    rows = rows.to_frame(index=False).assign(prompt="word " * 100)
    rows["episode"] = (rows["reply"] % 100).astype(str)
    rows["pi"] = np.random.default_rng(0).normal(size=len(rows))
    lt.compare(rows[:100])  # for its imports

    def work() -> list[float]:
        lt.head_to_head(rows)
        net = lt.core.estimate(rows, lambda part: lt.core.net(part, "a"))
        return [lt.compare(rows)["net"][0] - net.mean]

    return timed(work)


# A chat that is kept in a folder


@cache
def _kept_chat(words: tuple[str, ...], sessions: int, folder: Path) -> Path:
    """Each row's process finds the chat that the first one made, and works on a copy."""
    if not (made := folder / f"chat-{sessions}").exists():
        past = _sessions(list(words), sessions, 6)
        chat = lt.Chat("hybrid", SPEAKERS, sessions=past)
        shutil.rmtree(unfinished := folder / "unfinished", ignore_errors=True)
        chat.save(unfinished)
        chat.close()
        unfinished.rename(made)
    return made


def _copy_of_chat(words: list[str], sessions: int, folder: Path, stack: ExitStack) -> Path:
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)), "chat")
    return shutil.copytree(_kept_chat(tuple(words), sessions, folder), copy)


def first_word(words: list[str], sessions: int, folder: Path, model: str, dtype: str) -> Outcome:
    """From the user's line to the reply's first piece: the slowest of four turns after resuming."""
    settings = {"lm": opened(model, dtype), "decoding": lt.Decoding(max_tokens=24)}

    def wait(chat: Any, line: str) -> float:
        start, pieces = time.perf_counter(), []
        chat.say("Ann", line)
        chat.reply("Bob", on_text=lambda _: pieces.append(time.perf_counter()))
        return [*pieces, time.perf_counter()][0] - start

    with ExitStack() as stack:
        kept = _copy_of_chat(words, sessions, folder, stack)
        wait(lt.Chat("hybrid", SPEAKERS, sessions=_sessions(words, 1, 6), **settings), WARM_UP)
        stack.callback((chat := lt.Chat.load(kept, **settings)).close)
        waits = [wait(chat, line.text) for line in _sessions(words, 1, 4, seed=1)[0].utterances]
        return {"seconds": max(waits), "value": [len(chat.recalled)]}


def resume(words: list[str], sessions: int, folder: Path) -> Outcome:
    """Its value is how many results were computed, and not found in the chat's folder."""
    from longtalk.lm import ResultCache

    fetch, computed = ResultCache.fetch, []

    def counted(cache: Any, keys: Any, items: Any, compute: Any, *more: Any) -> list[bytes]:
        return fetch(cache, keys, items, lambda new: computed.extend(new) or compute(new), *more)

    with ExitStack() as stack:
        kept = _copy_of_chat(words, sessions, folder, stack)
        with patch.object(ResultCache, "fetch", counted):
            found = timed(lt.Chat.load, kept)
        found["value"].close()
    return found | {"value": [len(computed)], "computed": len(computed)}


def save_a_turn(words: list[str], sessions: int, folder: Path) -> Outcome:
    with ExitStack() as stack:
        chat = lt.Chat.load(_copy_of_chat(words, sessions, folder, stack))
        stack.callback(chat.close)
        lines = _sessions(words, 1, 100, seed=1)[0].utterances
        seconds = [timed(chat.say, line.speaker, line.text)["seconds"] for line in lines]
        return {"seconds": statistics.median(seconds), "value": [len(chat.context)]}


def _peak_bytes() -> int:
    if sys.platform == "linux":  # There, `ru_maxrss` starts at the parent's peak.
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def serve() -> None:
    """Run the side that comes on standard input, again and again, until that is closed."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries print.
    with suppress(EOFError):
        while True:
            name, arguments = pickle.load(sys.stdin.buffer)
            found = globals()[name](**arguments)
            pickle.dump({"peak": _peak_bytes()} | found | {"longtalk": lt.__file__}, answers)
            answers.flush()


if __name__ == "__main__":
    serve()
