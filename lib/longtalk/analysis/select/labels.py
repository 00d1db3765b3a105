"""From the rule's margins to labels, with the evidence for each selected reply."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from longtalk.analysis.select.rule import Trial, Word, find_threshold, run_trials
from longtalk.core.ranking import ranking
from longtalk.core.scoring import score_cases
from longtalk.corpora.languages import shared_language
from longtalk.dialogue import Episode, Reply, Turn, Utterance
from longtalk.lm.scoring import Scorer
from longtalk.retrieval.lexical import BM25
from longtalk.words import FUNCTION_WORDS, content_words

SUSPECTS = 3
SUSPECTS_CONTEXT = 2  # utterances; these passes share nothing, so whole sessions would be dear
EVIDENCE = {
    "word_start": "Int64",
    "word_end": "Int64",
    "evidence": "str",
    "distance": "Int64",
    "evidence_gain": "float64",
    "evidence_pi": "float64",
    "confirmed": "boolean",
}


def select_replies(
    episodes: Sequence[Episode],
    lm: Scorer,
    replies: Sequence[Reply] | None = None,
    *,
    threshold: float | None = None,
    evidence: bool = True,
    budget: int = 1000,
    language: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Apply the Select rule: a row for each reply, with the columns of `data/README.md`.

    The threshold is found from the mirror rule unless it is given. `evidence=False` leaves the
    evidence columns empty, and saves their passes. `seed` is only recorded: the rule's strangers
    are fixed, so that every placebo can avoid them.
    """
    budget, language = min(budget, lm.window // 2), language or shared_language(episodes)
    trials = run_trials(episodes, lm, replies, budget=budget, language=language)
    table = pd.DataFrame([trial.row() for trial in trials])
    threshold = find_threshold(table) if threshold is None else threshold
    table["selected"] = table["margin"] > threshold
    table["mirror"] = table["mirror_margin"] > threshold
    chosen = table.index[table["selected"] & evidence]
    found = list(_evidence([trials[i] for i in chosen], lm, language))
    table = table.join(pd.DataFrame(found, chosen, list(EVIDENCE))).astype(EVIDENCE)
    table.attrs = {
        "model": lm.name,
        "revision": lm.checkpoint.revision,
        "dtype": lm.dtype,
        "threshold": threshold,
        "budget": budget,
        "language": language,
        "seed": seed,
    }
    return table


def confirmed(labels: pd.DataFrame) -> pd.DataFrame:
    """The selected replies whose evidence its own PI bears out."""
    return labels[labels["confirmed"].fillna(False)]


def _evidence(trials: list[Trial], lm: Scorer, language: str) -> Iterator[dict[str, Any]]:
    """Of a few suspects, the utterance whose turn alone raises the key word most."""
    words = [word for trial in trials if (word := trial.best()[1])]
    suspects = [_suspects(t, word, language) for t, word in zip(trials, words, strict=True)]
    cases = [
        (t.reply, [turn.text for turn in own]) for t, own in zip(trials, suspects, strict=True)
    ]
    results = score_cases(lm, cases, max_context=SUSPECTS_CONTEXT)
    for trial, word, own, scored in zip(trials, words, suspects, results, strict=True):
        row: dict[str, Any] = {"word_start": word.start, "word_end": word.start + len(word.text)}
        if scored and own:
            gains = scored.gains[:, word.tokens].sum(axis=1)
            best = int(gains.argmax())
            turn, utterance = list(own.items())[best]
            row |= {
                "evidence": utterance.id,
                "distance": trial.reply.age(turn),
                "evidence_gain": round(gains[best], 4),
                "evidence_pi": round(scored.pi[best], 4),
                "confirmed": bool(gains[best] > 0 and scored.pi[best] > 0),
            }
        yield row


def _suspects(trial: Trial, word: Word, language: str) -> dict[Turn, Utterance]:
    """Those most like the reply, of the past's holders of the key word or else of the recalled."""
    stems = set(content_words(word.text, language))
    said = (u for session in trial.reply.past for u in session.utterances)
    holders = [u for u in said if stems & set(content_words(u.content, language))]
    pool = holders or trial.picked
    likeness = BM25(language=language, stop_words=FUNCTION_WORDS).match(
        trial.reply.utterance.text, [u.content for u in pool]
    )
    turn_of = {u.id: turn for turn in trial.reply.candidates() for u in turn.utterances}
    suspects: dict[Turn, Utterance] = {}
    for index in ranking(likeness)[:SUSPECTS]:
        suspects.setdefault(turn_of[pool[index].id], pool[index])
    return suspects
