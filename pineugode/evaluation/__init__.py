"""Scores of forecasts, beside those of the baselines."""

from pineugode.evaluation.metrics import collided, errors
from pineugode.evaluation.scoring import compare, score

__all__ = ["collided", "compare", "errors", "score"]
