"""A reranker that learns from PI which of a past turn's words a reply is likely to take up."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import regex
import torch
from safetensors.torch import load_file, save_file

from longtalk.core.ranking import Query
from longtalk.corpora.languages import shared_language
from longtalk.corpora.splits import training_record
from longtalk.dialogue import Episode, Turn, Utterance
from longtalk.errors import LongtalkError, require_number
from longtalk.lm.cache import digest
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.training import Learner, Training, run_stage
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.training import Pool
from longtalk.retrieval.weighted import PI_SIGNALS, Weighted
from longtalk.words import UNSPACED

# Case and punctuation are kept, since a language model copies those too.
_TOKEN = regex.compile(rf"[^\W{UNSPACED}]+|\S")
_FEATURES, _HIDDEN, _WEIGHTS = 13 + len(PI_SIGNALS), 32, "model.safetensors"
_Utterances = Iterable[Utterance | None]


class Reranker(Weighted):
    """A turn's weighted signals, plus a learnt worth for each of its words and pairs of words.

    checkpoint: the folder that `train_reranker` wrote.
    encoder: the one that it was trained with.
    """

    def __init__(self, checkpoint: str | Path, encoder: Dense, name: str = "reranker") -> None:
        self.checkpoint, self.encoder = Checkpoint(checkpoint), encoder
        if self.checkpoint.record.get("encoder") != encoder.checkpoint.revision:
            raise LongtalkError(f"{checkpoint} holds no reranker that learnt with this encoder.")
        super().__init__(encoder, {}, language=self.checkpoint.record["language"], name=name)
        with self.checkpoint.loading():
            state = load_file(Path(self.checkpoint.source, _WEIGHTS))
        self._network = _Network(state["corpus"])
        self._network.load_state_dict(state)

    @torch.no_grad()
    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        cases = zip(queries, self.signals(queries), strict=True)
        return [self._network(query, signals, _said([])).numpy() for query, signals in cases]


class _Network(torch.nn.Module):
    """`corpus` holds the phrases of the training episodes, which tell how common each is."""

    device = torch.device("cpu")
    corpus: torch.Tensor

    def __init__(self, corpus: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("corpus", corpus)
        self.of_turn = torch.nn.Linear(len(PI_SIGNALS), 1, bias=False)
        torch.nn.init.zeros_(self.of_turn.weight)
        self.of_phrase = torch.nn.Sequential(
            torch.nn.Linear(_FEATURES, _HIDDEN), torch.nn.ReLU(), torch.nn.Linear(_HIDDEN, 1)
        )

    def forward(self, query: Query, signals: np.ndarray, own_episode: np.ndarray) -> torch.Tensor:
        """Each turn's score. A training episode's own phrases do not count as common."""
        context, turns = query
        found = [_in_turn(turn.cue, turn.answer) for turn in turns]
        phrases, in_turn = (np.concatenate(part) for part in zip(*found, strict=True))
        owners = np.repeat(np.arange(len(turns)), [len(own) for own, _ in found])
        distinct, places = np.unique(phrases, return_inverse=True)
        common = _times(distinct, self.corpus.numpy()) - _times(distinct, own_episode)
        counts = [_times(distinct, _said(group)) for group in _who_said_when(list(context), turns)]
        columns = [
            in_turn,
            np.log1p(common[places]) / 4,
            np.log1p(counts).T[places],
            np.full(len(phrases), np.log(len(context)) / 2),
            signals[owners] / 2,
        ]
        # A turn has about a hundred phrases, whose sum should start near 0.
        worth = self.of_phrase(torch.tensor(np.column_stack(columns)).float())[:, 0] / 10
        scores = self.of_turn(torch.tensor(signals).float())[:, 0]
        return scores.index_add(0, torch.tensor(owners), worth)

    def save_pretrained(self, folder: str) -> None:
        save_file(self.state_dict(), Path(folder, _WEIGHTS))


def train_reranker(
    pools: Sequence[Pool],
    episodes: Sequence[Episode],
    encoder: Dense,
    folder: Path,
    training: Training,
    temperature: float,
) -> Path:
    """A reranker whose softmax over each pool matches that of its labels over `temperature`.

    `episodes` are those of the pools. Returns its folder, for `Reranker`.
    """
    require_number("temperature", temperature, "above 0", lambda x: x > 0)

    def make_learner() -> Learner:
        queries = [(pool.reply.context, pool.turns) for pool in pools]
        rows = Weighted(encoder, {}, language=shared_language(episodes)).signals(queries)
        said = {episode.id: _said(episode.utterances) for episode in episodes}
        network = _Network(torch.tensor(np.sort(np.concatenate([*said.values()]))))

        def loss(place: int, key: tuple[str, str], labels: Sequence[float]) -> torch.Tensor:
            scores = network(queries[place], rows[place], said[key[0]])
            return -scores.log_softmax(0) @ (torch.tensor(labels) / temperature).softmax(0)

        return Learner(
            network, lambda batch: torch.stack([loss(*one) for one in batch]).mean(), lambda _: 1
        )

    examples: list[Any] = [(n, pool.reply.key, pool.labels) for n, pool in enumerate(pools)]
    about = {"temperature": temperature, "texts": digest(training_record(episodes)).hex()}
    about |= {"encoder": encoder.checkpoint.revision, "language": shared_language(episodes)}
    return run_stage(folder, training, make_learner, examples, episodes, about)


def _who_said_when(context: list[Utterance], turns: Sequence[Turn]) -> list[_Utterances]:
    """The groups of utterances in which a phrase is counted."""
    replier = [turn.answer for turn in turns]
    lately = [turn.answer for turn in turns if turn.session == turns[-1].session]
    now = [context[-1:], context[-2:-1], context[-3::-2], context[-4::-2]]
    return [replier, lately, [turn.cue for turn in turns], *now]


@lru_cache(maxsize=20_000)
def _in_turn(cue: Utterance | None, answer: Utterance | None) -> tuple[np.ndarray, ...]:
    """A turn's phrases; and for each, where it first ends, if it is a pair, and who says it."""
    asked, answered = (_phrases(u.content if u else "") for u in (cue, answer))
    first = {**{p: (at + len(asked) / 2, pair) for p, (at, pair) in answered.items()}, **asked}
    rows = [(at / 40, pair, p in asked, p in answered) for p, (at, pair) in first.items()]
    return np.array([*first], np.int64), np.reshape(rows, (-1, 4))


@lru_cache(maxsize=20_000)
def _phrases(text: str) -> dict[int, tuple[float, bool]]:
    """By a hash of each token and pair of tokens: where it first ends, and whether it is a pair."""
    found: dict[int, tuple[float, bool]] = {}
    for at, (before, token) in enumerate(pairwise(["", *_TOKEN.findall(text)])):
        found.setdefault(crc32(token.encode()), (at, False))
        found.setdefault(crc32(f"{before} {token}".encode()), (at, True))
    return found


def _said(utterances: _Utterances) -> np.ndarray:
    """Their phrases in order of hash, each once for every utterance that has it."""
    return np.sort(np.array([p for u in utterances if u for p in _phrases(u.content)], np.int64))


def _times(phrases: np.ndarray, said: np.ndarray) -> np.ndarray:
    return said.searchsorted(phrases, "right") - said.searchsorted(phrases)
