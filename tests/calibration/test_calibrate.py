import json
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import pineugode
from pineugode.calibration import sumo_vtypes
from pineugode.calibration.intervals import bootstrap
from pineugode.calibration.smoothing import smoothed
from pineugode.cli import main
from pineugode.data import Tracks
from tests.stepping import IDM, idm, write_crowds, write_platoons


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    return write_platoons(tmp_path_factory.mktemp("cars") / "noisy.csv", idm, noise=0.1)


@pytest.mark.parametrize(
    ("stepping", "share", "substeps"),
    [("continuous", 0.5, 20), ("euler", 0, 1), ("ballistic", 0.5, 1), ("semi-implicit", 1, 1)],
)
def test_idm_comes_back_from_any_simulator(tmp_path, stepping, share, substeps):
    path = write_platoons(tmp_path / "cars.csv", idm, share=share, substeps=substeps)
    report = pineugode.calibrate(path)
    assert report["stepping"] == stepping
    assert report["constants"] == pytest.approx(IDM, rel=0.005)


def test_idm_comes_back_through_noise(noisy):
    report = pineugode.calibrate(noisy)
    assert report["constants"] == pytest.approx(IDM, rel=0.03)
    assert report["noise"] == pytest.approx(0.1, rel=0.05)
    for name, (low, high) in report["intervals"].items():
        assert 0.97 * IDM[name] < low < report["constants"][name] < high < 1.03 * IDM[name]
    assert pineugode.calibrate(noisy)["intervals"] == report["intervals"]


def test_each_driver_gets_their_own_headway(tmp_path):
    headways = np.linspace(0.8, 1.9, 12).reshape(3, 4)
    path = write_platoons(tmp_path / "cars.csv", partial(idm, T=headways), platoons=4, noise=0.02)
    report = pineugode.calibrate(path, per_driver=True)
    found = {driver["name"]: driver["constants"]["T"] for driver in report["drivers"]}
    expected = {str(2 + 4 * p + rank): headways[rank, p] for rank in range(3) for p in range(4)}
    assert found == pytest.approx(expected, rel=0.05)
    low, high = report["intervals"]["T"]
    assert high - low > 0.2  # drivers are resampled, not their rollouts


@pytest.mark.parametrize("apart", [0, 20])
def test_the_social_force_comes_back(tmp_path, apart):
    path = write_crowds(tmp_path / "walkers.txt", lambda d: 2.5 * np.exp(-d / 0.45), apart=apart)
    constants = pineugode.calibrate(path)["constants"]
    assert 1.0 < constants.pop("desired_speed") < 1.3
    assert constants == pytest.approx({"tau": 0.5, "A": 2.5, "B": 0.45}, rel=0.01)
    with pytest.raises(ValueError, match="has no drivers"):
        pineugode.calibrate(path, per_driver=True)


def test_a_constant_that_the_data_leave_open_is_named(tmp_path):
    path = write_platoons(tmp_path / "cars.csv", partial(idm, v0=1e3), platoons=4)
    assert any(
        note.startswith("v0 ended at a limit") for note in pineugode.calibrate(path)["notes"]
    )


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no car follows another for"):
        pineugode.calibrate(write_platoons(tmp_path / "cars.csv", idm, seconds=4))


def test_the_bootstrap_of_a_mean_has_its_standard_error():
    sample = torch.randn(400, generator=torch.Generator().manual_seed(0)).double()
    columns = torch.stack([torch.ones_like(sample), sample.mean() - sample], 1)
    grams, bounds = columns[:, :, None] * columns[:, None], torch.tensor([[0.0], [9.0]])
    resampled = partial(bootstrap, torch.ones(1), bounds=bounds, generator=torch.Generator())
    half_width = 1.96 * sample.std().item() / 20
    # Ten copies of each value are no more evidence, if they are drawn together.
    ends = resampled(grams.repeat(10, 1, 1), torch.arange(400).repeat(10))
    assert ends.log()[0].tolist() == pytest.approx([-half_width, half_width], rel=0.15)
    assert resampled(grams[:3], torch.arange(3)) is None


def test_smoothing_finds_the_speed_of_each_run_far_from_the_origin():
    time, random = 0.1 * np.arange(600), np.random.default_rng(0)
    position = 5e6 + np.r_[10 * time + 5 * np.sin(0.5 * time), 1e3 - 3 * time]
    noisy = (position + random.normal(0, 0.1, 1200))[:, None]
    motion = smoothed(Tracks(np.arange(2).repeat(600), np.tile(np.arange(600), 2), noisy), 0.1)
    miss = motion.velocity[:, 0] - np.r_[10 + 2.5 * np.cos(0.5 * time), np.full(600, -3)]
    assert miss[np.minimum(motion.before, motion.after) > 15].std() < 0.03
    assert abs(motion.position[:, 0] - position).max() < 0.25


def test_the_command_writes_what_sumo_and_simulate_read(noisy, tmp_path, capsys):
    arguments = ["calibrate", str(noisy), "--sumo", str(tmp_path / "a.xml"), "--out", str(tmp_path)]
    assert main([*arguments, "--json"]) == 0
    constants = json.loads(capsys.readouterr().out)["constants"]
    (vtype,) = ElementTree.parse(tmp_path / "a.xml").getroot()
    names = {"maxSpeed": "v0", "tau": "T", "minGap": "s0", "accel": "a", "decel": "b"}
    assert {names[k]: float(vtype.get(k)) for k in names} == pytest.approx(constants, rel=1e-4)
    assert (vtype.tag, vtype.get("carFollowModel"), vtype.get("speedDev")) == ("vType", "IDM", "0")
    gap = pineugode.simulate(tmp_path, speed=14.0, duration=1).report["setup"]["gap"]
    assert gap == pytest.approx((2.5 + 1.2 * 14) / np.sqrt(1 - 0.5**4), rel=0.01)

    assert main(arguments) == 1
    assert "already exists" in capsys.readouterr().err
    assert main([*arguments, "--overwrite", "--per-driver"]) == 0
    assert f"{constants['T']:.4g}" in capsys.readouterr().out


def test_a_drivers_name_cannot_break_the_sumo_file():
    drivers = [{"name": name, "constants": IDM} for name in ('a"/><b', "a'/><b")]
    root = ElementTree.fromstring(
        sumo_vtypes({"kind": "platoon", "constants": IDM, "drivers": drivers})
    )
    assert [vtype.get("id") for vtype in root] == ["idm", "driver1_a____b", "driver2_a____b"]
