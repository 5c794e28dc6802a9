"""Counts and constant-velocity errors are those that other code gets on the same files."""

import numpy as np
import pytest

from pineugode.data import CrowdWindows, open_dataset
from pineugode.data.eth_ucy import TIMING, read_eth_ucy
from pineugode.data.synthetic import simulate_crowds, simulate_platoons
from pineugode.evaluation import score
from pineugode.physics import ConstantVelocity


def constant_velocity(dataset, split):
    return score(ConstantVelocity(dataset.timing), dataset.windows(split))


@pytest.mark.parametrize(
    ("scene", "agents", "ade", "fde"),
    [
        ("eth", 364, 1.075, 2.282),
        ("hotel", 1197, 0.319, 0.614),
        ("univ", 24334, 0.524, 1.165),
        ("zara1", 2356, 0.427, 0.952),
        ("zara2", 5910, 0.324, 0.724),
    ],
)
def test_eth_ucy_test_sets(recordings, scene, agents, ade, fde):
    scores = constant_velocity(open_dataset(f"eth-ucy/{scene}", recordings), "test")
    assert scores["agents"] == agents
    assert (scores["ade"], scores["fde"]) == pytest.approx((ade, fde), abs=6e-4)


def test_eth_ucy_is_cut_before_it_is_windowed(recordings):
    dataset = open_dataset("eth-ucy/zara1", recordings)
    assert constant_velocity(dataset, "train")["agents"] == 28577
    assert constant_velocity(dataset, "validation")["agents"] == 5184


def test_the_six_frame_eth_file(recordings):
    tracks = read_eth_ucy(recordings / "eth_ucy" / "biwi_eth_6frame.txt.gz")
    scores = score(ConstantVelocity(TIMING), CrowdWindows([tracks], TIMING))
    assert (scores["agents"], scores["ade"]) == (2614, pytest.approx(0.678, abs=6e-4))


def test_i80(recordings):
    dataset = open_dataset("ngsim-i80", recordings)
    assert [len(dataset.windows(s)) for s in ("train", "validation", "test")] == [2261, 362, 1377]
    assert constant_velocity(dataset, "test")["mse"] == pytest.approx(18.18, abs=0.005)


def test_missing_data_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="--data or PINEUGODE_DATA"):
        open_dataset("ngsim-i80").windows("train")
    monkeypatch.setenv("PINEUGODE_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"ngsim/i80_chains\.csv"):
        open_dataset("ngsim-i80").windows("train")


@pytest.mark.parametrize("simulate", [simulate_platoons, simulate_crowds])
def test_simulations_are_seeded_and_noise_is_as_asked(simulate):
    def positions(**options):
        return np.concatenate([tracks.position for tracks in simulate(4, **options)])

    assert np.array_equal(positions(seed=1), positions(seed=1))
    assert not np.array_equal(positions(seed=1), positions(seed=2))
    assert (positions(seed=1, noise=0.1) - positions(seed=1)).std() == pytest.approx(0.1, rel=0.05)


def test_simulated_walkers_keep_the_papers_pace_and_out_of_walls():
    (free,) = simulate_crowds(1, seed=0, agents=1)
    assert np.linalg.norm(np.diff(free.position, axis=0), axis=1) == pytest.approx(0.25, abs=1e-4)
    corners = np.array([[-2.0, -2], [-2, 2], [2, 2], [2, -2]])
    (fenced,) = simulate_crowds(1, seed=0, walls=np.stack([corners, np.roll(corners, 1, 0)], 1))
    assert np.abs(fenced.position).max(1).min() > 2
