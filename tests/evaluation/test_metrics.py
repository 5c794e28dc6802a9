import numpy as np
import pytest
import torch

from pineugode.data import open_dataset
from pineugode.evaluation import collided, errors, score
from pineugode.physics import ConstantVelocity


def test_errors_by_hand():
    found = errors(torch.tensor([[[3.0, 4], [0, -1]]]), torch.zeros(1, 2, 2))
    assert {k: v.item() for k, v in found.items()} == {"mse": 6.5, "mae": 2, "ade": 3, "fde": 1}


@pytest.mark.parametrize(("gap", "hit"), [(1e-6, False), (0, True), (-10, True), (10, False)])
def test_a_collision_is_a_gap_of_zero_or_less(gap, hit):
    leader = torch.tensor([[50.0, 50]], dtype=torch.float64)
    followers = torch.tensor([[[30, 30], [10, 30 - 4.5 - gap]]], dtype=torch.float64)
    assert collided(leader, followers).item() is hit


def test_scores_are_means_over_agents_whatever_the_chunks():
    windows = open_dataset("idm").windows("validation")
    model = ConstantVelocity(windows.timing)
    batch, truth = windows.batch(np.arange(len(windows)))
    scores = score(model, windows)
    assert scores["mse"] == pytest.approx((model(batch) - truth).square().mean().item(), rel=1e-5)
    assert scores["agents"] == 4 * len(windows)
    assert scores["collisions"] > scores["recorded_collisions"] == 0
