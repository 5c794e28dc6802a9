"""What an engine is asked, and how it fails."""

import keyword
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pineugode.discovery.engines.worker.front import FUNCTIONS

SMALLEST_SIZE = 7  # PySR refuses a lower bound than this


class SearchFailed(RuntimeError):
    """The worker died, raised an error, ran out of time or was closed."""


@dataclass(frozen=True)
class Problem:
    """Find `target` as a function of `inputs`.

    Attributes:
        inputs: [points, variables], in any units and unscaled.
        target: [points].
        names: One for each variable.
        operators: "paper" is + - * / sqrt and at most one power 2, 3 or 4. "wide" has any number
            of powers, and exp, tanh and log too.
        max_size: The most nodes in an expression, as the engine counts them.
        seed: The same problem with the same seed gives the same front.
        effort: Scales the number of iterations.
        timeout: Seconds that the search may take, not counting the worker's start.
    """

    inputs: NDArray[np.float64]
    target: NDArray[np.float64]
    names: tuple[str, ...]
    operators: str
    max_size: int = 20
    seed: int = 0
    effort: float = 1.0
    timeout: float = 120.0

    def __post_init__(self) -> None:
        shapes = np.shape(self.inputs), np.shape(self.target)
        points = np.size(self.target)
        if shapes != ((points, len(self.names)), (points,)) or points < 2 or not self.names:
            raise ValueError(
                f"inputs must be [points, {len(self.names)} names] and target [points], with at "
                f"least two points and one name, not {shapes[0]} and {shapes[1]}"
            )
        if not (np.isfinite(self.inputs).all() and np.isfinite(self.target).all()):
            raise ValueError("inputs and target must be finite")
        for name in self.names:
            taken = keyword.iskeyword(name) or name in FUNCTIONS or self.names.count(name) > 1
            if taken or not name.isidentifier():
                raise ValueError(f"{name!r} cannot name a variable; use an identifier of its own")
        if self.operators not in ("paper", "wide"):
            raise ValueError(f"unknown operators {self.operators!r}; choose from paper, wide")
        if self.max_size < SMALLEST_SIZE:
            raise ValueError(f"max_size must be at least {SMALLEST_SIZE}, not {self.max_size}")
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, but is {self.seed}")
        if not (0 < self.effort < math.inf and self.timeout > 0):
            raise ValueError("effort must be positive and finite, and timeout positive")
