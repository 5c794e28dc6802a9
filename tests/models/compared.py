"""Untrained models that are not PI-NeuGODE, and a scene for them."""

import numpy as np
import torch

from pineugode.data import CrowdBatch
from pineugode.data.eth_ucy import TIMING
from pineugode.models.registry import class_of


def stirred(name, timing=TIMING, **options):
    """Its last layers are not near zero, so that every part shows in the forecast."""
    torch.manual_seed(0)
    kind = class_of(name)
    model = kind(timing, kind.CONFIG(**options)).double().eval()
    model.scales = torch.tensor([0.3, 0.1, 20.0 if options.get("on_road") else 1.0]).double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


def walkers(count=5, steps=8, seed=0):
    random = np.random.default_rng(seed)
    paths = (
        random.normal(0, 0.3, (count, 1, 2)) + random.normal(0, 0.03, (count, steps, 2))
    ).cumsum(1)
    return paths - paths[:, 7:8] + 2 * random.random((count, 1, 2))


def batch_of(*scenes):
    return CrowdBatch(torch.tensor(np.concatenate(scenes)), [len(scene) for scene in scenes])
