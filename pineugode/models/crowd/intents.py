"""Where each walker may mean to go: velocities over the horizon, in its heading frame."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from pineugode.data import Timing
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.encoder import Code
from pineugode.models.crowd.layout import in_parts, linear

LEAST_SPREAD = 0.005  # m
_MODE_WIDTH, _JOINT_WIDTH, _PARTS, _CUE = 96, 48, 16, 8


class Options(NamedTuple):
    velocities: Tensor  # [agents, options, horizon, 2], in m/s
    logits: Tensor  # [agents, options]


class Doubt(NamedTuple):
    """How unpredictable each walker is, among those of its scene."""

    rank: Tensor  # [agents], with 0 for the least predictable
    share: Tensor  # [agents]
    standing: Tensor  # [agents, 5]: the same, as features

    @staticmethod
    def of(code: Code, spread: Tensor) -> "Doubt":
        doubt = spread.detach().mean((0, 1)) * torch.where(code.is_whole, 1, 0.01)
        rank = _rank_in_scene(doubt, code.scene)
        total, power = scene_sum(doubt, code.scene), scene_sum(doubt.square(), code.scene)
        share, crowding = doubt / total, (power / total.square()).clamp(min=0.02)
        standing = [2 * share.sqrt(), 2 * doubt / power.sqrt(), 2 * crowding, -crowding.log()]
        standing.append(rank.clamp(max=50).to(doubt).log1p())
        return Doubt(rank, share, torch.stack(standing, 1))


class Intents(nn.Module):
    """Velocities are linear between a few knots, so no path can jump to a lucky end point.

    An intent is its velocities at the knots, as [knots, 2, options, agents] in m/s.
    """

    def __init__(self, timing: Timing, config: CrowdConfig) -> None:
        super().__init__()
        width, modes, knots = config.encoder_width, config.modes, config.knots
        self.timing, self.knots, self.scale = timing, knots, config.scale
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
        """The one intent that errs least."""
        change = linear(self.guess_head, code.features.T).view(self.knots, 2, 1, len(code.pace))
        return code.velocity[:, None].addcmul(code.has_moved * code.pace, change)

    def modes(self, code: Code, guess: Tensor) -> Tensor:
        """Each walker's own alternatives."""
        codes = pad(self.mode_codes.permute(2, 1, 0), (0, 1), value=1).contiguous()

        def head(features: Tensor) -> Tensor:
            shift, gain = linear(self.leaning, features).chunk(2)
            # First code + gain x second code + shift, as a product for its quicker gradient.
            hidden = codes.bmm(torch.stack([torch.ones_like(gain), gain, shift], 1))
            return linear(self.mode_head, silu(hidden))

        change = in_parts(head, code.features.T) + self.anchors.T[..., None]
        return guess.addcmul(code.pace, change.unflatten(0, (-1, 2)))

    def scenes(self, code: Code, guess: Tensor, doubt: Doubt) -> Tensor:
        """Alternatives for each scene as a whole.

        The least predictable walkers get cues of their own, so that they vary independently.
        Companions blend their cues, and so vary together.
        """
        stance = linear(self.stance, torch.cat([code.features, doubt.standing], 1).T)
        size, gain = linear(self.gain, silu(stance))[:, None].split([1, _JOINT_WIDTH])
        part = doubt.rank % _PARTS
        parts = (part == torch.arange(_PARTS, device=part.device)[:, None]).to(stance)
        parts = parts.scatter_add(0, part.take(code.neighbours), code.affinity)
        parts = parts * (parts * parts).sum(0).rsqrt()
        # The layer is applied before the cues are blended, while they are few.
        table = (self.cue.weight @ self.cues.permute(2, 1, 0).flatten(1)).view(-1, _PARTS)
        bias = self.cue.bias.repeat_interleave(self.cues.shape[1])

        def head(stance: Tensor, gain: Tensor, parts: Tensor) -> Tensor:
            cues = torch.addmm(bias[:, None], table, parts).unflatten(0, (_JOINT_WIDTH, -1))
            return linear(self.joint_head, silu(stance[:, None].addcmul(1 + gain, cues)))

        change = in_parts(head, stance, gain, parts)
        return guess.addcmul(2 * code.pace * size.sigmoid(), change.unflatten(0, (-1, 2)))

    def logits(self, code: Code) -> tuple[Tensor, ...]:
        """Each [modes, agents]: of a walker's own modes, and its votes for its scene's."""
        return linear(self.chance_head, code.features.T).chunk(2)

    def options(self, code: Code, guess: Tensor, joint: bool) -> Options:
        """The modes or, if `joint`, the scenes, whose walkers share their logits."""
        logits, votes = self.logits(code)
        if not joint:
            return Options(self.velocities(self.modes(code, guess)), logits.T.contiguous())
        doubt = Doubt.of(code, self.spread(code))
        velocities = self.velocities(self.scenes(code, guess, doubt))
        return Options(velocities, scene_sum((doubt.share * votes).T.contiguous(), code.scene))

    def velocities(self, intents: Tensor) -> Tensor:
        """[agents, options, horizon, 2], in m/s."""
        return _mixed(_between_knots(self.timing.horizon, self.knots), intents).permute(3, 2, 0, 1)

    def paths(self, intents: Tensor) -> Tensor:
        """[horizon, 2, options, agents]: where they lead from the last position, in m."""
        weights = _between_knots(self.timing.horizon, self.knots)
        return _mixed(self.timing.dt * weights.cumsum(0), intents)

    def spread(self, code: Code) -> Tensor:
        """[horizon, 2, agents]: the scales, along and across, of the guess's error, in m.

        The error is a bivariate Student t with `tail` degrees of freedom.
        """
        times = code.pace.new_tensor(self.timing.forecast_times)[:, None, None]
        rates = linear(self.spread_head, code.features.T).clamp(max=10).exp()
        return LEAST_SPREAD + 0.1 * code.pace * times * rates.unflatten(0, (-1, 2))

    @property
    def tail(self) -> Tensor:
        return self.log_tail.exp()


def _mixed(weights: NDArray[np.floating], intents: Tensor) -> Tensor:
    steps = intents.new_tensor(weights) @ intents.flatten(1)
    return steps.view(len(weights), *intents.shape[1:])


@cache
def _between_knots(horizon: int, count: int) -> NDArray[np.floating]:
    """[horizon, count]: each knot's weight at each step. Knots lie closest where most is known."""
    share = np.linspace(0, 1, count)
    knots = (horizon**share + 1 + (horizon - 1) * share) / 2
    hats = [np.interp(np.arange(1, horizon + 1), knots, hat) for hat in np.eye(count)]
    return np.stack(hats, 1)


def scene_sum(values: Tensor, scene: Tensor) -> Tensor:
    """For each agent, the sum of the rows of its scene."""
    return torch.zeros_like(values).index_add(0, scene, values).index_select(0, scene)


def _rank_in_scene(values: Tensor, scene: Tensor) -> Tensor:
    """0 for the largest value of each scene, 1 for the next, and so on."""
    order = values.argsort(descending=True, stable=True)
    order = order[scene[order].argsort(stable=True)]
    return order.argsort() - torch.searchsorted(scene, scene)
