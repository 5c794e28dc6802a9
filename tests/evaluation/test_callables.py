import numpy as np
import pytest
import torch

from pineugode.data import PlatoonWindows, Timing
from pineugode.models import Forecast, Region
from tests.evaluation.scenes import scores_of, steady, tracks_of, walking, windows_of


@pytest.fixture
def windows():
    paths = walking((0, 0), (0, 1), (0, 2))
    paths[2, :7] = np.nan
    return windows_of(paths, walking((0, 0)))


class Module(torch.nn.Module):
    def forward(self, history):
        return torch.tensor(steady(history), requires_grad=True) * 1


@pytest.mark.parametrize(
    "function",
    [
        steady,
        Module(),
        lambda history: steady(history).tolist(),
        lambda history: steady(history)[None],
        lambda history, **options: Forecast(np.stack([steady(history)] * options["samples"])),
        lambda history, *, joint: np.pad(steady(history), [(0, 0), (0, 3), (0, 0)]),
    ],
)
def test_any_shape_of_function_is_scored(windows, function):
    scores = scores_of(function, windows)
    assert scores["agents"] == 3
    assert scores["ade"] + scores["min_ade"] + scores["jfde"] < 1e-4


def test_samples_that_come_unasked_are_drawn_once_and_the_likeliest_is_the_guess(windows):
    calls = []

    def forecast(history):
        calls.append(history)
        chances = np.array([[0.3], [0.7]]).repeat(len(history), 1)
        return Forecast(np.stack([steady(history) + 1, steady(history)]), chances)

    scores = scores_of(forecast, windows)
    assert (scores["samples"], scores["ade"]) == (2, pytest.approx(0, abs=1e-5))
    assert [history.shape for history in calls] == [(3, 8, 2), (1, 8, 2)]
    assert all(history.base is None for history in calls)


def test_a_function_may_spoil_its_input(windows):
    def forecast(history, samples):
        answer = steady(history)
        history[:] = 0
        return answer

    assert scores_of(forecast, windows)["min_ade"] < 1e-5


def test_a_platoons_function_gets_its_leader():
    def keeps_spacing(history, samples, *, leader):
        return (leader + history[1:, -1:] - history[0, -1])[None]

    lane = tracks_of((np.array([[20], [10], [0]]) + np.arange(6.0) ** 2)[..., None])
    windows = PlatoonWindows([lane], Timing(0.1, 2, 4), cars=3)
    scores = scores_of(lambda history, **options: keeps_spacing(history, **options), windows)
    assert (scores["agents"], scores["mse"]) == (2, 0)


def with_region(history, shape):
    return Forecast(steady(history), None, Region(steady(history), shape, 0.9))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda h: steady(h)[:, :8], r"shape \[3, 8, 2\], where \[3, 12, 2\] is needed"),
        (lambda h: steady(h).swapaxes(0, 1), r"shape \[12, 3, 2\]"),
        (lambda h: steady(h)[..., 0], r"shape \[3, 12\]"),
        (lambda h: 1.0, r"shape \[\]"),
        (lambda h: None, "no array: NoneType"),
        (lambda h: steady(h) + h.mean(0)[0], "NaN or an infinity in the positions"),
        (lambda h: np.stack([steady(h)] * 21), "21 samples, for samples=20"),
        (lambda h, samples: np.stack([steady(h)] * 20), "20 samples, for samples=1"),
        (lambda h: np.stack([steady(h)] * len(h)), "same number of samples"),
        (lambda h, leader: steady(h), r"cannot call .*\(history\): missing .* 'leader'"),
        (lambda h: Forecast(steady(h)[None], np.full((1, len(h)), 0.5)), "sum to 1"),
        (lambda h: with_region(h, np.eye(2)), r"region.shape of shape \[2, 2\]"),
    ],
)
def test_a_wrong_answer_is_explained(windows, function, message):
    with pytest.raises(ValueError, match=message):
        scores_of(function, windows)
