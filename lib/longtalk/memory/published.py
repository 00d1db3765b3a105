"""What four memory systems recalled for LoCoMo's questions, from the files of published runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from longtalk.core.items import sample_questions
from longtalk.corpora.download import ReadJSON, Reshaped
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, unknown
from longtalk.memory.recall_file import RecallFile

HANDICAPS = {
    "zep_cloud": "A rival, M-flow's makers, ran it with 10 texts, where its own makers take 40 and "
    "report more. It was given no captions. Its dates are those of events, not of sessions.",
    "mem0_cloud": "A rival, M-flow's makers, ran it. Of its 1,388 recalls, 103 are empty and count "
    "so. 13% of its texts give the year of the run for the conversation's.",
    "mflow": "Its own makers ran it, and kept the last of five runs on one episode. Its summaries "
    "are long, so a small budget holds only the start of the first.",
    "cognitive_memory_v6": "Its own makers ran and judged it. Its file lacks the dates that its "
    "reader saw, which harms it on temporal questions. 15% of its texts repeat another of the "
    "same recall, and take up the budget.",
}
_MFLOW = "FlowElement-ai/mflow-benchmarks/b67fecee5ad9f067742da2e9c4f4c642cd8cd247"
_COGNITIVE = "planetaryescape/cognitive-memory-benchmarks/4ffeae9349bf630070ab3ff9d253abc4c1974207"
_EPISODES = [f"conv-{number}" for number in (26, 30, 41, 42, 43, 44, 47, 48, 49, 50)]
_ADVERSARIAL = 5
_ZEP_LINE = re.compile(r"(?m)^  - (.*?)(?: \(event_time: (?:None|(\S+))\))?$")
_Lines = Iterator[dict[str, object]]


def _zep(read: ReadJSON, n: int) -> _Lines:
    folder, user = "benchmarks/locomo-zep/results/round2_7e3n", f"locomo_experiment_user_{n}"
    searches = read(f"{folder}/zep_locomo_search_results.json")[user]
    for found, q in zip(searches, read(f"{folder}/zep_locomo_grades.json")[user], strict=True):
        memories = [
            {"memory": m[1], "timestamp": m[2]} for m in _ZEP_LINE.finditer(found["context"])
        ]
        yield _line(q["question"], memories, q["answer"], q["grade"])


def _mem0(read: ReadJSON, n: int) -> _Lines:
    file = f"benchmarks/locomo-mem0/results/per_conversation/conv{n}_full_eval.json"
    for q in read(file)["results"] if n else ():  # The first episode has no such file.
        both = sorted(q["speaker_1_memories"] + q["speaker_2_memories"], key=lambda m: -m["score"])
        yield _line(q["question"], both, q["response"], q["llm_score"])


def _mflow(read: ReadJSON, n: int) -> _Lines:
    file = f"benchmarks/locomo-mflow/results/authoritative/FULL_REPORT_conv{n}.json"
    for q in read(file)[str(n)]:
        if q["category"] != _ADVERSARIAL:
            yield _line(q["question"], q["memories"], q["mflow_response"], q["llm_judge_score"])


def _cognitive(read: ReadJSON, n: int) -> _Lines:
    for q in read(f"locomo/results/v6/parallel/conv{n}.json")["per_question"]:
        if q["category"] != _ADVERSARIAL:
            recall = {"question": q["question"], "recalled": q["retrieved_contents"]}
            yield recall | {"answer": q["prediction"], "correct": q["llm_correct"]}


def _line(question: str, found: list[dict[str, Any]], answer: str, right: int) -> dict[str, object]:
    recall = {"recalled": [m["memory"] for m in found], "dates": [m["timestamp"] for m in found]}
    return {"question": question, **recall, "answer": answer, "correct": bool(right)}


_SOURCES: dict[str, tuple[str, Callable[[ReadJSON, int], _Lines]]] = {
    "zep_cloud": (_MFLOW, _zep),
    "mem0_cloud": (_MFLOW, _mem0),
    "mflow": (_MFLOW, _mflow),
    "cognitive_memory_v6": (_COGNITIVE, _cognitive),
}
_SHA256 = {
    "zep_cloud": "cdabde3040f3efe8e2cc2d08dd1ddfcc3577e1032b7e7e732ead25febb689093",
    "mem0_cloud": "81a5fb91f904fdd8bb312e1d9632bcd180b78a003530c9aebd0fc83be3af7aac",
    "mflow": "78e223410415204204c908737684e50d8e4a5fd9f1ab8983ed008981d76601e4",
    "cognitive_memory_v6": "1c7dcf98a66061b65704496fe645e877f7bd1554da99323d731b09a974d2c15b",
}


def download(name: str) -> Reshaped:
    """Where the file of one of these runs comes from."""
    if name not in _SOURCES:
        raise unknown("published run", name, _SOURCES)
    commit, lines = _SOURCES[name]

    def records(read: ReadJSON) -> _Lines:
        return ({"episode": id} | line for n, id in enumerate(_EPISODES) for line in lines(read, n))

    url = f"https://raw.githubusercontent.com/{commit}"
    return Reshaped(f"published_recalls/{name}.jsonl", url, _SHA256[name], records)


def published_recalls(names: Sequence[str], episodes: Sequence[Episode]) -> list[RecallFile]:
    """A condition for each name: a `.jsonl` file, or one of the four runs, downloaded if need be.

    Those runs are left out unless some of the episodes are LoCoMo's.
    """
    sources = [download(name) for name in names if not name.endswith(".jsonl")]
    paths = [s.fetch() for s in sources if any(episode.id in _EPISODES for episode in episodes)]
    return [*map(RecallFile, paths), *(RecallFile(n) for n in names if n.endswith(".jsonl"))]


def shared_questions(
    files: Sequence[RecallFile], episodes: Sequence[Episode], n: int | None, **options: Any
) -> list[Item]:
    """A draw of the questions that all the files have. `options` are `sample_questions`'s."""
    if not files:
        return []
    found = sample_questions(
        episodes, n, where=lambda q: all(f.record(q) for f in files), **options
    )
    if not found:
        raise LongtalkError(
            f"No question of this corpus is in every one of {[file.name for file in files]}. A "
            "line's `episode` must be an episode's id, and its `question` the corpus's own words."
        )
    return found
