"""Human evaluation: blinded sheets out, and the statistics of the ratings that come back."""

from longtalk.analysis.ratings import statistics
from longtalk.analysis.ratings.key import Key
from longtalk.analysis.ratings.reading import read_ratings
from longtalk.analysis.ratings.writing import write_sheets

__all__ = ["Key", "read_ratings", "statistics", "write_sheets"]
