"""After extraction: add each new memory, link it, revise with it, or drop it as a duplicate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import numpy as np

from longtalk.bars import tqdm
from longtalk.core.ranking import ranking
from longtalk.dialogue import Episode, Memory, Session, one_line
from longtalk.errors import LongtalkError
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import Prompt
from longtalk.memory.bank import Bank, Decision, Entry, Operation
from longtalk.memory.prompted import SENTENCE_ENDS, Prompted, Task, numbered, sentence
from longtalk.retrieval.dense import Dense, in_even_batches

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder

# Part of every inference's key. Raise it with any correction that changes the probabilities.
ENTAILMENT_VERSION = 1
DEFAULT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
_LABELS = ("entailment", "contradiction")
_PAIRS_PER_COMMIT = 256
_COMPARED = 2  # entries for each new memory
_BEFORE = " Before that: "
_TASK = Task(
    "Decide what to do with the new memory.",
    "Answer with one line, in which N is the number of an old memory.\n"
    "If it has no bearing on any of them, write: add\n"
    "If N says it already, write: duplicate N\n"
    "If it follows from N, in time or as an effect, write: link N: SENTENCE\n"
    "If it conflicts with N, write: revise N: SENTENCE\n"
    "SENTENCE tells what both say, or what has changed, and ends in a full stop.",
    "Decision:",
    Decoding(max_tokens=96),
)
_PRUNING = replace(
    _TASK, explanation=f"{_TASK.explanation}\nIf it is trivial or incomplete, write: prune"
)
_REMARK = r"(?:\.|(?::| \(| -) ?.*)?"
_ANSWER = re.compile(
    rf"(add|prune){_REMARK}|(duplicate) (\d{{1,9}}){_REMARK}|(link|revise) (\d{{1,9}}): *(\S.*)",
    re.IGNORECASE,
)
_SHORTLIST = 8  # entries that a prompted updater is shown


class Case(NamedTuple):
    """A new memory, and the entries in use that are about the same person, or about both."""

    memory: Memory
    entries: Sequence[Entry]


class Updater(Protocol):
    def decide(self, cases: Sequence[Case]) -> list[Decision]: ...


def update(ended: Sequence[tuple[Bank, Session]], updater: Updater | None) -> list[Bank]:
    """Each bank after its session's `memories`. Without an updater they just accumulate."""
    if updater is None:
        taken = [[(m, Decision("add")) for m in session.memories] for _, session in ended]
    else:
        met = [cases_of(bank, session) for bank, session in ended]
        decisions = iter(updater.decide([case for own in met for case in own]))
        taken = [[(case.memory, next(decisions)) for case in own] for own in met]
    return [bank.after(s.number, own, s.date) for (bank, s), own in zip(ended, taken, strict=True)]


def cases_of(bank: Bank, session: Session) -> list[Case]:
    """Each of a session's memories against the bank as it stood before that session.

    Mutual events are past by now, and so are kept as shared memories.
    """
    different = {(memory.owner, memory.text): memory for memory in session.memories}
    return [
        Case(
            replace(memory, kind="shared_memory") if memory.kind == "mutual_event" else memory,
            [entry for entry in bank.active if entry.owner == memory.owner],
        )
        for memory in different.values()
    ]


def nearest(encoder: Dense, cases: Sequence[Case], k: int) -> list[list[tuple[Entry, float]]]:
    """For each new memory, the `k` entries most like it, with their cosines."""
    texts = [[_topic(memory) for memory in (case.memory, *case.entries)] for case in cases]
    encoder.embed(list({text: 0 for own in texts for text in own}), query=False)  # in batches
    found = []
    for case, own in zip(cases, texts, strict=True):
        vectors = encoder.embed(own, query=False)
        cosines: np.ndarray = vectors[1:] @ vectors[0]
        found.append([(case.entries[i], float(cosines[i])) for i in ranking(cosines)[:k]])
    return found


def _topic(memory: Memory) -> str:
    """Without the subject's name, which would make all of one person's memories alike."""
    if memory.owner:
        return re.sub(rf"(?i)(?<!\w){re.escape(memory.owner)}(?!\w)", "someone", memory.text)
    return re.sub(r"^\w+ and \w+", "they", memory.text)


class EntailmentModel:
    """For each (premise, hypothesis), the probabilities of entailment and of contradiction."""

    def __init__(self, model: str = DEFAULT_MODEL, cache: CacheChoice = True) -> None:
        self.checkpoint, self._cache = Checkpoint(model), ResultCache(cache)
        self._known: dict[tuple[str, str], np.ndarray] = {}

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            kind = versioned("inference", ENTAILMENT_VERSION)
            keys = [digest(kind, self.checkpoint.revision, pair) for pair in new]
            stored = self._cache.fetch(keys, new, self._compute)
            self._known |= {p: np.frombuffer(v, "<f4") for p, v in zip(new, stored, strict=True)}
        return [self._known[pair] for pair in pairs]

    def _compute(self, pairs: list[tuple[str, str]]) -> Iterator[dict[int, bytes]]:
        self.checkpoint.require_unchanged()
        places = {name.lower(): place for place, name in self._model.config.id2label.items()}
        if not places.keys() >= set(_LABELS):
            raise LongtalkError(f"{self.checkpoint.name} has no labels {' and '.join(_LABELS)}.")
        starts = range(0, len(pairs), _PAIRS_PER_COMMIT)
        for first in tqdm(starts, desc="Comparing memories", delay=2, leave=False):
            batch = pairs[first : first + _PAIRS_PER_COMMIT]
            lengths = list(map(len, self._model.tokenizer(batch, truncation=True).input_ids))
            predict = partial(self._model.predict, apply_softmax=True)
            rows = np.array(in_even_batches(predict, batch, lengths, self._model.device))
            rows = rows[:, [places[label] for label in _LABELS]].astype("<f4")
            yield {index: row.tobytes() for index, row in enumerate(rows, first)}

    @cached_property
    def _model(self) -> "CrossEncoder":
        from sentence_transformers import CrossEncoder

        from longtalk.lm.engine.devices import chosen_device
        from longtalk.lm.engine.kernels import speed_up

        found, options = self.checkpoint, {"dtype": "float32", "use_kernels": False}
        with found.loading():
            model = CrossEncoder(
                found.source, device=chosen_device(), model_kwargs=options, **found.pin
            )
        return speed_up(model)


@dataclass(frozen=True)
class EntailmentUpdater:
    """An updater for the CPU. A new memory repeats an entry that entails it, revises a like one
    that contradicts it, and otherwise follows on from a related one.

    related, alike: the least cosines for a link and for a revision. The defaults were chosen on
        `data/memory_updates/dev.csv`.
    """

    encoder: Dense = field(default_factory=Dense)
    infer: EntailmentModel = field(default_factory=EntailmentModel)
    related: float = 0.3
    alike: float = 0.4

    def decide(self, cases: Sequence[Case]) -> list[Decision]:
        near = [
            [(entry, cosine) for entry, cosine in own if cosine >= self.related]
            for own in nearest(self.encoder, cases, _COMPARED)
        ]
        pairs = [
            (entry.text.partition(_BEFORE)[0], case.memory.text)
            for case, own in zip(cases, near, strict=True)
            for entry, _ in own
        ]
        verdicts = iter(self.infer(pairs))
        return [
            self._decision(case.memory, [(entry, cosine, next(verdicts)) for entry, cosine in own])
            for case, own in zip(cases, near, strict=True)
        ]

    def _decision(self, memory: Memory, near: list[tuple[Entry, float, np.ndarray]]) -> Decision:
        for entry, _, (entailed, _) in near:
            if entailed > 0.5:
                return Decision("duplicate", entry.id)
        for entry, cosine, (_, contradicted) in near:
            if contradicted <= 0.5:
                return Decision("link", entry.id)
            if cosine >= self.alike:
                # Such models also see a conflict between unrelated facts, so the old words stay.
                return Decision("revise", entry.id, sentence(memory.text) + _BEFORE + entry.text)
        return Decision("add")


class PromptedUpdater(Prompted):
    """Is shown the entries most like the new memory. After an unreadable answer nothing changes.

    prune: let it turn away a trivial or incomplete memory, which the bank's log then keeps.
    """

    def __init__(
        self,
        generator: Generator,
        trained: bool | None = None,
        *,
        encoder: Dense | None = None,
        prune: bool = False,
    ) -> None:
        super().__init__(generator, trained)
        self.encoder, self.prune = encoder or Dense(), prune
        self._task = _PRUNING if prune else _TASK

    def decide(self, cases: Sequence[Case]) -> list[Decision]:
        shown = [[entry for entry, _ in own] for own in nearest(self.encoder, cases, _SHORTLIST)]
        materials = {
            index: f"Old memories:\n{numbered(old)}\n\nNew memory: {one_line(case.memory.text)}"
            for index, (case, old) in enumerate(zip(cases, shown, strict=True))
            if old or self.prune
        }
        decisions = [Decision("add")] * len(cases)
        answers = self._ask(self._task, list(materials.values()))
        for (index, material), answer in zip(materials.items(), answers, strict=True):
            decisions[index] = self._read(answer, shown[index])
            if decisions[index].operation == "unreadable":
                self._count_unreadable(material)
        return decisions

    def teach(self, episodes: Sequence[Episode]) -> Iterator[tuple[Prompt, str]]:
        """Work through the gold memories, and give the readable answers for a student to learn."""
        banks = {episode.id: Bank() for episode in episodes}
        for index in range(max((len(episode.sessions) for episode in episodes), default=0)):
            sessions = {e.id: e.sessions[index] for e in episodes if index < len(e.sessions)}
            ended = [(banks[id], session) for id, session in sessions.items()]
            done = len(self._answers)
            banks |= dict(zip(sessions, update(ended, self), strict=True))
            for (task, material), answer in list(self._answers.items())[done:]:
                if material not in self._unreadable:
                    yield task.example(material, answer)

    def _read(self, answer: str, shown: list[Entry]) -> Decision:
        match = _ANSWER.fullmatch(answer.strip(" *`"))
        word, *rest = filter(None, match.groups()) if match else ["unreadable"]
        operation = cast(Operation, word.lower())
        if not rest:
            return Decision("unreadable" if operation == "prune" and not self.prune else operation)
        number, text = int(rest[0]), "".join(rest[1:])
        if not 1 <= number <= len(shown) or (text and not text.endswith(SENTENCE_ENDS)):
            return Decision("unreadable")
        return Decision(operation, shown[number - 1].id, text)
