"""Corpora in, episodes out; and the choice of splits and of replies.

To follow a file through, start at `load` in `registry.py`. `folders.py` picks the files,
`sources.py` opens each, and a reader in `formats/` takes it. An export's parts are put together
in `chats.py`, and `sessions.py` makes episodes of the messages of exports, tables and logs.
"""

from longtalk.corpora.download import CorpusUnavailable
from longtalk.corpora.formats import share
from longtalk.corpora.formats.locomo import wrong_answers
from longtalk.corpora.formats.table import to_json_lines
from longtalk.corpora.names import is_role
from longtalk.corpora.registry import CORPORA, checksum, label, list_chats, load
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits, TooFewEpisodes, divide, split_episodes

__all__ = [
    "CORPORA",
    "CorpusUnavailable",
    "Splits",
    "TooFewEpisodes",
    "checksum",
    "divide",
    "is_role",
    "label",
    "list_chats",
    "load",
    "sample_replies",
    "share",
    "split_episodes",
    "to_json_lines",
    "wrong_answers",
]
