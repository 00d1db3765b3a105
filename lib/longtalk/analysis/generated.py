"""Recalled text in, generated replies and their metrics out."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from longtalk.analysis.recall import Recall
from longtalk.dialogue import one_line
from longtalk.evaluation import text_metrics
from longtalk.lm import Decoding, Generator, build_prompt

OVERLAPS = ["rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu3", "bleu4"]


def generate_replies(
    generator: Generator,
    recalls: Sequence[Recall],
    decoding: Decoding | None = None,
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    language: str | None = None,
) -> pd.DataFrame:
    """A row for each recall, with the `generated` reply and its overlap with the real one.

    The `consistency_` columns hold its overlap with what the replier says in the recalled text,
    and are empty where that is nothing. `consistency_gain` is `consistency_rouge1` less that of the
    reply generated with nothing recalled, which overlaps somewhat with any text.
    `language` is by default the replies' own.
    """
    language = language or (recalls[0].reply.language if recalls else "en")
    prompts = [
        build_prompt(
            replace(recall.reply, language=language), text, max_context=max_context, layout=layout
        )
        for recall in recalls
        for text in (recall.text, "")
    ]
    texts = generator.generate(prompts, decoding)
    generated, unaided = texts[::2], texts[1::2]
    references = [one_line(recall.reply.utterance.text) for recall in recalls]
    knowledge = [_knowledge(recall) for recall in recalls]

    similarity = text_metrics(generated, references, language)[OVERLAPS]
    consistency = text_metrics(generated, knowledge, language)[OVERLAPS]
    consistency["gain"] = (
        consistency["rouge1"] - text_metrics(unaided, knowledge, language)["rouge1"]
    )
    consistency.loc[[not text for text in knowledge]] = None
    table = pd.DataFrame([recall.row() for recall in recalls]).assign(generated=generated)
    return pd.concat([table, similarity, consistency.add_prefix("consistency_")], axis="columns")


def _knowledge(recall: Recall) -> str:
    replier = recall.reply.utterance.speaker
    return " ".join(u.text for passage in recall.passages for u in passage if u.speaker == replier)
