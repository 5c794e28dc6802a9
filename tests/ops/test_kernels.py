"""The kernels against the float64 fallback. The sanitizer builds run these too."""

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import EULER, assert_agree, seeded

FEW = (2, 5)
# 37 steps between two outputs: more than one segment of the backward pass, and a short last one.
LONG = {"sizes": (3,), "solver": ops.Solver("euler", 0.02), "times": (0.1, 0.84)}
VARIANTS = [
    *((make, {}) for make in cases.ALL),
    *((make, LONG) for make in cases.ROLLOUTS),
    (cases.idm_acceleration, {"own": True}),
    (cases.social_force, {"own": True}),
    (cases.idm_rollout, {"own": True, "solver": EULER, "sizes": (70, 1, 0, 90, 2)}),
    (cases.social_force_rollout, {"own": True, "solver": EULER, "sizes": (70, 1, 0, 5, 2)}),
    (cases.formula_value, {"own": True, "sizes": (700,)}),
    (cases.formula_platoon_rollout, {"own": True, "solver": EULER, "sizes": (70, 1, 0, 190, 2)}),
    (cases.formula_crowd_rollout, {"own": True, "solver": EULER, "sizes": (70, 1, 0, 5, 2)}),
    (cases.neural_platoon_rollout, {"own": True, "solver": EULER, "width": 64}),
    (cases.neural_platoon_rollout, {"sizes": FEW, "width": 128}),
    (cases.driver_rollout, {"own": True, "solver": EULER, "sizes": (70, 1, 0, 90, 2)}),
    (cases.driver_rollout, {"guard": None}),
    (cases.message_passing, {"sizes": FEW, "width": 64}),
    (cases.message_passing, {"sizes": FEW, "width": 128}),
    (cases.graph_rollout, {"sizes": FEW, "solver": EULER, "width": 64, "latent": 0}),
    (cases.graph_rollout, {"sizes": FEW, "solver": EULER, "width": 128, "latent": 41}),
    (cases.steered_rollout, {"own": True, "solver": EULER, "sizes": (45, 1, 0, 5), "latent": 3}),
]


def check(case, device):
    fused = case.to(device)
    results = []
    routes = ops.explain(lambda: results.extend(fused.result_and_grads()))
    assert [route.backend for route in routes] == [device]
    assert_agree(results, case.to(torch.float64).result_and_grads())


@pytest.mark.parametrize(("make", "options"), VARIANTS)
def test_values_and_gradients(fused_device, make, options):
    check(seeded(make, **options), fused_device)


@pytest.mark.parametrize("make", cases.ALL)
@pytest.mark.parametrize("seed", range(4))
def test_random_batches(best_device, make, seed):
    generator = torch.Generator().manual_seed(seed)
    sizes = (torch.rand(1 + 7 * seed, generator=generator) ** 3 * 40).long().tolist()
    check(seeded(make, seed, sizes=(*sizes, 2)), best_device)


@pytest.mark.parametrize("make", cases.ALL)
def test_no_agents(device, make):
    case = seeded(make, sizes=(0, 0)).to(device)
    result, *grads = case.result_and_grads()
    assert result.shape[case.agent_axis] == 0
    assert not any(grad.any() for grad in grads)


@pytest.mark.parametrize("make", cases.ALL)
def test_strided_inputs_and_cotangents(best_device, make):
    case = seeded(make).to(best_device)
    expected = torch.autograd.grad(case(), case.inputs, torch.ones_like(case()))
    strided = [torch.stack([x, x], -1)[..., 0] for x in case.inputs]
    result = case.call(*strided)
    assert torch.equal(result, case())
    for grad, wanted in zip(torch.autograd.grad(result.sum(), case.inputs), expected, strict=True):
        assert torch.equal(grad, wanted)


def test_steps_that_walls_cut_short(fused_device):
    """Fast agents in a narrow wedge, which the slides alone do not keep inside."""
    torch.manual_seed(0)
    walls = torch.tensor([[[-9.0, 0.9], [0, 0]], [[0, 0], [-9, -0.7]], [[-9, -0.7], [-9, 0.9]]])
    weights = cases.graph_weights(32, 0)

    def call(state, guide):
        options = {"guide_step": 0.4, "radius": 1.0, "solver": ops.Solver("euler", 0.4)}
        options |= {"walls": walls.to(state), "sizes": [1] * 12}
        network = ops.GraphWeights(*(weight.to(state) for weight in weights))
        return ops.steered_rollout(state, state.new_zeros(12), network, guide, [0.4], **options)

    state = torch.rand(12, 4) * torch.tensor([3, 0.2, 0, 0]) - torch.tensor([5, 0.1, 0, 0])
    guide = torch.rand(1, 12, 2) * torch.tensor([20, 2])
    check(cases.Case(call, [state, guide], 1), fused_device)
