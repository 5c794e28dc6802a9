import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, minimize_scalar

from pineugode import simulate
from pineugode.simulation.waves import waves_of

LINEAR = "0.2*(s - 2 - 1.2*v) - 0.6*dv"
# V' is 1/s at a gap of 30 m, where V is 9.95 m/s.
BANDO = "k*(10*(1 + tanh(s/10 - 3)) - 1/20 - v)"


def idm(s, v, dv):
    return 1 - (v / 30) ** 4 - ((2 + np.maximum(0, v + v * dv / (2 * 1.5**0.5))) / s) ** 2


def solved(result, ahead, first=0):
    """IDM by SciPy from the result's start. `ahead` gives the state that leads the first car."""

    def slope(time, state):
        x, v = state.reshape(2, -1)
        front, front_speed = ahead(time, x, v)
        gap = np.append(front, x[:-1]) - x - 4.5
        return np.append(v, idm(gap, v, v - np.append(front_speed, v[:-1])))

    start = np.append(result.columns["x"][0, first:], result.columns["speed"][0, first:])
    span = (0, result.time[-1])
    states = solve_ivp(slope, span, start, t_eval=result.time, rtol=1e-10, atol=1e-10).y
    return np.split(states.T, 2, axis=1)


@pytest.mark.parametrize("cars", [1, 3, 90])
def test_the_ring_matches_scipy(cars):
    length = 20.0 * cars
    result = simulate("idm", cars=cars, ring_length=length, disturbance=3, duration=60.5)
    x, v = solved(result, lambda _, x, v: (x[-1] + length, v[-1]))
    assert np.ptp(v) > 2
    assert result.columns["x"] == pytest.approx(x, abs=1e-3)
    assert result.columns["speed"] == pytest.approx(v, abs=1e-4)
    assert result.columns["gap"].sum(1) == pytest.approx(length - 4.5 * cars, abs=1e-8)


def test_a_long_ring_loses_no_precision():
    result = simulate("idm", cars=20_000, ring_length=2e6, disturbance=0, duration=3)
    assert np.ptp(result.columns["gap"]) < 1e-4
    assert np.ptp(result.columns["speed"]) < 1e-4


@pytest.mark.parametrize("column", ["speed", "position"])
def test_a_recorded_leader_matches_scipy(column, tmp_path):
    def leader(time, *_):
        return 12 * time + 10 * (1 - np.cos(0.4 * time)), 12 + 4 * np.sin(0.4 * time)

    clock = np.linspace(0, 40, 1001)
    position, speed = leader(clock)
    table = pd.DataFrame({"time": 1e6 + clock, "speed": speed, "position": 5e6 + position})
    table[["time", column]].to_csv(tmp_path / "leader.csv", index=False)
    result = simulate("idm", leader=tmp_path / "leader.csv", cars=4)
    assert result.time[-1] == 40
    x, v = solved(result, leader, first=1)
    assert result.columns["x"] == pytest.approx(np.c_[leader(result.time)[0], x], abs=2e-3)
    assert result.columns["speed"][:, 1:] == pytest.approx(v, abs=2e-3)
    from_memory = simulate("idm", leader=table[["time", column]], cars=4)
    assert from_memory.columns["x"] == pytest.approx(result.columns["x"], abs=1e-4)


def test_the_built_in_leader_cruises_brakes_and_recovers():
    result = simulate("idm", speed=16, every=1)
    speed = result.columns["speed"]
    assert speed[[0, 10, 13, 16, 21, 27, 33, 120], 0] == pytest.approx(
        [16, 16, 10, 4, 4, 10, 16, 16]
    )
    assert speed[:11] == pytest.approx(16, abs=1e-4)
    assert result.report["setup"]["gap"] == pytest.approx(18 / np.sqrt(1 - (16 / 30) ** 4))
    assert result.report["collisions"] == 0


def test_collisions_are_found_between_the_kept_samples():
    # One car coasts into a leader who brakes at 2 m/s² from 10 s on: the gap is 20 - (t - 10)².
    report = simulate("0*s", speed=20, gap=20, cars=1, every=120).report
    assert (report["collisions"], report["first_collision"]) == (1, {"time": 14.5, "id": 1})
    assert report["smallest_gap"] < 0
    assert report["hardest_braking"] == pytest.approx(9, abs=1e-3)


def test_a_law_without_a_steady_gap_says_so():
    report = simulate("-0.6*dv", speed=10).report
    assert "no steady gap" in report["notes"][0]
    assert report["fundamental_diagram"]["capacity"] is None


def test_the_triangular_diagram():
    diagram = simulate("min(25, (s - 2)/1.2) - v", duration=1).report["fundamental_diagram"]
    assert diagram["jam_density"] == pytest.approx(1000 / 6.5)
    assert diagram["critical_density"] == pytest.approx(1000 / 36.5, rel=1e-3)
    assert diagram["capacity"] == pytest.approx(3600 * 25 / 36.5, rel=1e-4)
    assert diagram["congested_slope"] == pytest.approx(-6.5 / 1.2, rel=1e-3)


def test_idms_diagram():
    def spacing(v):
        return 5 + (2 + v) / np.sqrt(1 - (v / 30) ** 4)

    diagram = simulate("idm", car_length=5, duration=1).report["fundamental_diagram"]
    best = minimize_scalar(lambda v: -3600 * v / spacing(v), bounds=(0, 29))
    assert diagram["capacity"] == pytest.approx(-best.fun)
    assert diagram["critical_speed"] == pytest.approx(best.x, abs=0.01)
    speed = np.array(diagram["curve"]["speed"])
    assert diagram["curve"]["density"] == pytest.approx(1000 / spacing(speed), rel=1e-5)
    assert diagram["curve"]["flow"] == pytest.approx(3600 * speed / spacing(speed), rel=1e-5)


def test_flow_without_a_peak_gives_no_capacity():
    assert simulate("30 - v", duration=1).report["fundamental_diagram"]["capacity"] is None
    diagram = simulate(LINEAR, top_speed=30, duration=1).report["fundamental_diagram"]
    assert diagram["capacity"] is None
    assert diagram["curve"]["speed"][0] == pytest.approx(30)
    assert diagram["congested_slope"] == pytest.approx(-6.5 / 1.2)


@pytest.mark.parametrize("wave_speed", [-5.0, 2.0])
def test_waves_are_measured_on_a_travelling_wave(wave_speed):
    # Each car repeats the motion of the one ahead, a delay later and a wave's way further on.
    cars, delay, jams = 30, 1.7, 2
    rate, time = 2 * np.pi * jams / (cars * delay), np.arange(0, 400, 0.5)
    own = time[:, None] - delay * np.arange(cars)
    position = 8 * own - 7 / rate * np.cos(rate * own) + wave_speed * delay * np.arange(cars)
    waves = waves_of(time, position, 8 + 7 * np.sin(rate * own), cars * delay * (8 - wave_speed))
    assert waves["speed"] == pytest.approx(wave_speed, abs=0.005)
    assert waves["speed_kmh"] == pytest.approx(3.6 * wave_speed, abs=0.02)
    assert waves["jams"] == jams


def test_the_wave_speed_of_an_optimal_velocity_model_with_a_step():
    # With V = 0 below a spacing d and 8 m/s above, and a sensitivity of 1/s, cars start a time T
    # apart with T = 2 (1 - exp(-T)), and stand at a spacing of d - 8 T / 2.
    delay = brentq(lambda t: t - 2 * (1 - np.exp(-t)), 1, 2)
    law = "4*(1 + tanh(10*(s - 10))) - v"
    result = simulate(law, cars=40, ring_length=580, duration=400, step=0.02)
    assert result.report["waves"]["speed"] == pytest.approx(-(14.5 - 4 * delay) / delay, rel=0.005)


def test_idms_waves_form_by_default_and_conserve_cars():
    result = simulate("idm", "ring")
    report, position = result.report, result.columns["x"]
    assert (report["collisions"], report["waves"]["slowest"]) == (0, 0)
    # Across a front that moves at c, flow - c x density is constant, and the jam has no flow.
    speed, spacing = result.columns["speed"][-1], result.columns["gap"][-1] + 4.5
    jam_spacing = np.median(spacing[speed == 0])
    mean_speed, mean_spacing = (position[-1] - position[-901]).mean() / 450, spacing.mean()
    expected = -mean_speed * jam_spacing / (mean_spacing - jam_spacing)
    assert report["waves"]["speed"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("sensitivity", "grows"), [(1.75, True), (1.87, False)])
def test_a_ring_turns_unstable_at_bandos_threshold(sensitivity, grows):
    # For ten cars, that is V' (1 + cos(2 pi / 10)) = 1.81.
    result = simulate(
        BANDO, constants={"k": sensitivity}, cars=10, ring_length=345, disturbance=0.1, duration=300
    )
    speed = result.columns["speed"]
    assert (np.ptp(speed[500:]) > np.ptp(speed[200:300])) == grows


@pytest.mark.parametrize(
    ("law", "options", "reason"),
    [
        ("idm", {"constants": {"a": 2.5}, "duration": 300}, "uniform"),
        ("idm", {"ring_length": 300, "duration": 50}, "uniform"),
        ("idm", {"duration": 400}, "still grows"),
        ("idm", {"constants": {"a": 2.5}, "disturbance": 14, "duration": 20}, "dying out"),
        ("idm", {"every": 5, "duration": 50}, "at most 1 s apart"),
        ("20 + 3*tanh(s/3 - 10) - v", {"cars": 10, "ring_length": 345}, "too shallow"),
    ],
)
def test_no_wave_speed_without_waves(law, options, reason):
    waves = simulate(law, "ring", **options).report["waves"]
    assert (waves["speed"], waves["speed_kmh"]) == (None, None)
    assert reason in waves["reason"]
