"""Human evaluation: blinded sheets out, and the statistics of the ratings that come back."""

from longtalk.evaluation.ratings.key import Key
from longtalk.evaluation.ratings.reading import read_ratings
from longtalk.evaluation.ratings.simulation import simulate_ratings
from longtalk.evaluation.ratings.writing import write_sheets

__all__ = ["Key", "read_ratings", "simulate_ratings", "write_sheets"]
