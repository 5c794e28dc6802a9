"""Platoons, from a table that says which car is behind which at each step."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pineugode.data.tracks import Floats, Integers, Tracks

NOBODY = -1


class Platoon(Tracks):
    """Cars counted from the front. Where k and k + 1 are both seen, k + 1 is directly behind k.

    Attributes:
        names: What the source calls each car.
    """

    def __init__(
        self, agent: Integers, step: Integers, position: Floats, names: Mapping[int, str]
    ) -> None:
        super().__init__(agent, step, position)
        self.names = dict(names)

    def where(self, keep: NDArray[np.bool_]) -> "Platoon":
        return Platoon(self.agent[keep], self.step[keep], self.position[keep], self.names)


class Line(NamedTuple):
    """A platoon's share of a table."""

    cars: list[int]  # from the front
    rows: Integers
    rank: Integers  # of each row's car


class _Episode(NamedTuple):
    """One car behind another, from step `start` to before `stop`."""

    leader: int
    follower: int
    start: int
    stop: int
    leader_row: int
    follower_row: int


def line_up(car: Integers, step: Integers, ahead: Integers, lane: Integers) -> list[Line]:
    """Put each row that has a car ahead into one platoon as a follower, and into no second one.

    Args:
        car: [rows], sorted.
        step: [rows], rising within each car.
        ahead: [rows] the row of the car ahead at that step, or NOBODY.
        lane: [rows]; following ends where this changes.
    """
    follows = ahead != NOBODY
    goes_on = (np.diff(car) == 0) & (np.diff(step) == 1) & (np.diff(lane) == 0)
    goes_on &= follows[:-1] & follows[1:] & (np.diff(car[ahead]) == 0)
    first = np.flatnonzero(follows & ~np.r_[False, goes_on])
    last = np.flatnonzero(follows & ~np.r_[goes_on, False])
    fields = [car[ahead[first]], car[first], step[first], step[last] + 1, ahead[first], first]
    episodes = [_Episode(*values) for values in np.stack(fields, 1).tolist()]
    chains = sorted(_chains(episodes), key=lambda chain: (chain[0].leader, chain[0].start))
    return [_line(chain) for chain in chains]


def _chains(episodes: list[_Episode]) -> Iterator[list[_Episode]]:
    """Grow each chain from the longest episode that is left, backwards and then forwards."""
    free = set(episodes)
    led_by, driven_by = defaultdict(list), defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.start):
        led_by[episode.leader].append(episode)
        driven_by[episode.follower].append(episode)
    for seed in sorted(episodes, key=lambda episode: episode.start - episode.stop):
        if seed not in free:
            continue
        free.remove(seed)
        chain, cars, span = [seed], {seed.leader, seed.follower}, (seed.start, seed.stop)
        for backwards in (True, False):
            while True:
                end = chain[-1]
                near = led_by[end.follower] if backwards else driven_by[end.leader]
                near = [
                    e for e in _during(end, near) if e in free and {e.leader, e.follower} - cars
                ]
                if (joined := _best_fit(near, end, span)) is None:
                    break
                free.remove(joined)
                chain.append(joined)
                cars |= {joined.leader, joined.follower}
                span = (min(span[0], joined.start), max(span[1], joined.stop))
            chain.reverse()
        yield chain


def _during(end: _Episode, episodes: list[_Episode]) -> list[_Episode]:
    """Those that share time with `end`. One car's episodes in one role never overlap."""
    first = bisect_right(episodes, end.start, key=lambda episode: episode.stop)
    return episodes[first : bisect_left(episodes, end.stop, key=lambda episode: episode.start)]


def _best_fit(near: Sequence[_Episode], end: _Episode, span: tuple[int, int]) -> _Episode | None:
    """The episode that shares most time with a chain's `end`, and no other time with the chain.

    The cars that are seen at any one step are then an unbroken line.
    """

    def shared(episode: _Episode, start: int, stop: int) -> int:
        return min(episode.stop, stop) - max(episode.start, start)

    fitting = [e for e in near if shared(e, end.start, end.stop) == shared(e, *span)]
    return max(fitting, key=lambda episode: shared(episode, *span), default=None)


def _line(chain: list[_Episode]) -> Line:
    begins = np.array([(e.leader_row, e.follower_row) for e in chain])
    ends = begins + np.array([[e.stop - e.start] for e in chain])
    # A car has the rows in which it leads and those in which it follows.
    begin = np.minimum(np.r_[begins[:, 0], begins[-1, 1]], np.r_[begins[0, 0], begins[:, 1]])
    end = np.maximum(np.r_[ends[:, 0], ends[-1, 1]], np.r_[ends[0, 0], ends[:, 1]])
    rows = np.concatenate([np.arange(*own) for own in zip(begin, end, strict=True)])
    cars = [chain[0].leader, *(episode.follower for episode in chain)]
    return Line(cars, rows, np.repeat(np.arange(len(cars)), end - begin))


def positions_from_spacings(
    rank: Integers, step: Integers, speed: Floats, spacing: Floats, dt: float
) -> Floats:
    """[rows] positions of one line that keep each car's `spacing` to the one ahead exactly.

    That leaves one motion common to all cars, which is fitted to their speeds by least squares.
    The rows are sorted by rank, then step, as a `Line` has them.
    """
    time = step - step.min()
    behind = pd.Series(np.nan_to_num(spacing)).groupby(time).cumsum().to_numpy()
    same_car = np.diff(rank) == 0
    moves = (dt * (speed[1:] + speed[:-1]) / 2 + np.diff(behind))[same_car]
    before = time[:-1][same_car]
    common = np.r_[0, (np.bincount(before, moves) / np.bincount(before)).cumsum()]
    position: Floats = common[time] - behind
    return position - position[0]
