"""Other ways to put a question and to measure the gain, among which the usual ones were chosen."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.core.experiment import measure
from longtalk.core.questions import Questions
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Item
from longtalk.lm.prompts import Prompt


class Quiz(Questions):
    """A sentence says what kind of answer is wanted."""

    def prompt(self, item: Item, header: str, earlier: str, *_: object) -> Prompt:
        told = "A question about this conversation, with a short answer."
        return Prompt(header, f"{earlier}{told}\nQ: {item.context[-1].text}\n", "A:")


class Twice(Questions):
    """The question also stands before the recalled text."""

    def prompt(self, item: Item, header: str, earlier: str, *_: object) -> Prompt:
        asked = f"Question: {item.context[-1].text}\n"
        return Prompt(header, f"{asked}\n{earlier}{asked}", "Short answer:")


def with_other_measures(rows: pd.DataFrame) -> pd.DataFrame:
    """Beside `pi`: the share of the answer's loss that is removed, and the gain over all tokens."""
    return rows.assign(
        loss_removed=rows["pi"] / rows["base_loss"], total_gain=rows["pi"] * rows["tokens"]
    )


def try_prompts(episodes: Sequence[Episode], setup: Setup, items: Sequence[Item]) -> pd.DataFrame:
    """For each prompt and measure, BM25's mean net over the spread of its nets: its signal."""
    found = []
    tasks = {"plain": "questions", "quiz": f"{__name__}:Quiz", "twice": f"{__name__}:Twice"}
    for prompt, task in tasks.items():
        asked = [replace(item, task=task) for item in items]
        rows = with_other_measures(measure(episodes, setup, ["bm25"], items=asked))
        signals = {}
        for name in ("pi", "loss_removed", "total_gain"):
            values = rows.pivot(index=["episode", "question"], columns="condition", values=name)
            own, twin = values["bm25"], values["bm25" + PLACEBO]
            net = own if name == "pi" and twin.mean() < 0 else own - twin
            signals[name] = net.mean() / net.std()
        found.append({"prompt": prompt, **signals, "n": len(net)})
    return pd.DataFrame(found)
