"""Bad arguments raise, with the same words on every back end."""

import math

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import IDM, SOCIAL_FORCE, seeded


@pytest.mark.parametrize("make", cases.ALL)
def test_every_input_is_checked(device, make):
    case = seeded(make).to(device)
    for index, good in enumerate(case.inputs):
        too_long = torch.cat([good, good], -1) if good.dim() else good.expand(2)
        for bad in (too_long, good[None, None], good.double(), good.long(), good.to("meta")):
            inputs = [*case.inputs[:index], bad, *case.inputs[index + 1 :]]
            with pytest.raises((ValueError, TypeError), match=r"must|but"):
                case.call(*inputs)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"sizes": [2, 3]}, ValueError, "add up to 5, but there are 4"),
        ({"sizes": [5, -1]}, ValueError, "negative"),
        ({"sizes": [2.0, 2.0]}, TypeError, "integers"),
        ({"sizes": torch.tensor([[2, 2]])}, TypeError, "flat"),
        ({"times": []}, ValueError, "at least one"),
        ({"times": [[1.0]]}, ValueError, "flat"),
        ({"times": [0.2, 0.2]}, ValueError, "increase"),
        ({"times": [-1.0]}, ValueError, "start at 0"),
        ({"times": [math.nan]}, ValueError, "finite"),
        ({"times": [1.7e9]}, ValueError, "more than 10,000,000 steps"),
        ({"times": torch.ones(1, requires_grad=True)}, ValueError, "no gradient"),
        ({"cutoff": 0.0}, ValueError, "cutoff must be"),
        ({"wall_sizes": [1]}, ValueError, "wall_sizes add up to 1"),
        ({"wall_sizes": [0, 0]}, ValueError, "2 scenes"),
    ],
)
def test_bad_indices_and_settings(device, changes, error, message):
    state = torch.rand(4, 4, device=device)
    with pytest.raises(error, match=message):
        ops.social_force_rollout(state, state[:, :2], SOCIAL_FORCE, **{"times": [1.0], **changes})


def test_a_leader_must_last_to_the_end(device):
    state, leader = torch.rand(1, 2, device=device), torch.rand(11, 1, 2, device=device)
    assert ops.idm_rollout(state, leader, IDM, [1.0], leader_step=0.1).shape == (1, 1, 2)
    with pytest.raises(ValueError, match="ends before the last output time"):
        ops.idm_rollout(state, leader, IDM, [1.05], leader_step=0.1)


def test_a_state_past_the_limit_is_refused():
    if "cpu" not in ops.backends():
        pytest.skip("the limit is that of the kernels' indices")
    state = torch.zeros(4).expand(2**27 + 1, 4)
    with pytest.raises(ValueError, match="at most 536,870,912 numbers"):
        ops.social_force(state, state[:, :2], SOCIAL_FORCE)


def test_bad_solvers_and_switches(monkeypatch):
    with pytest.raises(ValueError, match="choose from euler, rk4"):
        ops.Solver("rk45")
    with pytest.raises(ValueError, match="step must be"):
        ops.Solver(step=0)
    monkeypatch.setenv("PINEUGODE_BACKEND", "gpu")
    with pytest.raises(ValueError, match="'torch' or unset"):
        ops.backends()


def test_an_adaptive_solver_gives_up_clearly(monkeypatch):
    state, solver = torch.rand(2, 4), ops.Solver("dopri5")
    with pytest.raises(ValueError, match=r"dopri5 gave up .* not finite"):
        ops.social_force_rollout(state, state[:, :2] * math.nan, SOCIAL_FORCE, [1], solver=solver)
    monkeypatch.setattr("pineugode.ops._fallback.integrate.MAX_ADAPTIVE_STEPS", 5)
    with pytest.raises(ValueError, match="max_num_steps exceeded"):
        ops.social_force_rollout(state, state[:, 2:], SOCIAL_FORCE, [1e6], solver=solver)


def test_the_adjoint_has_the_limit_on_steps_too():
    state, solver = torch.rand(2, 4), ops.Solver(adjoint=True)
    with pytest.raises(ValueError, match="more than 10,000,000 steps"):
        ops.social_force_rollout(state, state[:, :2], SOCIAL_FORCE, [1.7e9], solver=solver)


@pytest.mark.parametrize("how", ["export", "compile"])
def test_a_captured_call_still_checks_shapes(how):
    """Its graph holds the bare op, which would read past the end of a short input."""

    class Force(torch.nn.Module):
        def forward(self, state, goal):
            return ops.social_force(state, goal, SOCIAL_FORCE)

    state, goal = torch.rand(40, 4), torch.rand(40, 2)
    if how == "export":
        captured = torch.export.export(Force(), (state, goal)).module()
    else:
        captured = torch.compile(Force(), backend="eager", dynamic=True)
    assert torch.equal(captured(state, goal), Force()(state, goal))
    with pytest.raises((AssertionError, RuntimeError, ValueError), match=r"goal"):
        captured(state, goal[:3])
