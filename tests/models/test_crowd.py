"""What a crowd forecast promises, whatever its weights."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist

from pineugode.data import CrowdBatch, Timing
from pineugode.models import CrowdConfig, CrowdModel
from pineugode.models.crowd import encoder, layout, request
from pineugode.models.crowd.intents import Options
from pineugode.models.crowd.loss import _Distance
from pineugode.models.crowd.samples import resampled

PAST = 0.4 * np.arange(-7, 1)[:, None]
AHEAD = 0.4 * np.arange(1, 13)[:, None]


def straight(places, velocities):
    return np.array(places, float)[:, None] + PAST * np.array(velocities, float)[:, None]


def closest(positions):
    """Of [samples, agents, times, 2]."""
    return min(pdist(frame).min() for frame in np.concatenate(positions.swapaxes(1, 2)))


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("samples", [2, 7, 20, 21, 100])
def test_any_number_of_distinct_futures_with_chances(crowd, samples, joint):
    model, history = crowd
    forecast = model.forecast(history, samples, joint=joint)
    assert forecast.positions.shape == (samples, 4, 12, 2)
    assert all(pdist(forecast.positions[:, agent, -1]).min() > 0 for agent in range(4))
    assert (forecast.probabilities > 0).all()
    assert_allclose(forecast.probabilities.sum(0), 1, atol=1e-5)
    assert (np.ptp(forecast.probabilities, axis=1).max() == 0) == joint
    assert_array_equal(forecast.region.centre, model.forecast(history).positions[0])
    assert_array_equal(model.forecast(history, samples, joint=joint).positions, forecast.positions)


def test_fewer_futures_cover_each_cluster_and_inherit_its_chance():
    ends = torch.tensor([0, 0.1, 0.2, 5, 5.1, 9])[None, :, None, None].expand(1, 6, 3, 2)
    chances = torch.tensor([[0.2, 0.3, 0.25, 0.05, 0.1, 0.1]])
    kept, inherited = resampled(Options(ends, chances.log()), 3, None)
    assert kept[0, :, 0, 0].round().tolist() == [0, 5, 9]
    assert inherited[0].tolist() == pytest.approx([0.75, 0.15, 0.1])


def test_more_futures_keep_the_mixtures_mean():
    torch.manual_seed(0)
    options = Options(torch.randn(3, 20, 4, 2), torch.randn(3, 20))
    many, chances = resampled(options, 2000, None)
    expected = torch.einsum("am,amtd->atd", options.logits.softmax(1), options.velocities)
    assert_allclose(torch.einsum("am,amtd->atd", chances, many), expected, atol=0.02)


@pytest.mark.parametrize(("samples", "joint"), [(5, False), (20, True), (5, True), (30, True)])
def test_samples_turn_and_reorder_with_the_scene_and_ignore_batch_mates(crowd, samples, joint):
    model, history = crowd
    history = history + 3 * np.arange(4)[:, None, None] * [1, 0]
    turn, expected = (
        np.array([[0.6, 0.8], [-0.8, 0.6]]),
        model.forecast(history, samples, joint=joint),
    )
    turned = model.forecast(history[::-1] @ turn, samples, joint=joint)
    assert_allclose(turned.positions, expected.positions[:, ::-1] @ turn, atol=1e-3)
    assert_allclose(turned.region.shape, turn.T @ expected.region.shape[::-1] @ turn, atol=1e-3)
    scenes = torch.tensor(np.concatenate([history[:3] + 0.5, history])).float()
    with torch.no_grad():
        batched = model.predict(CrowdBatch(scenes, [3, 4]), samples, joint)
    assert_allclose(batched.positions[:, 3:], expected.positions, atol=1e-3)


@pytest.mark.parametrize("joint", [False, True])
def test_a_crowd_that_is_taken_in_parts_is_forecast_alike(crowd, monkeypatch, joint):
    model, history = crowd
    expected = model.forecast(history, 20, joint=joint).positions
    for module in (encoder, layout):
        monkeypatch.setattr(module, "AGENTS_AT_ONCE", 3)
    monkeypatch.setenv("PINEUGODE_BACKEND", "torch")
    assert_allclose(model.forecast(history, 20, joint=joint).positions, expected, atol=1e-4)


def test_no_scene_is_refused_for_its_size_alone(monkeypatch):
    monkeypatch.setattr("pineugode.memory.available", lambda: 10**13)
    request.check(20, 0.9, agents=10**8, plans=1, times=12, steps=12)


def test_the_distance_in_the_loss_has_the_gradient_of_finite_differences():
    torch.manual_seed(0)
    paths, target = (torch.randn(3, 2, n, 5).double().requires_grad_() for n in (4, 1))
    assert torch.autograd.gradcheck(_Distance.apply, (paths, target))


def test_a_lattice_with_tied_neighbours_is_forecast_alike_in_any_order(crowd):
    places = 1.0 * np.indices((7, 7)).reshape(2, -1).T
    history, order = straight(places, [[1, 0]] * 49), np.random.default_rng(0).permutation(49)
    expected = crowd[0].forecast(history).positions[:, order]
    assert_allclose(crowd[0].forecast(history[order]).positions, expected, atol=1e-3)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_a_region_holds_its_share_of_the_models_own_errors(crowd, coverage):
    model, history = crowd
    history = straight([[0, 0]], [[0, 1.2]])
    model.intents.spread_head.bias.data[::2] += 1
    region = model.forecast(history, coverage=coverage).region
    with torch.no_grad():
        code = model.encoder(CrowdBatch(torch.tensor(history).float(), [1]))
        along, across = model.intents.spread(code)[-1, :, 0].tolist()
    law = stats.multivariate_t(shape=np.diag([across, along]) ** 2, df=model.intents.tail.item())
    errors = law.rvs(20_000, random_state=0)
    inside = (errors @ np.linalg.inv(region.shape[0, -1]) * errors).sum(1) <= 1
    assert inside.mean() == pytest.approx(coverage, abs=0.01)


def test_the_guess_from_a_single_frame_is_to_stay(crowd):
    model, history = crowd
    assert_allclose(model.forecast(history[:, -1:]).positions[0], history[:, [-1] * 12], atol=1e-6)
    history[1:, :-1] = np.nan
    assert abs(model.forecast(history).positions[0, 1:] - history[1:, -1:]).max() > 0.01


def test_output_at_any_times(crowd):
    model, history = crowd
    steps = model.forecast(history, 3).positions
    forecast = model.forecast(history, 3, times=[0, 0.1, 0.8, 1.0])
    now = np.broadcast_to(history[:, -1], (3, 4, 2))
    expected = [now, 0.75 * now + 0.25 * steps[:, :, 0], steps[:, :, 1], steps[:, :, 1:3].mean(2)]
    assert_allclose(forecast.positions, np.stack(expected, 2), atol=1e-5)


def test_past_the_horizon_each_sample_continues_from_itself(crowd):
    model, history = crowd
    long = model.forecast(history, 3, times=0.4 * np.arange(1, 31))
    for sample, first in zip(long.positions, model.forecast(history, 3).positions, strict=True):
        expected = np.concatenate([first, model.forecast(first).positions[0]], 1)
        assert_allclose(sample[:, :24], expected, atol=2e-3)
    areas = np.linalg.det(long.region.shape)
    assert (areas[:, 12:] >= areas[:, 11:12] * 0.999).all()


@pytest.mark.parametrize("joint", [False, True])
def test_physics_keeps_walkers_apart(crowd, joint):
    around = np.exp(2j * np.pi * np.arange(8) / 8)
    places = 2.4 * np.stack([around.real, around.imag], 1)
    history = straight(places, -places / 2)
    assert closest(crowd[0].forecast(history, 20, joint=joint).positions) > 0.2
    bare = CrowdModel(Timing(0.4, 8, 12), CrowdConfig(physics=False))
    bare.load_state_dict(crowd[0].state_dict())
    assert closest(bare.forecast(history, 20, joint=joint).positions) < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_no_sample_leaves_a_room(crowd, seed):
    random, far = np.random.default_rng(seed), np.array([388096, 3948996])
    corners = np.array([[-2, -2], [2, -2], [2, 2], [-2, 2]])
    walls = far + np.stack([corners, np.roll(corners, 1, 0)], 1)
    history = far + straight(random.uniform(-1.7, 1.7, (6, 2)), random.normal(0, 1.5, (6, 2)))
    options = {"samples": 25, "times": np.arange(0.1, 8, 0.1)}
    assert abs(crowd[0].forecast(history, walls=walls, **options).positions - far).max() < 2
    assert abs(crowd[0].forecast(history, **options).positions - far).max() > 4


def test_others_give_way_to_a_plan_which_is_followed_exactly(crowd):
    model, history = crowd[0], straight([[0, 0], [3, 3]], [[1, 0], [0, -1]])
    alone = model.forecast(history, plan={0: AHEAD * [-1, 0]}).positions[0, 1]
    ram = AHEAD / AHEAD[7] * alone[7]
    forecast = model.forecast(history, 5, plan={0: ram})
    assert_allclose(forecast.positions[:, 0], [ram] * 5, atol=1e-5)
    assert closest(forecast.region.centre[None]) > 0.2
    assert np.linalg.det(forecast.region.shape[0]).max() < 1e-6


def test_candidate_plans_in_one_call_are_separate_calls(crowd):
    model, history = crowd
    history[0] = np.nan
    plans = history[2, -1] + np.random.default_rng(0).normal(0.2, 0.1, (3, 16, 2)).cumsum(1)
    options = {"samples": 4, "times": [1.0, 6.4], "joint": True}
    batched = model.forecast(history, plan={2: plans, -1: plans[0] + 1}, **options)
    assert batched.positions.shape == (3, 4, 4, 2, 2)
    for k, path in enumerate(plans):
        single = model.forecast(history, plan={2: path, 3: plans[0] + 1}, **options)
        assert_allclose(batched.positions[k], single.positions, atol=1e-4)
        assert_allclose(batched.region.centre[k], single.region.centre, atol=1e-4)
        assert_array_equal(batched.probabilities[k], single.probabilities)
    assert_allclose(batched.positions[:, 0, 2, -1], plans[:, -1], atol=1e-5)


def test_the_gradient_in_a_plan_is_that_of_finite_differences(crowd):
    model, history = crowd[0], torch.tensor(straight([[0, 0], [3, 0.1]], [[1, 0], [-1, 0]]))
    plan = torch.tensor(AHEAD * [1.0, 0], requires_grad=True)

    def reaction(path):
        return model.forecast(history, plan={0: path}).positions[0, 1, -1]

    (fused,) = torch.autograd.grad(reaction(plan).sum(), plan)
    model.double()
    assert torch.autograd.gradcheck(reaction, plan, fast_mode=True)
    assert fused.abs().max() > 0.01
    assert_allclose(fused, torch.autograd.grad(reaction(plan).sum(), plan)[0], atol=1e-3)


def test_walkers_on_one_point_and_at_rest_get_finite_futures_and_gradients(crowd):
    history = torch.zeros(15, 8, 2, requires_grad=True)
    forecast = crowd[0].forecast(history, 20, joint=True)
    (forecast.positions.sum() + forecast.region.shape.sum()).backward()
    assert forecast.positions.abs().max() < 10
    assert history.grad.isfinite().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "whole number"),
        ({"samples": 2.5}, "whole number"),
        ({"samples": 10**9}, "1 to 10,000"),
        ({"samples": 10**4, "times": [3000]}, "ask for fewer"),
        ({"times": [5000]}, "the limit is 10,000"),
        ({"times": [2, 1]}, "increase"),
        ({"coverage": 90}, "between 0 and 1"),
        ({"walls": [[0, 0, 1, 1]]}, r"shape \[walls, 2, 2\]"),
        ({"walls": [[[0, 0], [1, np.nan]]]}, "finite"),
        ({"plan": np.zeros((12, 2))}, "map an agent's row"),
        ({"plan": {4: np.zeros((12, 2))}}, "has 4 rows"),
        ({"plan": {1: np.zeros((12, 2))}}, "no position in history"),
        ({"plan": {0: np.zeros((11, 2))}}, "has 11 steps, but the forecast takes 12"),
        ({"plan": {0: np.zeros(12)}}, r"shape \[steps, 2\]"),
        ({"plan": {0: np.full((12, 2), np.nan)}}, "finite position"),
        ({"plan": {0: np.zeros((2, 12, 2)), 2: np.zeros((3, 12, 2))}}, "different numbers"),
    ],
)
def test_bad_requests(crowd, options, message):
    model, history = crowd
    history[1] = np.nan
    with pytest.raises((ValueError, TypeError), match=message):
        model.forecast(history, **options)


def test_with_a_scale_larger_agents_get_larger_intents(crowd):
    model, history = crowd
    scaled = CrowdModel(model.timing, CrowdConfig(scale=3.0))
    scaled.load_state_dict(model.state_dict())
    intents = [
        own._guess(CrowdBatch(torch.tensor(history * own.config.scale).float(), [4]))[1].guides
        for own in (model, scaled)
    ]
    torch.testing.assert_close(3 * intents[0], intents[1], atol=1e-4, rtol=0)
