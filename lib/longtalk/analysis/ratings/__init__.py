"""Human evaluation: blinded sheets out, and the statistics of the ratings that come back."""

from longtalk.analysis.ratings import statistics
from longtalk.analysis.ratings.study import Key, read_ratings, write_sheets

__all__ = ["Key", "read_ratings", "statistics", "write_sheets"]
