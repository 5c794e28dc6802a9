"""Each walker's nearest others, in time that grows with the crowd and not with its square."""

import numpy as np
import torch
from torch import Tensor

from pineugode.ops._direct import fill, runs_directly
from pineugode.ops._fallback.scenes import scene_of_each

MOST_FOR_ALL_PAIRS = 1024  # agents in a scene; beyond, a tree is quicker
_TILE_AGENTS, _AGENTS_PER_THREAD = 128, 1024


def nearest(position: Tensor, sizes: list[int], count: int, reach: float) -> Tensor:
    """[agents, count]: others of the same scene, nearest first, then the agent itself as filler."""
    is_large = max(sizes, default=0) > MOST_FOR_ALL_PAIRS
    position = position.detach().contiguous()
    if is_large or not runs_directly("nearest", position, None):
        return _by_tree(position, sizes, count, reach)
    found = position.new_empty((len(position), count), dtype=torch.long)
    return fill(found, "nearest", [position], [count, reach], sizes, _TILE_AGENTS)


def _by_tree(position: Tensor, sizes: list[int], count: int, reach: float) -> Tensor:
    from scipy.spatial import KDTree  # Slow to import, and most scenes are small.

    # Scenes lie on floors that are out of each other's reach.
    floor = 2 * reach * scene_of_each(sizes, torch.device("cpu")).numpy()
    points = np.column_stack([position.numpy(force=True), floor])
    # A balanced tree recurses without end if the process flushes denormal numbers.
    tree = KDTree(points, balanced_tree=False)
    workers = min(torch.get_num_threads(), 1 + len(points) // _AGENTS_PER_THREAD)
    found = tree.query(points, count + 1, distance_upper_bound=reach, workers=workers)[1]
    own = np.arange(len(points))[:, None]
    # Of several walkers on one point, any may come first.
    others = np.where(found[:, 1:] == own, found[:, :1], found[:, 1:])
    return torch.from_numpy(np.where(others < len(points), others, own)).to(position.device)
