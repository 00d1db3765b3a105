"""Two ways in which training from PI can go wrong: one in the retriever, one in the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from longtalk.core.comparison import compare, net_as_mean
from longtalk.core.conditions import PLACEBO
from longtalk.core.ranking import Ranker, ranked_turns
from longtalk.core.tasks import item_columns
from longtalk.dialogue import Reply
from longtalk.words import split_words

_TURNS = {
    f"keynext{PLACEBO}": "strangers_turn",
    "keynext": "retrieved_turn",
    "bow_oracle": "oracles_turn",
}


def habits(replies: Sequence[Reply], rankers: Mapping[str, Ranker]) -> pd.DataFrame:
    """A row for each reply and ranker, on the turn that it picks. No language model is needed.

    One speaker's replies in a session have the same candidates. `same_turn` is the share of the
    others, of those that follow another utterance, that get this reply's turn. It is 1 for a
    ranker that ignores the query. `turn_words` is the turn's length.
    """
    rows = []
    for name, ranker in rankers.items():
        groups = defaultdict(list)
        for reply, turns in zip(replies, ranked_turns(ranker, replies), strict=True):
            if turns:
                own = reply, reply.context[-1].content, turns[0]
                groups[reply.episode, reply.session, reply.utterance.speaker].append(own)
        for group in groups.values():
            for reply, query, turn in group:
                same = [other.text == turn.text for _, asked, other in group if asked != query]
                words = sum(len(split_words(u.text, reply.language)) for u in turn.utterances)
                share = sum(same) / len(same) if same else None
                found = {"condition": name, "same_turn": share, "turn_words": words}
                rows.append(item_columns(reply) | found)
    return pd.DataFrame(rows)


def trust(pi: Mapping[str, pd.DataFrame], against: str) -> pd.DataFrame:
    """Each response model's PI less that of `against`, given the same `turn` of each kind.

    `pi` has each model's rows from `measure`, under `keynext` with its placebo and `bow_oracle`.
    A model that trusts any turn too much loses with a stranger's. But so does one that had less
    training, so the last kind is the `swing` from that turn to the oracle's, which is free of that.
    """
    keys = ["episode", "session", "reply"]
    tables = []
    for name, rows in pi.items():
        wide = rows.pivot(index=keys, columns="condition", values="pi")[[*_TURNS]]
        wide = wide.rename(columns=_TURNS)
        wide["swing"] = wide["oracles_turn"] - wide["strangers_turn"]
        long = wide.reset_index().melt(keys, var_name="turn", value_name="pi")
        tables.append(long.assign(condition=name))
    found = net_as_mean(compare(pd.concat(tables), by="turn", against=against))
    columns = ["turn", "condition", "metric", "mean", "low", "high", "n", "p_holm", "significant"]
    return found.loc[found["condition"] != against, columns].reset_index(drop=True)
