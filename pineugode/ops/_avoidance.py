"""How the agents of a steered rollout keep clear of each other and of walls."""

import math
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Avoidance:
    """The distances that `steered_rollout` keeps, and how soon.

    Attributes:
        distance: Between two agents' centres, in m. Zero switches dodging off.
        wall_distance: From an agent's centre to a wall, in m.
        look_ahead: How long before a close pass two agents start to dodge, in s.
        response: The time in which an overlap is undone, in s. A fixed-step solver's step takes
            its place if that is longer, since such a step would overshoot through a wall.
    """

    distance: float = 0.3
    wall_distance: float = 0.15
    look_ahead: float = 0.8
    response: float = 0.4

    def __post_init__(self) -> None:
        _expect_at_least("distance", self.distance, 0)
        # An agent that reached a wall's line would no longer know its side.
        _expect_at_least("wall_distance", self.wall_distance, 0.01)
        _expect_at_least("look_ahead", self.look_ahead, 0)
        _expect_at_least("response", self.response, 0.001)


def _expect_at_least(name: str, value: float, least: float) -> None:
    if isinstance(value, Tensor) or not least <= value < math.inf:
        raise ValueError(f"{name} must be a finite Python number, {least} or more, not {value!r}")


DEFAULT_AVOIDANCE = Avoidance()
