"""SocialMOIF's parts put together, with its global trajectory optimizer and its loss."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pineugode.data import Batch, Timing
from pineugode.models.forecast import Forecast
from pineugode.models.socialmoif.approximator import Approximator
from pineugode.models.socialmoif.clustering import clustered
from pineugode.models.socialmoif.config import SocialMoifConfig, preset
from pineugode.models.socialmoif.fusion import Fusion
from pineugode.models.socialmoif.kan import KanLayer
from pineugode.models.stepwise import StepModel, Truth, View
from pineugode.models.stepwise.model import PATHS_AT_ONCE
from pineugode.models.stepwise.parts import mlp

_OPTIMIZER_WIDTH = 32


class SocialMoif(StepModel):
    KIND, CONFIG = "socialmoif", SocialMoifConfig
    SELECTS_BY_BEST = True
    # At a rate of 0.01, some runs collapse to constant velocity with no spread.
    TRAINING: ClassVar = {"direction": 0.03, "learning_rate": 0.004}

    def __init__(self, timing: Timing, config: SocialMoifConfig) -> None:
        super().__init__(timing, config)
        self.fusion, self.approximator = Fusion(config), Approximator(config)
        if config.optimizer == "none":
            return
        widths = 2 * timing.horizon, _OPTIMIZER_WIDTH, _OPTIMIZER_WIDTH, 2 * timing.horizon
        if config.optimizer == "kan":
            self.optimizer = nn.Sequential(*(KanLayer(*sizes) for sizes in pairwise(widths)))
        else:
            self.optimizer = mlp(*widths, activation=nn.SiLU)
        for parameter in self.optimizer[-1].parameters() if config.skip else ():
            nn.init.zeros_(parameter)

    @classmethod
    def paper(cls, dataset: str) -> dict[str, Any]:
        return preset(dataset)

    @property
    def is_random(self) -> bool:
        return self.config.approximator

    @property
    def clusters(self) -> bool:
        return self.is_random and self.config.pool > 0

    def encode(self, view: View) -> Tensor:
        return self.fusion(view)

    def decode(self, view: View, code: Tensor, samples: int | None) -> Tensor:
        changes = self.approximator(code.repeat(samples or 1, 1), view.horizon, samples is not None)
        return self._refined(changes).unflatten(0, (-1, len(code)))

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        changes, divergence = self.approximator.reconstruct(self.encode(view), truth)
        changes = self._refined(changes)
        return truth.mean(truth.distances(changes) + self.config.divergence * divergence), changes

    def predict(self, batch: Batch, samples: int = 1, joint: bool = False) -> Forecast:
        """Joint samples are plain draws: the kth centres of two agents are not equally likely."""
        if joint or not (self.clusters and 1 < samples < self.config.pool):
            return super().predict(batch, samples)
        view, pool = self.view(batch), self.config.pool
        parts = [
            clustered(self.decode(view, code, pool).cumsum(2), samples)
            for code in self.encode(view).split(max(1, PATHS_AT_ONCE // pool))
        ]
        paths, shares = (torch.cat(part, 1) for part in zip(*parts, strict=True))
        return Forecast(view.positions(paths.diff(dim=2, prepend=0 * paths[:, :, :1])), shares)

    def _refined(self, changes: Tensor) -> Tensor:
        """The whole path is refined at once, in a unit that mostly keeps it inside the knots."""
        if self.config.optimizer == "none":
            return changes
        unit = 2 * changes.shape[1]
        path = self.optimizer(changes.cumsum(1).flatten(1) / unit).view_as(changes)
        steps = path.diff(dim=1, prepend=0 * path[:, :1])
        return changes + steps if self.config.skip else unit * steps
