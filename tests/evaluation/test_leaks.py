"""From raw rows to a model's forecast, nothing after the last observed frame gets through."""

import numpy as np
import pytest
import torch

from pineugode.data import open_dataset
from pineugode.data.eth_ucy import TIMING
from pineugode.evaluation import score
from pineugode.models import CrowdModel
from pineugode.models.registry import class_of
from pineugode.names import COMPARED

NOW = 850  # the last observed frame of the first window


@pytest.fixture
def model(request):
    torch.manual_seed(0)
    kind = class_of(getattr(request, "param", CrowdModel.KIND))
    model = kind(TIMING, kind.CONFIG()).eval()
    with torch.no_grad():  # Untrained, it may start out deaf to its neighbours.
        for parameter in model.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
    return model


@pytest.fixture
def windows_from(tmp_path):
    def windows(rows, protocol=None):
        (tmp_path / "eth_ucy").mkdir(exist_ok=True)
        np.savetxt(tmp_path / "eth_ucy" / "biwi_hotel.txt", rows, "%.3f")
        return open_dataset("eth-ucy/hotel", tmp_path, protocol=protocol).windows("test")

    return windows


def walker(name, first=0, last=20, spacing=10):
    path = np.random.default_rng(name).normal(0.3, 0.1, (20, 2)).cumsum(0) + np.array([0, name / 4])
    return np.c_[780 + spacing * np.arange(20), np.full(20, name), path][first:last]


def forecasts(model, windows):
    """All that a model says about the first window, with the history that it was given."""
    batch = windows.batch(np.arange(1))[0]
    torch.manual_seed(0)
    samples = [model.predict(batch, samples=3, joint=joint).positions for joint in (False, True)]
    return [batch.history.nan_to_num(99), model(batch), *samples]


@pytest.mark.parametrize("model", [CrowdModel.KIND, *COMPARED], indirect=True)
@pytest.mark.parametrize("change", ["scramble", "delete", "add"])
def test_later_rows_change_no_bit_of_the_forecast(model, windows_from, change):
    rows = np.concatenate([walker(1), walker(2), walker(3, 6), walker(4, 0, 8), walker(5, 8)])
    changed, later = rows.copy(), rows[:, 0] > NOW
    changed[later, 2:] = np.random.default_rng(0).uniform(-500, 500, (later.sum(), 2))
    if change == "delete":  # One future stays, or there would be no window to score.
        changed = changed[~later | (rows[:, 1] == 2)]
    if change == "add":
        changed = np.concatenate([changed, walker(0, 8), walker(4, 8)])
    before, after = (forecasts(model, windows_from(x)) for x in (rows, changed))
    assert all(map(torch.equal, before, after))


@pytest.mark.parametrize("span", [(0, 8), (6, 20), (6, 8)], ids=["leaves", "arrives", "both"])
def test_a_brief_neighbour_acts_but_is_not_scored(model, windows_from, span):
    alone = model(windows_from(walker(1)).batch(np.arange(1))[0])
    windows = windows_from(np.concatenate([walker(1), walker(2, *span)]))
    batch, truth = windows.batch(np.arange(1))
    own, scores = model(batch)[0], score(model, windows)
    assert ((own - own[0]) - (alone[0] - alone[0, 0])).abs().max() > 1e-4
    assert scores["agents"] == 1
    assert scores["fde"] == pytest.approx((own - truth[0])[-1].norm().item(), rel=1e-5)


@pytest.mark.parametrize("spacing", [6, 10])
def test_a_lone_walker_has_a_window_except_under_social_gans_rule(windows_from, spacing):
    lone, brief, whole = (walker(*x, spacing=spacing) for x in ([1], [2, 0, 19], [3]))
    assert len(windows_from(lone)) == 1
    with pytest.raises(ValueError, match="no whole window"):
        windows_from(np.concatenate([lone, brief]), "8+12/social-gan")
    assert windows_from(np.concatenate([lone, brief, whole]), "8+12/social-gan").sizes.tolist() == [
        3
    ]
