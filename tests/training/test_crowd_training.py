import numpy as np
import pytest
import torch

from pineugode.data import CrowdBatch, CrowdWindows, Timing, Tracks
from pineugode.data.history import is_seen
from pineugode.models import CrowdConfig, CrowdModel
from pineugode.training import Settings, crowd_draws, fit
from pineugode.training.forms import SMALL_CROWD
from pineugode.training.muon import Muon
from pineugode.training.optimisers import clip

TIMING = Timing(0.4, 4, 6)


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    ours, theirs = (torch.ones(24, 16, requires_grad=True) for _ in range(2))
    optimisers = [
        Muon([ours], 0.1, 0.2),
        torch.optim.Muon([theirs], 0.1, 0.2, adjust_lr_fn="match_rms_adamw"),
    ]
    for grad in torch.randn(4, 24, 16):
        ours.grad, theirs.grad = grad.clone(), grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - 0.98**4).norm()


def test_muon_steps_each_matrix_as_if_it_were_alone():
    torch.manual_seed(0)
    shapes = [(20, 50), (64, 30), (32, 32), (17, 64), (130, 150), (192, 140)]
    matrices = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    for scale, matrix in enumerate(matrices):
        matrix.grad = 10.0**-scale * torch.randn(matrix.shape)
    Muon(matrices, 1.0, 0.0).step()
    for matrix in matrices:
        left, values, right = torch.linalg.svd(matrix.grad.double(), full_matrices=False)
        values = values / values.norm()
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        expected = -0.2 * max(matrix.shape) ** 0.5 * left * values @ right
        torch.testing.assert_close(matrix.detach(), expected.float(), atol=1e-4, rtol=0)


def test_each_group_is_clipped_by_its_own_norm():
    first, second, small, unused = (torch.zeros(1, requires_grad=True) for _ in range(4))
    first.grad, second.grad, small.grad = (torch.tensor([x]) for x in (3.0, 4.0, 0.5))
    assert clip([[first, second, unused], [small], [unused]])
    assert [x.grad.item() for x in (first, second, small)] == pytest.approx([0.6, 0.8, 0.5])
    small.grad += torch.inf
    assert not clip([[first], [small]])


def at_a_fork(count, seed):
    """Pairs of companions, who turn left together three times in four, and else right."""
    side = np.where(np.random.default_rng(seed).random(count) < 0.75, 1, -1)
    pair, partner, step = np.indices((count, 2, 10)).reshape(3, -1)
    y = 0.7 * partner + 0.3 * side[pair] * (step - 3).clip(0)
    tracks = Tracks(2 * pair + partner, 20 * pair + step, np.stack([0.5 * step, y], 1))
    return CrowdWindows([tracks], TIMING)


def test_both_ways_of_a_fork_are_learnt_with_their_chances():
    torch.manual_seed(0)
    model = CrowdModel(TIMING, CrowdConfig(**SMALL_CROWD))
    settings = Settings(400, 32, 1, 8e-3, beta=0, physics_every=50, muon=True)
    fit(model, at_a_fork(2000, 0), at_a_fork(20, 1), settings, progress=False)
    history = at_a_fork(1, 0).batch(np.arange(1))[0].history.numpy()
    for joint in (False, True):
        forecast = model.forecast(history, 20, joint=joint)
        turn = forecast.positions[:, :, -1, 1] - history[:, -1, 1]
        for side, chance in ((1.8, 0.75), (-1.8, 0.25)):
            takes = abs(turn - side) < 0.4
            takes = takes.all(1, keepdims=True) if joint else takes
            assert (takes * forecast.probabilities).sum(0) == pytest.approx(chance, abs=0.12)
    # The distance is least at the median, which is the likelier way and not the middle.
    assert forecast.region.centre[:, -1, 1] - history[:, -1, 1] == pytest.approx(1.8, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_augmented_walkers_go_on_as_their_histories_say(seed, monkeypatch):
    monkeypatch.setattr(crowd_draws, "NOISE", 0)
    torch.manual_seed(seed)
    tracks = torch.randn(600, 1, 2) + torch.randn(600, 1, 2) * torch.arange(20)[:, None]
    batch, truth = crowd_draws.augmented(CrowdBatch(tracks[:, :8], [6] * 100), tracks[:, 8:])
    assert len(batch.history) == len(truth) == sum(batch.sizes)
    assert (min(batch.sizes), max(batch.sizes)) == (1, 6)
    seen = is_seen(batch.history)
    assert seen.any(1).all()
    assert not seen.all()
    step = (truth[:, -1:] - truth[:, :1]) / 11
    expected = truth[:, :1] + step * torch.arange(-8, 0)[:, None]
    torch.testing.assert_close(batch.history[seen], expected[seen], atol=1e-3, rtol=1e-4)
