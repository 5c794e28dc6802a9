"""Where each walker may mean to go: velocities over the horizon, in its heading frame."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import silu

from pineugode.data import Timing
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.encoder import Code

LEAST_SPREAD = 0.005  # m
_MODE_WIDTH, _JOINT_WIDTH, _PARTS, _CUE = 96, 48, 16, 8


class Options(NamedTuple):
    velocities: Tensor  # [agents, options, horizon, 2], in m/s
    logits: Tensor  # [agents, options]


class Intents(nn.Module):
    """Velocities are linear between a few knots, so no path can jump to a lucky end point."""

    def __init__(self, timing: Timing, config: CrowdConfig) -> None:
        super().__init__()
        width, modes, knots = config.encoder_width, config.modes, config.knots
        self.timing, self.knots = timing, knots
        self.guess_head = nn.Linear(width, 2 * knots)
        self.leaning = nn.Linear(width, 2 * _MODE_WIDTH)
        self.mode_codes = nn.Parameter(0.7 * torch.randn(2, modes, _MODE_WIDTH))
        self.mode_head = nn.Linear(_MODE_WIDTH, 2 * knots)
        fan = torch.randn(modes, 1, 2) * torch.linspace(0.05, 0.15, knots)[:, None]
        self.anchors = nn.Parameter(fan.flatten(1))
        self.chance_head = nn.Linear(width, 2 * modes)
        self.spread_head = nn.Linear(width, 2 * timing.horizon)
        self.log_tail = nn.Parameter(torch.ones(()))
        self.cues = nn.Parameter(torch.randn(_PARTS, modes, _CUE))
        self.stance = nn.Linear(width + 5, _JOINT_WIDTH)
        self.gain = nn.Linear(_JOINT_WIDTH, _JOINT_WIDTH + 1)
        self.cue = nn.Linear(_CUE, _JOINT_WIDTH)
        self.joint_head = nn.Linear(_JOINT_WIDTH, 2 * knots)
        # Training starts close to constant velocity, with the modes fanned out around it.
        with torch.no_grad():
            for head in (self.guess_head, self.mode_head, self.spread_head, self.joint_head):
                head.weight *= 0.1
                head.bias.zero_()

    def guess(self, code: Code) -> Tensor:
        """[agents, 1, horizon, 2]: the one velocity that errs least."""
        change = code.has_moved[:, None] * self.guess_head(code.features)
        return code.velocity[:, None, None] + self._smooth(code, change)

    def modes(self, code: Code, guess: Tensor) -> Options:
        """Each walker's own alternatives."""
        logits = self.chance_head(code.features).chunk(2, 1)[0]
        shift, gain = self.leaning(code.features)[:, None].chunk(2, 2)
        hidden = silu(torch.addcmul(shift + self.mode_codes[0], gain, self.mode_codes[1]))
        return Options(guess + self._smooth(code, self.anchors + self.mode_head(hidden)), logits)

    def scenes(self, code: Code, guess: Tensor) -> Options:
        """Alternatives for each scene as a whole. Its walkers share their logits.

        The least predictable walkers get cues of their own, so that they vary independently.
        Companions blend their cues, and so vary together.
        """
        doubt = self.spread(code).detach().mean((1, 2)) * torch.where(code.is_whole, 1, 0.01)
        rank = _rank_in_scene(doubt, code.scene)
        total, power = scene_sum(torch.stack([doubt, doubt.square()], 1), code.scene).T
        share, crowding = doubt / total, (power / total.square()).clamp(min=0.02)
        standing = [2 * share.sqrt(), 2 * doubt / power.sqrt(), 2 * crowding, -crowding.log()]
        standing.append(rank.clamp(max=50).to(doubt).log1p())
        stance = self.stance(torch.cat([code.features, torch.stack(standing, 1)], 1))

        parts = nn.functional.one_hot(rank % _PARTS, _PARTS).to(doubt)
        parts = parts + (code.affinity[..., None] * parts[code.neighbours]).sum(1)
        cues = torch.einsum("ap,pmc->amc", parts / parts.norm(dim=1, keepdim=True), self.cues)
        size, gain = self.gain(silu(stance))[:, None].split([1, _JOINT_WIDTH], 2)
        change = self.joint_head(silu(stance[:, None] + (1 + gain) * self.cue(cues)))
        votes = share[:, None] * self.chance_head(code.features).chunk(2, 1)[1]
        velocities = guess + self._smooth(code, 2 * size.sigmoid() * change)
        return Options(velocities, scene_sum(votes, code.scene))

    def spread(self, code: Code) -> Tensor:
        """[agents, horizon, 2]: the scales, along and across, of the guess's error, in m.

        The error is a bivariate Student t with `tail` degrees of freedom.
        """
        times = code.pace.new_tensor(self.timing.forecast_times)[:, None]
        rates = self.spread_head(code.features).unflatten(1, (-1, 2)).clamp(max=10).exp()
        return LEAST_SPREAD + 0.1 * code.pace[:, None, None] * times * rates

    @property
    def tail(self) -> Tensor:
        return self.log_tail.exp()

    def _smooth(self, code: Code, at_knots: Tensor) -> Tensor:
        """From [agents, ...] in units of the pace to [agents, options, horizon, 2] in m/s."""
        basis = at_knots.new_tensor(_between_knots(self.timing.horizon, self.knots))
        scaled = code.pace[:, None] * at_knots.flatten(1)
        return (scaled.unflatten(1, (-1, len(basis))) @ basis).unflatten(2, (-1, 2))


@cache
def _between_knots(horizon: int, count: int) -> NDArray[np.floating]:
    """From (x, y) at each knot to (x, y) at each step. Knots lie closest where most is known."""
    share = np.linspace(0, 1, count)
    knots = (horizon**share + 1 + (horizon - 1) * share) / 2
    hats = [np.interp(np.arange(1, horizon + 1), knots, hat) for hat in np.eye(count)]
    return np.kron(hats, np.eye(2))


def scene_sum(values: Tensor, scene: Tensor) -> Tensor:
    """For each agent, the sum of the rows of its scene."""
    return torch.zeros_like(values).index_add(0, scene, values).index_select(0, scene)


def _rank_in_scene(values: Tensor, scene: Tensor) -> Tensor:
    """0 for the largest value of each scene, 1 for the next, and so on."""
    order = values.argsort(descending=True, stable=True)
    order = order[scene[order].argsort(stable=True)]
    return order.argsort() - torch.searchsorted(scene, scene)
