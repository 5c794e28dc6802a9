"""What runs on the fallback, that it says why, and that it gives the same answer."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
import torchdiffeq
from torch import nn

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import SOCIAL_FORCE, assert_agree, seeded


def fallback_reason(call):
    (route,) = ops.explain(call)
    assert route.backend == "torch"
    return route.reason


def test_the_kernels_are_built_where_the_compilers_are():
    """Otherwise every kernel test would be skipped, and the suite would pass."""
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler")
    import _pineugode_kernels as kernels

    assert "baseline" in ops.instruction_sets()
    if os.environ.get("PINEUGODE_EXPECT_CUDA"):
        assert "cuda" in kernels.targets
        assert ("cuda" in ops.backends()) == torch.cuda.is_available()
        assert torch.cuda.is_available() or kernels.cuda_problem()


def test_without_the_kernels_the_fallback_runs_and_says_so():
    program = """
import sys; sys.modules["_pineugode_kernels"] = None
import torch; from pineugode import ops
print(ops.backends(), ops.pair_force(torch.eye(2), [1.0, 1.0]).shape)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "['torch'] torch.Size([2, 2])\n"
    assert "install a C++ compiler" in done.stderr


@pytest.mark.parametrize("make", cases.ALL)
def test_the_fallback_can_be_forced(monkeypatch, make):
    case = seeded(make).to("cpu")
    monkeypatch.setenv("PINEUGODE_BACKEND", "torch")
    assert ops.backends() == ["torch"]
    assert "PINEUGODE_BACKEND" in fallback_reason(case)
    assert_agree(case.result_and_grads(), case.to(torch.float64).result_and_grads())


def test_reasons(best_device):
    def reason(make, *to, **options):
        return fallback_reason(seeded(make, **options).to(best_device).to(*to or [best_device]))

    assert "float64" in reason(cases.idm_rollout, torch.float64)
    assert "meta" in reason(cases.idm_acceleration, "meta")
    assert "width of 48" in reason(cases.graph_rollout, width=48)
    assert "adaptive" in reason(cases.idm_rollout, solver=ops.Solver("dopri5"))
    assert "adjoint" in reason(cases.idm_rollout, solver=ops.Solver(adjoint=True))


def test_walls_that_need_gradients_get_them():
    walls = torch.tensor([[[0.0, -1], [0, 1]]], requires_grad=True)
    ops.wall_force(torch.tensor([[0.5, 0]]), walls, [1.0, 1.0])[0, 0].backward()
    assert walls.grad[0, :, 0].sum().item() == pytest.approx(torch.e**-0.5)


@pytest.mark.parametrize("make", cases.ROLLOUTS)
@pytest.mark.parametrize(
    "solver",
    [
        ops.Solver("dopri5", rtol=1e-7, atol=1e-7),
        ops.Solver("dopri5", adjoint=True, rtol=1e-7, atol=1e-7),
        ops.Solver("rk4", 0.01, adjoint=True),
    ],
    ids=["adaptive", "adaptive-adjoint", "fixed-adjoint"],
)
def test_torchdiffeq_agrees_with_fine_fixed_steps(make, solver):
    # At the kinks of avoidance, the adaptive adjoint takes thousands of steps.
    options = {"avoids": False} if make is cases.steered_rollout else {}

    def results(solver):
        case = seeded(make, 3, sizes=(1, 2), solver=solver, **options).to(torch.float64)
        return case.result_and_grads()

    (path, *grads), (fine_path, *fine_grads) = results(solver), results(ops.Solver("rk4", 0.005))
    assert_agree([path], [fine_path], 1e-5)
    # An adaptive step bounds the error of the path, but not that of the gradients.
    assert_agree(grads, fine_grads, 3e-2)


def test_the_adjoint_counts_a_tensor_once_though_it_has_two_roles():
    def grad(adjoint):
        case = seeded(cases.graph_rollout, sizes=(3,), solver=ops.Solver("rk4", 0.02, adjoint))
        inputs = case.to(torch.float64).inputs
        inputs[3] = inputs[2]
        inputs[7] = 2 * inputs[5]
        return torch.autograd.grad(case.call(*inputs).square().sum(), [inputs[2], inputs[5]])

    assert_agree(grad(adjoint=True), grad(adjoint=False), 1e-3)


def test_a_module_can_drive_a_platoon(best_device):
    torch.manual_seed(0)
    layers = [nn.Linear(3, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1)]
    module = nn.Sequential(*layers).to(best_device)
    state, leader = (x.to(best_device) for x in cases.platoons((4,), 1.0))

    def results(network, adjoint=False):
        settings = {"leader_step": 0.25, "solver": ops.Solver("rk4", 0.025, adjoint)}
        path = ops.neural_platoon_rollout(state, leader, network, [0.5], **settings)
        return [path, *torch.autograd.grad(path.sum(), list(module.parameters()))]

    assert "module" in fallback_reason(lambda: results(module))
    fused = results(ops.DriverWeights(*module.parameters()))
    assert_agree(results(module), fused)
    assert_agree(results(module, adjoint=True), fused, 1e-2)


class OwnCrowd(nn.Module):
    def __init__(self, goal):
        super().__init__()
        self.goal, self.constants = goal, nn.Parameter(goal.new_tensor(SOCIAL_FORCE))

    def forward(self, time, state):
        return torch.cat([state[:, 2:], ops.social_force(state, self.goal, self.constants)], 1)


def test_a_fused_term_serves_in_other_solvers(best_device):
    torch.manual_seed(0)
    state, field = cases.crowd((5,)).to(best_device), OwnCrowd(torch.randn(5, 2).to(best_device))
    solver, times = ops.Solver("rk4", 0.02), state.new_tensor([0, 0.3])

    def with_grad(path):
        return [path, *torch.autograd.grad(path.sum(), field.constants)]

    def own_rollout():
        return ops.field_rollout(state, field, times, solver=solver)

    whole = ops.social_force_rollout(state, field.goal, field.constants, times, solver=solver)
    expected = with_grad(whole)
    assert {route.backend for route in ops.explain(own_rollout)[1:]} == {best_device}
    assert_agree(with_grad(own_rollout()), expected)
    assert_agree(with_grad(torchdiffeq.odeint(field, state, times, atol=1e-6)), expected, 1e-3)
