"""From recalls to rows: scored by their perplexity improvement, or answered by a generator."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import cast

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.core.items import refuse_own_picks
from longtalk.core.jackknife import SETUP
from longtalk.core.prompts import build_prompt, shown_context
from longtalk.core.recalls import Recall
from longtalk.core.scoring import ItemWithTexts, contexts_that_fit, score_cases
from longtalk.core.setup import Setup
from longtalk.dialogue import Question, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.evaluation.text import BLEU, ROUGE, answer_f1, text_metrics
from longtalk.lm.cache import digest
from longtalk.lm.decoding import Decoding, Refused
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import Prompt, continuation

TEXT_COLUMNS = ["recalled_text", "prompt", "target", "generated"]
"""These quote the corpus or may do so. No other column does."""


def score(recalls: Sequence[Recall], setup: Setup) -> pd.DataFrame:
    """A row for each recall whose item fits the window. Its index is the recall's place."""
    lm, most = setup.model(), setup.max_context
    groups, cases = _by_item(recalls, most)
    results = score_cases(lm, cases, max_context=most, layout=setup.layout, baseline=setup.baseline)
    rows = {}
    for group, (item, texts), scored in zip(groups, cases, results, strict=True):
        if scored is None:
            continue
        shown = len(shown_context(item, most)) - scored.dropped
        prompt = partial(build_prompt, item, max_context=shown, layout=setup.layout)
        target = lm.tokens.pieces(continuation(item.utterance.text))
        for place, text, logprobs in zip(group, texts, scored.recalled, strict=True):
            rows[place] = recalls[place].row() | {
                "pi": (logprobs - scored.alone).mean(),
                "loss": -logprobs.mean(),
                "base_loss": -scored.alone.mean(),
                "tokens": len(logprobs),
                "recalled_tokens": lm.tokens.count(text),
                "dropped_context": scored.dropped,
                "gains": logprobs - scored.alone,
                "recalled_text": text,
                "prompt": prompt(text).text,
                "target": target,
            }
    if not rows:
        raise LongtalkError(f"There is no reply that fits {lm.name}'s window of {lm.window}.")
    table = pd.DataFrame(rows.values(), index=list(rows))
    _warn_of_unequal_twins(table)
    return table


def write(recalls: Sequence[Recall], setup: Setup) -> pd.DataFrame:
    """A row for each recall whose item fits the window, with what was `generated` after it.

    Its index is the recall's place. Where a server refused to write, the measures are empty.
    """
    refuse_own_picks((recall.reply for recall in recalls), setup.generator())
    contexts = contexts_for_writing(recalls, setup)
    kept = [recalls[place] for place in contexts]

    def prompt(place: int, text: str) -> Prompt:
        item = recalls[place].reply
        return build_prompt(item, text, max_context=contexts[place], layout=setup.layout)

    # Where the replier speaks in the recall, a second reply is written with nothing recalled.
    controls = {p: prompt(p, "") for p in contexts if _said_by_the_replier(recalls[p])}
    prompts = [prompt(place, recalls[place].text) for place in contexts]
    texts = setup.generator().generate([*prompts, *controls.values()], setup.decoding)
    generated, by_place = texts[: len(kept)], dict(zip(controls, texts[len(kept) :], strict=True))
    unaided = [by_place.get(place, "") for place in contexts]

    if kept[0].reply.task == "questions":
        measures = pd.DataFrame({"f1": list(map(_f1, kept, generated))})
    else:
        measures = _overlaps(kept, generated, unaided)
    both = zip(generated, unaided, strict=True)
    measures.loc[[any(isinstance(text, Refused) for text in own) for own in both]] = None
    rows = pd.DataFrame(recall.row() | {"recalled_text": recall.text} for recall in kept)
    return rows.assign(generated=generated).join(measures).set_axis(list(contexts))


def setup_columns(setup: Setup, own: Setup, own_model: object, writes: bool) -> dict[str, str]:
    """What rows must share to be compared, in words that are fit to publish.

    A condition's `own_model` is part of what is compared, so it stands apart, as `system_model`,
    with whatever else its `own` setup changes.
    """
    shared, used = _settings(setup, writes), _settings(own, writes)
    columns = {SETUP + name: value for name, value in shared.items()}
    changed = [
        f"{n}: {used[n]}" for n in used if n not in ("model", "baseline") and used[n] != shared[n]
    ]
    label = "; ".join([_model_label(own_model), *changed])
    return columns | ({"system_model": label} if own_model else {})


def _settings(setup: Setup, writes: bool) -> dict[str, str]:
    lm = (setup.writer or setup.lm) if writes else setup.lm
    settings = {
        "model": _model_label(lm),
        "prompt": f"{setup.layout}, {setup.language}",
        "max_context": "all" if setup.max_context is None else setup.max_context,
        "k": setup.k or "unset",
    }
    if writes:
        decoding = (setup.decoding or Decoding()).settings
        decoding["stop"] = digest(decoding["stop"]).hex()[:8]  # It may hold a speaker's name.
        settings["decoding"] = ", ".join(f"{name}={value}" for name, value in decoding.items())
    else:
        settings["baseline"] = _model_label(setup.baseline or lm)
    return {name: str(value) for name, value in settings.items()}


def without_text(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with ids and scores only, as they may be published."""
    return rows.drop(columns=TEXT_COLUMNS, errors="ignore")


def _by_item(
    recalls: Sequence[Recall], max_context: int | None
) -> tuple[list[list[int]], list[ItemWithTexts]]:
    """The places of the recalls of each item and its twins, and that item with their texts."""
    places = defaultdict(list)
    for place, recall in enumerate(recalls):
        # All that reaches a prompt, since ids alone may be alike where the texts are not.
        item, context = recall.reply, shown_context(recall.reply, max_context)
        places[item.episode, item.utterance, context, item.speakers, item.language].append(place)
    groups = list(places.values())
    return groups, [(recalls[own[0]].reply, [recalls[p].text for p in own]) for own in groups]


def contexts_for_writing(recalls: Sequence[Recall], setup: Setup) -> dict[int, int | None]:
    """By the place of each recall that fits, how much context it gets: the same for one item.

    A server's window may be unknown, so there a prompt that is too long is the server's error.
    """
    lm = setup.generator()
    if not isinstance(lm, LanguageModel):
        return dict.fromkeys(range(len(recalls)), setup.max_context)
    groups, cases = _by_item(recalls, setup.max_context)
    to_write = (setup.decoding or Decoding()).max_tokens
    kept = contexts_that_fit(lm, cases, setup.max_context, setup.layout, to_write)
    contexts = {p: n for group, n in zip(groups, kept, strict=True) for p in group if n >= 0}
    if not contexts:
        raise LongtalkError(
            f"There is no prompt that fits {lm.name}'s window of {lm.window} beside "
            f"max_tokens={to_write}."
        )
    return dict(sorted(contexts.items()))


def _f1(recall: Recall, answer: str) -> float:
    """LoCoMo's F1 of an answer to a recall's question."""
    asked = cast(Question, recall.reply.question)
    return answer_f1(answer, asked.answer, asked.category, recall.reply.language)


def _overlaps(recalls: list[Recall], generated: list[str], unaided: list[str]) -> pd.DataFrame:
    """Each generated reply's overlap with the real one.

    The `consistency_` columns hold its overlap with what the replier says in the recalled turns,
    and are empty where that is nothing. `consistency_gain` is `consistency_rouge1` less that of the
    reply written `unaided`, which overlaps somewhat with any text.
    """
    language, known = recalls[0].reply.language, list(map(_said_by_the_replier, recalls))
    consistency = text_metrics(generated, known, language)[ROUGE + BLEU]
    consistency["gain"] = consistency["rouge1"] - text_metrics(unaided, known, language)["rouge1"]
    consistency.loc[[not said for said in known]] = None
    real = [one_line(recall.reply.utterance.text) for recall in recalls]
    similarity = text_metrics(generated, real, language)[ROUGE + BLEU]
    return similarity.join(consistency.add_prefix("consistency_"))


def _said_by_the_replier(recall: Recall) -> str:
    replier = recall.reply.utterance.speaker
    return " ".join(u.text for passage in recall.passages for u in passage if u.speaker == replier)


def _model_label(lm: object) -> str:
    """A model's name without any folder, its revision and dtype, and the form of its prompts."""
    name = PureWindowsPath(getattr(lm, "name", type(lm).__name__)).name  # splits at / too
    # An endpoint opens its checkpoint only when asked, and that is just its tokenizer's.
    local = not hasattr(lm, "base_url")
    files = [getattr(lm, part, None) for part in ("checkpoint", "adapter") if local]
    chat = getattr(getattr(lm, "tokens", None) if local else lm, "chat", False)
    revisions = [found.revision[:12] for found in files if found]
    details = [
        *revisions,
        getattr(lm, "dtype", "unknown") if local else "served",
        "chat" if chat else "plain",
    ]
    return f"{name} ({', '.join(details)})"


def _warn_of_unequal_twins(rows: pd.DataFrame) -> None:
    """More text alone raises the likelihood. Between episodes that evens out, as all lend alike."""
    totals = rows.groupby("condition")["recalled_tokens"].sum()
    for name, own in totals.items():
        theirs = totals.get(f"{name}{PLACEBO}", own)
        # A few short turns differ by chance, so a gap must also be large in tokens.
        if abs(own - theirs) > max(min(own, theirs), 300):
            warn(
                f"{name} and its placebo recall unequal lengths, which biases its net: {own:,} "
                f"tokens against {theirs:,}. A budget that both can fill evens them."
            )
