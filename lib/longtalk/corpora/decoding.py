"""Import this from `longtalk.corpora.reading`."""

from longtalk.corpora.reading import WORKBOOKS

__all__ = ["WORKBOOKS"]
