"""Scores of forecasts, beside those of the baselines."""

from pineugode.evaluation.codebook import Codebook
from pineugode.evaluation.collisions import collided, walkers_collided
from pineugode.evaluation.metrics import errors
from pineugode.evaluation.report import compare
from pineugode.evaluation.scoring import score, score_best, score_fully

__all__ = [
    "Codebook",
    "collided",
    "compare",
    "errors",
    "score",
    "score_best",
    "score_fully",
    "walkers_collided",
]
