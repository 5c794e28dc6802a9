"""Layers and distributions that several models use."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from pineugode.models import shares
from pineugode.models.stepwise.view import Truth, View


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), activation())]
    return nn.Sequential(*layers[:-1])


def head(inputs: int, outputs: int) -> nn.Linear:
    """A last layer that starts small, so that training starts near constant velocity."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight *= 0.1
        layer.bias.zero_()
    return layer


def time_codes(steps: int, like: Tensor) -> Tensor:
    """[steps, width]: the Transformer's sinusoids, as wide as `like`."""
    width = like.shape[-1]
    column = torch.arange(width).to(like)
    phase = torch.arange(steps).to(like)[:, None] * 1e4 ** (-2 * (column // 2) / width)
    return (phase + column % 2 * math.pi / 2).sin()


class Latent(NamedTuple):
    """Independent Gaussians."""

    mean: Tensor
    deviation: Tensor

    @staticmethod
    def of(outputs: Tensor) -> "Latent":
        mean, raw = outputs.chunk(2, -1)
        return Latent(mean, softplus(raw.contiguous()) + 1e-3)

    def draw(self, *samples: int) -> Tensor:
        shape, device = (*samples, *self.mean.shape), self.mean.device
        noise = shares.noise(torch.randn, *shape, device=device, axis=len(samples))
        return self.mean + self.deviation * noise.to(self.mean)

    def draws(self, samples: int | None) -> Tensor:
        """With the samples in front; for None, the mean alone."""
        return self.mean[None] if samples is None else self.draw(samples)

    def divergence(self, prior: "Latent") -> Tensor:
        """Kullback and Leibler's, summed over the last axis."""
        ratio, shift = self.deviation / prior.deviation, (self.mean - prior.mean) / prior.deviation
        return ((ratio * ratio + shift * shift - 1) / 2 - ratio.log()).sum(-1)


class Bivariate:
    """A Gaussian for each step's change, from five outputs: [agents, steps, 5]."""

    OUTPUTS = 5

    def __init__(self, outputs: Tensor) -> None:
        self.mean, self._shear = outputs[..., :2], outputs[..., 4]
        self._along, self._across = (softplus(outputs[..., 2:4]) + 0.02).unbind(-1)

    def draws(self, samples: int | None) -> Tensor:
        """A path keeps its draw for all steps. Fresh ones would cancel, and all paths end alike."""
        if samples is None:
            return self.mean[None]
        x, y = torch.randn(2, samples, len(self.mean), 1, device=self.mean.device).to(self.mean)
        return self.mean + torch.stack([self._along * x, self._across * (y + self._shear * x)], -1)

    def surprise(self, view: View, truth: Truth) -> Tensor:
        """The mean negative log-likelihood, up to a constant."""
        x, y = (truth.changes - self.mean).unbind(-1)
        x = x / self._along
        along = x * x / 2 + self._along.log()
        across = (y / self._across - self._shear * x).square() / 2 + self._across.log()
        return truth.mean(along if view.on_road else along + across)
