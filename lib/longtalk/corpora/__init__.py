"""Corpora in, episodes out; and the choice of splits and of replies.

To follow a file through, start at `load` in `registry.py`. `folders.py` picks the files,
`sources.py` opens each, and a reader in `formats/` takes it. An export's parts are put together
in `chats.py`, and `sessions.py` makes episodes of the messages of exports, tables and logs.
"""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "formats.locomo": "wrong_answers",
        "download": "CorpusUnavailable",
        "formats.table": "to_json_lines",
        "names": "is_role",
        "registry": "CORPORA checksum label list_chats load",
        "sampling": "sample_replies",
        "splits": "Splits TooFewEpisodes divide split_episodes",
    },
)
