"""Episodes in, tidy tables out."""

from longtalk.analysis.pi import perplexity_improvement, score_recalls

__all__ = ["perplexity_improvement", "score_recalls"]
