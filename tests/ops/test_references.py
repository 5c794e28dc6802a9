"""The fallback against SciPy, closed forms and finite differences.

The reference fields are plain loops, written from the formulas in docs/ops.md.
"""

import math

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import IDM, SOCIAL_FORCE, seeded

FINE = ops.Solver("rk4", 0.01)
TIMES = [0.5, 1.3, 2.0]


def double(values):
    return torch.tensor(np.array(values), dtype=torch.float64)


def by_scipy(slope, state):
    solution = solve_ivp(
        lambda time, flat: np.ravel(slope(time, flat.reshape(state.shape))),
        (0, TIMES[-1]),
        np.ravel(state),
        t_eval=TIMES,
        rtol=1e-10,
        atol=1e-10,
    )
    return solution.y.T.reshape(len(TIMES), *state.shape)


def idm(gap, speed, closing):
    v0, headway, s0, a, b = IDM
    wanted = s0 + max(0, speed * headway + speed * closing / (2 * math.sqrt(a * b)))
    return a * (1 - (speed / v0) ** 4 - (wanted / gap) ** 2)


def platoon_by_scipy(law, state, leader):
    def slope(time, cars):
        head = [np.interp(time, 0.5 * np.arange(len(leader)), column) for column in leader.T]
        return [
            (v, law(ahead_x - x - 4.5, v, v - ahead_v))
            for (x, v), (ahead_x, ahead_v) in zip(cars, [head, *cars], strict=False)
        ]

    return by_scipy(slope, state)


PLATOON = np.array([[-25.0, 13], [-45, 11], [-80, 16]])
LEADER = np.array([[0.0, 12], [6, 11], [11, 9], [15.5, 9.5], [20.5, 11]])
BEHIND_LEADER = {"leader_step": 0.5, "length": 4.5}


@pytest.mark.parametrize("solver", [FINE, ops.Solver("dopri5", rtol=1e-10, atol=1e-10)])
def test_idm_platoon(solver):
    path = ops.idm_rollout(
        double(PLATOON), double(LEADER)[:, None], IDM, TIMES, solver=solver, **BEHIND_LEADER
    )
    np.testing.assert_allclose(path, platoon_by_scipy(idm, PLATOON, LEADER), atol=1e-6)


def test_neural_platoon():
    weights = seeded(cases.neural_platoon_rollout).to(torch.float64).inputs[3:]
    w1, b1, w2, b2, w3, b3 = (weight.detach().numpy() for weight in weights)

    def law(*seen):
        return (w3 @ np.tanh(w2 @ np.tanh(w1 @ seen + b1) + b2) + b3).item()

    network = ops.DriverWeights(*weights)
    path = ops.neural_platoon_rollout(
        double(PLATOON), double(LEADER)[:, None], network, TIMES, solver=FINE, **BEHIND_LEADER
    )
    np.testing.assert_allclose(path.detach(), platoon_by_scipy(law, PLATOON, LEADER), atol=1e-6)


def test_social_force_crowd():
    state = np.array([[0, 0.6, 1, 0], [2.5, 1.8, -1, 0], [1, 2.8, 0, -0.5]])
    goals = np.array([[9.0, 1], [-9, 1], [-4, 6]])
    speed, tau, strength, reach, wall_strength, wall_reach = SOCIAL_FORCE

    def push(offset, strength, reach):
        distance = np.linalg.norm(offset)
        return strength * math.exp(-distance / reach) * offset / distance

    def slope(_, agents):
        for i, (own, goal) in enumerate(zip(agents, goals, strict=True)):
            way = (goal - own[:2]) / np.linalg.norm(goal - own[:2])
            force = (speed * way - own[2:]) / tau
            force += sum(push(own[:2] - x[:2], strength, reach) for x in np.delete(agents, i, 0))
            force += push(own[:2] - [np.clip(own[0], -1, 1), 0], wall_strength, wall_reach)
            yield [*own[2:], *force]

    wall = double([[[-1, 0], [1, 0]]])
    path = ops.social_force_rollout(
        double(state), double(goals), SOCIAL_FORCE, TIMES, walls=wall, solver=FINE, cutoff=math.inf
    )
    np.testing.assert_allclose(path, by_scipy(lambda *x: list(slope(*x)), state), atol=1e-5)


def test_graph_ode():
    torch.manual_seed(0)
    weights = ops.GraphWeights(*(x.double() for x in cases.graph_weights(width=8, latent=3)))
    w = ops.GraphWeights(*(x.numpy() for x in weights))
    random = np.random.default_rng(0)
    state, heading, radius = random.normal(size=(4, 7)), random.uniform(0, 6, 4), 2.0
    frames = [np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in heading]

    def ramp(x):
        return np.where(abs(x) < 0.5, (x + 0.5) ** 2 / 2, np.maximum(x, 0))

    def slope(_, agents):
        features = [np.r_[frame @ y[2:4], y[4:]] for frame, y in zip(frames, agents, strict=True)]
        for i, frame in enumerate(frames):
            total, weights = np.zeros(8), 1
            for j, relative in enumerate(agents[:, :4] - agents[i, :4]):
                squared = relative[:2] @ relative[:2]
                if j != i and squared < radius**2:
                    edge = np.r_[
                        frame @ relative[:2], frame @ relative[2:], (squared + 1e-4) ** 0.5
                    ]
                    signal = w.receiver @ features[i] + w.sender @ features[j] + w.edge @ edge
                    total += (1 - squared / radius**2) ** 2 * ramp(signal + w.message_bias)
                    weights += (1 - squared / radius**2) ** 2
            hidden = ramp(w.hidden @ np.r_[features[i], total / weights] + w.hidden_bias)
            output = w.output @ hidden + w.output_bias
            yield np.r_[agents[i, 2:4], frame.T @ output[:2], output[2:]]

    path = ops.graph_rollout(
        double(state), double(heading), weights, TIMES, radius=radius, solver=FINE
    )
    np.testing.assert_allclose(path, by_scipy(lambda *x: list(slope(*x)), state), atol=1e-5)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
def test_order_of_convergence(method, order):
    """A lone walker's speed relaxes exponentially."""
    speed, tau = SOCIAL_FORCE[:2]
    exact = speed * (1 - tau * (1 - math.exp(-1 / tau)))

    def error(step):
        solver = ops.Solver(method, step)
        path = ops.social_force_rollout(
            double([[0, 0, 0, 0]]), double([[50, 0]]), SOCIAL_FORCE, [1.0], solver=solver
        )
        return abs(path[0, 0, 0].item() - exact)

    assert math.log2(error(0.02) / error(0.01)) == pytest.approx(order, abs=0.05)


@pytest.mark.parametrize("make", cases.ALL)
def test_gradients_match_finite_differences(make):
    case = seeded(make, sizes=(2, 3)).to(torch.float64)
    assert torch.autograd.gradcheck(case.call, case.inputs, fast_mode=True)
