import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from pineugode import ops
from pineugode.data import CrowdWindows, Tracks, open_dataset
from pineugode.models import PlatoonConfig, PlatoonModel
from pineugode.models.crowd.features import heading_of

UTM = np.array([388096, 3948996])


def test_the_result_is_the_historys_kind_of_array(crowd):
    model, history = crowd
    expected = model.forecast(history).positions
    assert (model.dt, model.horizon, expected.shape) == (0.4, 12, (1, 4, 12, 2))
    for given in (history.astype(np.float32), torch.tensor(history), torch.tensor(history).float()):
        positions = model.forecast(given).positions
        assert (type(positions), positions.dtype) == (type(given), given.dtype)
        assert_allclose(positions, expected, atol=1e-4)
    assert_array_equal(model.forecast(history.tolist()).positions, expected)


def test_masked_steps_count_as_unseen(crowd):
    model, history = crowd
    masked = np.ma.array(history)
    masked[1, -3:] = np.ma.masked
    expected = model.forecast(masked.filled(np.nan)).positions
    assert_array_equal(model.forecast(masked).positions, expected)


def test_a_lone_leader_has_nobody_to_forecast(platoon):
    model, history, leader = platoon
    assert model.forecast(history[:1], leader=leader).positions.shape == (1, 0, 50)


def test_both_models_run_fused(crowd, platoon):
    routes = ops.explain(crowd[0].forecast, crowd[1])
    routes += ops.explain(platoon[0].forecast, platoon[1], leader=platoon[2])
    assert [x.op for x in routes] == [
        "nearest",
        "crowd_encoder",
        "steered_rollout",
        "driver_rollout",
    ]
    assert {route.backend for route in routes} == {"cpu" if ops.instruction_sets() else "torch"}


def test_a_far_origin_only_shifts_a_forecast(crowd, platoon):
    model, history = crowd
    far = model.forecast(history + UTM).positions
    assert_allclose(far - UTM, model.forecast(history).positions, atol=1e-3, rtol=0)
    model, history, leader = platoon
    far = model.forecast(history + UTM[1], leader=leader + UTM[1]).positions
    assert far.shape == (1, 2, 50)
    assert_allclose(
        far - UTM[1], model.forecast(history, leader=leader).positions, atol=1e-3, rtol=0
    )


def test_turning_and_reordering_a_scene_does_the_same_to_its_forecast(crowd):
    model, history = crowd
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    expected = model.forecast(history).positions[:, ::-1] @ turn
    assert_allclose(model.forecast(history[::-1] @ turn).positions, expected, atol=1e-4)


def test_a_neighbour_seen_twice_acts_and_one_never_seen_does_not(crowd):
    model, history = crowd
    without = model.forecast(history[:3]).positions
    history[3, :-2] = np.nan
    assert np.abs(model.forecast(history).positions[:, :3] - without).max() > 1e-3
    history[3] = np.nan
    positions = model.forecast(history).positions
    assert np.isnan(positions[:, 3]).all()
    assert_array_equal(positions[:, :3], without)


def test_histories_of_any_length(crowd):
    model, history = crowd
    longer = np.concatenate([history + 5, history], 1)
    assert_array_equal(model.forecast(longer).positions, model.forecast(history).positions)
    assert np.isfinite(model.forecast(history[:, -1:]).positions).all()
    assert model.forecast(history[:0]).positions.shape == (1, 0, 12, 2)


def test_jitter_does_not_spin_the_heading_of_one_who_stopped():
    torch.manual_seed(0)
    north = torch.tensor([[0, -0.9], [0, -0.6], [0, -0.3], *[[0, 0]] * 5])
    heading = heading_of(north + 0.01 * torch.randn(100, 8, 2))
    assert (heading - torch.pi / 2).abs().max() < 0.2


def test_later_rows_change_no_bit(crowd):
    model, _ = crowd
    random = np.random.default_rng(0)
    agent, step = np.indices((3, 20)).reshape(2, -1)
    position = random.random((60, 2))
    scrambled = np.where(step[:, None] < 8, position, 1000 * random.random((60, 2)))
    others_leave = (step < 8) | (agent == 0)
    first, *others = (
        model(CrowdWindows([tracks], model.timing).batch(np.array([0]))[0])
        for tracks in (
            Tracks(agent, step, position),
            Tracks(agent, step, scrambled),
            Tracks(agent, step, position).where(others_leave),
        )
    )
    assert all(torch.equal(first, other) for other in others)


def test_forecast_is_what_evaluation_scores(platoon):
    model = platoon[0]
    batch, _ = open_dataset("idm/noisy").windows("test").batch(np.array([7]))
    positions = model.forecast(batch.history[0, ..., 0], leader=batch.leader[0]).positions
    torch.testing.assert_close(positions[0], model(batch)[..., 0])


@pytest.mark.parametrize("encoder", [True, False])
def test_only_the_encoder_sees_more_than_the_initial_state(platoon, encoder):
    model, history, leader = platoon
    model = PlatoonModel(model.timing, PlatoonConfig(encoder=encoder))
    before = model.forecast(history, leader=leader).positions
    history[1:, 1:-1] += 0.3
    assert np.array_equal(model.forecast(history, leader=leader).positions, before) != encoder


def test_a_forecast_is_differentiable_in_its_inputs(crowd, platoon):
    model, history, leader = platoon
    leader = torch.tensor(leader, requires_grad=True)
    model.forecast(torch.tensor(history), leader=leader).positions.sum().backward()
    assert leader.grad.abs().sum() > 0
    model, history = crowd
    history[0], history[1, :3] = 0.5, np.nan
    history = torch.tensor(history, requires_grad=True)
    model.forecast(history).positions.sum().backward()
    # Moving the whole scene moves every forecast point by as much.
    assert history.grad.sum().item() == pytest.approx(4 * 12 * 2, rel=1e-3)


def test_bad_histories(crowd, platoon):
    model, history = crowd
    with pytest.raises(ValueError, match=r"shape \[agents, steps, 2\], not \[8, 2\]"):
        model.forecast(history[0])
    with pytest.raises(ValueError, match="infinity"):
        model.forecast(history * np.inf)
    model, history, leader = platoon
    for cars, path, message in [
        (history, leader[:-1], r"leader must have shape \[50\]"),
        (history, leader * np.nan, "holds NaN"),
        (history[::-1], leader, "leader first"),
        (history[:, -1:], leader, "at least two"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.forecast(cars, leader=path)
