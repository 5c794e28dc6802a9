"""What the machine can do, what a workload must do, and so our share of the ceiling."""

import importlib.util
import platform
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from solvers.fields.walls import PATCH, wall_table
from solvers.peers.runner import waiting
from solvers.timing import samples_ms
from solvers.trial import without_tf32
from solvers.workloads import CUTOFF, Workload

# Operations in one evaluation, counted from the laws in docs/ops.md. A multiply-add is two; a
# division, root, exponential, tanh or clamp is one.
IDM, GAPS = 14, 3
GOAL, PAIR, WALL = 20, 15, 24
RAMP, EDGE, DODGE = 5, 25, 70
UPDATE = {"euler": 2, "rk4": 3.25}  # for each number of the state, at each stage


def measure_ceilings(device: str) -> dict[str, Any]:
    """The best rates of a float32 matrix product, and of a copy too large for the caches."""
    without_tf32()
    source, target = torch.ones(2, 2**26, device=device)
    copy_ms = min(samples_ms(waiting(lambda: target.copy_(source), source.device), 0.5))
    rates = [
        2 * side**3 / min(samples_ms(product, 0.4, least=3)) / 1e6
        for side in ([8192] if device == "cuda" else [512, 2048])
        for product in _products(*torch.randn(2, side, side, device=device))
    ]
    return {
        "name": torch.cuda.get_device_name() if device == "cuda" else _processor(),
        "threads": torch.get_num_threads(),
        "gflop_per_s": round(max(rates), 1),
        "gb_per_s": round(2 * source.nbytes / copy_ms / 1e6, 1),
    }


def _products(a: Tensor, b: Tensor) -> Iterator[Callable[[], object]]:
    """On some processors torch's BLAS reaches only half of what oneDNN or XLA does."""
    yield waiting(lambda: a @ b, a.device)
    if a.is_cpu and torch.backends.mkldnn.is_available():
        yield partial(torch.nn.functional.linear, a.to_mkldnn(), b.to_mkldnn())
    if a.is_cpu and importlib.util.find_spec("jax"):
        import jax

        jax.config.update("jax_platforms", "cpu")
        left, right = jax.device_put((a.numpy(), b.numpy()))
        yield lambda: (left @ right).block_until_ready()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.machine()


def _pairs(frames: np.ndarray, sizes: Tensor, reach: float) -> float:
    """The mean number of unordered pairs within reach."""
    level = 2 * reach * np.repeat(np.arange(len(sizes)), sizes)  # Keeps the scenes apart.
    trees = [KDTree(np.column_stack([frame, level])) for frame in frames]
    return np.mean([tree.count_neighbors(tree, reach) - len(level) for tree in trees]) / 2


def _wall_pairs(frames: np.ndarray, ends: Tensor) -> float:
    table, points = wall_table(ends.numpy()), frames.reshape(-1, 2)
    i, j = ((points - table.corner) / PATCH).astype(int).clip(0, len(table.near) - 1).T
    walls = table.walls[table.near[i, j]]
    offset, along = points[:, None] - walls[..., :2], walls[..., 2:4]
    fraction = ((offset * along).sum(-1) * walls[..., 4]).clip(0, 1)
    is_near = np.linalg.norm(offset - fraction[..., None] * along, axis=-1) <= CUTOFF
    return is_near.sum() / len(frames)


def useful_flops(workload: Workload, path: Tensor) -> float:
    """Of the forward pass. Searching, padding and pairs out of reach count for nothing."""
    tensors, (outputs, agents, columns) = workload.tensors, path.shape
    frames = path[[outputs // 6, outputs // 2, 5 * outputs // 6], :, :2].numpy()

    def products(*names: str) -> int:
        return 2 * sum(tensors[name].numel() for name in names)

    if workload.name == "idm":
        field = agents * (GAPS + IDM)
    elif workload.name == "neural-platoon":
        field = agents * (GAPS + products("input", "hidden", "output") + 2 * len(tensors["hidden"]))
    elif workload.name.startswith("graph"):
        width, pairs = (
            len(tensors["edge"]),
            _pairs(frames, workload.sizes, workload.options["radius"]),
        )
        field = agents * (products("receiver", "sender", "hidden", "output") + (RAMP + 1) * width)
        field += 2 * pairs * (EDGE + products("edge") + (RAMP + 3) * width)
        field += pairs * DODGE * ("guide" in tensors)  # One round: few pairs need the later ones.
    else:
        field = agents * GOAL + PAIR * _pairs(frames, workload.sizes, CUTOFF)
        if "walls" in workload.options:
            field += WALL * _wall_pairs(frames, workload.options["walls"])
    method = workload.solver.method
    stages = workload.steps * (4 if method == "rk4" else 1)
    return float(stages * (field + UPDATE[method] * agents * columns))


def share_of_ceiling(
    workload: Workload, path: Tensor, gradients: bool, ms: float, ceilings: dict[str, float]
) -> dict[str, Any]:
    """The least time that the tighter ceiling allows, as a share of ours."""
    flops = useful_flops(workload, path) * (3 if gradients else 1)
    moved = (path.nbytes + sum(x.nbytes for x in workload.tensors.values())) * (1 + gradients)
    least_ms = {
        "arithmetic": flops / ceilings["gflop_per_s"] / 1e6,
        "memory": moved / ceilings["gb_per_s"] / 1e6,
    }
    ceiling = max(least_ms, key=least_ms.__getitem__)
    share = round(least_ms[ceiling] / ms, 4)
    return {"flops": round(flops), "bytes": moved, "ceiling": ceiling, "ceiling_share": share}
