"""Windows of a platoon: consecutive cars in a lane, behind a leader whose future is given."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from pineugode.data.history import last_velocity
from pineugode.data.movers import CAR_LENGTH
from pineugode.data.tracks import Integers, Timing, Tracks, spread


@dataclass(frozen=True)
class PlatoonBatch:
    """Platoons of one size, in metres from each leader's last observed position."""

    history: Tensor  # [platoons, cars, observed, 1], leader first
    leader: Tensor  # [platoons, horizon]

    @property
    def targets(self) -> Tensor:
        """The history of the cars that are forecast, as [followers, observed, 1]."""
        return self.history[:, 1:].flatten(0, 1)

    @property
    def followers(self) -> int:
        return self.history.shape[1] - 1

    @property
    def sizes(self) -> list[int]:
        return [self.followers] * len(self.history)

    def following(self, timing: Timing) -> Tensor:
        """[platoons, followers, 3]: gap, speed and closing speed at the last observed step."""
        position, speed = self.history[:, :, -1], last_velocity(self.history, timing)
        return torch.cat([-position.diff(dim=1) - CAR_LENGTH, speed[:, 1:], speed.diff(dim=1)], 2)

    def initial_state(self, timing: Timing) -> Tensor:
        """[followers, 2]: position and speed."""
        history = self.targets
        return torch.cat([history[:, -1], last_velocity(history, timing)], 1)

    def leader_path(self, timing: Timing, lagging: bool = False) -> Tensor:
        """[1 + horizon, platoons, 2]: position and speed from the last observed step on.

        The leader's future is given, so its speed can be a centred difference. If `lagging`, it is
        a backward difference like the followers'.
        """
        position = torch.cat([self.history[:, 0, :, 0], self.leader], 1).T
        step = torch.arange(timing.observed - 1, len(position), device=position.device)
        reach = max(1, timing.speed_steps // 2)
        back, ahead = (timing.speed_steps, 0) if lagging else (reach, reach)
        before, after = step - back, (step + ahead).clamp(max=len(position) - 1)
        speed = (position[after] - position[before]) / (timing.dt * (after - before)[:, None])
        return torch.stack([position[step], speed], -1)


class PlatoonWindows:
    """Every run of `cars` consecutive cars that are all seen throughout a window.

    Args:
        lanes: In each, the ids count the cars from the front.
        timing: The windows' shape.
        cars: How many cars a window has, with its leader.
        stride: Windows start at the steps that are multiples of this.
    """

    def __init__(
        self, lanes: Sequence[Tracks], timing: Timing, cars: int = 5, stride: int = 10
    ) -> None:
        self.timing, self._lanes = timing, lanes
        self._tracks = Tracks.in_sequence(lanes)
        first_rows = np.cumsum([0, *map(len, lanes)])
        runs = [
            first_row + rows
            for lane, first_row in zip(lanes, first_rows, strict=False)
            for rows in _runs(lane, timing, cars, stride)
        ]
        self._rows = np.concatenate([np.empty((0, cars), np.int64), *runs])

    def __len__(self) -> int:
        return len(self._rows)

    def thinned(self, most: int) -> "PlatoonWindows":
        """At most so many of the windows, evenly spaced."""
        few = copy.copy(self)
        few._rows = self._rows[spread(len(self), most)]
        return few

    def at_every_step(self) -> "PlatoonWindows":
        """The same runs of cars, with a stride of 1."""
        return PlatoonWindows(self._lanes, self.timing, self._rows.shape[1], stride=1)

    def batch(self, windows: Integers, device: str = "cpu") -> tuple[PlatoonBatch, Tensor]:
        """What a forecast may see, and the truth as [followers, horizon, 1]."""
        rows = self._rows[windows]
        origins = self._tracks.position[rows[:, :1], None]
        paths = self._tracks.position[rows[..., None] + self.timing.offsets] - origins
        history, future = torch.tensor(paths, dtype=torch.float32, device=device).split(
            [self.timing.observed, self.timing.horizon], 2
        )
        return PlatoonBatch(history, future[:, 0, :, 0]), future[:, 1:].flatten(0, 1)


def _runs(lane: Tracks, timing: Timing, cars: int, stride: int) -> list[Integers]:
    """For each run of cars, its windows' last observed rows, as [windows, cars]."""
    usable = np.flatnonzero(lane.has_whole_window(timing))
    ids, begins = np.unique(lane.agent[usable], return_index=True)
    rows_of = dict(zip(ids, np.split(usable, begins[1:]), strict=False))
    runs = []
    for leader in ids:
        if all(leader + rank in rows_of for rank in range(cars)):
            rows = [rows_of[leader + rank] for rank in range(cars)]
            steps = reduce(np.intersect1d, (lane.step[own] for own in rows))
            steps = steps[(steps + 1 - timing.observed) % stride == 0]
            runs.append(np.stack([own[np.searchsorted(lane.step[own], steps)] for own in rows], 1))
    return runs
