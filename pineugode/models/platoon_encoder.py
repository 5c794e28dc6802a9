"""What the observed second says about each follower's state and character."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pineugode.data import PlatoonBatch, Timing
from pineugode.data.history import last_velocity
from pineugode.models import shares
from pineugode.ops._drivers import MEMORIES

_CARS_AHEAD = 2
_DROPOUT = 0.2


class Code(NamedTuple):
    """One row per follower."""

    correction: Tensor  # to position and speed
    changes: Tensor  # how the situation differs from each memory, in the network's own scale
    traits: Tensor


class PlatoonEncoder(nn.Module):
    """Looks ahead only, so a car's forecast does not depend on those behind it."""

    def __init__(self, timing: Timing, width: int, traits: int) -> None:
        super().__init__()
        self.timing = timing
        self.own = nn.Linear(3 + 2 * 3 * (timing.observed - 1), width)
        self.context = nn.Linear(2 * _CARS_AHEAD, width, bias=False)
        # Training on pairs never reaches these, and must leave them harmless in longer platoons.
        nn.init.zeros_(self.context.weight)
        self.output = nn.Linear(width, 2 + MEMORIES + traits)

    def forward(self, batch: PlatoonBatch, situation: Tensor, dropout: bool = False) -> Code:
        """`situation` is [platoons, followers, 3]: gap, speed and closing speed, scaled."""
        motion = self._motion(batch)
        ahead = [
            nn.functional.pad(situation[..., ::2], (0, 0, rank, 0))[:, :-rank]
            for rank in range(1, _CARS_AHEAD + 1)
        ]
        hidden = self.own(torch.cat([situation, motion[:, 1:], motion[:, :-1]], 2))
        hidden = nn.functional.silu(hidden + self.context(torch.cat(ahead, 2)))
        if dropout:
            hidden = hidden * shares.dropout_mask(hidden.shape, _DROPOUT, hidden, "scenes")
        code = self.output(hidden).flatten(0, 1)
        return Code(*code.tensor_split([2, 2 + MEMORIES], 1))

    def _motion(self, batch: PlatoonBatch) -> Tensor:
        """[platoons, cars, features]: each departure from a steady speed, and its jitter."""
        history, timing = batch.history[..., 0], self.timing
        age = timing.dt * torch.arange(timing.observed - 1, -1, -1).to(history)
        departure = history - history[..., -1:] + age * last_velocity(batch.history, timing)
        surge, bend = departure.diff() / timing.dt, departure.diff(n=2)
        # Each is linear in the first, but too faint in it to be learnt. Glitches saturate.
        views = [departure[..., :-1] / 0.5, surge / 2, bend / timing.dt**2 / 4]
        # The jitter tells how far the last few steps can be trusted.
        jitter = bend.square().sum(-1, keepdim=True) / timing.observed
        return torch.cat([2 * torch.cat(views, 2).tanh(), (jitter + 1e-4).log() / 3 + 2], 2)
