"""Own-past prompts reach the model as the token ids that release 0.1.0 gave it.

Cached scores are keyed by those ids, and published numbers rest on them. Placebos are not pinned.
The cases with a budget are pinned as they have been since an overflowing text is cut to fit.
"""

import hashlib
import json
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import longtalk as lt
from longtalk.corpora import sample_replies
from longtalk.lm import build_prompt, continuation

PINNED = Path(__file__).with_name("prompts.json")
LAYOUTS = ("before_context", "before_reply")
RETRIEVERS = ("random", "recent", "bm25", "bow_oracle")


class Listener(lt.LanguageModel):
    """Notes the ids that it is asked to score, and so needs no weights."""

    def ids(self, pairs):
        return [(tuple(p.tolist()), tuple(r.tolist())) for p, r in self.encode(pairs)]

    def token_logprobs(self, pairs, whole=False):
        asked = self.ids(pairs)
        self.heard.update(asked)
        return [np.full(len(reply), -1, dtype=np.float32) for _, reply in asked]

    def during(self, action, *arguments, **options):
        """A set, since neither the order of requests nor a repeat changes a score."""
        self.heard = set()
        action(*arguments, **options)
        assert self.heard
        return self.heard


class LongestLines:
    def remember(self, memory, session):
        return [*(memory or []), max((u.line for u in session.utterances), key=len)]

    def recall(self, memory, context, speaker):
        return memory[-3:]


@cache
def listener(chat=False, window=None):
    # Only the Instruct model's tokenizer has a chat template.
    name = "HuggingFaceTB/SmolLM2-135M" + "-Instruct" * chat
    return Listener(name, device="cpu", cache=False, chat=chat, window=window)


@cache
def episodes():
    return lt.load("sample")


def replies():
    """Chosen by stride, so that a change of the draw shows in its own cases alone."""
    return [reply for episode in episodes() for reply in episode.replies()][::23]


def digest(ids):
    return hashlib.sha256(json.dumps(sorted(ids)).encode()).hexdigest()[:16]


def built(layout, max_context, language, chat):
    pairs = [
        (
            build_prompt(replace(r, language=language), t, max_context=max_context, layout=layout),
            continuation(r.utterance.text),
        )
        for r in replies()
        for t in ("", r.candidates()[1].text)
    ]
    return digest(listener(chat).ids(pairs))


def measured(condition, window=None, **settings):
    lm = listener(window=window)
    return lm.during(
        lt.measure, episodes(), lm, [condition], items=replies(), placebo=False, **settings
    )


def retrieved(name, **settings):
    return digest(measured(name, **settings))


def remembered(**options):
    lm, system, pairs = listener(), LongestLines(), []
    for reply in replies():
        memory = None
        for session in reply.past:
            memory = system.remember(memory, session)
        for text in ("", "\n".join(memory[-3:])):
            pairs.append((build_prompt(reply, text, **options), continuation(reply.utterance.text)))
    own = set(lm.ids(pairs))
    assert own == measured(system, **options)
    return digest(own)


def drawn(**options):
    chosen = sample_replies(episodes(), **options)
    return " ".join(f"{reply.episode}/{reply.utterance.id}" for reply in chosen)


def grid(function, **axes):
    for values in product(*axes.values()):
        options = dict(zip(axes, values, strict=True))
        name = " ".join([function.__name__, *(f"{k}={v}" for k, v in options.items())])
        yield name, partial(function, **options)


CASES = dict(
    [
        *grid(
            built,
            layout=LAYOUTS,
            max_context=[None, 0, 2],
            language=["en", "ja"],
            chat=[False, True],
        ),
        *grid(retrieved, name=RETRIEVERS, k=[1, 3]),
        *grid(retrieved, name=["bm25"], k=[1, 3], max_context=[0, 2], layout=LAYOUTS),
        *grid(retrieved, name=["history", "bm25", "recent"], budget=[128, 512, 4096]),
        *grid(retrieved, name=["history", "bm25"], budget=[256], max_context=[2]),
        *grid(retrieved, name=["history", "bm25"], budget=[1024], window=[768]),
        *grid(remembered, max_context=[None, 2], layout=LAYOUTS),
        *grid(drawn, n=[10], seed=[0, 1], per_session=[1, 3]),
        *grid(drawn, n=[10], sessions=[(3,)], max_position=[4]),
        *grid(drawn, n=[10], min_past=[50]),
    ]
)


@pytest.mark.parametrize("case", CASES)
def test_it_is_as_in_the_release(case):
    assert CASES[case]() == json.loads(PINNED.read_text())[case]
