"""The crowd model's observation loss. Of several futures, only the closest to the truth learns."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pineugode.data.history import is_seen
from pineugode.models import shares
from pineugode.models.crowd.dynamics import Dynamics, Role, Worlds
from pineugode.models.crowd.encoder import Code
from pineugode.models.crowd.intents import Doubt, Intents
from pineugode.models.crowd.layout import into_frame
from pineugode.models.direction import direction_errors

FINAL_WEIGHT, JOINT_WEIGHT, LIKELIHOOD_WEIGHT = 0.8, 0.4, 0.02
SHORT_WEIGHT = 0.3  # of a walker whose history has gaps
PLANNED_SCENES = 0.25
# At first, futures that are within about this much of the closest learn too, in m.
SOFTNESS, SOFT_UNTIL = 0.2, 0.6


class _Distance(torch.autograd.Function):
    """From paths [steps, 2, ...] to a target's. Autograd would pass over them five more times."""

    @staticmethod
    def forward(ctx: Any, paths: Tensor, target: Tensor) -> Tensor:
        miss = paths - target
        x, y = miss.unbind(1)
        distance = (x * x).addcmul_(y, y).add_(1e-6).sqrt_()
        ctx.save_for_backward(miss, distance)
        return distance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        miss, distance = ctx.saved_tensors
        pull = miss * (grad / distance)[:, None]
        return pull, -pull if ctx.needs_input_grad[1] else None


class _Truth:
    """The recorded futures as displacements in the heading frames, and how much each counts."""

    def __init__(self, code: Code, positions: Tensor, scenes: int) -> None:
        self._code, seen = code, is_seen(positions).T.contiguous().to(positions)
        self.path = self.local(positions.nan_to_num()[None])
        count = seen.sum(0)
        self.is_whole = count == len(seen)
        self._steps = (seen / count.clamp(min=1))[:, None]
        self._last = (seen * (seen.cumsum(0) == count))[:, None]
        weight = count / len(seen) * torch.where(code.is_whole, 1, SHORT_WEIGHT)
        self.weight = weight / shares.normaliser(weight.sum())
        # [agents, scenes]
        self.members = (code.scene[:, None] == torch.arange(scenes, device=seen.device)).to(seen)
        in_scene = torch.where(self.is_whole & code.is_whole, 1, 0.05 * weight)
        total = in_scene @ self.members
        self.shares = self.members * in_scene[:, None] / total.clamp(min=1e-6)
        size = total.minimum(total.sqrt())
        self.scene_weight = size / shares.normaliser(size.sum())

    def local(self, positions: Tensor) -> Tensor:
        """From [options, agents, horizon, 2] to [horizon, 2, options, agents]."""
        moved = positions.permute(2, 3, 0, 1).contiguous() - self._code.position.T[:, None]
        return into_frame(moved, self._code.heading)

    def errors(self, paths: Tensor) -> Tensor:
        """[2, options, agents]: the mean and the last distance, over the seen steps."""
        distance = _Distance.apply(paths, self.path)
        return torch.stack([(distance * self._steps).sum(0), (distance * self._last).sum(0)])

    def turns(self, paths: Tensor) -> Tensor:
        """[options, agents]: the mean angle to the true steps."""
        moves, true_moves = (
            path.diff(dim=0, prepend=0 * path[:1]).movedim(1, -1) for path in (paths, self.path)
        )
        unbroken = (self._steps > 0).cumprod(0)
        return (direction_errors(moves, true_moves) * self._steps * unbroken).sum(0)

    def surprise(self, guess: Tensor, spread: Tensor, tail: Tensor) -> Tensor:
        """Each agent's negative log-likelihood under Student's t, up to a constant."""
        scaled = (self.path[:, :, 0] - guess) / spread
        steps = spread.log().sum(1) + (1 + tail / 2) * ((scaled * scaled).sum(1) / tail).log1p()
        return (steps * self._steps[:, 0]).sum(0)


def crowd_loss(
    code: Code,
    intents: Intents,
    dynamics: Dynamics,
    positions: Tensor,
    sizes: list[int],
    done: float,
    direction: float,
) -> Tensor:
    """Three worlds of each scene run through the ODE: the guess, one mode and the best joint one.

    The other futures are judged by their intents, which need no rollout. `done` is the share
    of training that has passed.
    """
    truth, dt = _Truth(code, positions, len(sizes)), intents.timing.dt
    guess, spread, (logits, votes) = intents.guess(code), intents.spread(code), intents.logits(code)
    doubt, modes = Doubt.of(code, spread), len(logits)
    options = torch.cat([guess, intents.modes(code, guess), intents.scenes(code, guess, doubt)], 2)
    paths = intents.paths(options)
    errors = truth.errors(paths)
    with torch.no_grad():
        someone = _one_of_each_scene(code.scene, truth.is_whole, sizes)
        _, of_modes, of_scenes = errors[0].split([1, modes, modes])
        mode, joint = of_modes[:, someone].argmin(0), (of_scenes @ truth.shares).argmin(0)
        chosen = torch.stack([0 * mode, 1 + mode, 1 + modes + joint])[:, code.scene]

    taken = options.gather(2, chosen.expand(*options.shape[:2], -1, -1))
    worlds = Worlds.of(code, intents.velocities(taken), [Role.GUESS, Role.MODE, Role.JOINT])
    # Now and then a walker's true path is given, so that the field learns how others react to it.
    is_planned = torch.zeros_like(worlds.roles, dtype=torch.bool)
    draw = shares.noise(torch.rand, len(sizes), device=someone.device, of="scenes")
    is_planned[0, someone] = truth.is_whole[someone] & (draw < PLANNED_SCENES)
    plans = positions.diff(dim=1, prepend=code.position[:, None]).nan_to_num() / dt
    rolled = truth.local(dynamics(code, worlds.with_plan(is_planned, plans), sizes))

    errors = errors.scatter(1, chosen.expand(2, -1, -1), truth.errors(rolled)) / intents.scale
    of_guess, mean, of_scenes, _, last, _ = errors.flatten(0, 1).split([1, modes, modes] * 2)
    of_scenes = of_scenes @ truth.shares
    softness = SOFTNESS * max(0, 1 - done / SOFT_UNTIL) ** 2 + 1e-4
    surprise = truth.surprise(rolled.detach()[:, :, 0], spread, intents.tail) * ~is_planned[0]
    each_agent = (
        of_guess.squeeze(0)
        + _closest(mean, softness)
        + FINAL_WEIGHT * _closest(last, 2 * softness)
        + LIKELIHOOD_WEIGHT * (surprise - _log_chance_of_closest(logits, mean))
    )
    if direction:
        closest = 1 + mean.argmin(0).expand(*paths.shape[:2], 1, -1)
        pulled = torch.cat([rolled[:, :, :1], paths.gather(2, closest)], 2)
        each_agent = each_agent + direction * truth.turns(pulled).sum(0)
    each_scene = JOINT_WEIGHT * _closest(of_scenes, softness / 3) - LIKELIHOOD_WEIGHT * (
        _log_chance_of_closest((doubt.share * votes) @ truth.members, of_scenes)
    )
    return truth.weight @ each_agent + truth.scene_weight @ each_scene


def _closest(errors: Tensor, softness: float) -> Tensor:
    return ((errors.detach() / -softness).softmax(0) * errors).sum(0)


def _log_chance_of_closest(logits: Tensor, errors: Tensor) -> Tensor:
    return logits.log_softmax(0).gather(0, errors.detach().min(0, keepdim=True).indices).squeeze(0)


def _one_of_each_scene(scene: Tensor, is_preferred: Tensor, sizes: list[int]) -> Tensor:
    draw = shares.noise(torch.rand, len(scene), device=scene.device)
    order = (4 * scene + 2 * is_preferred + draw).argsort()
    return order[scene.new_tensor(sizes).cumsum(0) - 1]
