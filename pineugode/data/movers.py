"""Who moves in recordings, and the customs of scoring them."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["crowd", "platoon"]
CAR_LENGTH = 4.5  # m, where a source gives none


@dataclass(frozen=True)
class Movers:
    """
    Attributes:
        name: Chooses the defaults that depend on how they move. A campus has cyclists too.
        unit: If papers do not score them in metres, "px" or "ft".
        least_observed: If set, a target is scored once it has been seen for so many steps.
    """

    name: Literal["walkers", "campus", "players", "vehicles"]
    unit: str | None = None
    least_observed: int | None = None


WALKERS = Movers("walkers")
