"""A simulation's steps, and which of them are kept."""

import math
from dataclasses import dataclass

import numpy as np

from pineugode.data.tracks import Floats, Integers
from pineugode.memory import expect_room
from pineugode.ops import Solver
from pineugode.simulation import limits


@dataclass(frozen=True)
class Clock:
    solver: Solver
    steps: int
    stride: int  # steps from one kept sample to the next

    @classmethod
    def of(cls, solver: Solver, duration: float, every: float, agents: int) -> "Clock":
        """Refuses a job that is too large, before anything is allocated."""
        steps = math.floor(duration / solver.step + 1e-6)
        if steps == 0:
            raise ValueError(f"{duration:g} s is shorter than one step of {solver.step:g} s")
        stride = min(max(1, round(every / solver.step)), steps)
        limits.expect_at_most("steps", steps, limits.MAX_STEPS, "shorten the duration")
        remedy = "take fewer agents or a shorter duration"
        limits.expect_at_most("steps of all agents", steps * agents, limits.MAX_AGENT_STEPS, remedy)
        rows = (steps // stride + 1) * agents
        limits.expect_at_most(
            "rows of output", rows, limits.MAX_ROWS, f"raise `every`, or {remedy}"
        )
        expect_room(limits.ROW_BYTES * rows, "the simulation", f"raise `every`, or {remedy}")
        return cls(solver, steps, stride)

    @property
    def step(self) -> float:
        return self.solver.step

    @property
    def samples(self) -> int:
        return self.steps // self.stride + 1

    def seconds(self, steps: int) -> float:
        return round(float(steps * self.step), 9)

    def times(self) -> Floats:
        """Of the kept samples."""
        return (self.step * self.stride * np.arange(self.samples, dtype=np.float64)).round(9)

    def kept(self, first: int, count: int) -> tuple[Integers, Integers]:
        """Which of `count` steps from `first` on are kept, and as which samples."""
        rows = np.arange(-first % self.stride, count, self.stride)
        return rows, (first + rows) // self.stride

    def summary(self) -> dict[str, object]:
        return {
            "duration": self.seconds(self.steps),
            "method": self.solver.method,
            "step": self.step,
            "every": self.seconds(self.stride),
        }

    def expect_finite(self, first: int, velocities: Floats) -> None:
        """Of [steps, agents, dimensions], from step `first` on. A runaway counts as infinite."""
        is_finite = (abs(velocities) < limits.RUNAWAY_SPEED).all((1, 2))
        if not is_finite.all():
            when = self.seconds(first + int(is_finite.argmin()))
            raise ValueError(
                f"at {when:g} s a speed is not finite, or beyond {limits.RUNAWAY_SPEED:,} m/s: the "
                "law is undefined there or runs away, or the step is too long for it"
            )


def own_solver(solver: Solver, step: float | None) -> Solver:
    """A network has learnt to make up for its solver's error, so it keeps that solver."""
    if step is not None and not math.isclose(step, solver.step):
        raise ValueError(f"this network runs only at the step of its training, {solver.step:g} s")
    return solver
