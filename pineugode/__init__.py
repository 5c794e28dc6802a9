"""Forecasts of interacting people and vehicles, and the equations behind them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    "predict",
    "read_tracks",
    "read_walls",
    "simulate",
    "train",
]

_HOMES = {
    "Formula": "formulas",
    "Stream": "prediction",
    "calibrate": "calibration",
    "discover": "training",
    "evaluate": "training",
    "load": "models",
    "predict": "prediction",
    "read_tracks": "data",
    "read_walls": "data",
    "simulate": "simulation",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes a second, which the command's --help should not wait for.
    if name == "ops":
        return importlib.import_module("pineugode.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"pineugode.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pineugode' has no attribute {name!r}")
