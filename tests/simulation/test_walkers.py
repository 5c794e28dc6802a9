import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.distance import pdist

from pineugode import simulate

SCENE = {
    "walkers": [
        {"start": [0, 0.6], "goal": [30, 0.6]},
        {"start": [6, 0.8], "goal": [-30, 0.8], "speed": 1.0},
        {"start": [3, 4], "goal": [3, -30], "speed": 0.8},
    ],
    "walls": [[[-50, 0], [50, 0]]],
}


def positions(result):
    return np.stack([result.columns["x"], result.columns["y"]], -1)


def test_a_scene_matches_scipy():
    start, goal = (np.array([w[key] for w in SCENE["walkers"]]) for key in ("start", "goal"))

    def slope(_, state):
        x, v = state.reshape(2, 3, 2)
        way = (goal - x) / np.linalg.norm(goal - x, axis=1, keepdims=True)
        force = (np.array([[1.3], [1.0], [0.8]]) * way - v) / 0.7
        force[:, 1] += 50 * np.exp(-x[:, 1] / 0.2)
        for i, j in zip(*np.nonzero(1 - np.eye(3)), strict=True):
            d = np.linalg.norm(x[i] - x[j])
            n = (x[i] - x[j]) / d
            force[i] += 6 * np.exp(-d / 0.3) * (1 + 0.4 * (v[j] - v[i]) @ n) * n
        return np.append(v, force)

    law = "6*exp(-d/0.3)*(1 + 0.4*dv)"
    result = simulate(law, scene=SCENE, constants={"tau": 0.7}, duration=8, every=0.05)
    state = np.append(start, np.zeros(6))
    exact = solve_ivp(slope, (0, 8), state, t_eval=result.time, rtol=1e-9, atol=1e-9).y
    exact = exact[:6].T.reshape(-1, 3, 2)
    assert positions(result) == pytest.approx(exact, abs=1e-3)
    report = result.report
    assert report["smallest_distance"] == pytest.approx(min(map(min, map(pdist, exact))), abs=1e-3)
    assert report["smallest_wall_distance"] == pytest.approx(exact[..., 1].min(), abs=1e-3)
    assert (report["arrived"], report["through_walls"]) == (0, 0)


def test_far_coordinates_change_nothing():
    far = np.array([5e5, 4e6])
    walkers = [{**w, "start": far + w["start"], "goal": far + w["goal"]} for w in SCENE["walkers"]]
    scenes = (SCENE, {"walkers": walkers, "walls": far + SCENE["walls"]})
    near, moved = (positions(simulate("social-force", scene=x, duration=5)) for x in scenes)
    assert moved - far == pytest.approx(near, abs=1e-4)


def test_walkers_leave_at_their_goal_and_act_no_more():
    # From rest, a lone walker has come 1.3 (t - 0.5) m once the start is forgotten.
    walkers = [{"start": [x, 0], "goal": [10, 0]} for x in (0, -8)]
    result = simulate("social-force", scene={"walkers": walkers})
    expected = np.array([9.5, 17.5]) / 1.3 + 0.5
    assert result.report["arrival_times"] == pytest.approx(expected + 0.025, abs=0.025)
    last_seen = result.to_pandas().groupby("id")["time"].max()
    assert last_seen.to_numpy() == pytest.approx(expected, abs=0.1)
    assert result.time[-1] == last_seen[1]


def test_passing_through_walkers_and_walls_is_reported():
    walkers = [{"start": [0, 0], "goal": [8, 0]}, {"start": [4, 0.1], "goal": [-4, 0.1]}]
    walls = [[[6, -1], [6, 1]], [[-2, 0.2], [-2, 3]]]
    scene = {"walkers": walkers, "walls": walls}
    report = simulate("0", scene=scene, constants={"A_wall": 0}, every=100).report
    assert (report["collisions"], report["through_walls"], report["arrived"]) == (2, 1, 2)
    assert report["smallest_distance"] == pytest.approx(0.1, abs=0.02)
    assert report["smallest_wall_distance"] == 0


def test_everyone_gets_through_the_built_in_scene():
    report = simulate("social-force").report
    assert (report["arrived"], report["through_walls"]) == (16, 0)
    assert 0.1 < report["smallest_distance"] < 1
