"""What test_models.py runs in other processes, which must be able to import it."""

import time
from itertools import count

from huggingface_hub import HfApi, constants, hf_hub_url
from torch.optim.optimizer import register_optimizer_step_pre_hook

import longtalk as lt
from faults.children import die, die_before, full_disk
from longtalk.evaluation.bertscore import BertScore
from longtalk.lm import ResultCache
from longtalk.lm.decoding import Decoding
from longtalk.lm.lora import train_adapter
from longtalk.lm.training import Training
from longtalk.memory import EntailmentModel
from longtalk.retrieval import Dense

PAIRS = [(f"Ann: Is it {n}?\nBob:", " kite" + " up" * (n % 2)) for n in range(8)]
ROOMY = 10**10
USES = {
    "language model": lambda name: lt.LanguageModel(name, cache=False).loglikelihood(PAIRS),
    "encoder": lambda name: Dense(name, cache=False).embed(["Hi"], query=True),
    "BERTScore": lambda name: BertScore(name, layer=1, cache=False).score(["Hi"], ["Ho"]),
    "entailment": lambda name: EntailmentModel(name, cache=False)([("Hi", "Ho")]),
}


def endpoints():
    return {constants.ENDPOINT, HfApi().endpoint, hf_hub_url("a/b", "c").partition("/a/b")[0]}


def use(kind, name, room=ROOMY):
    time.sleep = lambda _: None  # between the hub's retries
    with full_disk(room):
        return USES[kind](name)


def generate(model, cache, killed_in=None):
    """The replies, and how many had to be written. It is killed with that batch in hand."""
    fetch, written = ResultCache.fetch, []

    def watched(compute, missing):
        for number, batch in enumerate(compute(missing), start=1):
            if number == killed_in:
                die()
            written.extend(batch)
            yield batch

    ResultCache.fetch = lambda self, keys, items, compute: fetch(
        self, keys, items, lambda missing: watched(compute, missing)
    )
    lm = lt.LanguageModel(model, cache=cache, device="cpu")
    decoding = Decoding(max_tokens=4, temperature=1.0)
    return lm.generate([prompt for prompt, _ in PAIRS], decoding, batch_size=2), len(written)


def train(model, folder, seed=0, killed_in=None, room=ROOMY, checkpoint_seconds=0):
    """How many of the four steps it took. `killed_in` is a step, or the adapter's "rename"."""
    steps = count(1)
    register_optimizer_step_pre_hook(lambda *_: die() if next(steps) == killed_in else None)
    if killed_in == "rename":
        die_before(lambda event, paths: event == "os.rename" and str(paths[1]) == str(folder))
    sizes = {"epochs": 2, "batch_size": 4, "learning_rate": 0.02, "max_length": 64}
    training = Training(**sizes, seed=seed, checkpoint_seconds=checkpoint_seconds)
    lm = lt.LanguageModel(model, cache=False, device="cpu")
    with full_disk(room):
        train_adapter(lm, PAIRS, folder, training)
    return next(steps) - 1
