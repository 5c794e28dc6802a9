"""How a rollout is integrated, and where its steps fall."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from pineugode.ops._checks import expect_positive

Times = Sequence[float] | Tensor

STAGES = {"euler": 1, "rk4": 4}
ADAPTIVE_METHODS = ("dopri5", "dopri8", "bosh3", "fehlberg2", "adaptive_heun")
MAX_STEPS = 10_000_000
MAX_ADAPTIVE_STEPS = 100_000  # from one output to the next
# As a share of one step: rounding in float32 times must not add a step.
TIME_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Solver:
    """How to integrate.

    Attributes:
        method: ``"euler"`` or ``"rk4"`` (the classical rule), which run fused, or one of
            torchdiffeq's adaptive methods, such as ``"dopri5"``.
        step: The longest fixed step, in seconds. The time between two outputs is cut into the
            fewest equal steps that are no longer than this.
        adjoint: Take gradients by torchdiffeq's continuous adjoint. The default is the exact
            gradient of the discrete steps.
        rtol, atol: Tolerances of the adaptive methods.
    """

    method: str = "rk4"
    step: float = 0.1
    adjoint: bool = False
    rtol: float = 1e-5
    atol: float = 1e-6

    def __post_init__(self) -> None:
        if self.method not in STAGES and self.method not in ADAPTIVE_METHODS:
            methods = ", ".join((*STAGES, *ADAPTIVE_METHODS))
            raise ValueError(f"unknown method {self.method!r}; choose from {methods}")
        expect_positive("step", self.step)
        if not (self.rtol >= 0 and self.atol >= 0 and self.rtol + self.atol > 0):
            raise ValueError("rtol and atol must be zero or more, and not both zero")

    @property
    def obstacle(self) -> str | None:
        """Why the kernels cannot run this solver, if so."""
        if self.method not in STAGES:
            return f"{self.method} is adaptive and runs through torchdiffeq"
        return "the continuous adjoint runs through torchdiffeq" if self.adjoint else None


DEFAULT_SOLVER = Solver()


def expect_constant(times: Times) -> None:
    if isinstance(times, Tensor) and times.requires_grad:
        raise ValueError("there is no gradient for the output times; detach them")


def checked_times(times: Times) -> list[float]:
    expect_constant(times)
    values = times.tolist() if hasattr(times, "tolist") else list(times)
    if not isinstance(values, list) or not values or isinstance(values[0], list):
        raise ValueError("times must be a flat sequence with at least one output time")
    increasing = all(values[k] < values[k + 1] for k in range(len(values) - 1))
    if not (increasing and values[0] >= 0 and values[-1] < math.inf):
        raise ValueError("times must be finite, start at 0 or later, and increase strictly")
    return values


def steps_before(times: list[float], step: float) -> list[int]:
    """How many equal steps lead to each output time from the one before it, or from 0."""
    if times[-1] / step > MAX_STEPS:
        raise ValueError(f"{times[-1]} s at a step of {step} s is more than {MAX_STEPS:,} steps")
    spans = [end - start for start, end in zip([0.0, *times[:-1]], times, strict=True)]
    return [max(1, math.ceil(span / step - TIME_TOLERANCE)) if span else 0 for span in spans]
