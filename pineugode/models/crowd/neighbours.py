"""Each walker's nearest others, in time that grows with the crowd and not with its square."""

import numpy as np
import torch
from torch import Tensor

_AGENTS_PER_THREAD = 4096


def nearest(position: Tensor, scene: Tensor, count: int, reach: float) -> Tensor:
    """[agents, count]: others of the same scene, nearest first, then the agent itself as filler."""
    from scipy.spatial import KDTree  # Here, so that loading a model does not wait for it.

    # Scenes lie on floors that are out of each other's reach.
    points = np.column_stack([position.numpy(force=True), 2 * reach * scene.numpy(force=True)])
    # A balanced tree recurses without end if the process flushes denormal numbers.
    tree = KDTree(points, balanced_tree=False)
    workers = min(torch.get_num_threads(), 1 + len(points) // _AGENTS_PER_THREAD)
    found = tree.query(points, count + 1, distance_upper_bound=reach, workers=workers)[1]
    own = np.arange(len(points))[:, None]
    # Of several walkers on one point, any may come first.
    others = np.where(found[:, 1:] == own, found[:, :1], found[:, 1:])
    return torch.from_numpy(np.where(others < len(points), others, own)).to(position.device)
