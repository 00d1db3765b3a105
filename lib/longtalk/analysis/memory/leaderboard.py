"""Memory systems, scored by how much likelier they make the real replies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from longtalk import memory, retrieval
from longtalk.analysis.pi import drawn, score_recalls, settings_for
from longtalk.analysis.recall import Method, Recall, best_turns, with_placebos
from longtalk.corpora import Strangers
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError
from longtalk.evaluation import compare, net_as_mean
from longtalk.lm import LanguageModel
from longtalk.memory.system import Cue, recall


def memory_improvement(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    systems: Iterable[memory.MemorySystem],
    *,
    retrievers: Sequence[str | retrieval.Ranker] = (),
    replies: int | Sequence[Reply] | None = None,
    max_context: int | None = None,
    layout: str = "before_context",
    seed: int = 0,
    strangers: Strangers | None = None,
) -> pd.DataFrame:
    """`perplexity_improvement` for memory systems, beside any retrievers' best turns.

    A system remembers a reply's earlier sessions and nothing else; its placebo, a stranger's.
    """
    replies = drawn(episodes, replies, seed)
    named = memory.resolve(systems)
    methods = [remembered(named)]
    if retrievers:
        settings = settings_for(episodes, lm, None, seed, max_context, layout)
        rankers = retrieval.resolve(retrievers, settings)
        if both := named.keys() & rankers.keys():
            raise LongtalkError(f"A memory system and a retriever are both called {both.pop()!r}.")
        methods.append(best_turns(rankers))
    strangers = strangers or Strangers(episodes, seed)
    recalls = [r for method in methods for r in with_placebos(method, replies, strangers)]
    return score_recalls(lm, recalls, max_context=max_context, layout=layout)


def remembered(systems: Mapping[str, memory.MemorySystem]) -> Method:
    """What each system recalls, once it has been through a reply's past."""

    def method(replies: Sequence[Reply]) -> Iterator[Recall]:
        for name, system in systems.items():
            memories = memory.memories_of(system, [reply.past for reply in replies])
            cues = [
                Cue(own, reply.context, reply.utterance.speaker)
                for own, reply in zip(memories, replies, strict=True)
            ]
            for reply, lines in zip(replies, recall(system, cues), strict=True):
                yield Recall(reply, name, notes=lines)

    return method


def gain_and_cost(pi: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each condition's mean PI `net` of its placebo, and its mean `recalled_tokens`."""
    gains = net_as_mean(compare(pi, by=by).dropna(subset="net")).assign(metric="net")
    costs = compare(pi[pi["condition"].isin(gains["condition"])], "recalled_tokens", by=by)
    return pd.concat([gains, costs])[[by, "condition", "metric", "mean", "low", "high", "n"]]
