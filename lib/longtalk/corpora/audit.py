"""Import this from `longtalk.corpora.formats.locomo`."""

from longtalk.corpora.formats.locomo import wrong_answers

__all__ = ["wrong_answers"]
