"""A batch as each agent sees it.

Points of the plane are complex numbers, so that turning is a product; a road is the real axis.
Networks read and write *changes*, [..., agents, steps, 2]: how each step's displacement differs
from the last observed one, in the agent's heading frame and in units of `Scales.change`.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from pineugode.data import Batch, PlatoonBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.models import shares
from pineugode.models.crowd.features import heading_of
from pineugode.models.crowd.loss import SHORT_WEIGHT
from pineugode.models.crowd.neighbours import nearest

FEATURES = 5  # of an agent's step: its change, its displacement, and whether it was seen


class Scales(NamedTuple):
    """Typical lengths in the training data, in m."""

    step: Tensor
    change: Tensor
    spacing: Tensor  # to the nearest other agent

    @property
    def error(self) -> Tensor:
        """The unit of the losses. For walkers it is about the metre that the papers use."""
        return 3 * self.step


class View:
    """
    Attributes:
        track: [agents, observed], complex, in m and without gaps. A platoon's leader is an agent.
        heading: [agents, 1]: unit numbers.
        neighbours: [agents, count]. Where there are too few, the agent itself fills in.
        is_near: [agents, count]: false for the fillers.
        seen: [agents, observed - 1]: 1 for the displacements whose ends were both seen.
    """

    def __init__(
        self, batch: Batch, timing: Timing, scales: Scales, neighbours: int, radius: float
    ) -> None:
        self.scales, self.horizon = scales, timing.horizon
        history = batch.history.flatten(0, -3)
        own, seen = torch.arange(len(history), device=history.device), is_seen(history)
        self.seen = (seen[:, 1:] & seen[:, :-1]).to(history)
        history = filled(history)
        self.track = _points(history)
        self._steady = timing.dt * _points(last_velocity(history, timing))[:, None]
        self._leaders: Tensor | None = None
        if isinstance(batch, PlatoonBatch):
            cars, self.horizon = batch.followers + 1, batch.leader.shape[1]
            self.heading, self._is_leader = torch.ones_like(self._steady), own % cars == 0
            beside = [own - 1 * ~self._is_leader, own + (own % cars < cars - 1)]
            self.neighbours = torch.stack(beside, 1)
            self._leaders = self.changes_to(batch.leader.repeat_interleave(cars, 0)[..., None])
        else:
            angle = heading_of(history)[:, None]
            self.heading = torch.complex(angle.cos(), angle.sin())
            self.neighbours = nearest(history[:, -1], batch.sizes, neighbours, radius)
        self.is_near = self.neighbours != own[:, None]

    def __len__(self) -> int:
        return len(self.track)

    @property
    def on_road(self) -> bool:
        return self._leaders is not None

    @cached_property
    def past(self) -> Tensor:
        """[agents, observed - 1, FEATURES]."""
        return self.features(self._changes(self.track.diff()), self.seen)

    def features(self, changes: Tensor, seen: Tensor | None = None) -> Tensor:
        """[..., agents, steps, FEATURES]."""
        displacements = self._own_steady.add(changes * self.scales.change) / self.scales.step
        both = torch.cat([changes, displacements], -1)
        return (
            pad(both, (0, 1), value=1) if seen is None else torch.cat([both, seen[..., None]], -1)
        )

    def changes_to(self, positions: Tensor) -> Tensor:
        """From every agent's future, [agents, steps, dimensions] in m."""
        return self._changes(_points(positions).diff(prepend=self.track[:, -1:]))

    def moves(self, changes: Tensor) -> Tensor:
        """[..., agents, steps], complex: the displacements in the batch's frame, in m."""
        change = torch.view_as_complex(changes.contiguous())
        return self._steady + change * (self.scales.change * self.heading)

    def positions(self, changes: Tensor) -> Tensor:
        """[..., targets, steps, dimensions], in m."""
        path = torch.view_as_real(self.track[:, -1:] + self.moves(changes).cumsum(-1))
        return path[..., ~self._is_leader, :, :1] if self.on_road else path

    def for_all_agents(self, positions: Tensor) -> Tensor:
        """The targets' [targets, steps, dimensions], with rows of NaN for the leaders."""
        if not self.on_road:
            return positions
        whole = positions.new_full((len(self), *positions.shape[1:]), torch.nan)
        return whole.index_put((~self._is_leader,), positions)

    def with_leaders(self, change: Tensor, step: int) -> Tensor:
        """One step's changes [..., agents, 1, 2], with what is known in place of the forecast."""
        if self._leaders is None:
            return change
        return torch.where(self._is_leader[:, None, None], self._leaders[:, step, None], change)

    def of_neighbours(self, values: Tensor, axis: int = 0) -> Tensor:
        """`values` has the agents along `axis`, and the result their neighbours after it."""
        axis %= values.dim()
        found = values.index_select(axis, self.neighbours.flatten())
        return found.unflatten(axis, self.neighbours.shape)

    def relative(self, points: Tensor) -> Tensor:
        """[..., agents, neighbours, steps] in the heading frames, from [..., agents, steps]."""
        return (self.of_neighbours(points, -2) - points[..., None, :]) * self.heading.conj()[
            :, None
        ]

    def squashed(self, offsets: Tensor) -> Tensor:
        """Complex offsets in m as [..., 2], for a network: 1 at about the spacing, and under 2."""
        return torch.view_as_real(offsets) / (self.scales.spacing + length(offsets) / 2)[..., None]

    def encounters(self, ends: Tensor) -> Tensor:
        """[..., agents, neighbours, 4]: each neighbour's place and relative motion.

        `ends` is [..., agents, 2], complex: where the last step began and ended.
        """
        before, now = self.relative(ends).unbind(-1)
        closing = torch.view_as_real(now - before) / (2 * self.scales.change)
        return torch.cat([self.squashed(now), closing / (1 + closing.abs() / 4)], -1)

    def onwards(self, ends: Tensor, change: Tensor) -> Tensor:
        """The `ends` of the next step."""
        now = ends[..., 1:] + self.moves(change)
        return torch.cat([ends[..., 1:].expand_as(now), now], -1)

    @cached_property
    def poses(self) -> Tensor:
        """[agents, neighbours, 4]: where each neighbour is at the end, and where it faces."""
        facing = self.of_neighbours(self.heading)[..., 0] * self.heading.conj()
        place = self.squashed(self.relative(self.track[:, -1:])[..., 0])
        return torch.cat([place, torch.view_as_real(facing)], -1)

    @cached_property
    def _own_steady(self) -> Tensor:
        return torch.view_as_real(self._steady * self.heading.conj())

    def _changes(self, moves: Tensor) -> Tensor:
        return torch.view_as_real((moves - self._steady) * self.heading.conj()) / self.scales.change


class Truth:
    """
    Attributes:
        changes: [agents, horizon, 2]; 0 from an agent's first unseen step on.
        weight: [agents, horizon], which sums to 1.
    """

    def __init__(self, view: View, positions: Tensor) -> None:
        positions = view.for_all_agents(positions)
        known = is_seen(positions).to(positions).cumprod(1)
        self.changes = view.changes_to(positions).nan_to_num() * known[..., None]
        # Without a velocity, the changes are wild, and would decide a squared error.
        weight = (
            known * (view.seen.amax(1) * torch.where(view.seen.all(1), 1, SHORT_WEIGHT))[:, None]
        )
        self.weight = weight / shares.normaliser(weight.sum()).clamp(min=1e-6)
        self._unit = view.scales.change / view.scales.error

    def squared_distances(self, changes: Tensor) -> Tensor:
        """[..., agents, horizon], in units of `Scales.error`."""
        x, y = ((changes - self.changes).cumsum(-2) * self._unit).unbind(-1)
        return x * x + y * y

    def distances(self, changes: Tensor) -> Tensor:
        return (self.squared_distances(changes) + 1e-6).sqrt()

    def mean(self, errors: Tensor) -> Tensor:
        """Of [agents, horizon] or [agents, 1]."""
        return (errors * self.weight).sum()

    def closest(self, errors: Tensor) -> Tensor:
        """[agents]: each one's best sample, by `errors` [samples, agents, horizon]."""
        return (errors * self.weight).sum(2).argmin(0)


def length(points: Tensor) -> Tensor:
    """Of complex numbers. It is quicker than abs(), and its gradient is finite at zero."""
    return (points.real.square() + points.imag.square() + 1e-8).sqrt()


def measured_scales(view: View) -> Tensor:
    """The fields of `Scales`, from a view whose own are 1."""
    past = view.past[view.seen > 0]
    step = past[:, 2:4].norm(dim=1).mean().nan_to_num().clamp(min=1e-3)
    change = (2 * past[:, :2].norm(dim=1).mean()).nan_to_num().clamp(min=0.1 * step)
    distances = length(view.relative(view.track[:, -1:]))[:, 0, 0][view.is_near[:, 0]]
    return torch.stack([step, change, distances.median().nan_to_num().clamp(min=3 * step)])


def _points(positions: Tensor) -> Tensor:
    return torch.complex(positions[..., 0], positions[..., 1:].sum(-1))
