"""Scenes that take the cell list and the whole device, and many walls. The sanitizers run these."""

import math

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import seeded
from tests.ops.test_kernels import check

SIZES = (3, 270, 0, 1, 130)
SHORT = {"solver": cases.EULER, "times": (0.1, 0.2)}
# Metres in a step, so that the cells go stale.
STRIDES = {"solver": ops.Solver("euler", 0.4), "times": (0.4, 1.2)}


def spread_out(case, sizes, density):
    """Each scene on a shuffled, jittered grid, clear of the cases' walls."""
    for rows in case.inputs[0].split(sizes):
        side, cell = math.isqrt(len(rows)) + 1, torch.randperm(len(rows))
        grid = torch.stack([cell % side, cell // side], 1) + 0.6 * torch.rand(len(rows), 2)
        rows[:, :2] = 0.1 + grid / density**0.5
    return case


@pytest.mark.parametrize(
    ("make", "options", "density"),
    [
        (cases.pair_force, {}, 1),
        (cases.social_force, {"own": True}, 0.3),
        (cases.social_force_rollout, STRIDES, 0.1),
        (cases.social_force_rollout, {"own": True, "times": (0.2,)}, 0.1),
        (cases.formula_crowd_rollout, {"own": True, **SHORT}, 0.1),
        (cases.message_passing, {"width": 64}, 0.3),
        (cases.graph_rollout, {"times": (0.2,)}, 0.1),
        (cases.steered_rollout, {"own": True, "latent": 3, **SHORT}, 1),
    ],
)
def test_values_and_gradients(fused_device, make, options, density):
    check(spread_out(seeded(make, sizes=SIZES, **options), SIZES, density), fused_device)


def test_many_walls_of_every_length_in_several_scenes(fused_device):
    torch.manual_seed(0)
    sizes, wall_sizes = [260, 5, 9], [530, 0, 70]
    start = 120 * torch.rand(600, 2) - 60
    walls = torch.stack([start, start + torch.randn(600, 2) * 100 ** torch.rand(600, 1) ** 6], 1)

    def call(position, parameters):
        options = {"sizes": sizes, "wall_sizes": wall_sizes, "cutoff": 2.0}
        return ops.wall_force(position, walls.to(position), parameters, **options)

    inputs = [120 * torch.rand(sum(sizes), 2) - 60, torch.tensor([3.0, 1.0])]
    check(cases.Case(call, inputs, 0), fused_device)
