"""Windows and forecasters whose scores can be worked out on paper."""

import numpy as np

from pineugode.data import CrowdWindows, Timing, Tracks
from pineugode.evaluation import score_fully
from pineugode.evaluation.callables import SceneByScene

TIMING = Timing(0.4, 8, 12)


def tracks_of(paths):
    """From [agents, steps, dimensions], with NaN for unseen."""
    paths = np.asarray(paths, float)
    return Tracks(*np.indices(paths.shape[:2]).reshape(2, -1), paths.reshape(-1, paths.shape[2]))


def walking(*starts, velocity=(0.4, 0), steps=20):
    """[agents, steps, 2], with the velocity in m a step."""
    return np.array(starts, float)[:, None] + np.arange(steps)[:, None] * velocity


def windows_of(*recordings):
    return CrowdWindows([tracks_of(paths) for paths in recordings], TIMING)


def steady(history):
    return history[:, -1:] + np.arange(1, 13)[:, None] * (history[:, -1:] - history[:, -2:-1])


def scores_of(function, windows, samples=20, **options):
    model = SceneByScene(function, windows.timing, samples)
    return score_fully(model, windows, samples=samples, **options)
