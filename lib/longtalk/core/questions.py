"""The task of answering a question about a whole episode."""

import math
import random
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from longtalk.core.blinding import letters
from longtalk.core.tasks import Recalled, Task, Write
from longtalk.corpora import wrong_answers
from longtalk.corpora.checks import as_episodes
from longtalk.corpora.sampling import take_turns
from longtalk.dialogue import Episode, Item, Turn, Utterance, one_line
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.evaluation.answers import answer_f1, answer_overlap
from longtalk.lm.prompts import Prompt, wording_for

# The labels of the question and its answer, and the instruction that only a chat model is given.
_WORDS = {
    "en": (
        "Question:",
        "Answer:",
        "Answer the question in a few words. If the conversation does not tell, say: Not mentioned",
    ),
    "ja": (
        "質問:",
        "答え:",
        "質問に短く答えてください。会話から分からなければ Not mentioned と答えてください。",
    ),
}


def questions_of(episode: Episode) -> list[Item]:
    """Each question as an item. Its id is its number from 1, and its past is the whole episode."""
    speakers, after = episode.speakers, max((s.number for s in episode.sessions), default=0) + 1
    return [
        Item(
            episode.id,
            speakers,
            after,
            Utterance(str(number), "", question.answer or ""),
            (Utterance("question", "", question.text),),
            episode.sessions,
            episode.language,
            "questions",
            question,
        )
        for number, question in enumerate(episode.questions, start=1)
    ]


def sample_questions(
    episodes: Sequence[Episode],
    n: int | None = None,
    *,
    seed: int = 0,
    unanswerable: bool = False,
    audited: bool = False,
    where: Callable[[Item], bool] | None = None,
) -> list[Item]:
    """A seeded draw of `n` questions (None: all), spread evenly over the episodes, in their order.

    unanswerable: also those without an answer, which can be generated for but have no PI.
    audited: leave out those whose gold answer LoCoMo's audit found wrong.
    where: only the items for which this is true.
    """
    episodes = as_episodes(episodes)
    wrong = {(id, str(number)) for id, number in wrong_answers(episodes)} if audited else set()

    def qualifies(item: Item) -> bool:
        # Two of LoCoMo's adversarial questions have an answer, but its F1 takes none for right.
        has_answer = item.utterance.text.strip() and _category(item) != "adversarial"
        wanted = item.key not in wrong and (where is None or where(item))
        return bool(unanswerable or has_answer) and wanted

    by_episode = [questions_of(episode) for episode in episodes]
    eligible = {item.key: item for own in by_episode for item in own if qualifies(item)}
    if n is None:
        return list(eligible.values())
    require_count("n, the number of questions,", n)
    if n > len(eligible) > 0:
        warn(f"{n} questions were asked for, but only {len(eligible)} qualify.")
    # All are shuffled before any is left out, so draws with other options overlap as far as can be.
    rng = random.Random(seed)
    queues = [[i for i in rng.sample(own, len(own)) if i.key in eligible] for own in by_episode]
    rng.shuffle(queues)
    chosen = {item.key for item in take_turns(queues)[:n]}
    return [item for key, item in eligible.items() if key in chosen]


def _category(item: Item) -> str | None:
    return item.question.category if item.question else None


def dated(turn: Turn) -> str:
    """A turn on one line, after its session's date, without which "last week" answers nothing."""
    return stamp(turn.date) + turn.text


def stamp(date: datetime | None) -> str:
    """A date as it stands before a recalled text; nothing if there is none."""
    return f"[{date.day} {date:%B %Y}] " if date else ""


def evidence_share(recall: Recalled) -> float:
    """How much of a question's marked evidence a recall holds; NaN if none is marked."""
    item = recall.reply
    marked = set(item.question.evidence if item.question else ())
    quotes = {
        u.id: letters(u.text or u.caption)
        for s in item.past
        for u in s.utterances
        if u.id in marked
    }
    # Evidence counts where it is quoted whole: a store gives no ids, and a budget may cut a turn.
    text = letters(recall.text)
    ids = {u.id for passage in recall.passages for u in passage}
    found = [id for id, quote in quotes.items() if quote in text and (id in ids if ids else quote)]
    return len(found) / len(marked) if marked else math.nan


class Questions(Task):
    """The question is the context, and its gold answer the target."""

    def draw(self, episodes: Sequence[Episode], n: int | None, seed: int) -> list[Item]:
        return _some(sample_questions(episodes, n, seed=seed))

    def draw_to_write(self, episodes: Sequence[Episode], n: int | None, seed: int) -> list[Item]:
        return _some(sample_questions(episodes, n, seed=seed, unanswerable=True))

    def columns(self, item: Item) -> dict[str, Any]:
        number = int(item.utterance.id)
        return {"episode": item.episode, "question": number, "category": _category(item)}

    def reworded(self, turns: Sequence[Turn]) -> tuple[str, ...]:
        return tuple(map(dated, turns))

    def prompt(
        self, item: Item, header: str, earlier: str, max_context: int | None, layout: str
    ) -> Prompt:
        question, answer, instruction = _WORDS.get(item.language, _WORDS["en"])
        wording = wording_for(item.language)._replace(task=instruction, named_task=instruction)
        when = stamp(item.question.date if item.question else None)
        asked = f"{question} {when}{one_line(item.context[-1].text)}\n"
        return Prompt(header, earlier + asked, answer, wording)

    def rate_recall(self, recall: Recalled) -> dict[str, Any]:
        """The shares of the answer's words and of the marked evidence that the recall holds."""
        answer, language = recall.reply.utterance.text, recall.reply.language
        overlap = answer_overlap(recall.text, answer, language) if answer else math.nan
        return {"answer_overlap": overlap, "evidence_recall": evidence_share(recall)}

    def write(self, recalls: Sequence[Recalled], write: Write) -> pd.DataFrame:
        """For each recall, the `generated` answer and LoCoMo's `f1` of it."""
        answers = write([(recall.reply, recall.text) for recall in recalls])
        questions = [recall.reply.question for recall in recalls if recall.reply.question]
        f1 = [
            answer_f1(answer, question.answer, question.category, recalls[0].reply.language)
            for answer, question in zip(answers, questions, strict=True)
        ]
        return pd.DataFrame({"generated": answers, "f1": f1})


def _some(items: list[Item]) -> list[Item]:
    if not items:
        raise LongtalkError(
            "These episodes have no questions with an answer. Give your own as a table: "
            "lt.load(conversations, questions='questions.csv')."
        )
    return items
