"""Corpora in, episodes out; and the choice of splits, of replies and of strangers."""

from longtalk.corpora.download import CorpusUnavailable
from longtalk.corpora.export import to_json_lines
from longtalk.corpora.registry import checksum, label, load
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits, TooFewEpisodes, divide, split_episodes
from longtalk.corpora.strangers import Strangers

__all__ = [
    "CorpusUnavailable",
    "Splits",
    "Strangers",
    "TooFewEpisodes",
    "checksum",
    "divide",
    "label",
    "load",
    "sample_replies",
    "split_episodes",
    "to_json_lines",
]
