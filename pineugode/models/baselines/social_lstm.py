"""Social-LSTM (Alahi et al., 2016): an LSTM for each agent, fed a grid of neighbours' states."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import Bivariate, head

State = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class SocialLstmConfig(StepConfig):
    width: int = 64
    embedding: int = 32
    shared: int = 12  # numbers of a hidden state that the neighbours get
    grid: int = 4  # cells along a side, each as wide as the usual spacing


class SocialLstm(StepModel):
    KIND, CONFIG, DRIVES = "social-lstm", SocialLstmConfig, True
    PAPER: ClassVar = {"width": 128, "embedding": 64, "shared": 128, "learning_rate": 3e-3}

    def __init__(self, timing: Timing, config: SocialLstmConfig) -> None:
        super().__init__(timing, config)
        self.own = nn.Linear(FEATURES, config.embedding)
        self.share = nn.Linear(config.width, config.shared)
        self.social = nn.Linear(config.grid**2 * (config.shared + 4), config.embedding)
        self.cell = nn.LSTMCell(2 * config.embedding, config.width)
        self.head = head(config.width, Bivariate.OUTPUTS)

    def encode(self, view: View) -> Bivariate:
        """All agents roll out together, along their means."""
        state = (view.past.new_zeros(len(view), self.config.width),) * 2
        for step in range(view.past.shape[1]):
            state = self._step(view, view.past[:, step], view.track[:, step : step + 2], state)
        ends, outputs = view.track[:, -2:], [self.head(state[0])]
        for step in range(view.horizon - 1):
            change = view.with_leaders(outputs[-1][:, None, :2], step)
            ends = view.onwards(ends, change)
            state = self._step(view, view.features(change)[:, 0], ends, state)
            outputs.append(self.head(state[0]))
        return Bivariate(torch.stack(outputs, 1))

    def decode(self, view: View, code: Bivariate, samples: int | None) -> Tensor:
        return code.draws(samples)

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        steps = self.encode(view)
        return steps.surprise(view, truth) + truth.mean(truth.distances(steps.mean)), steps.mean

    def _step(self, view: View, features: Tensor, ends: Tensor, state: State) -> State:
        pooled = self.social(self._grid(view, ends, state[0]))
        return self.cell(torch.cat([self.own(features), pooled], 1).relu(), state)

    def _grid(self, view: View, ends: Tensor, hidden: Tensor) -> Tensor:
        """For each cell, the sum of the states, places and motions of the neighbours in it."""
        side = self.config.grid
        offsets = torch.view_as_real(view.relative(ends[:, 1:].detach())[..., 0])
        place = (offsets / view.scales.spacing + side / 2).nan_to_num().floor()
        inside = place.clamp(0, side - 1)
        # A driver sees the next car however far away it is.
        counts = view.is_near & ((inside == place).all(-1) | view.on_road)
        first = side * side * torch.arange(len(view), device=hidden.device)[:, None]
        cell = first + (side * inside[..., 0] + inside[..., 1]).long()
        values = torch.cat([view.of_neighbours(self.share(hidden)), view.encounters(ends)], 2)
        values = values * counts[..., None]
        grid = values.new_zeros(len(view) * side * side, values.shape[2])
        return grid.index_add(0, cell.flatten(), values.flatten(0, 1)).view(len(view), -1)
