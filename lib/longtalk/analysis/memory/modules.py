"""EPISODE's modules for one corpus: each one's form, what it learns from, and where it is kept."""

import math
import random
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk import memory
from longtalk.analysis.memory import pools
from longtalk.analysis.memory.draws import Draws
from longtalk.analysis.memory.updates import arrivals, tuned_on_banks
from longtalk.core.questions import sample_questions
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.lm.decoding import Generator
from longtalk.lm.model import LanguageModel
from longtalk.lm.scoring import Pair
from longtalk.lm.training.lora import Lora, train_adapter
from longtalk.lm.training.stages import Training, loss_curves
from longtalk.memory.annotate import Annotator, ClauseSplitter
from longtalk.memory.chat import response_example
from longtalk.memory.extract import extraction_examples
from longtalk.memory.framework import dated
from longtalk.memory.pi_selector import estimated_pi
from longtalk.memory.prompted import Prompted, unreadable, warn_unless_english
from longtalk.memory.selectors import Selector, selection_example
from longtalk.memory.summaries import summary_examples
from longtalk.memory.update import Updater
from longtalk.retrieval.dense import Dense

FORMS = {
    "extractor": ("trained", "prompted"),
    "selector": ("encoder", "trained", "prompted"),
    "updater": ("entailment", "trained", "prompted"),
    "summariser": ("trained", "prompted"),
    "responder": ("trained", "prompted"),
}
"""The first of each is the default, and works on a CPU."""
TRAINED = (*FORMS, "plain_responder", "pi_selector", "tuned_updater")


class Modules(Draws):
    """Each is fitted on the training episodes when it is first asked for.

    forms: for any module in `FORMS`, another than its default. `trained` is `lm` with LoRA.
    assistant: the model that is `prompted`, and that teaches a `trained` updater.
    n_examples: for any module, the most to learn from; by default all.
    span, budget, prune: the extractor's, the PI selector's and the updater's.
    n_labelled, among: as in `Draws`.
    `training` and `lora` hold the fields of `Training` and `Lora`; `response_training` changes the
    former for the responders.
    """

    def __init__(
        self,
        splits: Splits,
        lm: LanguageModel,
        folder: str | Path,
        *,
        training: Mapping[str, Any],
        response_training: Mapping[str, Any] | None = None,
        lora: Mapping[str, Any] | None = None,
        forms: Mapping[str, str] | None = None,
        assistant: Generator | None = None,
        n_examples: Mapping[str, int | None] | None = None,
        span: int | None = None,
        budget: int = 128,
        prune: bool = False,
        max_context: int | None = None,
        n_labelled: int | None = None,
        among: Collection[tuple[str, str]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(splits, lm, n_labelled, among, seed)
        self.forms = {name: own[0] for name, own in FORMS.items()} | dict(forms or {})
        self._limits = dict(n_examples or {})
        _check(self.forms, self._limits, assistant)
        self.max_context, self._budget = max_context, budget
        warn_unless_english(self.episodes)
        self._folder = Path(folder) / "memory" / splits.train[0].corpus
        self._training = Training(**{"seed": seed, **training})
        self._responses = Training(**{"seed": seed, **training, **(response_training or {})})
        self._lora, self._assistant = Lora(**(lora or {})), assistant
        self._span, self._prune, self._cache = span, prune, lm.cache.path or False
        self._trained: dict[str, Path] = {}
        self._prompted: dict[str, Prompted] = {}
        self._selectors: dict[str, Selector] = {}

    def train(self, module: str) -> Any:
        """Fit one of `TRAINED` now, and give it. An adapter that is already saved is reused."""
        if module not in TRAINED:
            raise unknown("module", module, TRAINED)
        return getattr(self, module)

    def systems(
        self, systems: Iterable[str | memory.MemorySystem]
    ) -> dict[str, memory.MemorySystem]:
        """`memory.resolve` with these modules, less any ablation that this corpus cannot show."""
        found = memory.resolve(systems, self)
        if "no_shared" in found and not pools.gold(self.episodes, pools.SHARED):
            warn(
                "no_shared is not applicable: this corpus has no shared memories or mutual events."
            )
            del found["no_shared"]
        return found

    @cached_property
    def extractor(self) -> memory.PromptedExtractor:
        sessions = (session for episode in self.splits.train for session in episode.sessions)
        model = self._model("extractor", extraction_examples(sessions, self._span))
        return self._counted("extractor", memory.PromptedExtractor(*model, span=self._span))

    @cached_property
    def checked_extractor(self) -> memory.CheckedExtractor:
        return memory.CheckedExtractor(self.extractor, self._entailment.infer)

    @cached_property
    def summariser(self) -> memory.Summariser:
        sessions = (session for episode in self.splits.train for session in episode.sessions)
        model = self._model("summariser", summary_examples(sessions))
        return self._counted("summariser", memory.Summariser(*model))

    @cached_property
    def updater(self) -> Updater:
        if self.forms["updater"] == "entailment":
            return self._entailment
        options: dict[str, Any] = {"encoder": self._encoder, "prune": self._prune}
        assert self._assistant
        teacher = memory.PromptedUpdater(self._assistant, False, **options)
        if self.forms["updater"] == "prompted":
            return self._counted("updater", teacher)
        lessons = self._counted("updater's teacher", teacher).teach(self._to_teach_on())
        model = self._model("updater", lessons)
        return self._counted("updater", memory.PromptedUpdater(*model, **options))

    @cached_property
    def tuned_updater(self) -> memory.EntailmentUpdater:
        """The entailment updater, with its thresholds set on the training episodes' gold banks."""
        met = arrivals(self._to_teach_on(), self.splits.train, self._seed)
        return tuned_on_banks(self._entailment, met)

    @cached_property
    def filling_selector(self) -> memory.PiSelector:
        """The PI selector before it has learnt anything: it fills the budget by cosine."""
        return memory.PiSelector(self._encoder, self.lm, self._budget)

    @cached_property
    def pi_selector(self) -> memory.PiSelector:
        """It learns from the estimated PI of each gold memory in a past-only pool.

        Its lessons are the training episodes' questions with their gold answers, and replies where
        those are too few. No label says which memory is right.
        """
        train, n = self.splits.train, self._limits.get("selector")
        asked = len(sample_questions(train))
        items = sample_questions(train, min(n or asked, asked), seed=self._seed) if asked else []
        items += self.replies(train, n and n - len(items))
        cases = [case for case in pools.cases(train, items, "past") if case.choice.pool]
        texts = [list(map(dated, case.choice.pool)) for case in cases]
        gains = estimated_pi(self.lm, [case.reply for case in cases], texts, self.max_context)
        return self.filling_selector.fitted([case.choice for case in cases], gains)

    @property
    def selector(self) -> Selector:
        """The one that a real system can use."""
        return self.selector_for("past")

    def selector_for(self, pool: str) -> Selector:
        """The paper's selector, fitted on the labels of the `oracle` or the `past` pool."""
        if pool not in self._selectors:
            form, name = self.forms["selector"], f"selector_{pool}"
            n = self._limits.get("selector")
            cases = [] if form == "prompted" else self.cases(self.splits.train, pool, n)
            choices, right = [case.choice for case in cases], [case.right for case in cases]
            if form == "encoder":
                if not any(right):
                    warn(f"No training reply uses a memory of the {pool} pool: nothing is fitted.")
                self._selectors[pool] = memory.EncoderSelector(self._encoder).fitted(choices, right)
            else:
                model = self._model("selector", map(selection_example, choices, right), name)
                self._selectors[pool] = self._counted(name, memory.PromptedSelector(*model))
        return self._selectors[pool]

    @cached_property
    def annotator(self) -> Annotator:
        """The extractor, and an encoder that has learnt to label a reply once it is in sight."""
        cases = self.cases(self.splits.train, "oracle", self._limits.get("selector"))
        seen = [c.choice._replace(context=[*c.choice.context, c.reply.utterance]) for c in cases]
        labeller = memory.EncoderSelector(self._encoder).fitted(seen, [c.right for c in cases])
        return Annotator(self.extractor, ClauseSplitter(), labeller)

    @cached_property
    def responder(self) -> Generator:
        """It has learnt from replies after their gold memories."""
        return self._responder("responder", with_memory=True)

    @cached_property
    def plain_responder(self) -> Generator:
        """It has learnt from the same replies alone."""
        return self._responder("responder_no_memory", with_memory=False)

    def losses(self) -> pd.DataFrame:
        """The training loss of each module that has been asked for, at each step."""
        return loss_curves(self._trained).assign(kind="module")

    def unreadable(self) -> pd.DataFrame:
        """For each module that has asked a model, how many answers it could not read."""
        return unreadable(self._prompted)

    @cached_property
    def _encoder(self) -> Dense:
        return Dense(cache=self._cache)

    @cached_property
    def _entailment(self) -> memory.EntailmentUpdater:
        return memory.EntailmentUpdater(self._encoder, prune=self._prune, cache=self._cache)

    def _to_teach_on(self) -> list[Episode]:
        """Whole episodes, since only their later sessions call for more than adding."""
        taken, missing = [], self._limits.get("updater") or math.inf
        for episode in random.Random(self._seed).sample(self.splits.train, len(self.splits.train)):
            if missing > 0:
                taken.append(episode)
                missing -= sum(len(session.memories) for session in episode.sessions[1:])
        return taken

    def _counted(self, name: str, module: Any) -> Any:
        self._prompted[name] = module
        return module

    def _responder(self, name: str, with_memory: bool) -> Generator:
        examples = (
            response_example(r, r.utterance.labels if with_memory else (), self.max_context)
            for r in self.replies(self.splits.train, self._limits.get("responder"))
        )
        return self._model("responder", examples, name)[0]

    def _model(
        self, module: str, examples: Iterable[Pair], name: str = ""
    ) -> tuple[Generator, bool]:
        """The module's generator, and whether it is trained."""
        if self.forms[module] == "prompted":
            assert self._assistant
            return self._assistant, False
        pairs, most = list(examples), self._limits.get(module)
        if most is not None and most < len(pairs):
            pairs = random.Random(self._seed).sample(pairs, most)
        folder = self._folder / (name or module)
        settings = self._responses if module == "responder" else self._training
        trained = train_adapter(
            self.lm, pairs, folder, settings, self._lora, episodes=self.splits.train, by_token=True
        )
        self._trained[folder.name] = folder
        return trained, True


def _check(
    forms: Mapping[str, str], limits: Mapping[str, int | None], assistant: Generator | None
) -> None:
    for name in (*forms, *limits):
        if name not in FORMS:
            raise unknown("module", name, FORMS)
    for name, form in forms.items():
        if form not in FORMS[name]:
            raise unknown(f"form of {name}", form, FORMS[name])
        if assistant is None and (form == "prompted" or (name, form) == ("updater", "trained")):
            raise LongtalkError(f"A {form} {name} needs a model to ask: set assistant.")
        if limits.get(name) is not None:
            require_count(f"The number of {name}'s examples", limits[name])
