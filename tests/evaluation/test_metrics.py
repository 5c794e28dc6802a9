import itertools

import numpy as np
import pytest
import torch
from scipy.stats import gaussian_kde

from pineugode.evaluation import collided, errors, walkers_collided
from pineugode.evaluation.metrics import best_per_agent, best_per_scene
from pineugode.evaluation.spread import covered, fitted_region, kde_nll
from pineugode.models import Region


def items(measures):
    return {name: values.tolist() for name, values in measures.items()}


def off_by(distances):
    """Samples [samples, agents, steps, 2] at these distances from a truth of zeros."""
    samples = torch.tensor(distances)[..., None] * torch.tensor([0.0, 1.0])
    return samples, torch.zeros_like(samples[0])


def test_errors_by_hand():
    found = errors(torch.tensor([[[3.0, 4], [0, -1]]]), torch.zeros(1, 2, 2))
    assert items(found) == {"mse": [6.5], "mae": [2], "ade": [3], "fde": [1]}


def test_the_best_sample_per_agent_is_not_the_best_per_scene():
    samples, truth = off_by([[[0], [1]], [[1], [0]]])
    assert items(best_per_agent(samples, truth)) == {"min_ade": [0, 0], "min_fde": [0, 0]}
    together, apart = torch.tensor([4, 4]), torch.tensor([4, 7])
    assert items(best_per_scene(samples, truth, together)) == {"jade": [0.5], "jfde": [0.5]}
    assert items(best_per_scene(samples, truth, apart)) == {"jade": [0, 0], "jfde": [0, 0]}


def test_the_final_error_takes_its_own_minimum():
    samples, truth = off_by([[[0, 1]], [[1, 0]]])
    assert items(best_per_agent(samples, truth)) == {"min_ade": [0.5], "min_fde": [0]}
    samples, truth = off_by([[[0, 1]], [[3, 0]]])
    assert items(best_per_agent(samples, truth)) == {"min_ade": [0.5], "min_fde": [0]}
    assert items(best_per_scene(samples, truth, torch.tensor([0]))) == {"jade": [0.5], "jfde": [0]}


@pytest.mark.parametrize(("gap", "hit"), [(1e-6, False), (0, True), (-10, True), (10, False)])
def test_a_collision_is_a_gap_of_zero_or_less(gap, hit):
    leader = torch.tensor([[50.0, 50]], dtype=torch.float64)
    followers = torch.tensor([[[30, 30], [10, 30 - 4.5 - gap]]], dtype=torch.float64)
    assert collided(leader, followers).item() is hit


@pytest.mark.parametrize("seed", range(3))
def test_walkers_collisions_match_a_search_over_all_pairs(seed):
    random = np.random.default_rng(seed)
    scene = np.sort(random.integers(0, 4, 24))
    paths = random.uniform(0, 3, (3, 24, 1, 2)) + random.normal(0, 0.4, (3, 24, 4, 2)).cumsum(2)
    paths[:, 1] = paths[:, 0] + [0, 0.21]  # side by side, so with no relative motion
    fine = np.linspace(paths[:, :, :-1], paths[:, :, 1:], 500, axis=2)
    expected = np.zeros((2, 3, 24), bool)
    for k, i, j in itertools.product(range(3), range(24), range(24)):
        if i != j and scene[i] == scene[j]:
            for kind, places in enumerate((paths, fine)):
                distance = np.linalg.norm(places[k, i] - places[k, j], axis=-1)
                expected[kind, k, i] |= distance.min() < 0.2
    found = torch.stack(walkers_collided(torch.tensor(paths), torch.tensor(scene)))
    assert 0 < expected[0].sum() < expected[1].sum() < expected[1].size
    np.testing.assert_array_equal(found, expected)


def test_wild_paths_hide_no_collision_and_make_none():
    places = torch.tensor([0, np.nan, 0.1, np.inf, 3e6, 3e6, 4e6, -np.inf, 0], dtype=torch.float64)
    paths = places[None, :, None, None].expand(1, -1, 3, 2)
    for found in walkers_collided(paths, torch.tensor([0] * 8 + [1])):
        assert found[0].nonzero().flatten().tolist() == [0, 2, 4, 5]
    assert walkers_collided(paths[:, :0], torch.zeros(0).long())[0].shape == (1, 0)


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_kde_nll_is_scipys_with_a_bound(dimensions, weighted):
    random = np.random.default_rng(dimensions)
    samples = random.normal(size=(20, 5, 3, dimensions)).cumsum(-1)
    truth = random.normal(size=(5, 3, dimensions)) * np.array([1, 1, 1, 2, 50])[:, None, None]
    weights = random.dirichlet(np.ones(20), 5).T
    expected = np.empty((5, 3))
    for agent, step in np.ndindex(5, 3):
        kde = gaussian_kde(
            samples[:, agent, step].T, weights=weights[:, agent] if weighted else None
        )
        expected[agent, step] = min(20, -kde.logpdf(truth[agent, step]).item())
    chances = torch.tensor(weights) if weighted else None
    found, collapsed = kde_nll(torch.tensor(samples), torch.tensor(truth), chances)
    assert expected.min() < 5 < expected.max() == 20
    assert not collapsed.any()
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("spread", [0, 1], ids=["a point", "a line"])
def test_collapsed_samples_gain_nothing_even_on_the_truth(spread):
    along = spread * torch.linspace(-1, 1, 21).view(21, 1, 1, 1)
    samples = 7.3 + along * torch.tensor([0.3, 0.7])
    nll, collapsed = kde_nll(samples, samples[10])
    inside, area = covered(fitted_region(samples), samples[10])
    assert [x.item() for x in (nll, collapsed, inside, area)] == [20, True, False, 0]


@pytest.mark.parametrize(
    ("mixing", "area"),
    [([[2.0]], 2 * 1.645 * 2), ([[2.0, 1], [0, 0.5]], -2 * np.log(0.1) * np.pi)],
)
def test_a_fitted_region_holds_nine_in_ten_of_a_gaussian(mixing, area):
    random, mixing = np.random.default_rng(0), np.array(mixing)
    draws = torch.tensor(5 + random.normal(size=(301, 3000, 1, len(mixing))) @ mixing)
    chances = torch.ones(300, 3000)
    draws[:50], chances[:50] = 100, 0
    inside, areas = covered(fitted_region(draws[:-1], chances), draws[-1])
    assert inside.double().mean().item() == pytest.approx(0.9, abs=0.02)
    assert areas.mean().item() == pytest.approx(area, rel=0.01)


def test_a_region_is_the_ellipse_of_its_shape():
    turn = torch.tensor([[0.6, -0.8], [0.8, 0.6]])
    shape = turn @ torch.diag(torch.tensor([9.0, 0.25])) @ turn.T
    points = 1 + torch.tensor([[[2.99, 0], [3.01, 0], [0, -0.49], [0, -0.51]]]) @ turn.T
    inside, area = covered(Region(torch.ones(1, 4, 2), shape.expand(1, 4, 2, 2), 0.9), points)
    assert inside.tolist() == [[True, False, True, False]]
    np.testing.assert_allclose(area, np.pi * 3 * 0.5, rtol=1e-5)
