import numpy as np
import pytest
import torch

from pineugode.data import Timing
from pineugode.models import CrowdModel, PlatoonModel


@pytest.fixture
def crowd():
    """An untrained model, and four walkers' histories."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    steps = random.normal(0, 0.3, (4, 1, 2)) + random.normal(0, 0.03, (4, 8, 2))
    history = steps.cumsum(1)
    return CrowdModel(Timing(0.4, 8, 12)), history - history[:, -1:] + random.random((4, 1, 2))


@pytest.fixture
def platoon():
    """An untrained model, three cars' histories, and the leader's path."""
    torch.manual_seed(0)
    model = PlatoonModel(Timing(0.1, 11, 50, 10))
    model.spread *= 10
    paths = np.array([[60], [40], [15]]) + np.array([[1.0], [1.1], [0.9]]) * np.arange(61)
    return model, paths[:, :11], paths[0, 11:]
