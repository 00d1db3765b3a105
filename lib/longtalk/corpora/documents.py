"""Import this from `longtalk.corpora.sources`."""

from longtalk.corpora.sources import parse

__all__ = ["parse"]
