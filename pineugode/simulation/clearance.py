"""How close walkers come to each other and to walls."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from pineugode.data.tracks import Floats, Integers
from pineugode.evaluation.collisions import COLLISION_DISTANCE

_PAIRS_AT_ONCE = 100_000


class Clearance:
    """Each walker's closest approaches so far."""

    def __init__(self, walkers: int, walls: Floats) -> None:
        self._walls = _complex(walls)
        self._to_walker, self._to_wall = np.full((2, walkers), np.inf)
        self._has_crossed = np.zeros(walkers, bool)

    def watch(self, who: Integers, path: Floats) -> None:
        """`path` is [steps, walkers, 2], and begins where the last one ended."""
        nearest = [KDTree(places).query(places, k=2)[0][:, 1] for places in path]
        self._to_walker[who] = np.minimum(self._to_walker[who], np.min(nearest, 0))
        if len(self._walls):
            block = max(1, _PAIRS_AT_ONCE // len(self._walls))
            for first in range(0, len(who), block):
                self._watch_walls(who[first : first + block], path[:, first : first + block])

    def summary(self) -> dict[str, Any]:
        to_walker, to_wall = float(self._to_walker.min()), float(self._to_wall.min())
        return {
            "collisions": int((self._to_walker < COLLISION_DISTANCE).sum()),
            "collision_distance": COLLISION_DISTANCE,
            "smallest_distance": to_walker if to_walker < np.inf else None,
            "smallest_wall_distance": to_wall if to_wall < np.inf else None,
            "through_walls": int(self._has_crossed.sum()),
        }

    def _watch_walls(self, who: Integers, path: Floats) -> None:
        track = _complex(path)
        at_start = _distance(track[0, :, None], self._walls)
        # Only these pairs can cross or set a record.
        reach = abs(track - track[0]).max(0)[:, None] + min(self._to_wall.min(), at_start.min())
        walker, wall = np.nonzero(at_start <= reach)
        track, walls = track[:, walker], self._walls[wall]
        np.minimum.at(self._to_wall, who[walker], _distance(track, walls).min(0))
        side = _cross(walls[:, 1] - walls[:, 0], track - walls[:, 0]) > 0
        first, second = (_cross(np.diff(track, axis=0), end - track[:-1]) for end in walls.T)
        crosses = ((side[:-1] != side[1:]) & (first * second <= 0)).any(0)
        self._has_crossed[who[walker[crosses]]] = True
        self._to_wall[who[walker[crosses]]] = 0


def _complex(points: Floats) -> Any:
    return points[..., 0] + 1j * points[..., 1]


def _cross(a: Any, b: Any) -> Floats:
    return (a.conj() * b).imag


def _distance(points: Any, walls: Any) -> Floats:
    along, offset = walls[:, 1] - walls[:, 0], points - walls[:, 0]
    share = (along.conj() * offset).real / (abs(along) ** 2 + 1e-12)
    return abs(offset - share.clip(0, 1) * along)
