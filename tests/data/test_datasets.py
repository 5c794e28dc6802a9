"""Counts and constant-velocity errors are those that other code gets on the same files."""

import numpy as np
import pytest

from pineugode.data import open_dataset
from pineugode.data.synthetic import simulate_crowds, simulate_platoons
from pineugode.evaluation import score
from pineugode.names import PROTOCOLS
from pineugode.physics import ConstantVelocity


def constant_velocity(dataset, split):
    return score(ConstantVelocity(dataset.timing), dataset.windows(split))


@pytest.mark.parametrize(
    ("scene", "protocol", "windows", "agents", "ade", "fde"),
    [
        ("eth", None, 253, 364, 1.075, 2.282),
        ("hotel", None, 445, 1197, 0.319, 0.614),
        ("univ", None, 947, 24334, 0.524, 1.165),
        ("zara1", None, 705, 2356, 0.427, 0.952),
        ("zara2", None, 998, 5910, 0.324, 0.724),
        ("eth", "8+12/social-gan", 70, 181, 0.995, 2.234),
        ("hotel", "8+12/social-gan", 301, 1053, 0.323, 0.617),
        ("univ", "8+12/social-gan", 947, 24334, 0.524, 1.165),
        ("zara1", "8+12/social-gan", 602, 2253, 0.431, 0.960),
        ("zara2", "8+12/social-gan", 921, 5833, 0.326, 0.728),
        ("eth", "8+12/eth-6frame", 904, 2614, 0.678, 1.344),
        ("eth", "8+12/social-gan/eth-6frame", 603, 2313, 0.679, 1.348),
    ],
)
def test_eth_ucy_test_sets(recordings, scene, protocol, windows, agents, ade, fde):
    test = open_dataset(f"eth-ucy/{scene}", recordings, protocol=protocol).windows("test")
    scores = score(ConstantVelocity(test.timing), test)
    assert (len(test), scores["agents"]) == (windows, agents)
    assert (round(scores["ade"], 3), round(scores["fde"], 3)) == (ade, fde)


def test_eth_ucy_is_cut_before_it_is_windowed(recordings):
    dataset = open_dataset("eth-ucy/zara1", recordings)
    assert constant_velocity(dataset, "train")["agents"] == 28577
    assert constant_velocity(dataset, "validation")["agents"] == 5184


def test_all_of_eth_ucy_has_both_parts_of_every_recording(recordings):
    dataset = open_dataset("eth-ucy/all", recordings)
    assert constant_velocity(dataset, "train")["agents"] == 28577 + 1976
    assert constant_velocity(dataset, "validation")["agents"] == 5184 + 337


def test_all_of_eth_ucy_has_no_test_split(made_up_eth_ucy):
    dataset = open_dataset("eth-ucy/all", made_up_eth_ucy)
    assert len(dataset.hashes("train")) == 8
    with pytest.raises(ValueError, match="no test split"):
        dataset.windows("test")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_protocol_sets_the_horizon_and_the_eth_file(made_up_eth_ucy, protocol):
    usual = made_up_eth_ucy / "eth_ucy" / "biwi_eth.txt"
    np.savetxt(usual.with_stem("biwi_eth_6frame"), np.loadtxt(usual) * [0.6, 1, 1, 1], "%.3f")
    dataset = open_dataset("eth-ucy/eth", made_up_eth_ucy, protocol=protocol)
    assert dataset.protocol.name == protocol
    assert len(dataset.windows("test")) == (33 if protocol.startswith("8+8") else 29)
    (file,) = dataset.hashes("test")
    assert ("6frame" in file) == ("6frame" in protocol)


def test_a_file_has_the_same_splits_under_every_protocol(tmp_path):
    np.savetxt(tmp_path / "walk.txt", [[10 * k, 1, 0.3 * k, 0] for k in range(200)], "%g")
    steps = [
        open_dataset("walk.txt", tmp_path, protocol=protocol).recordings("test")[0].step.tolist()
        for protocol in ("8+12", "8+8")
    ]
    assert steps[0] == steps[1]
    with pytest.raises(ValueError, match="a file of the eth-ucy sets"):
        open_dataset("walk.txt", tmp_path, protocol="8+12/eth-6frame")


def test_a_protocol_must_exist_and_suit_the_set():
    with pytest.raises(ValueError, match=r"unknown protocol.*8\+12/social-gan"):
        open_dataset("eth-ucy/eth", protocol="sgan")
    with pytest.raises(ValueError, match=r"idm has only 11\+50"):
        open_dataset("idm", protocol="8+8")
    assert open_dataset("idm", protocol="11+50").timing.horizon == 50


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
