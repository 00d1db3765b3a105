"""Questions about a whole episode as items: each is the context, and its answer the target."""

import random
from collections.abc import Callable, Sequence

from longtalk.corpora import wrong_answers
from longtalk.corpora.checks import as_episodes
from longtalk.corpora.sampling import take_turns
from longtalk.dialogue import Episode, Item, Utterance
from longtalk.errors import require_count, warn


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
        has_answer = item.utterance.text.strip() and category_of(item) != "adversarial"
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


def category_of(item: Item) -> str | None:
    """The kind of its question, as its corpus names it."""
    return item.question.category if item.question else None
