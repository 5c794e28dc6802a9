"""Forecasts of interacting people and vehicles, and the equations behind them."""

from typing import TYPE_CHECKING

from pineugode import lazy

if TYPE_CHECKING:
    from pineugode import ops
    from pineugode.calibration import calibrate
    from pineugode.data import read_tracks, read_walls
    from pineugode.formulas import Formula
    from pineugode.models import load
    from pineugode.prediction import Stream, predict
    from pineugode.simulation import simulate
    from pineugode.training import discover, evaluate, train

__all__ = [
    "Formula",
    "Stream",
    "calibrate",
    "discover",
    "evaluate",
    "load",
    "ops",
    "predict",
    "read_tracks",
    "read_walls",
    "simulate",
    "train",
]

__getattr__ = lazy.exports(
    __name__,
    {
        "calibration": ["calibrate"],
        "data": ["read_tracks", "read_walls"],
        "formulas": ["Formula"],
        "models": ["load"],
        "ops": [],
        "prediction": ["Stream", "predict"],
        "simulation": ["simulate"],
        "training": ["discover", "evaluate", "train"],
    },
)
