"""Where released names now live. A program that imports them from their old places still works."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_FORMATS = "annotated chat gapchat locomo msc real_persona_chat realtalk screenplay share table"
_ENGINE = "attention devices draft generation kernels padded rounding scorer slots tree weights"

MOVED_MODULES = {
    **{f"longtalk.corpora.{m}": f"longtalk.corpora.formats.{m}" for m in _FORMATS.split()},
    **{f"longtalk.lm.{m}": f"longtalk.lm.engine.{m}" for m in _ENGINE.split()},
    **{
        f"longtalk.analysis.{m}": "longtalk.wrappers"
        for m in ("generated", "pi", "recall", "systems")
    },
    "longtalk.analysis.memory.leaderboard": "longtalk.analysis.memory",
    "longtalk.retrieval.base": "longtalk.core.ranking",
    "longtalk.retrieval.registry": "longtalk.wrappers",
    "longtalk.analysis.rating_systems": "longtalk.analysis.ratings.systems",
    "longtalk.corpora.strangers": "longtalk.core.placebo",
    "longtalk.evaluation.clusters": "longtalk.core.pairing",
    "longtalk.evaluation.comparison": "longtalk.core.comparison",
    "longtalk.evaluation.jackknife": "longtalk.core.jackknife",
    "longtalk.evaluation.ratings": "longtalk.analysis.ratings",
    "longtalk.lm.improvement": "longtalk.core.scoring",
    "longtalk.lm.lora": "longtalk.lm.training.lora",
    "longtalk.report.rating_findings": "longtalk.analysis.ratings.findings",
}
"""A package takes its modules with it."""

MOVED_NAMES = {
    "longtalk.analysis": {
        "longtalk.core.experiment": "System",
        "longtalk.core.recalls": "Recall",
        "longtalk.wrappers": "best_turns generate_replies generate_systems latest_history "
        "perplexity_improvement score_recalls score_systems turns_within with_placebos",
    },
    "longtalk.analysis.memory": {
        "longtalk.analysis.estimates": "gain_and_cost",
        "longtalk.wrappers": "memory_improvement",
    },
    "longtalk.corpora": {"longtalk.core.placebo": "Strangers"},
    "longtalk.evaluation": {
        "longtalk.core.comparison": "PLACEBO compare net_as_mean",
        "longtalk.core.jackknife": "Estimate estimate",
    },
    "longtalk.lm": {
        "longtalk.core.prompts": "build_prompt transcript",
        "longtalk.core.scoring": "Scored score_cases",
    },
    "longtalk.retrieval": {
        "longtalk.core.ranking": "Oracle Ranker Retriever ranked_turns ranking score_candidates "
        "score_queries",
        "longtalk.wrappers": "RANKERS Settings resolve",
    },
}
"""For each package, the names that it used to hold, under the module that holds them now."""


class _Forwarder(MetaPathFinder, Loader):
    """Answers an import of a moved module with the very module at its new place."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        for old, new in MOVED_MODULES.items():
            if name == old or name.startswith(f"{old}."):
                return ModuleSpec(name, self, loader_state=new + name.removeprefix(old))
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


sys.meta_path.insert(0, _Forwarder())
