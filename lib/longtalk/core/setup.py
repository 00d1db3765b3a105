"""All that the conditions of one experiment must share, stated once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import Field, SkipValidation

from longtalk.core.conditions import Condition
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import LAYOUTS
from longtalk.corpora.languages import shared_language
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.scoring import Scorer
from longtalk.settings import Count, Whole, one_of, settings
from longtalk.words import LANGUAGES


@settings
class Setup:
    """What all conditions share. Give it to `measure` in place of the model, or as keywords.

    lm: the `LanguageModel` or `Endpoint` that scores, and whose tokens a budget counts.
    k: the most turns or texts that any condition may recall. Without a budget, rankers give 1.
    budget: the most tokens that any condition or placebo may recall. Several give a row for each.
    max_context: how many of the current session's latest utterances the model sees. By default all.
    layout: where the recalled text stands: "before_context", by default, or "before_reply".
    language: of the prompts' wording, word splitting and encoders. By default the episodes' own.
    seed: of the draw of items, of the strangers and of `random`. By default 0.
    placebo: False leaves the twins out, which halves the work and leaves no net.
    strangers: whose pasts make the placebos. By default the other episodes.
    baseline: another model for PI's first term, which has nothing recalled.
    writer: what `generate` writes with, such as an `Endpoint`. By default `lm`.
    decoding: how `generate` writes. By default greedily, to the end of the line.
    encoder: for `dense`. `hybrid` keeps the one that its weights were fitted with.
    bertscore_model: for `bertscore_oracle`.
    cache: for embeddings. By default the model's own.
    folder: where stores may keep their files. By default the system's temporary folder.

    >>> lt.measure(episodes, lt.Setup(lm=lm, budget=64, max_context=2), ["bm25"], n=20)
    """

    lm: SkipValidation[Scorer | Generator | None] = None
    k: Count | None = None
    budget: Whole | Annotated[tuple[Whole, ...], Field(min_length=1)] | None = None
    max_context: Whole | None = None
    layout: Annotated[str, one_of("layout", LAYOUTS)] = "before_context"
    language: Annotated[str, one_of("language", LANGUAGES)] | None = None
    seed: int = 0
    placebo: bool = True
    strangers: Strangers | None = None
    baseline: Scorer | None = None
    writer: SkipValidation[Generator | None] = None
    decoding: Decoding | None = None
    encoder: str | None = None
    bertscore_model: str | None = None
    cache: bool | str | Path | None = None
    folder: Path | None = None

    @property
    def budgets(self) -> list[int]:
        """The budgets in rising order; empty if there is none."""
        return sorted({self.budget} if isinstance(self.budget, int) else set(self.budget or ()))

    def model(self) -> Scorer:
        """`lm`, for work that cannot do without it."""
        if not isinstance(self.lm, Scorer):
            raise LongtalkError(
                "Scores and token budgets need a language model: lm must be an "
                f"lt.LanguageModel(name) or an lt.Endpoint, not {self.lm!r:.60}."
            )
        return self.lm

    def generator(self) -> Generator:
        """`writer`, or else `lm`, for work that writes text."""
        found = self.writer or self.lm
        if not hasattr(found, "generate"):
            raise LongtalkError(f"lm must be a LanguageModel or an Endpoint, not {found!r:.60}.")
        return cast(Generator, found)

    def for_condition(self, condition: Condition) -> Self:
        """With a system's own model and layout, and its other settings where none is given."""
        if condition.lm is None:
            return self
        own: dict[str, Any] = {
            name: value
            for name, value in condition.trained_for.items()
            if name == "layout" or getattr(self, name) is None
        }
        return replace(self, lm=condition.lm, writer=None, **own)

    def completed(self, examples: Sequence[Episode] | Sequence[Item] = ()) -> Self:
        """With the language of these episodes or items, and the model's cache, unless set."""
        own_cache = self.lm.cache.path or False if isinstance(self.lm, Scorer) else True
        language = self.language or shared_language(examples)
        return replace(
            self, language=language, cache=own_cache if self.cache is None else self.cache
        )
