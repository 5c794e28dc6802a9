"""Whether a peer computes our function.

Where a dodge ends or a walker grazes a wall, rounding decides a branch, and two correct float32
codes differ by tens of percent in the gradients of a few agents. Sums over agents inherit that.
So agents are compared one by one, and the sums away from those that disagree.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from scipy.spatial import KDTree
from torch import Tensor

from solvers.workloads import Workload

AGENT_AXIS = {"state": 0, "goal": 0, "heading": 0, "guide": 1}
SURROUNDINGS = 8.0  # m around an agent of the large crowd, whose paths it may have changed


class DisagreementError(Exception):
    pass


class Limits(NamedTuple):
    path: float = 1e-4
    gradient: float = 1e-3
    # The shares of agents that may be beyond those.
    odd_paths: float = 0.002
    odd_gradients: float = 0.002
    sums: float = 1e-3
    # For the sums, when every scene has such an agent.
    mixed_sums: float = 5e-2


def _limits(workload: Workload) -> Limits:
    if workload.name == "large-crowd":  # Far from the origin, float32 is coarse.
        return Limits(path=1e-3, gradient=1e-2, odd_gradients=0.01, sums=1e-2)
    return Limits(odd_gradients=0.05, mixed_sums=1.0) if workload.name == "graph" else Limits()


def _beyond(found: Tensor, expected: Tensor, axis: int, tolerance: float) -> Tensor:
    """For each agent. The median keeps one whose own values are near zero from failing."""
    error, size = (
        x.movedim(axis, 0).reshape(x.shape[axis], -1) for x in (found - expected, expected)
    )
    size = size.norm(dim=1)
    return ~(error.norm(dim=1) <= tolerance * (size + size.median()))


def _expect_few(is_odd: Tensor, most: float, what: str) -> None:
    if (count := int(is_odd.sum())) > most:
        raise DisagreementError(f"the {what} of {count} of {len(is_odd)} agents differ from ours")


def _expect_finite(found: Sequence[Tensor]) -> None:
    if not all(x.isfinite().all() for x in found):
        raise DisagreementError("its result is not finite")


def _around(workload: Workload, is_odd: Tensor) -> Tensor:
    if workload.name == "large-crowd":
        start = workload.inputs["state"].detach().cpu()[:, :2]
        return torch.from_numpy(KDTree(start[is_odd]).query(start)[0] < SURROUNDINGS)
    scene = torch.repeat_interleave(workload.sizes)
    return torch.isin(scene, scene[is_odd])


def check_path(workload: Workload, found: Tensor, expected: Tensor) -> None:
    """Compares changes since the start, so that large coordinates hide nothing."""
    _expect_finite([found])
    limits, start = _limits(workload), workload.inputs["state"].detach().cpu()
    scale = (expected - start).square().mean((0, 1)).sqrt() + 1e-3
    found, expected = ((x - start) / scale for x in (found, expected))
    _expect_few(_beyond(found, expected, 1, limits.path), limits.odd_paths * len(start), "paths")


def check_gradients(
    workload: Workload,
    found: Sequence[Tensor],
    expected: Sequence[Tensor],
    without: Callable[[Tensor], tuple[Sequence[Tensor], Sequence[Tensor]]],
) -> None:
    """`without` gives the peer's and our gradients with no cotangent on the flagged agents."""
    _expect_finite(found)
    limits, names, sizes = _limits(workload), list(workload.tensors), workload.sizes
    is_odd = torch.zeros(int(sizes.sum()), dtype=torch.bool)
    for name, theirs, ours in zip(names, found, expected, strict=True):
        if name in AGENT_AXIS:
            is_odd |= _beyond(theirs, ours, AGENT_AXIS[name], limits.gradient)
    _expect_few(is_odd, limits.odd_gradients * len(is_odd), "gradients")

    is_left_out = _around(workload, is_odd)
    if is_left_out.any() and not is_left_out.all():
        found, expected = without(is_left_out)
    tolerance = limits.mixed_sums if is_left_out.all() else limits.sums
    for name, theirs, ours in zip(names, found, expected, strict=True):
        # A law's few parameters differ in scale, so each is compared by itself.
        shape = (-1, 1) if ours.numel() <= 6 else (1, -1)
        is_sum = name not in AGENT_AXIS
        if is_sum and _beyond(theirs.reshape(shape), ours.reshape(shape), 0, tolerance).any():
            raise DisagreementError(f"the gradient for {name} differs from ours")
