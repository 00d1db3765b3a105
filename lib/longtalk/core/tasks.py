"""A task says what its items are, how they are put to a model, and what a row says of one."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol

import pandas as pd

from longtalk.core.plugins import import_named
from longtalk.corpora.sampling import sample_replies
from longtalk.dialogue import Episode, Item, Turn, Utterance, one_line
from longtalk.errors import unknown
from longtalk.lm.prompts import Prompt, wording_for

TASKS = {
    "replies": "longtalk.core.tasks:Replies",
    "questions": "longtalk.core.questions:Questions",
}
OVERLAPS = ["rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu3", "bleu4"]
Write = Callable[[Sequence[tuple[Item, str]]], list[str]]
"""Generates a text for each item after its recalled text."""


class Recalled(Protocol):
    """What a task reads of a `Recall`."""

    @property
    def reply(self) -> Item: ...
    @property
    def passages(self) -> Sequence[Sequence[Utterance]]: ...
    @property
    def text(self) -> str: ...


class Task:
    """A subclass gives `draw`, and whatever else differs from predicting the next utterance."""

    def draw(self, episodes: Sequence[Episode], n: int | None, seed: int) -> list[Item]:
        """A seeded draw of `n` items (None: all), whose `task` is this one's name."""
        raise NotImplementedError

    def draw_to_write(self, episodes: Sequence[Episode], n: int | None, seed: int) -> list[Item]:
        """The same for `generate`, which can also use items that have no text to score."""
        return self.draw(episodes, n, seed)

    def columns(self, item: Item) -> dict[str, Any]:
        """The columns that say which item a row is about."""
        who = {"episode": item.episode, "session": item.session, "reply": item.utterance.id}
        return who | {"position": item.position}

    def reworded(self, turns: Sequence[Turn]) -> tuple[str, ...]:
        """The lines that show these turns, if a plain transcript will not do."""
        return ()

    def prompt(
        self, item: Item, header: str, earlier: str, max_context: int | None, layout: str
    ) -> Prompt:
        """`earlier` is the recalled text under its label, or empty."""
        words = wording_for(item.language)
        first = 0 if max_context is None else max(0, item.position - max_context)
        now = "".join([f"{words.now}\n", *(f"{u.line}\n" for u in item.context[first:])])
        if layout == "before_context" or not earlier:
            body = earlier + now
        else:
            body = f"{now}\n{earlier}{words.now}\n"
        return Prompt(header, body, f"{item.utterance.speaker}:", words)

    def rate_recall(self, recall: Recalled) -> dict[str, Any]:
        """Measures of the recalled text that need no model."""
        return {}

    def write(self, recalls: Sequence[Recalled], write: Write) -> pd.DataFrame:
        """For each recall, the `generated` text and its overlap with the real one.

        The `consistency_` columns hold its overlap with what the replier says in the recalled
        turns, and are empty where that is nothing. `consistency_gain` is `consistency_rouge1` less
        that of a reply written with nothing recalled, which overlaps somewhat with any text.
        """
        from longtalk.evaluation.text import text_metrics

        known = [_said_by_the_replier(recall) for recall in recalls]
        aided = [(recall.reply, recall.text) for recall in recalls]
        controls = [(recall.reply, "") for recall, said in zip(recalls, known, strict=True) if said]
        texts, language = write(aided + controls), recalls[0].reply.language
        generated, rest = texts[: len(aided)], iter(texts[len(aided) :])
        unaided = [next(rest) if said else "" for said in known]
        real = [one_line(recall.reply.utterance.text) for recall in recalls]
        consistency = text_metrics(generated, known, language)[OVERLAPS]
        by_chance = text_metrics(unaided, known, language)["rouge1"]
        consistency["gain"] = consistency["rouge1"] - by_chance
        consistency.loc[[not said for said in known]] = None
        similarity = text_metrics(generated, real, language)[OVERLAPS]
        parts = [similarity, consistency.add_prefix("consistency_")]
        return pd.DataFrame({"generated": generated}).join(parts)


class Replies(Task):
    """Predict an utterance from its session so far."""

    def draw(self, episodes: Sequence[Episode], n: int | None, seed: int) -> list[Item]:
        return sample_replies(episodes, n, seed=seed)


@cache
def task_named(name: str) -> Task:
    """The task of that name in `TASKS`, or at that import path."""
    if name not in TASKS and ":" not in str(name):
        raise unknown("task", name, TASKS)
    return import_named(TASKS.get(name, name))()


def item_columns(item: Item) -> dict[str, Any]:
    """The columns that say which item a row is about. They hold no corpus text."""
    return task_named(item.task).columns(item)


def _said_by_the_replier(recall: Recalled) -> str:
    replier = recall.reply.utterance.speaker
    return " ".join(u.text for passage in recall.passages for u in passage if u.speaker == replier)
