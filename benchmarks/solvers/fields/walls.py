"""A look-up table of the walls near each patch of ground. Making it is not timed."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from solvers.workloads import CUTOFF

PATCH = 2.0
FAR = 1e6


class WallTable(NamedTuple):
    corner: float  # the lowest x and y of the table; patches beyond it are clamped to its rim
    near: np.ndarray  # [patches along x, patches along y, most]: rows of `walls`, the real first
    walls: np.ndarray  # [walls + 1, 5]: start, start to end, 1 / length²; the last is far away


def wall_table(ends: np.ndarray) -> WallTable:
    """`ends` is [walls, 2, 2]."""
    start, along = ends[:, 0], ends[:, 1] - ends[:, 0]
    squared = (along * along).sum(1, keepdims=True) + 1e-12
    walls = np.vstack([np.hstack([start, along, 1 / squared]), [FAR, FAR, 0, 0, 0]])
    corner = float(ends.min()) - CUTOFF - PATCH
    centres = np.arange(corner, ends.max() + CUTOFF + 2 * PATCH, PATCH) + PATCH / 2
    points = np.stack(np.meshgrid(centres, centres, indexing="ij"), -1).reshape(-1, 2)

    reach = CUTOFF + PATCH / 2**0.5
    pairs = KDTree(points).sparse_distance_matrix(
        KDTree(start + along / 2), reach + squared.max() ** 0.5 / 2, output_type="ndarray"
    )
    pairs = pairs[np.argsort(pairs["i"], kind="stable")]
    patch, wall = pairs["i"], pairs["j"]
    offset = points[patch] - start[wall]
    fraction = ((offset * along[wall]).sum(1, keepdims=True) / squared[wall]).clip(0, 1)
    is_near = np.linalg.norm(offset - fraction * along[wall], axis=1) <= reach
    patch, wall = patch[is_near], wall[is_near]
    slot = np.arange(len(patch)) - np.searchsorted(patch, patch)
    near = np.full((len(points), slot.max() + 1), len(ends), np.int32)
    near[patch, slot] = wall
    return WallTable(corner, near.reshape(len(centres), len(centres), -1), walls.astype(np.float32))
