"""Stretches of one car behind another, rolled out from smoothed starts."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from sympy import Expr, Float, Symbol, symbols
from torch import Tensor

from pineugode import ops
from pineugode.calibration.shooting import Blocks
from pineugode.calibration.smoothing import smoothed
from pineugode.calibration.stretches import Fit, Stretches
from pineugode.data import Tracks
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.tracks import Integers, spread
from pineugode.formulas import CAR_VARIABLES
from pineugode.formulas.compiling import compiled
from pineugode.memory import expect_room

# A rollout meets the recording once a second, so many times.
COMPARISONS = 5
# A simulator that steps at the sampling rate moves a car by its old speed, its new one, or their
# mean. This is the share of the new one. Ignoring that shifts IDM's b by 5%.
STEPPINGS = {"continuous": None, "euler": 0.0, "ballistic": 0.5, "semi-implicit": 1.0}
# Recorded drivers gain up to 2% from some stepping by chance, and simulated ones 20% or more.
_STEPPING_GAIN = 0.07
_STEP_BYTES = 112  # two cars' rows, and two copies of their motion


class CarStretches(Stretches):
    """Evenly spread over the recordings, and overlapping if those are short.

    Args:
        recordings: In each, the ids count the cars from the front.
        dt: The time between two samples, in s.
        names: Of the cars of each recording. One name is one driver.
        most: How many stretches to keep, in all or with `per_driver` of each.
    """

    VARIABLES = symbols(CAR_VARIABLES)
    HAS_OWN_UNKNOWNS = False
    stepping = "continuous"

    def __init__(
        self,
        recordings: Sequence[Tracks],
        dt: float,
        names: Sequence[Mapping[int, str]],
        most: int,
        per_driver: bool = False,
    ) -> None:
        # An even number of steps between comparisons puts RK4's midpoints on samples.
        self.dt, self.every = dt, 2 * max(1, round(0.5 / dt))
        steps, tracks = self.every * COMPARISONS, Tracks.in_sequence(recordings)
        motion = smoothed(tracks, dt)
        self.noise, margin = motion.noise, 1 + round(2 * motion.reach)
        lasts = (motion.before >= margin) & (motion.after >= steps + margin)
        ahead = _rows_ahead(recordings)
        first = np.flatnonzero((ahead >= 0) & lasts & lasts[ahead])
        begins = np.diff(first, prepend=-2) > 1
        first = first[(first - first[begins][begins.cumsum() - 1]) % self.every == 0]
        if not len(first):
            raise ValueError(f"no car follows another for {(steps + 2 * margin) * dt:.1f} s on end")
        self.apart = len(first) / COMPARISONS  # how many would fit without overlap

        pairs = zip(recordings, names, strict=True)
        cars = [own[int(car)] for recording, own in pairs for car in np.unique(recording.agent)]
        self.drivers, driver_of_car = np.unique(cars, return_inverse=True)
        driver = driver_of_car[np.unique(tracks.agent, return_inverse=True)[1][first]]
        order = np.argsort(driver, kind="stable")
        lots = np.split(order, np.flatnonzero(np.diff(driver[order])) + 1 if per_driver else [])
        kept = np.concatenate([lot[spread(len(lot), most)] for lot in lots])
        first, self.driver = first[kept], torch.from_numpy(driver[kept])
        self.step = torch.from_numpy(tracks.step[first])

        expect_room(
            _STEP_BYTES * len(first) * steps, "the set of stretches", "calibrate on fewer drivers"
        )
        rows = np.stack([first, ahead[first]])[..., None] + np.arange(steps + 2)
        paths = np.stack([part[rows, 0] for part in motion[:3]])
        paths[0] -= paths[0, :1, :, :1].copy()
        # [position, speed and acceleration; own and ahead; stretches; steps and one more]
        self._paths = torch.tensor(paths, dtype=torch.float32)

    def __len__(self) -> int:
        return len(self.driver)

    def stepped(self, stepping: str) -> Self:
        other = copy.copy(self)
        other.stepping = stepping
        return other

    def as_stepped_for(self, fit: Fit) -> Self:
        """With the stepping that suits a law best, if it does so clearly."""
        errors = {
            name: self.stepped(name).fit(fit.template, fit.constants, iterations=4).error
            * (1 if share is None else 1 + _STEPPING_GAIN)
            for name, share in STEPPINGS.items()
        }
        return self.stepped(min(errors, key=errors.__getitem__))

    def states(self) -> tuple[Tensor, Tensor]:
        """Gap, speed and closing speed as [stretches, steps, 3], and the acceleration there."""
        position, speed, acceleration = self._motion()
        gap = position[1] - position[0] - CAR_LENGTH
        return torch.stack([gap, speed[0], speed[0] - speed[1]], -1), acceleration[0]

    def visited(self) -> Tensor:
        points = self.states()[0][:, :: self.every].flatten(0, 1)
        return points[points[:, 0] > 0]

    def blocks(self, template: Expr, constants: tuple[Symbol, ...]) -> list[Blocks]:
        misses, nothing = self.rollouts(template, constants), torch.zeros(len(self), 0)
        return [Blocks(lambda x, _: misses(x)[None], nothing, nothing, nothing, self._clusters())]

    def rollouts(
        self, template: Expr, constants: tuple[Symbol, ...], chosen: Tensor | slice = slice(None)
    ) -> Callable[[Tensor], Tensor]:
        """From constants, shared or for each chosen stretch, to [chosen, COMPARISONS] misses."""
        position, speed, _ = self._motion(chosen)
        solver, share = ops.Solver("rk4", 2 * self.dt), STEPPINGS[self.stepping]
        # Every stepping is Euler's, in the coordinate x - lead v.
        lead = (share or 0) * self.dt
        if share is not None:
            solver, (gap, _, closing) = ops.Solver("euler", self.dt), self.VARIABLES
            template = template.xreplace({gap: gap - Float(lead) * closing})
        program = compiled(template, self.VARIABLES, constants)
        own, ahead = torch.stack([position - lead * speed, speed], -1)
        state, leader = own[:, 0].contiguous(), ahead.transpose(0, 1).contiguous()
        truth = position[0, :, self.every :: self.every]
        times = [self.dt * self.every * k for k in range(1, COMPARISONS + 1)]
        sizes = [1] * len(state)

        def misses(values: Tensor) -> Tensor:
            path = ops.formula_platoon_rollout(
                *(state, leader, program, values, times),
                leader_step=self.dt,
                sizes=sizes,
                length=CAR_LENGTH,
                solver=solver,
            )
            return (path[..., 0] + lead * path[..., 1]).T - truth

        return misses

    def _clusters(self) -> Tensor:
        """Drivers; or, where they are too few to resample, each one's half minutes."""
        if len(self.driver.unique()) >= 10:
            return self.driver
        return self.driver + len(self.drivers) * (self.step // round(30 / self.dt))

    def _motion(self, chosen: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor, Tensor]:
        """As the stepping had them: differences of positions run ahead of those, or behind."""
        paths = self._paths[:, :, chosen]
        position, speed, acceleration = paths[..., :-1]
        if (share := STEPPINGS[self.stepping]) is not None:
            speed = speed + (0.5 - share) * self.dt * acceleration
            acceleration = acceleration.lerp(paths[2, ..., 1:], 1 - share)
        return position, speed.clamp(min=0), acceleration


def _rows_ahead(recordings: Sequence[Tracks]) -> Integers:
    """For each row of the recordings in sequence, that of the car ahead at that step, or -1."""
    parts, offset = [], 0
    for tracks in recordings:
        order = np.lexsort((tracks.agent, tracks.step))
        follows = (np.diff(tracks.step[order]) == 0) & (np.diff(tracks.agent[order]) == 1)
        parts.append(np.full(len(tracks), -1))
        parts[-1][order[1:][follows]] = offset + order[:-1][follows]
        offset += len(tracks)
    return np.concatenate(parts)
