"""Corpora in, episodes out; and the choice of splits and of replies.

To follow a file through, start at `load` in `registry.py`. `folders.py` picks the files,
`sources.py` opens each, and a reader in `formats/` takes it. An export's messages go on through
`chats.py` to the reader of tables, whose sessions `sittings.py` orders into episodes.
"""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "audit": "wrong_answers",
        "download": "CorpusUnavailable",
        "export": "to_json_lines",
        "names": "is_role",
        "registry": "CORPORA checksum label list_chats load",
        "sampling": "sample_replies",
        "splits": "Splits TooFewEpisodes divide split_episodes",
    },
)
