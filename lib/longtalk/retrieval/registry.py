"""Retrievers and oracles by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from longtalk.errors import LongtalkError, unknown
from longtalk.evaluation import PLACEBO
from longtalk.lm import LanguageModel
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.base import Oracle, Ranker, Retriever, name_of
from longtalk.retrieval.baselines import Longest, Random, Recent
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.hybrid import Hybrid
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.likelihood import Likelihood
from longtalk.retrieval.oracles import BertScoreOracle, BowOracle, PIOracle
from longtalk.words import FUNCTION_WORDS


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a ranker that is made by name may draw on."""

    lm: LanguageModel | None = None
    seed: int = 0
    language: str = "en"
    encoder: str | None = None
    """For `dense`. `hybrid` keeps the one that its weights were fitted with."""
    bertscore_model: str | None = None
    max_context: int | None = None
    layout: str = "before_context"
    cache: CacheChoice = True

    def model(self) -> LanguageModel:
        if self.lm is None:
            raise LongtalkError("likelihood and pi_oracle need a language model: pass lm=.")
        return self.lm


RANKERS: dict[str, Callable[[Settings], Ranker]] = {
    "random": lambda s: Random(s.seed),
    "recent": lambda s: Recent(),
    "longest": lambda s: Longest(),
    "bm25": lambda s: BM25(language=s.language),
    "bm25_content": lambda s: BM25(
        language=s.language, stop_words=FUNCTION_WORDS, name="bm25_content"
    ),
    "dense": lambda s: Dense(s.encoder or encoder_for(s.language), cache=s.cache),
    "hybrid": lambda s: Hybrid(language=s.language, cache=s.cache),
    "likelihood": lambda s: Likelihood(
        s.model(), max_context=s.max_context, layout=s.layout, language=s.language
    ),
    "bow_oracle": lambda s: BowOracle(language=s.language),
    "bertscore_oracle": lambda s: BertScoreOracle(s.bertscore_model, s.language, s.cache),
    "pi_oracle": lambda s: PIOracle(s.model(), max_context=s.max_context, layout=s.layout),
}


def resolve(rankers: Iterable[str | Ranker], settings: Settings | None = None) -> dict[str, Ranker]:
    """Names, encoders' folders and users' own objects, by the name that their condition gets."""
    if isinstance(rankers, str | Retriever | Oracle):
        raise LongtalkError(f"Retrievers come in a list, such as ['bm25'], not as {rankers!r}.")
    found: dict[str, Ranker] = {}
    for ranker in rankers:
        if isinstance(ranker, str):
            ranker = _named(ranker, settings or Settings())
        if isinstance(ranker, type) or not isinstance(ranker, Retriever | Oracle):
            raise LongtalkError(
                f"{ranker!r} is no retriever: give a name, or an instance of a class with "
                "scores(context, candidates)."
            )
        name = name_of(ranker)
        if name in found or name in ("none", "history", "context") or name.endswith(PLACEBO):
            raise LongtalkError(f"The name {name!r} is taken. Give the retriever another `name`.")
        found[name] = ranker
    if not found:
        raise LongtalkError("The list of retrievers is empty.")
    return found


def _named(name: str, settings: Settings) -> Ranker:
    if name in RANKERS:
        return RANKERS[name](settings)
    folder = Path(name).expanduser().resolve()
    if (folder / "modules.json").is_file():
        return Dense(str(folder), name=folder.name, cache=settings.cache)
    if folder.name in ("keynext", "proposed", "listwise"):
        raise LongtalkError(
            f"{name!r} is no trained retriever's folder. 08_pi_retriever writes those, as "
            f"runs/<profile>/retrievers/{folder.name}."
        )
    raise unknown("retriever", name, RANKERS)
