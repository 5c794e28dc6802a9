"""Social-STGCNN (Mohamed et al., 2020): a graph convolution, then convolutions across time."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import Bivariate
from pineugode.models.stepwise.view import length


@dataclass(frozen=True)
class SocialStgcnnConfig(StepConfig):
    layers: int = 5  # of the time extrapolator


class SocialStgcnn(StepModel):
    KIND, CONFIG = "social-stgcnn", SocialStgcnnConfig
    SELECTS_BY_BEST = True
    PAPER: ClassVar = {"learning_rate": 1e-2}

    def __init__(self, timing: Timing, config: SocialStgcnnConfig) -> None:
        super().__init__(timing, config)
        width, steps = Bivariate.OUTPUTS, timing.horizon
        self.graph = nn.Sequential(
            nn.Conv1d(2, width, 1), nn.PReLU(), nn.Conv1d(width, width, 3, padding=1)
        )
        self.skip, self.activation = nn.Conv1d(FEATURES, width, 1), nn.PReLU()
        self.extrapolator = nn.ModuleList(
            nn.Sequential(nn.Conv1d(inputs, steps, 3, padding=1), nn.PReLU())
            for inputs in [timing.observed - 1] + [steps] * (config.layers - 1)
        )
        self.output = nn.Conv1d(steps, steps, 3, padding=1)

    def encode(self, view: View) -> Bivariate:
        nodes = self.graph(self._laplacian(view).mT) + self.skip(view.past.mT)
        first, *others = self.extrapolator
        steps = first(self.activation(nodes).mT)
        for layer in others:
            steps = steps + layer(steps)
        return Bivariate(self.output(steps))

    def decode(self, view: View, code: Bivariate, samples: int | None) -> Tensor:
        return code.draws(samples)

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        steps = self.encode(view)
        return steps.surprise(view, truth), steps.mean

    def _laplacian(self, view: View) -> Tensor:
        """Each frame's normalised Laplacian times the displacements, as [agents, steps, 2]."""
        distances = length(view.relative(view.track[:, 1:])) / view.scales.spacing
        weights = view.is_near[..., None] / (distances + 0.1)
        root = (1 + weights.sum(1)).rsqrt()
        moves = view.track.diff() / view.scales.step
        mixed = root * (root * moves + (weights * view.of_neighbours(root * moves)).sum(1))
        return torch.view_as_real((moves - mixed) * view.heading.conj())
