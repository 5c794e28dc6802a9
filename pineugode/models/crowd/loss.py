"""The crowd model's observation loss. Of several futures, only the closest to the truth learns."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from pineugode import ops
from pineugode.data.history import is_seen
from pineugode.models.crowd.dynamics import Dynamics, Role, Worlds
from pineugode.models.crowd.encoder import Code
from pineugode.models.crowd.intents import Intents, Options

FINAL_WEIGHT, JOINT_WEIGHT, LIKELIHOOD_WEIGHT = 0.8, 0.4, 0.02
SHORT_WEIGHT = 0.3  # of a walker whose history has gaps
PLANNED_SCENES = 0.25
# At first, futures that are within about this much of the closest learn too, in m.
SOFTNESS, SOFT_UNTIL = 0.2, 0.6


class _Truth:
    """The recorded futures as displacements in the heading frames, and how much each counts."""

    def __init__(self, code: Code, positions: Tensor, scenes: int) -> None:
        self._code, self.scenes, seen = code, scenes, is_seen(positions)
        self.path = self.local(positions.nan_to_num())
        self.is_whole = seen.all(1)
        self._steps = seen / seen.sum(1, keepdim=True).clamp(min=1)
        last = (seen.cumsum(1) * seen).argmax(1)
        self._last = one_hot(last, seen.shape[1]) * seen
        weight = seen.float().mean(1) * torch.where(code.is_whole, 1, SHORT_WEIGHT)
        self.weight = weight / weight.sum()
        in_scene = torch.where(self.is_whole & code.is_whole, 1, 0.05 * weight)
        total = self._per_scene(in_scene)
        self._share = in_scene / total[code.scene].clamp(min=1e-6)
        size = total.minimum(total.sqrt())
        self.scene_weight = size / size.sum()

    def local(self, positions: Tensor) -> Tensor:
        code = self._code
        return ops.into_frame(positions - code.position[:, None], code.heading[:, None])

    def errors(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the last distance of [agents, options, horizon, 2], over the seen steps."""
        x, y = (paths - self.path[:, None]).unbind(-1)
        distance = (x * x + y * y + 1e-6).sqrt()
        return (distance * self._steps[:, None]).sum(2), (distance * self._last[:, None]).sum(2)

    def scene_errors(self, paths: Tensor) -> Tensor:
        return self._per_scene(self._share[:, None] * self.errors(paths)[0])

    def surprise(self, guess: Tensor, spread: Tensor, tail: Tensor) -> Tensor:
        """Each agent's negative log-likelihood under Student's t, up to a constant."""
        squared = ((self.path - guess) / spread).square().sum(2)
        steps = spread.log().sum(2) + (1 + tail / 2) * (squared / tail).log1p()
        return (steps * self._steps).sum(1)

    def _per_scene(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.scenes, *values.shape[1:]).index_add(
            0, self._code.scene, values
        )


def crowd_loss(
    code: Code,
    intents: Intents,
    dynamics: Dynamics,
    positions: Tensor,
    sizes: list[int],
    done: float,
) -> Tensor:
    """Three worlds of each scene run through the ODE: the guess, one mode and the best joint one.

    The other futures are judged by their intents, which need no rollout. `done` is the share
    of training that has passed.
    """
    truth, dt = _Truth(code, positions, len(sizes)), intents.timing.dt
    guess = intents.guess(code)
    modes, scenes = intents.modes(code, guess), intents.scenes(code, guess)
    mode_paths, scene_paths = (dt * options.velocities.cumsum(2) for options in (modes, scenes))
    with torch.no_grad():
        someone = _one_of_each_scene(code.scene, truth.is_whole, sizes)
        mode = truth.errors(mode_paths)[0].argmin(1)[someone][code.scene]
        joint = truth.scene_errors(scene_paths).argmin(1)[code.scene]

    chosen = torch.cat([guess, _take(modes, mode), _take(scenes, joint)], 1)
    worlds = Worlds.of(code, chosen, [Role.GUESS, Role.MODE, Role.JOINT])
    # Now and then a walker's true path is given, so that the field learns how others react to it.
    is_planned = torch.zeros_like(worlds.roles, dtype=torch.bool)
    is_drawn = torch.rand(len(sizes)).to(someone.device) < PLANNED_SCENES
    is_planned[0, someone] = truth.is_whole[someone] & is_drawn
    plans = positions.diff(dim=1, prepend=code.position[:, None]).nan_to_num() / dt
    rolled = truth.local(dynamics(code, worlds.with_plan(is_planned, plans), sizes))

    softness = SOFTNESS * max(0, 1 - done / SOFT_UNTIL) ** 2 + 1e-4
    mean, last = truth.errors(_replaced(mode_paths, mode, rolled[1]))
    of_scenes = truth.scene_errors(_replaced(scene_paths, joint, rolled[2]))
    surprise = truth.surprise(rolled[0].detach(), intents.spread(code), intents.tail)
    each_agent = (
        truth.errors(rolled[0, :, None])[0][:, 0]
        + _closest(mean, softness)
        + FINAL_WEIGHT * _closest(last, 2 * softness)
        + LIKELIHOOD_WEIGHT * surprise * ~is_planned[0]
        + LIKELIHOOD_WEIGHT * cross_entropy(modes.logits, mean.argmin(1), reduction="none")
    )
    each_scene = JOINT_WEIGHT * _closest(of_scenes, softness / 3) + LIKELIHOOD_WEIGHT * (
        cross_entropy(scenes.logits[someone], of_scenes.argmin(1), reduction="none")
    )
    return truth.weight @ each_agent + truth.scene_weight @ each_scene


def _closest(errors: Tensor, softness: float) -> Tensor:
    return ((-errors.detach() / softness).softmax(1) * errors).sum(1)


def _one_of_each_scene(scene: Tensor, is_preferred: Tensor, sizes: list[int]) -> Tensor:
    order = (4 * scene + 2 * is_preferred + torch.rand(len(scene)).to(scene.device)).argsort()
    return order[scene.new_tensor(sizes).cumsum(0) - 1]


def _take(options: Options, index: Tensor) -> Tensor:
    return options.velocities.take_along_dim(index[:, None, None, None], 1)


def _replaced(paths: Tensor, index: Tensor, new: Tensor) -> Tensor:
    return paths.scatter(1, index[:, None, None, None].expand_as(new[:, None]), new[:, None])
