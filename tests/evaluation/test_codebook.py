import numpy as np
import pytest
import torch

from pineugode.data import PlatoonWindows, Timing, open_dataset
from pineugode.evaluation import Codebook, score, score_best
from pineugode.evaluation.codebook import k_medians
from tests.evaluation.scenes import tracks_of, windows_of


def veering(random, count, speed, drifts):
    """Walkers in all directions, who drift to their left by one of `drifts` after being seen."""
    step = np.arange(20)
    own = speed * 0.4 * step + 1j * np.resize(drifts, count)[:, None] * (step - 7).clip(0)
    paths = own * np.exp(2j * np.pi * random.random((count, 1)))
    return np.stack([paths.real, paths.imag], -1)


def test_centres_are_medians_with_their_shares():
    near = torch.tensor([0, 0.1, 0.2, 0.3, 2], dtype=torch.complex64)
    paths = torch.cat([near, 1000j + near[:3]])[:, None]
    centres, shares = k_medians(paths, 2, torch.Generator().manual_seed(0))
    np.testing.assert_allclose(centres[:, 0], [0.2, 0.1 + 1000j], atol=2e-3)
    assert shares.tolist() == [5 / 8, 3 / 8]


def test_it_learns_each_speeds_turns_whatever_the_heading():
    random = np.random.default_rng(0)
    slow, fast = (0.4, [0.1]), (1.4, [-0.2, -0.2, -0.2, 0.3])
    codebook = Codebook(windows_of(veering(random, 40, *slow), veering(random, 40, *fast)))
    assert score(codebook, windows_of(veering(random, 8, *slow)))["ade"] < 1e-3
    unseen = windows_of(veering(random, 8, *fast))
    assert score_best(codebook, unseen)["min_ade"] < 1e-3
    assert score(codebook, unseen)["fde"] == pytest.approx(12 * 0.5 / 4, abs=0.01)


def test_it_learns_how_cars_accelerate():
    time = 0.1 * np.arange(61)
    lanes = [
        tracks_of(
            (np.array([[90], [0]]) + speed * time + change * (time - 1).clip(0) ** 2)[..., None]
        )
        for speed, change in [(1, 0.5), (20, -1)] * 20
    ]
    windows = PlatoonWindows(lanes, Timing(0.1, 11, 50, 10), cars=2)
    assert score(Codebook(windows), windows)["fde"] < 1e-3


def test_its_seed_alone_decides_it():
    windows = windows_of(np.random.default_rng(0).normal(1, 0.1, (60, 20, 2)).cumsum(1))
    batch, state = windows.batch(np.arange(1))[0], torch.get_rng_state()
    first, again, other = (Codebook(windows, seed).predict(batch).positions for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


def test_it_scores_as_another_implementation_does(recordings):
    dataset = open_dataset("eth-ucy/zara1", recordings)
    scores = score_best(Codebook(dataset.windows("train")), dataset.windows("test"))
    assert scores == pytest.approx({"min_ade": 0.18, "min_fde": 0.33}, abs=0.015)
