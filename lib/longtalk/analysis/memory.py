"""EPISODE's modules for one corpus: each one's form, and what it learns from the gold memories."""

import math
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from longtalk import memory
from longtalk.analysis.select import subset_keys
from longtalk.core.experiment import System
from longtalk.core.items import sample_questions
from longtalk.core.prompts import as_lines, build_prompt
from longtalk.core.stores import MemorySystem
from longtalk.corpora import Splits, sample_replies
from longtalk.corpora.sampling import Picks
from longtalk.dialogue import Episode, Memory, Reply, Utterance
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.lm import chat_model
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.lora import Lora, train_adapter
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Pair
from longtalk.lm.training import Training
from longtalk.memory.extract import extraction_examples
from longtalk.memory.gold import (
    LabelledChoice,
    as_candidates,
    cites_its_past,
    gold_choices,
    gold_memories,
)
from longtalk.memory.prompted import Prompted, warn_unless_english, with_labels
from longtalk.memory.selectors import Selector, recalled_lines, selection_example
from longtalk.memory.systems import everything, gold_summary, summary_examples
from longtalk.memory.update import Updater
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.oracles import ShortlistOracle

if TYPE_CHECKING:
    from longtalk.report.run import Run

FORMS = {
    "extractor": ("trained", "prompted"),
    "selector": ("encoder", "trained", "prompted"),
    "updater": ("entailment", "trained", "prompted"),
    "summariser": ("trained", "prompted"),
    "responder": ("trained", "prompted"),
}
"""The first of each is the default, and works on a CPU."""
LAYOUT = "before_reply"  # of the responders' prompts
_USED = 0.1  # The estimated PI, in nats a token, from which a reply is taken to use a memory.
Keys = Collection[tuple[str, str]]
Offers = Callable[[Memory, str], bool]


def filling(selector: Selector, budget: int) -> Selector:
    """A PI selector that fills this many tokens. Any other chooses its own number of memories."""
    return replace(selector, budget=budget) if isinstance(selector, memory.PiSelector) else selector


@dataclass(eq=False)
class Modules:
    """Each is fitted on the training episodes when first asked for, or can be set to your own.

    folder: under which adapters are saved, and reused from.
    forms: for any module in `FORMS`, another than its default. `trained` is `lm` with LoRA.
    assistant: the model that is `prompted`, and that teaches a `trained` updater.
    responder_lm: what the responders start from, if not `lm`.
    n_lessons: for any module, the most examples to learn from; by default all.
    training, lora: fields of `Training` and `Lora`; `response_training` changes the responders'.
    span, prune: the extractor's, and a language model's as updater.
    verbatim: that of each `Framework`.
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
    responder_lm: LanguageModel | None = None
    n_lessons: Mapping[str, int | None] = field(default_factory=dict)
    span: int | None = None
    prune: bool = False
    verbatim: int = 0
    max_context: int | None = None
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
        self._by_id = {episode.id: episode for episode in self.episodes}
        self._sessions = [session for episode in self.splits.train for session in episode.sessions]
        warn_unless_english(self.episodes)
        self.encoder = Dense(cache=self.lm.cache.path or False)

    def systems(self, systems: Iterable[Any], budget: int) -> list[Any]:
        """Those named in `SYSTEMS`, whose selectors fill `budget`; and any others as they are."""
        wanted = list(systems)
        if "no_shared" in wanted and not gold_memories(self.episodes, shared=True):
            warn("no_shared is not applicable: this corpus has no shared memory or mutual event.")
            wanted.remove("no_shared")
        return [self._system(s, budget) if s in list(memory.SYSTEMS) else s for s in wanted]

    def save(self, systems: Iterable[object], budget: int) -> None:
        """Write each that is named in `SYSTEMS`, with its responder, into `folder`/systems/."""
        trained_for = LAYOUT, self.max_context, Decoding(), self.episodes[0].language
        for made in self.systems((s for s in systems if s in list(memory.SYSTEMS)), budget):
            whole = System(made.name, self.responder_for(made), made, *trained_for)
            try:
                memory.save_system(whole, self.folder / "systems" / made.name)
            except LongtalkError as error:  # One with a user's own module can still be measured.
                warn(f"{made.name} is not saved. {error}")

    @cached_property
    def extractor(self) -> memory.PromptedExtractor:
        model = self._model("extractor", extraction_examples(self._sessions, self.span))
        return memory.PromptedExtractor(*model, span=self.span)

    @cached_property
    def summariser(self) -> memory.Summariser:
        return memory.Summariser(*self._model("summariser", summary_examples(self._sessions)))

    @cached_property
    def updater(self) -> Updater:
        if self.forms["updater"] == "entailment" or not self.assistant:
            infer = memory.EntailmentModel(cache=self.lm.cache.path or False)
            return memory.EntailmentUpdater(self.encoder, infer)
        options: dict[str, Any] = {"encoder": self.encoder, "prune": self.prune}
        self.teacher = memory.PromptedUpdater(self.assistant, False, **options)
        model = self._model("updater", self.teacher.teach(self._episodes_for_updates()))
        return memory.PromptedUpdater(*model, **options)

    @cached_property
    def selector(self) -> Selector:
        """It learns from past-only pools, which are all that a system has."""
        if (form := self.forms["selector"]) == "encoder":
            return self.pi_selector
        n = self.n_lessons.get("selector")
        lessons = self.choices(self.splits.train, n) if form == "trained" else []
        examples = (selection_example(choice, right) for _, choice, right in lessons)
        return memory.PromptedSelector(*self._model("selector", examples))

    @cached_property
    def pi_selector(self) -> memory.PiSelector:
        """It learns from each past memory's estimated PI, on questions and then on replies."""
        train, n = self.splits.train, self.n_lessons.get("selector")
        asked = len(sample_questions(train))
        items = sample_questions(train, min(n or asked, asked), seed=self.seed) if asked else []
        lessons = gold_choices(items + self.replies(train, n and n - len(items)))
        unfitted = memory.PiSelector(self.encoder, self.lm)
        return unfitted.fitted([own.choice for own in lessons], self._gains(lessons))

    @cached_property
    def responder(self) -> Generator:
        """It has learnt from replies after their gold memories."""
        return self.responder_offered(everything)

    @cached_property
    def plain_responder(self) -> Generator:
        """It has learnt from the same replies alone."""
        return self._responder("responder_no_memory", lambda r: self.response_example(r, ()))

    def responder_for(self, system: object) -> Generator:
        """The responder that has learnt from the kind of memory that this system recalls."""
        if isinstance(system, memory.Framework) and system.offers is not everything:
            return self.responder_offered(system.offers)
        if not isinstance(system, memory.Comedy | memory.Rsum):
            return self.responder
        return self._responder(
            "responder_summary", lambda r: self.response_example(r, [gold_summary(r.past)])
        )

    def responder_offered(self, offers: Offers) -> Generator:
        """It has learnt from replies after those of their gold memories that `offers` allows."""

        def example(reply: Reply) -> Pair:
            labelled = self.labelled(reply, offers)
            return self.response_example(labelled, labelled.utterance.labels)

        ablation = "" if offers is everything else f"_{offers.__name__}"
        return self._responder(f"responder{ablation}", example)

    def labelled(self, reply: Reply, offers: Offers = everything) -> Reply:
        """The reply with the gold labels that `offers` allows. Its context's lines show theirs."""
        known = gold_memories([self._by_id[reply.episode]])

        def relabelled(u: Utterance) -> Utterance:
            used = {text: Memory(text, "persona", u.speaker) for text in u.labels}
            # Both speakers may have a memory in the same words, so the one that cites it is last.
            found = sorted((m for m in known if m.text in used), key=lambda m: u.id in m.evidence)
            used |= {m.text: m for m in found}
            allowed = (m for m in used.values() if offers(m, reply.utterance.speaker))
            return replace(u, labels=tuple(recalled_lines(allowed)))

        context = with_labels(map(relabelled, reply.context))
        return replace(reply, utterance=relabelled(reply.utterance), context=context)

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
        keys = Picks(keys, self.among.selector) if isinstance(self.among, Picks) else keys
        n = len(keys) if n is None else min(n, len(keys))
        return sample_replies(episodes, n, seed=self.seed, among=keys) if n else []

    def choices(self, episodes: Sequence[Episode], n: int | None) -> list[LabelledChoice]:
        """Up to `n` replies to select memories for, as in `gold_choices`.

        Where labels do not cite the past, a reply is taken to use the past memory with the highest
        estimated PI, if that is high enough, and otherwise none.
        """
        cases = gold_choices(self.replies(episodes, n))
        if cites_its_past(self.splits.train):
            return cases
        used = (np.flatnonzero(own >= own.max(initial=_USED)) for own in self._gains(cases))
        return [c._replace(right=frozenset(u.tolist())) for c, u in zip(cases, used, strict=True)]

    def _gains(self, cases: Sequence[LabelledChoice]) -> list[np.ndarray]:
        """The estimated PI of each memory in each pool, from one pass with nothing recalled."""
        posed = [as_candidates(item, choice.pool) for item, choice, _ in cases if choice.pool]
        gains = iter(ShortlistOracle(self.lm, max_context=self.max_context).estimates(posed))
        return [next(gains) if case.choice.pool else np.zeros(0) for case in cases]

    def _system(self, name: str, budget: int) -> MemorySystem:
        if not isinstance(made := memory.SYSTEMS[name](self), memory.Framework):
            return made
        return replace(made, selector=filling(made.selector, budget), verbatim=self.verbatim)

    def _episodes_for_updates(self) -> list[Episode]:
        """Whole episodes, since only their later sessions call for more than adding."""
        taken, missing = [], self.n_lessons.get("updater") or math.inf
        for episode in random.Random(self.seed).sample(self.splits.train, len(self.splits.train)):
            if missing > 0:
                taken.append(episode)
                missing -= sum(len(session.memories) for session in episode.sessions[1:])
        return taken

    def _responder(self, name: str, example: Callable[[Reply], Pair]) -> Generator:
        replies = self.replies(self.splits.train, self.n_lessons.get("responder"))
        return self._model("responder", map(example, replies), name)[0]

    def _model(
        self, module: str, lessons: Iterable[Pair], name: str = ""
    ) -> tuple[Generator, bool]:
        """The module's generator, and whether it is trained."""
        if self.assistant and self.forms[module] == "prompted":
            return self.assistant, False
        pairs, most, train = list(lessons), self.n_lessons.get(module), self.splits.train
        if most is not None and most < len(pairs):
            pairs = random.Random(self.seed).sample(pairs, most)
        responds = module == "responder"
        lm = self.responder_lm if responds and self.responder_lm else self.lm
        changes = self.response_training if responds else {}
        settings = Training(**{"seed": self.seed, **self.training, **changes}), Lora(**self.lora)
        folder = self.folder / "memory" / train[0].corpus / (name or module)
        return train_adapter(lm, pairs, folder, *settings, episodes=train, by_token=True), True


def modules_of(run: "Run", episodes: Sequence[Episode], parameters: Mapping[str, Any]) -> Modules:
    """The modules that a notebook's `parameters` describe, so that 09, 10 and 11 get the same.

    A corpus without gold memories skips the run.
    """
    if not gold_memories(episodes):
        run.skip("This corpus has no gold memories; 13_build_dataset can annotate it.")
    splits = run.split(episodes, parameters["dev_share"], parameters["test_share"])
    dtype, chat = parameters["dtype"], parameters["chat"]
    lm = run.use(LanguageModel(parameters["model"], dtype=dtype, chat=chat))
    names = "training response_training lora forms n_lessons span prune verbatim max_context seed"
    settings = {name: parameters[name] for name in names.split() if name in parameters}
    if name := parameters["assistant"]:
        settings["assistant"] = run.use(chat_model(name, parameters["assistant_served"], dtype))
    if name := parameters.get("responder_model"):
        settings["responder_lm"] = run.use(LanguageModel(name, dtype=dtype, chat=chat))
    among = subset_keys(parameters["subset"], episodes, lm)
    return Modules(splits, lm, run.folders.runs, among=among, **settings)
