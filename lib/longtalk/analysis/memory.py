"""EPISODE's modules for one corpus: each one's form, and what it learns from the gold memories."""

import math
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longtalk import memory
from longtalk.analysis import select
from longtalk.core.blinding import bare
from longtalk.core.experiment import System
from longtalk.core.items import sample_questions
from longtalk.core.placebo import Strangers, stand_ins
from longtalk.core.prompts import as_lines, build_prompt
from longtalk.core.stores import MemorySystem
from longtalk.corpora import Splits, sample_replies
from longtalk.corpora.sampling import Picks
from longtalk.dialogue import Episode, Item, Memory, Reply, Session, Utterance
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.lora import Lora, train_adapter
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Pair
from longtalk.lm.training import Training
from longtalk.memory.extract import extraction_examples
from longtalk.memory.prompted import Prompted, warn_unless_english
from longtalk.memory.selectors import Selector, selection_example
from longtalk.memory.systems import dated, summary_examples
from longtalk.memory.update import Case, Updater, nearest
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.oracles import ShortlistOracle

FORMS = {
    "extractor": ("trained", "prompted"),
    "selector": ("encoder", "trained", "prompted"),
    "updater": ("entailment", "trained", "prompted"),
    "summariser": ("trained", "prompted"),
    "responder": ("trained", "prompted"),
}
"""The first of each is the default, and works on a CPU."""
POOLS = ("oracle", "past")
LAYOUT = "before_reply"  # of the responders' prompts
Keys = Collection[tuple[str, str]]


class LabelledChoice(NamedTuple):
    reply: Item
    choice: memory.Choice
    right: frozenset[int]
    """The places in the pool of the memories that the reply used."""


def gold_memories(episodes: Sequence[Episode], shared: bool = False) -> list[Memory]:
    """All the annotated memories, or only the `shared` memories and mutual events."""
    found = (m for episode in episodes for s in episode.sessions for m in s.memories)
    return [m for m in found if not shared or m.kind in ("shared_memory", "mutual_event")]


def first_sessions(episodes: Sequence[Episode], n: int | None) -> list[Episode]:
    """Each episode cut to its first `n` sessions; None keeps all."""
    if n is not None:
        require_count("The number of sessions", n)
    return [replace(episode, sessions=episode.sessions[:n]) for episode in episodes]


def gold_choices(
    episodes: Sequence[Episode], replies: Sequence[Item], pool: str, evidence: Mapping | None = None
) -> list[LabelledChoice]:
    """For each reply, the gold memories on offer and the ones that it used.

    pool: `past` is all earlier sessions' gold. `oracle` is that of the reply's own session, with
        what it cites, and no real system has that yet.
    evidence: by a reply's key, the id of an utterance whose memories also count as used.
    """
    if pool not in POOLS:
        raise unknown("pool", pool, POOLS)
    sessions = {(e.id, session.number): session for e in episodes for session in e.sessions}
    found = []
    for reply in replies:
        offered = [(m, session) for session in reply.past for m in session.memories]
        if pool == "oracle":
            cited = _labels(session := sessions[reply.episode, reply.session])
            offered = [(m, earlier) for m, earlier in offered if m.text in cited]
            offered += [(m, session) for m in session.memories]
        used = {m.text for m, _ in offered if evidence and evidence.get(reply.key) in m.evidence}
        used.update(reply.utterance.labels)
        # They are shown without their evidence, which would name the reply.
        shown = [
            memory.Entry(m.text, m.kind, m.owner, id=place, session=s.number, date=s.date)
            for place, (m, s) in enumerate({m.text: (m, s) for m, s in offered}.values())
        ]
        choice = memory.Choice(bare(reply.context), reply.utterance.speaker, shown)
        found.append(
            LabelledChoice(reply, choice, frozenset(m.id for m in shown if m.text in used))
        )
    return found


def arrivals(
    episodes: Sequence[Episode], lenders: Sequence[Episode], seed: int = 0
) -> Iterator[list[Case]]:
    """Each gold memory against the gold of its earlier sessions, and a stranger's as its placebo.

    `lenders` include the `episodes`. A memory that meets no earlier one is left out.
    """
    strangers = Strangers(_as_dialogue(lenders), seed)
    for episode in (e for e in _as_dialogue(episodes) if strangers.lenders(e.id)):
        bank, borrowed = memory.Bank(), stand_ins(episode, strangers.lenders(episode.id))
        for session, lent in zip(episode.sessions, borrowed, strict=True):
            ours, theirs = (
                [Memory(u.text, "persona", u.speaker) for u in s.utterances]
                for s in (session, lent)
            )
            for pair in zip(ours, theirs, strict=True):
                cases = [Case(m, [e for e in bank.active if e.owner == m.owner]) for m in pair]
                if all(case.entries for case in cases):
                    yield cases
            bank = bank.after(session.number, [(m, memory.Decision("add")) for m in ours])


@dataclass(eq=False)
class Modules:
    """Each is fitted on the training episodes when first asked for, or can be set to your own.

    folder: under which adapters are saved, and reused from.
    forms: for any module in `FORMS`, another than its default. `trained` is `lm` with LoRA.
    assistant: the model that is `prompted`, and that teaches a `trained` updater.
    n_lessons: for any module, the most examples to learn from; by default all.
    training, lora: fields of `Training` and `Lora`; `response_training` changes the responders'.
    span, budget, prune: the extractor's, the PI selector's and a language model's as updater.
    verbatim: that of each `Framework`.
    n_labelled: the most sessions of a split that get Select labels, if those must be computed.
    among: take only the replies with these keys, as in `sample_replies`.
    """

    splits: Splits
    lm: LanguageModel
    folder: Path
    _: KW_ONLY
    training: Mapping[str, Any]
    response_training: Mapping[str, Any] = field(default_factory=dict)
    lora: Mapping[str, Any] = field(default_factory=dict)
    forms: Mapping[str, str] = field(default_factory=dict)
    assistant: Generator | None = None
    n_lessons: Mapping[str, int | None] = field(default_factory=dict)
    span: int | None = None
    budget: int = 128
    prune: bool = False
    verbatim: int = 0
    max_context: int | None = None
    n_labelled: int | None = None
    among: Keys | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.forms = {name: own[0] for name, own in FORMS.items()} | dict(self.forms)
        for name in {*self.forms, *self.n_lessons} - FORMS.keys():
            raise unknown("module", name, FORMS)
        for name, form in self.forms.items():
            if form not in FORMS[name]:
                raise unknown(f"form of {name}", form, FORMS[name])
            if not self.assistant and (
                form == "prompted" or (name, form) == ("updater", "trained")
            ):
                raise LongtalkError(f"A {form} {name} needs a model to ask: set assistant.")
            if self.n_lessons.get(name) is not None:
                require_count(f"The number of {name}'s examples", self.n_lessons[name])
        require_count("verbatim", self.verbatim, 0)
        if self.prune and self.forms["updater"] == "entailment":
            raise LongtalkError("Only a trained or a prompted updater can prune: set forms.")
        self.episodes = self.splits.train + self.splits.dev + self.splits.test
        self._sessions = [session for episode in self.splits.train for session in episode.sessions]
        warn_unless_english(self.episodes)
        cache = self.lm.cache.path or False
        self.encoder, infer = Dense(cache=cache), memory.EntailmentModel(cache=cache)
        self._entailment = memory.EntailmentUpdater(self.encoder, infer)

    def systems(self, systems: Iterable[Any]) -> list[Any]:
        """Those named in `SYSTEMS` made from these modules, and any others as they are."""
        wanted = list(systems)
        if "no_shared" in wanted and not gold_memories(self.episodes, shared=True):
            warn("no_shared is not applicable: this corpus has no shared memory or mutual event.")
            wanted.remove("no_shared")
        return [self._system(s) if s in list(memory.SYSTEMS) else s for s in wanted]

    def save(self, systems: Iterable[object]) -> None:
        """Write each that is named in `SYSTEMS`, with the responder, into `folder`/systems/."""
        trained_for = LAYOUT, self.max_context, Decoding(), self.episodes[0].language
        for made in self.systems(s for s in systems if s in list(memory.SYSTEMS)):
            whole = System(made.name, self.responder, made, *trained_for)
            try:
                memory.save_system(whole, self.folder / "systems" / made.name)
            except LongtalkError as error:  # One with a user's own module can still be measured.
                warn(f"{made.name} is not saved. {error}")

    @cached_property
    def extractor(self) -> memory.PromptedExtractor:
        model = self._model("extractor", extraction_examples(self._sessions, self.span))
        return memory.PromptedExtractor(*model, span=self.span)

    @cached_property
    def checked_extractor(self) -> memory.CheckedExtractor:
        return memory.CheckedExtractor(self.extractor, self._entailment.infer)

    @cached_property
    def summariser(self) -> memory.Summariser:
        return memory.Summariser(*self._model("summariser", summary_examples(self._sessions)))

    @cached_property
    def updater(self) -> Updater:
        if self.forms["updater"] == "entailment" or not self.assistant:
            return self._entailment
        options: dict[str, Any] = {"encoder": self.encoder, "prune": self.prune}
        self.teacher = memory.PromptedUpdater(self.assistant, False, **options)
        model = self._model("updater", self.teacher.teach(self._episodes_for_updates()))
        return memory.PromptedUpdater(*model, **options)

    @cached_property
    def tuned_updater(self) -> memory.EntailmentUpdater:
        """It links at the cosine that best tells a pair's own new memories from a stranger's."""
        usual = self._entailment
        met = list(arrivals(self._episodes_for_updates(), self.splits.train, self.seed))
        if not met:
            return usual
        closest = nearest(self.encoder, [case for pair in met for case in pair], 1)
        own, placebo = np.reshape([cosine for [(_, cosine)] in closest], (-1, 2)).T
        tried = np.arange(0.3, 0.9, 0.025).round(3).tolist()
        related = max(tried, key=lambda least: (own >= least).mean() - (placebo >= least).mean())
        return replace(usual, related=related, alike=related + usual.alike - usual.related)

    @cached_property
    def selector(self) -> Selector:
        """The paper's selector, fitted on the past-only pool, which is all that a system has."""
        return self._selector("past")

    @cached_property
    def oracle_pool_selector(self) -> Selector:
        return self._selector("oracle")

    @cached_property
    def pi_selector(self) -> memory.PiSelector:
        """It learns from each past memory's estimated PI, on questions and then on replies."""
        train, n = self.splits.train, self.n_lessons.get("selector")
        asked = len(sample_questions(train))
        items = sample_questions(train, min(n or asked, asked), seed=self.seed) if asked else []
        items += self.replies(train, n and n - len(items))
        lessons = [own for own in gold_choices(train, items, "past") if own.choice.pool]
        posed = []
        for item, choice, _ in lessons:
            # A speaker's own lines in a row are each a candidate by itself.
            said = tuple(Utterance("", item.utterance.speaker, dated(m)) for m in choice.pool)
            posed.append(replace(item, past=(Session(1, said),)))
        gains = ShortlistOracle(self.lm, max_context=self.max_context).estimates(posed)
        unfitted = memory.PiSelector(self.encoder, self.lm, self.budget)
        return unfitted.fitted([own.choice for own in lessons], gains)

    @cached_property
    def responder(self) -> Generator:
        """It has learnt from replies after their gold memories."""
        return self._responder("responder", cued=True)

    @cached_property
    def plain_responder(self) -> Generator:
        """It has learnt from the same replies alone."""
        return self._responder("responder_no_memory", cued=False)

    def response_example(self, reply: Reply, lines: Sequence[str]) -> Pair:
        """What a responder is fine-tuned on: a reply, with these lines as a cue just before it."""
        shown = build_prompt(reply, as_lines(lines), max_context=self.max_context, layout=LAYOUT)
        return shown, continuation(reply.utterance.text)

    def unreadable(self) -> pd.DataFrame:
        """For each module that has asked a model, how many answers it could not read."""
        asking = {name: m for name, m in vars(self).items() if isinstance(m, Prompted) and m.asked}
        rows = [(name, module.asked, module.unreadable) for name, module in asking.items()]
        return pd.DataFrame(rows, columns=["module", "answers", "unreadable"])

    def replies(
        self, episodes: Sequence[Episode], n: int | None, among: Keys | None = None
    ) -> list[Reply]:
        """A seeded draw of up to `n`, which may be empty."""
        keys = {r.key for e in episodes for r in e.replies() if r.utterance.text.strip()}
        keys = keys.intersection(*(own for own in (among, self.among) if own is not None))
        keys = Picks(keys, among.selector) if isinstance(among, Picks) else keys
        n = len(keys) if n is None else min(n, len(keys))
        return sample_replies(episodes, n, seed=self.seed, among=keys) if n else []

    def choices(
        self, episodes: Sequence[Episode], pool: str, n: int | None
    ) -> list[LabelledChoice]:
        """Up to `n` replies to select memories for, as in `gold_choices`.

        Where only Select says which replies use the past, half are such, and half are unselected
        ones like them, which stand for the replies that need nothing.
        """
        if pool != "past" or _cites_its_past(self.episodes):
            return gold_choices(episodes, self.replies(episodes, n), pool)
        labels = self.select_labels
        evidence = labels.set_index(["episode", "reply"])["evidence"].to_dict()
        chosen = self.replies(episodes, None, select.keys_of(labels[labels["selected"]]))
        known = [c.reply.key for c in gold_choices(episodes, chosen, pool, evidence) if c.right]
        if replies := self.replies(episodes, n and (n + 1) // 2, known):
            replies += select.matched_controls(replies, labels, episodes, self.seed)
        return gold_choices(episodes, replies, pool, evidence)

    @cached_property
    def select_labels(self) -> pd.DataFrame:
        parts, n = (self.splits.train, self.splits.test), self.n_labelled
        replies = [r for part in parts for r in select.whole_sessions(part, n, self.seed)]
        return select.selection(self.episodes, self.lm, replies)

    def _system(self, name: str) -> MemorySystem:
        made = memory.SYSTEMS[name](self)
        return replace(made, verbatim=self.verbatim) if isinstance(made, memory.Framework) else made

    def _selector(self, pool: str) -> Selector:
        form, n = self.forms["selector"], self.n_lessons.get("selector")
        lessons = [] if form == "prompted" else self.choices(self.splits.train, pool, n)
        choices, right = [own.choice for own in lessons], [own.right for own in lessons]
        if form != "encoder":
            examples = map(selection_example, choices, right)
            return memory.PromptedSelector(*self._model("selector", examples, f"selector_{pool}"))
        if not any(right):
            warn(f"No training reply uses a memory of the {pool} pool: nothing is fitted.")
        return memory.EncoderSelector(self.encoder).fitted(choices, right)

    def _episodes_for_updates(self) -> list[Episode]:
        """Whole episodes, since only their later sessions call for more than adding."""
        taken, missing = [], self.n_lessons.get("updater") or math.inf
        for episode in random.Random(self.seed).sample(self.splits.train, len(self.splits.train)):
            if missing > 0:
                taken.append(episode)
                missing -= sum(len(session.memories) for session in episode.sessions[1:])
        return taken

    def _responder(self, name: str, cued: bool) -> Generator:
        replies = self.replies(self.splits.train, self.n_lessons.get("responder"))
        examples = (self.response_example(r, r.utterance.labels if cued else ()) for r in replies)
        return self._model("responder", examples, name)[0]

    def _model(
        self, module: str, lessons: Iterable[Pair], name: str = ""
    ) -> tuple[Generator, bool]:
        """The module's generator, and whether it is trained."""
        if self.assistant and self.forms[module] == "prompted":
            return self.assistant, False
        pairs, most, train = list(lessons), self.n_lessons.get(module), self.splits.train
        if most is not None and most < len(pairs):
            pairs = random.Random(self.seed).sample(pairs, most)
        changes = self.response_training if module == "responder" else {}
        settings = Training(**{"seed": self.seed, **self.training, **changes}), Lora(**self.lora)
        folder = self.folder / "memory" / train[0].corpus / (name or module)
        return train_adapter(self.lm, pairs, folder, *settings, episodes=train, by_token=True), True


def _cites_its_past(episodes: Sequence[Episode]) -> bool:
    """Whether a tenth of the labels are memories of earlier sessions. None of LoCoMo's is."""
    sessions = [session for episode in episodes for session in episode.sessions]
    old = sum(len(_labels(s) - {m.text for m in s.memories}) for s in sessions)
    return 10 * old > sum(len(_labels(session)) for session in sessions)


def _labels(session: Session) -> set[str]:
    return {label for utterance in session.utterances for label in utterance.labels}


def _as_dialogue(episodes: Sequence[Episode]) -> list[Episode]:
    """Each gold memory as an utterance of its owner, since strangers lend only utterances."""

    def spoken(session: Session, first_speaker: str) -> Session:
        said = (
            Utterance(f"M{session.number}:{n}", m.owner or first_speaker, m.text)
            for n, m in enumerate(session.memories, 1)
        )
        return Session(session.number, tuple(said), session.date)

    annotated = [(e, e.speakers[0]) for e in episodes if gold_memories([e])]
    return [replace(e, sessions=tuple(spoken(s, who) for s in e.sessions)) for e, who in annotated]
