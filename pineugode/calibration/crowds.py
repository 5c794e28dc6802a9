"""Stretches of a crowd. Each walker's start, pace and goal are fitted along with the law."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from sympy import Expr, Symbol, symbols
from torch import Tensor

from pineugode import ops
from pineugode.calibration.shooting import Blocks
from pineugode.calibration.smoothing import Motion, smoothed
from pineugode.calibration.stretches import Fit, Stretches
from pineugode.data import Tracks
from pineugode.data.tracks import Integers, spread
from pineugode.formulas import PAIR_VARIABLES
from pineugode.formulas.compiling import compiled
from pineugode.ops._social_force import CUTOFF

SECONDS = 6.4
MOST_WALKERS = 48
TAU = Symbol("tau")
# A walker's own unknowns are position, velocity, preferred velocity, and _GOAL_DISTANCE over the
# distance to the goal. A prior on the first six would favour a long tau.
_PRIOR_SPREAD = torch.tensor([20.0] * 6 + [1.0])
_GOAL_DISTANCE = 30.0


class _Scenes(NamedTuple):
    """Of one size."""

    truth: Tensor  # [scenes, walkers, steps, 2]
    smooth: Tensor  # [scenes, walkers, steps, 4]: position and velocity
    cluster: Tensor


class CrowdStretches(Stretches):
    """Evenly spread, without overlap. Only walkers who are seen throughout a stretch take part.

    `work` bounds the sum over the stretches of walkers² x (8 + walkers).
    """

    VARIABLES = symbols(PAIR_VARIABLES)
    HAS_OWN_UNKNOWNS = True

    def __init__(self, recordings: Sequence[Tracks], dt: float, work: float) -> None:
        steps, tracks = round(SECONDS / dt), Tracks.in_sequence(recordings).settled()
        motion = smoothed(tracks, dt)
        self.noise, self._times = motion.noise, [dt * k for k in range(steps + 1)]
        if not (scenes := _first_rows(tracks, motion, steps)):
            raise ValueError(f"no two walkers are seen together for {steps * dt:.1f} s on end")
        cost = np.mean([len(rows) ** 2 * (8 + len(rows)) for rows in scenes])
        by_size = defaultdict(list)
        for k in spread(len(scenes), math.ceil(work / cost)):
            by_size[len(scenes[k])].append(scenes[k])

        self._scenes = []
        for first in map(np.stack, by_size.values()):
            rows = first[..., None] + np.arange(steps + 1)
            origin = tracks.position[first].mean(1)[:, None, None]
            smooth = np.concatenate([motion.position[rows] - origin, motion.velocity[rows]], -1)
            paths = (torch.tensor(x).float() for x in (tracks.position[rows] - origin, smooth))
            truth, states = paths
            self._scenes.append(_Scenes(truth, states, torch.tensor(tracks.step[first[:, 0]])))

    def __len__(self) -> int:
        return sum(len(scenes.truth) for scenes in self._scenes)

    def visited(self) -> Tensor:
        parts = []
        for scenes in self._scenes:
            one, other = torch.combinations(torch.arange(scenes.smooth.shape[1])).T
            relative = (scenes.smooth[:, one] - scenes.smooth[:, other]).reshape(-1, 4)
            distance = relative[:, :2].norm(dim=1)
            closing = -(relative[:, :2] * relative[:, 2:]).sum(1) / distance
            parts.append(torch.stack([distance, closing], 1)[(distance > 0) & (distance < CUTOFF)])
        return torch.cat(parts)

    def blocks(self, template: Expr, constants: tuple[Symbol, ...]) -> list[Blocks]:
        """TAU must be among the constants."""
        program, groups = compiled(template, self.VARIABLES, constants), []
        for truth, smooth, cluster in self._scenes:
            preferred = smooth[..., 2:].median(2).values
            guess = torch.cat([smooth[:, :, 0], preferred, torch.ones_like(preferred[..., :1])], -1)
            stiffness = (self.noise + 1e-3) / _PRIOR_SPREAD.repeat(truth.shape[1])
            rollouts = partial(self._misses, truth, program, constants.index(TAU))
            groups.append(Blocks(rollouts, guess.flatten(1), guess.flatten(1), stiffness, cluster))
        return groups

    @staticmethod
    def desired_speed(fit: Fit) -> float:
        """The median over the walkers, in m/s."""
        own = torch.cat([group.own.reshape(-1, len(_PRIOR_SPREAD)) for group in fit.groups])
        return float(own[:, 4:6].norm(dim=1).median())

    def _misses(
        self, truth: Tensor, program: ops.Program, tau: int, constants: Tensor, own: Tensor
    ) -> Tensor:
        state, preferred, nearness = own.reshape(-1, len(_PRIOR_SPREAD)).split([4, 2, 1], 1)
        pace = preferred.norm(dim=1, keepdim=True)
        way = _GOAL_DISTANCE * preferred / ((pace + 1e-6) * nearness.clamp(min=0.03))
        shared = torch.tensor([constants[tau], 1, 1]).expand(len(pace), 3)  # there are no walls
        path = ops.formula_crowd_rollout(
            *(state, state[:, :2] + way, torch.cat([pace, shared], 1)),
            *(program, constants, self._times),
            sizes=[truth.shape[1]] * (own.shape[0] * own.shape[1]),
            solver=ops.Solver("rk4", 0.25),
        )
        return (path[..., :2].transpose(0, 1).reshape(len(own), *truth.shape) - truth).flatten(2)


def _first_rows(tracks: Tracks, motion: Motion, steps: int) -> list[Integers]:
    """For each stretch, its walkers' rows at its start. Of too many, the most central stay."""
    first = np.flatnonzero(motion.after >= steps)
    first = first[np.argsort(tracks.step[first], kind="stable")]
    scenes, free_from = [], -math.inf
    for rows in np.split(first, np.flatnonzero(np.diff(tracks.step[first])) + 1):
        if len(rows) > 1 and tracks.step[rows[0]] >= free_from:
            free_from, place = tracks.step[rows[0]] + steps, tracks.position[rows]
            central = np.argsort(np.linalg.norm(place - place.mean(0), axis=1), kind="stable")
            scenes.append(rows[central[:MOST_WALKERS]])
    return scenes
