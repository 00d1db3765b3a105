"""Corpora in, episodes out; and the choice of splits, of replies and of strangers."""

from longtalk.corpora.download import CorpusUnavailable
from longtalk.corpora.export import to_json_lines
from longtalk.corpora.registry import checksum, load
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits, TooFewEpisodes, split_episodes
from longtalk.corpora.strangers import Strangers

__all__ = [
    "CorpusUnavailable",
    "Splits",
    "Strangers",
    "TooFewEpisodes",
    "checksum",
    "load",
    "sample_replies",
    "split_episodes",
    "to_json_lines",
]
