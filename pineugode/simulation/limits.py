"""The range of each setting, and the size of a job."""

import numbers
import reprlib
from typing import Any

MAX_STEPS = 1_000_000
MAX_AGENT_STEPS = 200_000_000
MAX_ROWS = 10_000_000
ROW_BYTES = 50  # of the samples, and of the copies that measuring them takes
MAX_PAIR_STEPS = 20_000_000_000
MAX_WALLS = 10_000
MAX_SCENE_WIDTH = 10_000.0  # m, over which float32 still resolves a millimetre
MAX_COORDINATE = 1e12  # m, at which float64 does
RUNAWAY_SPEED = 1000  # m/s

RANGES = {
    "duration": (0.001, 1e6),
    "step": (0.0001, 2),
    "every": (0.0001, 1e6),
    "cars": (1, 100_000),
    "car_length": (0, 100),
    "speed": (0, 100),
    "gap": (0.01, 10_000),
    "ring_length": (1, 1e8),
    "disturbance": (0, 100),
    "top_speed": (0.1, 70),
    "desired_speed": (0, 20),
    "tau": (0.01, 1000),
    "A_wall": (0, 10_000),
    "B_wall": (0.01, 10),
}


def checked(name: str, value: Any, label: str | None = None) -> float:
    low, high = RANGES[name]
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        span = f"from {low:g} to {high:,.0f}"
        raise ValueError(f"{label or name} must be a number {span}, not {reprlib.repr(value)}")
    return float(value)


def expect_at_most(what: str, count: int, limit: int, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"that makes {count:,} {what}, and the limit is {limit:,}; {remedy}")
