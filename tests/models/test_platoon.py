"""The platoon model's forecasts. Untrained networks show that the promises hold for any."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from pineugode.data import Timing, open_dataset
from pineugode.models import PlatoonConfig, PlatoonModel
from pineugode.training.sampling import augmented, to_draw_from

TIMING = Timing(0.1, 11, 50, 10)
STEPS = np.arange(1, 601)


def untrained(seed=0, **config):
    torch.manual_seed(seed)
    model = PlatoonModel(TIMING, PlatoonConfig(**config))
    model.centre, model.spread = torch.tensor([13.0, 7, 0]), torch.tensor([8.0, 3, 1.5])
    return model


def cruising(gaps, speed=10.0, lengths=4.5):
    """A history that ends with the leader at zero."""
    return -np.cumsum([0, *np.add(gaps, lengths)])[:, None] + 0.1 * speed * np.arange(-10, 1)


def gaps_in(leader, positions, lengths=4.5):
    return -np.diff(np.vstack([leader, positions[0]]), axis=0) - np.reshape(lengths, (-1, 1))


@pytest.mark.parametrize("encoder", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_reckless_drivers_never_collide_or_reverse(encoder, seed):
    random = np.random.default_rng(seed)
    speed, lengths = random.uniform(0, 35), random.uniform(3, 15, 12)
    # Some cars overlap at first, and the leader brakes at 12 m/s² and then jitters on the spot.
    history = cruising(30 * random.random(11) ** 4 - 0.05, speed, lengths[:-1])
    leader = np.maximum(0.1 * speed - 0.12 * STEPS[:100], 0).cumsum()
    history, leader = (x + random.normal(0, 0.15, x.shape) for x in (history, leader))

    def forecast(physics):
        model = untrained(seed, encoder=encoder, physics=physics).requires_grad_(False)
        model.output.bias += 2
        if encoder:
            model.encoder.output.weight *= 10
        times = 0.1 * STEPS[:100]
        return model.forecast(history, leader=leader, lengths=lengths, times=times).positions

    assert gaps_in(leader, forecast(True), lengths[:-1]).min() > 0.09
    assert np.diff(forecast(True)).min() > -1e-9
    assert gaps_in(leader, forecast(False), lengths[:-1]).min() < 0


def test_a_standing_car_does_not_start_behind_where_it_was_seen():
    model, history = untrained().requires_grad_(False), cruising([3, 3], speed=0)
    model.encoder.output.bias[0] = -1
    assert (
        model.forecast(history, leader=np.zeros(50)).positions[0] > history[1:, -1:] - 1e-5
    ).all()


def test_a_law_is_read_without_the_guard():
    batch, _ = open_dataset("idm/noisy").windows("validation").batch(np.arange(50))
    model, bare = (untrained(encoder=False, physics=physics) for physics in (True, False))
    for own in (model, bare):
        own.output.bias.data += 3
    assert torch.equal(model.unguarded(batch), bare(batch))
    assert not torch.equal(model(batch), bare(batch))


@pytest.mark.parametrize("lengths", [12.0, [16.0, 3.5, 9.0, 4.0]])
def test_the_same_gaps_give_the_same_behaviour(lengths):
    model, gaps, leader = untrained(), [6, 15, 9], 0.8 * STEPS[:50]
    ahead = np.broadcast_to(lengths, 4)[:-1]
    usual = model.forecast(cruising(gaps), leader=leader).positions
    other = model.forecast(cruising(gaps, lengths=ahead), leader=leader, lengths=lengths).positions
    assert_allclose(gaps_in(leader, other, ahead), gaps_in(leader, usual), atol=1e-4)


def test_any_times_lie_on_one_path():
    model, history, leader = untrained(), cruising([12, 15]), 0.9 * STEPS
    whole = model.forecast(history, leader=leader, times=0.1 * STEPS).positions[0]
    times = [0.1, 0.25, 3.333, 60]
    some = model.forecast(history, leader=leader, times=times).positions[0]
    assert_allclose(some, [np.interp(times, 0.1 * STEPS, car) for car in whole], atol=1e-6)
    assert_allclose(
        model.forecast(history, leader=leader[:50]).positions[0], whole[:, :50], atol=1e-3
    )
    brief = model.forecast(history, leader=leader[:1], times=[0.1]).positions[0]
    assert_allclose(brief, whole[:, :1], atol=1e-3)


def test_plans_at_once_are_as_one_by_one():
    model, history = untrained(), cruising([12, 15, 8])
    plans = np.array([[1.0], [0.2], [1.3]]) * STEPS[:50]
    together = model.forecast(history, leader=plans).positions
    assert together.shape == (3, 1, 3, 50)
    singly = [model.forecast(history, leader=plan).positions for plan in plans]
    assert_allclose(together, singly, atol=1e-4)
    assert model.forecast(history, leader=plans[:0]).positions.shape == (0, 1, 3, 50)


def test_the_gradient_for_a_plan_matches_finite_differences():
    model, history = untrained(), torch.tensor(cruising([12, 15]))
    plans = torch.tensor(np.array([[1.0], [0.2]]) * STEPS[:50], requires_grad=True)
    direction = torch.randn(plans.shape, dtype=torch.float64)

    def total(leader):
        return model.forecast(history, leader=leader, times=[2.25, 5]).positions.sum()

    (grad,) = torch.autograd.grad(total(plans), plans)
    model.double()
    slope = (total(plans + 1e-6 * direction) - total(plans - 1e-6 * direction)) / 2e-6
    assert (grad * direction).sum().item() == pytest.approx(slope.item(), rel=1e-3)


def test_influence_passes_backwards_only():
    model, history, leader = untrained(), cruising([12, 15, 8, 20]), 1.0 * STEPS[:50]
    torch.nn.init.normal_(model.encoder.context.weight)
    whole = model.forecast(history, leader=leader).positions
    assert_allclose(model.forecast(history[:3], leader=leader).positions, whole[:, :2], atol=1e-4)
    behind_a_stop = model.forecast(history, leader=0 * leader).positions
    assert abs(whole - behind_a_stop)[0, -1, -1] > 0.05


def test_a_steady_history_may_be_short_or_gappy():
    model, history, leader = untrained(), cruising([12, 15]), 0.8 * STEPS[:50]
    expected, gappy = model.forecast(history, leader=leader).positions, history.copy()
    gappy[0, 3:8] = gappy[1, -2:] = gappy[2, :9] = np.nan
    for given in (gappy, history[:, -2:]):
        assert_allclose(model.forecast(given, leader=leader).positions, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": 20}, "samples must be 1"),
        ({"leader": STEPS}, "give `times`"),
        ({"leader": np.ones((2, 2, 50))}, r"\[plans, steps\]"),
        ({"leader": -1.0 * STEPS[:50]}, "behind its follower"),
        ({"times": [5.1]}, "lasts 5 s"),
        ({"times": [2, 1]}, "increase"),
        ({"lengths": [4, 4]}, r"lengths must have shape \[3\]"),
        ({"lengths": -1}, "zero or more"),
        ({"lengths": np.nan}, "zero or more"),
    ],
)
def test_bad_requests(changes, message):
    with pytest.raises(ValueError, match=message):
        untrained().forecast(cruising([12, 15]), **{"leader": STEPS[:50], **changes})


def test_training_draws_from_every_step():
    windows = open_dataset("idm").windows("validation")
    dense = to_draw_from(windows)
    assert len(dense) == 60 * (301 - 60)
    assert_array_equal(dense.batch(np.array([10]))[1], windows.batch(np.array([1]))[1])


def test_augmented_platoons_are_new_but_possible():
    torch.manual_seed(0)
    windows = open_dataset("idm").windows("validation")
    batch, truth = windows.batch(np.arange(len(windows)))
    other, future = augmented(batch, truth, windows)
    future = future.view(len(windows), 4, 50)
    assert (future.flatten() != truth.flatten()).float().mean() > 0.99
    assert (-future.diff(dim=1)).min() > 4.5
    assert future.diff().min() > -1e-3
    # The future goes on from the past, but for the blur.
    step = future[..., 0] - other.history[:, 1:, -1, 0]
    assert (step - future.diff()[..., 0]).abs().quantile(0.85) < 0.05
