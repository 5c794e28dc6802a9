"""Ragged scenes in arrays of fixed shape, and ways to visit the pairs within reach."""

import numpy as np
import torch
from torch import Tensor

from solvers.fields.problem import Array, Arrays, Library


class Packing:
    """Scenes dealt to parts of equal length. Spare slots hold agents that meet nobody."""

    def __init__(self, sizes: list[int], parts: int, equal_scenes: bool) -> None:
        starts, self.agents, self.largest = np.cumsum(sizes) - sizes, sum(sizes), max(sizes)
        rows: list[list[int]] = [[] for _ in range(parts)]
        # For each part, the first slot and the size of each scene.
        self.scenes: list[list[tuple[int, int]]] = [[] for _ in range(parts)]
        for scene in np.argsort(sizes, kind="stable")[::-1]:
            part, size = min(range(parts), key=lambda k: len(rows[k])), sizes[scene]
            self.scenes[part].append((len(rows[part]), size))
            rows[part] += range(starts[scene], starts[scene] + size)
            rows[part] += [self.agents] * (self.largest - size if equal_scenes else 0)
        self.slots = max(map(len, rows))
        self.rows = torch.tensor([own + [self.agents] * (self.slots - len(own)) for own in rows])

    def pack(self, values: Tensor, axis: int = 0) -> Tensor:
        """From an axis of agents to one of slots, after a first axis of parts."""
        values = values.movedim(axis, 0)
        return torch.cat([values, torch.zeros_like(values[:1])])[self.rows].movedim(1, axis + 1)

    def unpack(self, path: Tensor) -> Tensor:
        slots = self.rows.flatten().argsort(stable=True)[: self.agents]
        return path.transpose(0, 1).flatten(1, 2)[:, slots]


class Edges:
    """Each pair within reach once, found afresh and packed into a list of fixed length."""

    @staticmethod
    def indices(packing: Packing) -> tuple[Tensor, ...]:
        pairs = [
            np.concatenate(
                [np.zeros((0, 2), int)]
                + [start + np.transpose(np.triu_indices(size, 1)) for start, size in scenes]
            )
            for scenes in packing.scenes
        ]
        length = 1 + max(map(len, pairs))  # Ends with the pair (0, 0), which pads the list.
        padded = [np.pad(own, ((0, length - len(own)), (0, 0))) for own in pairs]
        return torch.tensor(np.stack(padded)).unbind(2)

    @staticmethod
    def most(packing: Packing, path: Tensor, radius: float) -> int:
        counts = []
        for position, i, j in zip(path, *Edges.indices(packing), strict=True):
            is_near = (position[:, i] - position[:, j]).norm(dim=-1) < radius
            counts.append(int((is_near & (i != j)).sum(1).max()))
        return max(counts)

    @staticmethod
    def search(
        library: Library, x: Array, y: Array, indices: Arrays, radius: float, capacity: int
    ) -> Arrays:
        (i, j), take = indices, library.take
        dx, dy = take(x, i) - take(x, j), take(y, i) - take(y, j)
        kept = library.nonzero((dx * dx + dy * dy < radius**2) & (i != j), capacity)
        return take(i, kept), take(j, kept)

    def __init__(self, library: Library, found: Arrays, both_ways: bool) -> None:
        self.library, self.both_ways, (self.i, self.j) = library, both_ways, found
        if both_ways:
            self.i, self.j = library.xp.concatenate(found), library.xp.concatenate(found[::-1])
        self.is_real = self.i != self.j
        self.order = -1.0  # of the own row minus the other's

    def own(self, values: Array) -> Array:
        return self.library.take(values, self.i)

    def other(self, values: Array) -> Array:
        return self.library.take(values, self.j)

    def add(self, total: Array, values: Array) -> Array:
        """Unless pairs are listed both ways, the other agent gets the opposite."""
        total = self.library.add_at(total, self.i, values)
        return total if self.both_ways else self.library.add_at(total, self.j, -values)


class Dense:
    """All pairs of scenes that are padded to one size: [scenes, own, other]."""

    @staticmethod
    def indices(packing: Packing) -> tuple[Tensor, ...]:
        is_agent = (packing.rows < packing.agents).unflatten(1, (-1, packing.largest))
        slot = torch.arange(packing.largest)
        order = (slot[:, None] - slot).sign().float()
        is_real = is_agent[..., None] & is_agent[..., None, :] & (order != 0)
        return is_real, order.expand(len(is_real), -1, -1)

    @staticmethod
    def most(*_: object) -> int:
        return 0

    @staticmethod
    def search(_: Library, x: Array, y: Array, indices: Arrays, *__: float) -> Arrays:
        return indices

    def __init__(self, library: Library, found: Arrays, both_ways: bool) -> None:
        self.is_real, self.order = found

    def own(self, values: Array) -> Array:
        return values.reshape(-1, len(self.order), 1, *values.shape[1:])

    def other(self, values: Array) -> Array:
        return values.reshape(-1, 1, len(self.order), *values.shape[1:])

    def add(self, total: Array, values: Array) -> Array:
        return total + values.sum(2).reshape(total.shape)
