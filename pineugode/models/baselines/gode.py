"""GODE (Poli et al., 2019): latent states that flow under a graph convolution."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.extras import require
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import head
from pineugode.models.stepwise.view import length


@dataclass(frozen=True)
class GodeConfig(StepConfig):
    width: int = 32
    reach: float = 2.0  # of the graph's edges, in usual spacings


class Gode(StepModel):
    KIND, CONFIG = "gode", GodeConfig
    PAPER: ClassVar = {"width": 64}

    def __init__(self, timing: Timing, config: GodeConfig) -> None:
        super().__init__(timing, config)
        width = config.width
        self.reader = nn.GRU(FEATURES, width, batch_first=True)
        self.start, self.first = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.second = nn.Linear(width, width)
        self.hidden, self.head = nn.Linear(width, width), head(width, 2)

    @property
    def is_random(self) -> bool:
        return False

    def encode(self, view: View) -> Tensor:
        """[agents, horizon, width]: the states after each step, by RK4."""
        start, distances = self.reader(view.past)[1][0], length(view.relative(view.track[:, -1:]))
        edges = view.is_near & (distances[..., 0] < self.config.reach * view.scales.spacing)
        root = (1 + edges.sum(1, keepdim=True)).to(start).rsqrt()
        members = torch.cat(
            [torch.arange(len(view)).to(view.neighbours)[:, None], view.neighbours], 1
        )
        weights = root * torch.cat([root, edges * view.of_neighbours(root)[..., 0]], 1)

        def mixed(states: Tensor) -> Tensor:
            return nn.functional.embedding_bag(
                members, states, mode="sum", per_sample_weights=weights
            )

        # The field also sees the initial state, as in the paper's augmented variant.
        origin = self.start(mixed(start))

        def field(_: Tensor, states: Tensor) -> Tensor:
            return self.second(mixed((self.first(mixed(states)) + origin).tanh()))

        times = torch.linspace(0, 1, view.horizon + 1).to(start)
        require("ode", "the gode model")
        from torchdiffeq import odeint

        return odeint(field, start, times, method="rk4")[1:].transpose(0, 1)

    def decode(self, view: View, code: Tensor, samples: int | None) -> Tensor:
        return self.head(self.hidden(code).relu())[None]

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        (changes,) = self.decode(view, self.encode(view), None)
        return truth.mean(truth.distances(changes)), changes
