"""The crowd encoder's kernels against its float64 twin, and the neighbours against SciPy."""

import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from torch.autograd import forward_ad

from pineugode import ops
from pineugode.data import CrowdBatch, Timing
from pineugode.models.crowd import CrowdConfig, neighbours
from pineugode.models.crowd.encoder import Encoder

SMALL = {"encoder_width": 19, "pair_width": 12, "neighbours": 3}


def walkers(sizes, steps):
    """With one who stands, one who only jitters, two on one spot, and some who were unseen."""
    count = sum(sizes)
    history = 8 * torch.rand(count, 1, 2) + 0.3 * torch.randn(count, steps, 2).cumsum(1)
    if count > 5:
        history[0], history[1] = history[0, 0].clone(), 0.01 * history[1]
        history[2], history[4, :-1], history[5, -1] = history[3], torch.nan, torch.nan
    return history


def encoded(encoder, history, sizes):
    codes = []
    with torch.no_grad():
        routes = ops.explain(lambda: codes.append(encoder(CrowdBatch(history, sizes))))
    return codes[0], {route.op: route for route in routes}["crowd_encoder"]


def assert_alike(code, expected):
    # Of two on one spot, either may be the neighbour.
    for name in set(code._fields) - {"neighbours"}:
        own, wanted = (getattr(x, name).detach().cpu().double() for x in (code, expected))
        assert_allclose(own, wanted, atol=1e-4, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("timing", "options", "sizes"),
    [
        (Timing(0.4, 8, 12), {}, [30, 0, 1, 6]),
        (Timing(0.2, 2, 3), {"blocks": 0, "scale": 3.0}, [7]),
        (Timing(0.5, 3, 3, 2), {"blocks": 3, "neighbours": 1}, [8]),
        (Timing(0.4, 5, 3), {"blocks": 1}, [1]),
        (Timing(0.4, 5, 3), {}, [0]),
    ],
)
def test_the_encoder_agrees_with_its_twin(fused_device, timing, options, sizes):
    torch.manual_seed(0)
    encoder, history = (
        Encoder(timing, CrowdConfig(**SMALL | options)),
        walkers(sizes, timing.observed),
    )
    for parameter in encoder.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    expected = copy.deepcopy(encoder).double()(CrowdBatch(history.double(), sizes))
    code, route = encoded(encoder.to(fused_device), history.to(fused_device), sizes)
    assert route.backend == fused_device
    assert_alike(code, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (torch.nn.Linear(19, 40), torch.nn.Linear(40, 19)),
        lambda: (torch.nn.Identity(), torch.nn.Linear(19, 19, bias=False)),
    ],
)
def test_layers_that_the_kernels_do_not_know_go_to_the_twin(best_device, make):
    torch.manual_seed(0)
    encoder = Encoder(Timing(0.4, 8, 12), CrowdConfig(**SMALL)).to(best_device)
    history, block = walkers([9], 8).to(best_device), encoder.blocks[0]
    block.first, block.second = make()
    code, route = encoded(encoder.to(best_device), history, [9])
    assert "replaced" in route.reason
    assert_alike(code, encoder(CrowdBatch(history, [9])))
    with pytest.raises(ValueError, match=r"history must have shape \[9, 8, 2\]"):
        encoded(encoder, history[:, 1:], [9])


def test_forward_mode_derivatives_for_a_weight_are_not_lost():
    torch.manual_seed(0)
    encoder = Encoder(Timing(0.4, 8, 12), CrowdConfig(**SMALL))
    batch, bias = CrowdBatch(walkers([4], 8), [4]), encoder.norm.bias
    with torch.no_grad(), forward_ad.dual_level():
        dual = forward_ad.make_dual(bias, torch.ones_like(bias))
        code = torch.func.functional_call(encoder, {"norm.bias": dual}, (batch,))
        assert_allclose(forward_ad.unpack_dual(code.features).tangent, 1)


@pytest.mark.parametrize("sizes", [[40, 1, 0, 19], [3] * 50, [150]])
def test_the_nearest_are_those_of_a_full_search(device, sizes):
    points = np.random.default_rng(0).uniform(0, 10, (sum(sizes), 2)).astype(np.float32)
    points[1], scene = points[0], np.repeat(np.arange(len(sizes)), sizes)
    apart = np.where(scene[:, None] == scene, cdist(points, points), np.inf)
    np.fill_diagonal(apart, np.inf)
    found = neighbours.nearest(torch.tensor(points, device=device), sizes, 5, 3.0).cpu().numpy()
    expected = np.sort(np.where(apart < 3, apart, np.inf))[:, :5]
    assert_allclose(np.take_along_axis(apart, found, 1), expected, rtol=1e-6)
    assert (found == np.arange(len(found))[:, None])[np.isinf(expected)].all()
