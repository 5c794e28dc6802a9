"""What holds for SocialMOIF and for every baseline."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from torch.distributions import Normal, kl_divergence

import pineugode
from pineugode.data import Timing
from pineugode.models import save
from pineugode.models.stepwise import Truth
from pineugode.models.stepwise.parts import Bivariate, Latent
from pineugode.names import COMPARED
from tests.models.compared import batch_of, stirred, walkers

each_model = pytest.mark.parametrize("name", COMPARED)
each_driver = pytest.mark.parametrize("name", ["social-lstm", "social-gan"])
CARS = np.array([[60], [40], [15]]) + np.array([[1.0], [1.1], [0.9]]) * np.arange(61)


def guess(model, history, **options):
    return model.forecast(history, **options).positions[0]


@each_model
def test_the_forecast_turns_and_moves_with_the_scene_in_any_order(name):
    model, history, order = stirred(name), walkers(), [3, 0, 4, 1, 2]
    turn, far = np.array([[0.6, 0.8], [-0.8, 0.6]]), np.array([5e5, 4e6])
    moved = guess(model, history[order] @ turn + far)
    np.testing.assert_allclose(moved, guess(model, history)[order] @ turn + far, rtol=0, atol=1e-6)


@each_model
def test_scenes_of_a_batch_and_fillers_do_not_matter(name):
    small, model = walkers(3), stirred(name, neighbours=6)
    together = model(batch_of(walkers(9, seed=1), small, small[:1]))
    torch.testing.assert_close(together[9:12], stirred(name, neighbours=2)(batch_of(small)))
    torch.testing.assert_close(together[12:], model(batch_of(small[:1])))


@each_model
def test_neighbours_matter_except_to_the_transformer(name):
    model, history = stirred(name), walkers()
    change = np.abs(guess(model, history)[0] - guess(model, history[:1])[0]).max()
    assert change < 1e-9 if name == "transformer" else change > 1e-4


@each_model
def test_samples_gaps_and_unseen_agents(name):
    model, history = stirred(name), walkers()
    history[0], history[1, :7], history[2, 3:5], history[3] = np.nan, np.nan, np.nan, 1.0
    forecast = model.forecast(history, samples=4)
    assert forecast.positions.shape == (4, 5, 12, 2)
    assert np.isnan(forecast.positions[:, 0]).all()
    assert np.isfinite(forecast.positions[:, 1:]).all()
    assert forecast.probabilities[:, 1:].sum(0) == pytest.approx(1)
    assert (np.ptp(forecast.positions[:, 1:], axis=0).max() > 0) == model.is_random
    assert model.forecast(history[:0], samples=2).positions.shape == (2, 0, 12, 2)


@each_model
def test_the_gradient_is_that_of_finite_differences(name):
    model, history = stirred(name), torch.tensor(walkers(3), requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: guess(model, x), history, fast_mode=True)


@each_model
def test_every_weight_learns_and_unknown_futures_do_no_harm(name):
    model, paths = stirred(name).train(), walkers(steps=20)
    paths[0, 8:], paths[1, 14:], paths[2, :7], paths[3] = np.nan, np.nan, np.nan, 1.0
    model.loss(batch_of(paths[:, :8]), torch.tensor(paths[:, 8:]), direction=1.0).backward()
    for key, parameter in model.named_parameters():
        assert key.startswith("law.") or 0 < parameter.grad.abs().max() < np.inf, key


@each_model
def test_a_saved_model_draws_the_same(name, tmp_path):
    save(model := stirred(name), tmp_path)
    draws = []
    for own in (model, pineugode.load(tmp_path)):
        torch.manual_seed(1)
        draws.append(own.forecast(walkers(), samples=3).positions)
    assert np.array_equal(*draws)


def test_times_lie_on_the_lines_between_steps():
    model, history = stirred("gode"), walkers()
    steps, between = guess(model, history), guess(model, history, times=[0, 0.6, 4.8])
    expected = [history[:, -1], steps[:, :2].mean(1), steps[:, -1]]
    np.testing.assert_allclose(between, np.stack(expected, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [5.0]}, "at most 4.8 s"),
        ({"walls": np.zeros((1, 2, 2))}, "no walls or plans"),
        ({"leader": np.zeros(12)}, "forecasts crowds"),
        ({"samples": 0}, "samples must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        stirred("gode").forecast(walkers(), **options)


def test_a_baseline_cannot_drive_a_simulation():
    with pytest.raises(ValueError, match=r"only forecasts.*train it with physics"):
        pineugode.simulate(stirred("gode"), scenario="ring")


@each_driver
def test_followers_react_to_the_leader_only_once_it_has_moved(name):
    model, braking = stirred(name, Timing(0.1, 11, 50, 10), on_road=True), CARS[0, 11:].copy()
    braking[20:] = braking[19]
    both = model.forecast(CARS[:, :11], leader=np.stack([CARS[0, 11:], braking])).positions
    assert both.shape == (2, 1, 2, 50)
    np.testing.assert_allclose(both[0, 0], guess(model, CARS[:, :11], leader=CARS[0, 11:]))
    change = np.abs(both[0] - both[1]).max((0, 1))
    assert change[:21].max() < 1e-9 < change[21]
    assert model.forecast(CARS[:, :11], 3, leader=braking).positions.shape == (3, 2, 50)
    with pytest.raises(ValueError, match="needs the `leader`"):
        model.forecast(CARS[:, :11])


def test_the_true_changes_lead_to_the_true_positions():
    paths = walkers(steps=20)
    view, future = stirred("gode").view(batch_of(paths[:, :8])), torch.tensor(paths[:, 8:])
    truth = Truth(view, future)
    torch.testing.assert_close(view.positions(truth.changes), future)
    distances = (view.positions(0 * truth.changes) - future).norm(dim=-1) / view.scales.error
    torch.testing.assert_close(truth.squared_distances(0 * truth.changes), distances**2)


def test_the_bivariate_likelihood_is_that_of_its_own_draws():
    paths = walkers(1, steps=9)
    view = stirred("gode").view(batch_of(paths[:, :8]))
    truth = Truth(view, torch.tensor(paths[:, 8:]))
    gaussian = Bivariate(torch.tensor([[[0.3, -0.2, 0.5, -0.5, 0.8]]]).double())
    draws = gaussian.draws(200_000)[:, 0, 0].numpy()
    expected = -multivariate_normal(draws.mean(0), np.cov(draws.T)).logpdf(truth.changes[0, 0])
    assert gaussian.surprise(view, truth) + np.log(2 * np.pi) == pytest.approx(expected, abs=0.02)


def test_the_divergence_is_torchs():
    first, second = (Latent.of(x) for x in torch.randn(2, 4, 6, generator=torch.manual_seed(0)))
    expected = kl_divergence(Normal(*first), Normal(*second)).sum(1)
    torch.testing.assert_close(first.divergence(second), expected)


def test_agent_aware_attention_is_the_papers_masked_sum():
    model = stirred("agentformer", neighbours=2, heads=1)
    attention, view = model.past_encoder[0].own, model.view(batch_of(walkers(3)))
    torch.nn.init.zeros_(attention.pose.weight), torch.nn.init.zeros_(attention.pose.bias)
    tokens = torch.randn(3, 1, 4, 32).double()
    flat = tokens.reshape(12, 32)
    own_query, other_query = attention.queries(flat).chunk(2, 1)
    own_key, other_key, value = attention.sources(flat).chunk(3, 1)
    is_same = torch.block_diag(*[torch.ones(4, 4)] * 3).bool()
    logits = torch.where(is_same, own_query @ own_key.T, other_query @ other_key.T) / 32**0.5
    expected = attention.norm(flat + attention.mix(logits.softmax(1) @ value))
    heard = attention(view, tokens, attention.memory(view, tokens))
    torch.testing.assert_close(heard.reshape(12, 32), expected)


def test_the_transformer_is_trained_on_what_it_forecasts():
    model, paths = stirred("transformer"), walkers(steps=20)
    view = model.view(batch_of(paths[:, :8]))
    _, trained = model.objective(view, Truth(view, torch.tensor(paths[:, 8:])))
    torch.testing.assert_close(trained, model.decode(view, model.encode(view), None)[0])
