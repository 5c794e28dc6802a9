"""Tracks, the windows cut from them, and the named data sets."""

from pineugode.data.crowds import CrowdBatch, CrowdWindows
from pineugode.data.datasets import Batch, Dataset, Windows, open_dataset
from pineugode.data.platoons import PlatoonBatch, PlatoonWindows
from pineugode.data.tracks import Timing, Tracks

__all__ = [
    "Batch",
    "CrowdBatch",
    "CrowdWindows",
    "Dataset",
    "PlatoonBatch",
    "PlatoonWindows",
    "Timing",
    "Tracks",
    "Windows",
    "open_dataset",
]
