import math

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline

from pineugode.data import open_dataset
from pineugode.models.direction import direction_errors
from pineugode.models.socialmoif.clustering import clustered
from pineugode.models.socialmoif.fusion import pair_features
from pineugode.models.socialmoif.kan import cubic_bases
from pineugode.training.forms import form_of
from tests.models.compared import batch_of, stirred, walkers

SWITCHES = [
    *({name: False} for name in ("first_order", "higher_order", "velocities", "angle", "approach")),
    *({name: False} for name in ("approximator", "posterior", "skip")),
    *({"optimizer": kind} for kind in ("mlp", "none")),
    {"first_order": False, "higher_order": False},
    {"sides": True},
    {"approach_steps": 7},
]


@pytest.mark.parametrize("switch", SWITCHES, ids=str)
def test_each_switch_changes_the_loss_and_leaves_no_idle_weight(switch):
    paths = walkers(steps=20)
    losses = [
        (model := stirred("socialmoif", **options)).loss(
            batch_of(paths[:, :8]), torch.tensor(paths[:, 8:])
        )
        for options in ({}, switch)
    ]
    assert losses[0] != losses[1]
    losses[1].backward()
    assert [key for key, x in model.named_parameters() if x.grad is None] == ["law.unbounded"]


def test_with_eta_zero_only_first_order_attention_is_left():
    whole, first_order = stirred("socialmoif"), stirred("socialmoif", higher_order=False)
    first_order.load_state_dict(whole.state_dict(), strict=False)
    batch = batch_of(walkers())
    assert not torch.allclose(whole(batch), first_order(batch))
    torch.nn.init.zeros_(whole.fusion.higher_order.eta)
    torch.testing.assert_close(whole(batch), first_order(batch))


def test_shared_pairs_give_each_target_its_own_attention():
    model = stirred("socialmoif", neighbours=3)
    layer, view = model.fusion.higher_order, model.view(batch_of(walkers(7)))
    members = torch.cat([torch.arange(7)[:, None], view.neighbours], 1)
    shared = layer(view, members, torch.zeros(7, 4))
    for target, own in enumerate(members):
        for row, member in enumerate(own):
            tokens = layer._tokens(view, member.expand(4), own)
            query, keys = (
                x.unflatten(-1, (6, 4)) for x in (layer.query(tokens[row]), layer.key(tokens))
            )
            weights = (torch.einsum("thd,mthd->tmh", query, keys) / 2).softmax(1)
            torch.testing.assert_close(shared[target, :, row], weights @ layer.eta)


@pytest.mark.parametrize(("cap", "closest"), [(0, 5.0), (1, math.hypot(2, 3)), (7, 3.0)])
def test_the_features_of_two_who_pass_each_other(cap, closest):
    steps, model = np.arange(-7, 1)[:, None], stirred("socialmoif", approach_steps=cap)
    view = model.view(batch_of(np.stack([steps * [1.0, 0], [4, 3] + steps * [-1.0, 0]])))
    features = pair_features(view, torch.tensor([[0, 1], [1, 0]]), model.config)
    *_, distance, approach, angle = features[0, -1, 1].tolist()
    assert (math.expm1(distance), math.expm1(approach), angle) == pytest.approx(
        (5, closest, math.pi)
    )


def test_the_kans_bases_are_scipys_splines():
    points = np.linspace(-1, 1, 41)
    expected = BSpline.design_matrix(points, np.linspace(-2.2, 2.2, 12), 3, extrapolate=True)
    np.testing.assert_allclose(cubic_bases(torch.tensor(points)).T, expected.toarray(), atol=1e-12)
    assert not cubic_bases(torch.tensor([-2.3, 9.0])).any()


def test_the_direction_term_and_its_gradient():
    moves = torch.tensor([[2.0, 0], [0, 1], [-1, 0], [0, 0], [0, 1]], requires_grad=True)
    angles = direction_errors(moves, torch.tensor([[1.0, 0]] * 4 + [[0.01, 0]]))
    assert angles.tolist() == pytest.approx([0, math.pi / 2, math.pi, 0, 0])
    angles.sum().backward()
    assert moves.grad.tolist() == [[0, 0], [-1, 0], [0, 0], [0, 0], [0, 0]]


def test_clusters_are_the_means_of_the_groups():
    groups = torch.tensor([0.0, 10, 0, 0] * 25)[:, None, None, None]
    paths = groups + torch.randn(100, 3, 4, 2, generator=torch.manual_seed(0))
    centres, shares = clustered(paths, 2)
    torch.testing.assert_close(centres[1], paths[1::4].mean(0))
    assert shares.tolist() == [[0.75] * 3, [0.25] * 3]


def test_clustered_samples_keep_the_mean_of_the_draws():
    model, history = stirred("socialmoif"), walkers(12)
    few, draws = model.forecast(history, 5), model.forecast(history, 400).positions
    mean = (few.probabilities[..., None, None] * few.positions).sum(0)
    assert (np.abs(mean - draws.mean(0)) < 0.35 * draws.std(0)).all()


@pytest.mark.parametrize(
    ("dataset", "rate", "steps"),
    [("eth-ucy/hotel", 7e-4, 100_000), ("nba/score", 1e-4, 200_000), ("nuscenes", 1e-4, 300_000)],
)
def test_the_presets_are_the_supplements(dataset, rate, steps):
    settings = form_of(open_dataset(dataset), "socialmoif", "paper").settings
    assert (settings.learning_rate, settings.steps, settings.batch) == (rate, steps, 32)
