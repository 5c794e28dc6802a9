"""A workload in a peer's own layout, and one solver step of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pineugode import ops

Array = Any
Arrays = tuple[Array, ...]
# (state, the leader or guide at this time, parameters, indices) -> slope
Field = Callable[[Arrays, Array, Arrays, Arrays], Arrays]


class Library(NamedTuple):
    """What torch and JAX spell differently."""

    xp: Any
    rsqrt: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    constant: Callable[[Array], Array]  # stops the gradient
    take: Callable[[Array, Array], Array]  # rows by index
    add_at: Callable[[Array, Array, Array], Array]  # (total, index, rows)
    nonzero: Callable[[Array, int], Array]  # (mask, size): indices, padded with the last
    repeat: Callable[[Callable[[Array], Array], Array, int], Array]
    # Marks a function that the backward pass may compute again instead of storing its values.
    rematerialised: Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass
class Problem:
    """Every tensor has a first axis of independent parts, which a peer may run on several cores.

    The tensors are differentiable functions of the workload's inputs. Neither making them nor
    `to_ours` is timed.
    """

    state: tuple[Tensor, ...]
    # [parts, steps, ...]. For RK4 the third axis holds the values at a step's start and end.
    drive: Tensor | None
    parameters: tuple[Tensor, ...]
    indices: tuple[Tensor, ...]
    field_in: Callable[[Library], Field]
    # From each state array's path, [parts, outputs, ...].
    to_ours: Callable[[Sequence[Tensor]], Tensor]

    @property
    def inputs(self) -> list[Tensor]:
        return [*self.state, *([] if self.drive is None else [self.drive]), *self.parameters]

    def cotangent(self, ours: Tensor) -> list[Tensor]:
        paths = [x.new_zeros(len(x), len(ours), *x.shape[1:]).requires_grad_() for x in self.state]
        return [x.contiguous() for x in torch.autograd.grad(self.to_ours(paths), paths, ours)]


def for_each_part(tensors: Sequence[Tensor], parts: int) -> tuple[Tensor, ...]:
    return tuple(x.expand(parts, *x.shape) for x in tensors)


class Columns:
    """Equal scenes as [parts, agents, scenes] for each column: lanes then run across scenes."""

    def __init__(self, sizes: Tensor, parts: int) -> None:
        self.scenes, self.agents, self.parts = len(sizes), int(sizes[0]), parts

    def by_part(self, values: Tensor) -> Tensor:
        """[..., scenes] as [parts, ..., scenes of a part], filled up with the last scene."""
        each = -(-self.scenes // self.parts)
        scene = torch.arange(self.parts * each, device=values.device).clamp(max=self.scenes - 1)
        return values[..., scene].unflatten(-1, (self.parts, each)).movedim(-2, 0)

    def of(self, rows: Tensor) -> tuple[Tensor, ...]:
        return self.by_part(rows.view(self.scenes, self.agents, -1).permute(2, 1, 0)).unbind(1)

    def to_ours(self, paths: Sequence[Tensor]) -> Tensor:
        by_scene = torch.stack(list(paths), -1).permute(1, 0, 3, 2, 4).flatten(1, 2)
        return by_scene[:, : self.scenes].flatten(1, 2)


def step_of(field: Field, solver: ops.Solver, library: Library) -> Field:
    h = solver.step

    def moved(state: Arrays, slope: Arrays, by: float) -> Arrays:
        return tuple(y + by * k for y, k in zip(state, slope, strict=True))

    def euler(state: Arrays, drive: Array, *rest: Arrays) -> Arrays:
        """Only platoons take it, and their speeds stop at zero."""
        position, speed = moved(state, field(state, drive, *rest), h)
        return position, library.relu(speed)

    def rk4(state: Arrays, drive: Array, *rest: Arrays) -> Arrays:
        start, middle, end = stage_drives(drive)
        k1 = field(state, start, *rest)
        k2 = field(moved(state, k1, h / 2), middle, *rest)
        k3 = field(moved(state, k2, h / 2), middle, *rest)
        k4 = field(moved(state, k3, h), end, *rest)
        slope = tuple(a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True))
        return moved(state, slope, h / 6)

    return euler if solver.method == "euler" else rk4


def stage_drives(drive: Array) -> Arrays:
    return (None,) * 3 if drive is None else (drive[0], 0.5 * (drive[0] + drive[1]), drive[1])
