"""Corpora in, episodes out; and the choice of splits and of replies."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "audit": "wrong_answers",
        "download": "CorpusUnavailable",
        "export": "to_json_lines",
        "registry": "checksum label list_chats load",
        "sampling": "sample_replies",
        "splits": "Splits TooFewEpisodes divide split_episodes",
    },
)
