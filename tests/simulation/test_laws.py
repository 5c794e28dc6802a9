import json

import numpy as np
import pytest
import torch

from pineugode import Formula, simulate
from pineugode.data import Timing
from pineugode.models import CrowdModel, PlatoonConfig, PlatoonModel, save
from pineugode.physics import IDM, SocialForce, law_of

LINEAR = "0.2*(s - 2 - 1.2*v) - 0.6*dv"
CARS, WALKERS = Timing(0.1, 11, 50, 10), Timing(0.4, 8, 12)
WALKER = {"start": [0, 0], "goal": [1, 1]}


def path_of(law, **options):
    return simulate(law, duration=15, **options).columns["x"]


def test_every_form_of_a_car_law_drives_alike(tmp_path):
    record = {"kind": "platoon", "formula": LINEAR, "constants": {"v0": 30}, "scores": {}}
    (tmp_path / "law.json").write_text(json.dumps(record))
    expected = path_of(LINEAR)
    formula = Formula(LINEAR)
    for law in (record, tmp_path, str(tmp_path / "law.json"), formula, law_of(formula, CARS)):
        assert path_of(law) == pytest.approx(expected, abs=1e-3)
    named = "0.2*(s - 2 - T*v) - 0.6*dv"
    assert path_of(named, constants={"T": 1.2}) == pytest.approx(expected, abs=1e-3)
    law = IDM(CARS)
    assert path_of(law) == pytest.approx(path_of("idm", constants=law.constants()), abs=1e-3)


def test_every_form_of_a_pair_force_walks_alike():
    def walk(law, **constants):
        return simulate(law, constants=constants, duration=3).columns["x"]

    expected = walk("social-force", A=3, B=0.4, tau=0.7, desired_speed=1.1)
    constants = {"tau": 0.7, "desired_speed": 1.1, "memory": 2}
    record = {"kind": "crowd", "pair_force": "3*exp(-d/0.4)", "constants": constants}
    assert walk(record) == pytest.approx(expected, abs=1e-4)
    law = SocialForce(WALKERS, A=3, B=0.4, tau=0.7)
    assert walk(law, desired_speed=1.1) == pytest.approx(expected, abs=1e-4)
    assert walk(law) != pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("encoder", [True, False])
def test_a_platoon_network_drives_as_it_forecasts(encoder, tmp_path):
    torch.manual_seed(0)
    model = PlatoonModel(CARS, PlatoonConfig(encoder=encoder))
    model.centre, model.spread = torch.tensor([20.0, 10, 0]), torch.tensor([8.0, 4, 1])
    if encoder:
        with torch.no_grad():  # A simulation's start is exact, and is not corrected.
            model.encoder.output.weight[:8] = model.encoder.output.bias[:8] = 0
    save(model, tmp_path)
    result = simulate(tmp_path, speed=10, gap=20, cars=3, duration=5)
    history = -24.5 * np.arange(4)[:, None] + np.arange(-10, 1)
    forecast = model.forecast(history, leader=np.arange(1.0, 51)).positions[0]
    assert abs(forecast - history[1:, -1:] - np.arange(1, 51)).max() > 0.1
    assert result.columns["x"][1:, 1:] == pytest.approx(forecast.T, abs=1e-3)
    assert path_of(tmp_path, use_law=True) == pytest.approx(path_of(model.law))
    with pytest.raises(ValueError, match="only at the step of its training"):
        simulate(model, step=0.05)


def test_a_networks_ring_holds_the_speed_in_its_diagram():
    torch.manual_seed(0)
    model = PlatoonModel(CARS, PlatoonConfig(encoder=False)).requires_grad_(False)
    model.centre, model.spread = torch.tensor([20.0, 10, 0]), torch.tensor([8.0, 4, 1])
    for weight in model.parameters():
        weight.zero_()
    # One path through the network, which is zero where (s + 3) / 23 = (v + 3) / 13.
    model.input.weight[0] = torch.tensor([8 / 23, -4 / 13, -0.2])
    model.hidden.weight[0, 0], model.output.weight[0, 0] = 1, 3
    result = simulate(model, cars=8, ring_length=8 * 24.5, duration=200)
    assert result.columns["speed"][-1] == pytest.approx(10, abs=1e-3)
    curve = result.report["fundamental_diagram"]["curve"]
    steady = (np.array(curve["gap"]) + 3) * 13 / 23 - 3
    assert curve["speed"] == pytest.approx(steady.clip(0), abs=1e-4)


@pytest.mark.parametrize("name", ["crowd", "platoon"])
def test_the_shipped_models_run_by_name_without_collisions(name):
    assert simulate(name).report["collisions"] == 0


def test_a_crowd_network_continues_its_own_forecasts():
    torch.manual_seed(0)
    model = CrowdModel(WALKERS)
    walkers = [{"start": [0, 0], "goal": [90, 0]}, {"start": [4, 1], "goal": [4, 90], "speed": 1}]
    result = simulate(model, scene={"walkers": walkers}, duration=9.6)
    past = 0.4 * np.arange(-7, 1)[:, None]
    track = np.stack([past * [1.3, 0], past * [0, 1] + [4, 1]])
    for _ in range(2):
        track = np.concatenate([track, model.forecast(track).positions[0]], 1)
    assert result.columns["x"] == pytest.approx(track[:, 7:, 0].T, abs=1e-3)
    assert result.columns["y"] == pytest.approx(track[:, 7:, 1].T, abs=1e-3)
    assert "knows no goals" in simulate(model, duration=1).report["notes"][0]
    walled = simulate(model, scene={"walkers": walkers[:1], "walls": [[[2, -50], [2, 50]]]})
    assert 1.5 < walled.columns["x"].max() < 2


@pytest.mark.parametrize(
    ("law", "options", "message"),
    [
        ("imd", {}, "no file or law 'imd'"),
        ("runs/gone", {}, "no file or law"),
        ("/runs/gone", {}, "no such file"),
        ("s + len('a')", {}, "something else"),
        ("k*(s - v)", {}, "unknown name 'k'"),
        (3, {}, "a law is"),
        ({"kind": "boat"}, {}, '"kind" must be'),
        ({"kind": "crowd", "formula": "d"}, {}, 'needs "pair_force"'),
        ("idm", {"constants": {"t": 1}}, "no constant 't'; it has v0, T"),
        ("idm", {"constants": {"T": np.nan}}, "T must be a finite number"),
        ("idm", {"constants": {"a": -1}}, "not a finite real number"),
        ("s - 2 - v + sqrt(1 - dv)", {}, r"at 1\d.* not finite"),
        ("-exp(9*d)", {}, "runs away"),
        ("sqrt(d - 2)", {}, "not finite"),
        ("social-force", {"constants": {"tau": 0}}, "tau must be a number from"),
        ("idm", {"scenario": "town"}, "unknown scenario"),
        ("idm", {"scenario": "scene"}, "is for cars"),
        ("social-force", {"scenario": "ring"}, "is for walkers"),
        ("social-force", {"cars": 3}, "cars has no meaning"),
        ("idm", {"scenario": "ring", "gap": 3}, "gap has no meaning"),
        ("idm", {"cars": 2.5}, "whole number"),
        ("idm", {"cars": 0}, "cars must be"),
        ("idm", {"duration": np.inf}, "duration must be"),
        ("idm", {"duration": 0.01}, "shorter than one step"),
        ("idm", {"duration": 1e6}, "steps, and the limit"),
        ("idm", {"cars": 100_000, "duration": 1e4}, "steps of all agents"),
        ("idm", {"cars": 100_000}, "rows of output"),
        ("idm", {"ring_length": 100}, "do not fit"),
        ("idm", {"leader": {"time": [0, 1]}}, "needs a header"),
        ("idm", {"leader": {"time": [1, 1], "speed": [1, 1]}}, "rising time"),
        ("idm", {"leader": {"time": [], "speed": []}}, "at least two"),
        ("idm", {"leader": {"t": [0, 1], "v": [1, np.nan]}}, "not finite"),
        ("idm", {"leader": {"t": [0, 1], "v": [90, 130]}}, "metres and seconds"),
        ("idm", {"leader": {"t": [0, 1], "x": [9, 0]}}, "backwards"),
        ("idm", {"leader": {"t": [0, 1], "x": [0, 9]}, "duration": 2}, "lasts only 1 s"),
        ("idm", {"leader": {"t": [0, 1], "x": [0, 9]}, "speed": 2}, "built-in leader"),
        ("idm", {"leader": {"t": np.array([0, 9], "m8[ms]"), "v": [1, 1]}}, "plain numbers"),
        ("idm", {"constants": {"T": 10**400}}, "T must be a finite number"),
        ("0", {"scene": {"walkers": [{**WALKER, "speed": 1e-320}]}}, "steps, and the limit"),
        ("0", {"scene": {"walkers": []}}, "at least one"),
        ("0", {"scene": {"walkers": [WALKER], "wall": []}}, "may have 'walls'"),
        ("0", {"scene": {"walkers": [{"start": [0, 0]}]}}, "walker 0 needs"),
        ("0", {"scene": {"walkers": [{**WALKER, "goal": [1]}]}}, "start and goal must be"),
        ("0", {"scene": {"walkers": [{**WALKER, "speed": "fast"}]}}, "walker 0's speed"),
        ("0", {"scene": {"walkers": [{**WALKER, "goal": [0, 1e6]}]}}, "give metres"),
        ("0", {"scene": {"walkers": [WALKER, WALKER]}}, "same point"),
        ("0", {"scene": {"walkers": [WALKER], "walls": [[0, 1, 2, 3]]}}, "wall 0 must be"),
    ],
)
def test_bad_input(law, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(law, **options)


def test_too_many_pairs_are_refused():
    walkers = [{"start": [k / 2000, 0], "goal": [k / 2000, 9]} for k in range(8000)]
    with pytest.raises(ValueError, match="pairs over all steps"):
        simulate("social-force", scene={"walkers": walkers}, duration=50)


def test_only_neighbours_count_as_pairs():
    walkers = [
        {"start": [k % 200, k // 200], "goal": [k % 200, 0.4 + k // 200]} for k in range(20_000)
    ]
    result = simulate("social-force", scene={"walkers": walkers}, duration=10, every=10)
    assert result.report["arrived"] == 20_000
