import numpy as np
import pytest
import torch

from pineugode.data import CrowdWindows, PlatoonWindows, Timing, open_dataset
from pineugode.evaluation import Codebook, chunks, score, score_best, score_fully
from pineugode.evaluation.callables import SceneByScene
from pineugode.models import Forecast, Region
from pineugode.physics import ConstantVelocity
from tests.evaluation.scenes import TIMING, scores_of, steady, tracks_of, walking, windows_of

ASIDE = np.array([0.0, 1])


def picked(scores, *names):
    return [scores[name] for name in names]


def test_scores_are_means_over_agents():
    windows = open_dataset("idm").windows("validation")
    model = ConstantVelocity(windows.timing)
    batch, truth = windows.batch(np.arange(len(windows)))
    scores = score(model, windows)
    assert scores["mse"] == pytest.approx((model(batch) - truth).square().mean().item(), rel=1e-5)
    assert scores["agents"] == 4 * len(windows)
    assert scores["collisions"] > scores["recorded_collisions"] == 0


def test_chunks_are_bounded_by_agents_and_change_no_score(monkeypatch):
    random = np.random.default_rng(0)
    windows = windows_of(*(random.normal(0, 0.2, (n, 24, 2)).cumsum(1) for n in (1, 7, 2, 5)))
    codebook = Codebook(windows)
    at_once = score_fully(codebook, windows)
    monkeypatch.setattr(chunks, "PATHS_AT_ONCE", 20 * 10)
    assert max(len(chunk.scored) for chunk in chunks.chunks(windows, 20)) < 10 + 7
    assert score_fully(codebook, windows) == pytest.approx(at_once)
    cheap = score(codebook, windows) | score_best(codebook, windows)
    cheap |= score_best(codebook, windows, joint=True)
    assert len(cheap) == 9
    assert cheap == pytest.approx({name: at_once[name] for name in cheap})


def test_each_measure_takes_the_forecast_that_it_is_meant_for():
    def forecast(history, samples, joint):
        if samples == 1:
            return steady(history) + 3 * ASIDE
        aside = [[0.25, 0.25], [2, -2]] if joint else [[0, -1], [1, 0]]
        return steady(history) + np.array(aside)[..., None, None] * ASIDE

    scores = scores_of(forecast, windows_of(walking((0, 0), (0, 1))), samples=2)
    expected = {"ade": 3, "min_ade": 0, "sample_ade": 0.5, "jade": 0.25, "samples": 2}
    expected |= {"collisions": 0, "sample_collisions": 1, "joint_collisions": 0}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert (type(scores), {"kde_nll", "coverage"} & scores.keys()) == (dict, set())


def test_scene_errors_average_over_windows_and_misses_over_agents():
    def forecast(history):
        return steady(history) + (3 if len(history) == 1 else 1) * ASIDE

    windows = windows_of(walking((0, 0)), walking((0, 0), (0, 2), (0, 4)))
    scores = scores_of(forecast, windows)
    assert picked(scores, "ade", "jade", "miss_rate") == pytest.approx([1.5, 2, 0.25])
    assert scores_of(forecast, windows, miss_distance=0.9)["miss_rate"] == 1


def test_walkers_who_swap_places_collide_only_between_frames():
    head_on = [*walking((0, 0)), *walking((10, 0), velocity=(-0.4, 0)), *walking((0, 5))]
    alone = walking((0, 0))
    scores = scores_of(steady, windows_of(head_on, alone))
    for prefix in ("", "sample_", "joint_", "recorded_"):
        assert picked(scores, f"{prefix}collisions", f"{prefix}segment_collisions") == [0, 2 / 3]
    assert scores_of(steady, windows_of(alone))["collisions"] is None


def test_a_models_own_region_is_scored_in_place_of_a_fitted_one():
    def forecast(history, samples):
        drifting = steady(history) + 0.1 * np.arange(1, 13)[:, None] * ASIDE
        shape = np.broadcast_to(0.35**2 * np.eye(2), (len(history), 12, 2, 2))
        return Forecast(np.stack([drifting] * samples), None, Region(drifting, shape, 0.8))

    scores = scores_of(forecast, windows_of(walking((0, 0))))
    assert picked(scores, "region", "nominal_coverage", "kde_collapsed") == ["own", 0.8, 1]
    found = picked(scores, "coverage", "final_coverage", "area")
    assert found == pytest.approx([3 / 12, 0, np.pi * 0.35**2])


def test_a_longer_forecast_is_scored_on_its_first_steps():
    def forecast(history):
        return steady(history) + (np.arange(12) >= 7)[:, None] * ASIDE

    windows = CrowdWindows([tracks_of(walking((0, 0)))], Timing(0.4, 8, 8))
    scores = score_fully(SceneByScene(forecast, TIMING, 1), windows)
    assert picked(scores, "agents", "ade", "fde") == pytest.approx([5, 1 / 8, 1], abs=1e-5)


def test_new_collisions_of_cars_leave_out_the_recordings_own():
    spacings = {
        "safe": [9, 9, 9],
        "brakes in time": [9, 6, 6],
        "overlaps, then falls back": [4, 4, 6],
        "crashes": [9, 6, 3],
    }
    lanes = [tracks_of(np.array([[0, 0, 0], -np.array(s)])[..., None]) for s in spacings.values()]
    windows = PlatoonWindows(lanes, Timing(0.1, 2, 1), cars=2)
    scores = score(ConstantVelocity(windows.timing), windows)
    assert picked(scores, "collisions", "recorded_collisions") == [3 / 4, 1 / 4]
    assert picked(scores, "new_collisions", "new_collisions_from_overlap") == [2, 1]


def test_a_forecast_of_nan_is_missed_and_not_hidden():
    scores = score_fully(
        lambda batch: torch.full((1, 12, 2), torch.nan), windows_of(walking((0, 0)))
    )
    assert np.isnan(picked(scores, "ade", "min_ade", "jade")).all()
    assert scores["miss_rate"] == 1


def test_the_published_figures_of_constant_velocity_and_the_recordings(recordings):
    folds = []
    for scene in ("eth", "hotel", "univ", "zara1", "zara2"):
        windows = open_dataset(f"eth-ucy/{scene}", recordings).windows("test")
        scores = score_fully(ConstantVelocity(TIMING), windows)
        folds.append(picked(scores, "jade", "jfde", "collisions", "recorded_collisions"))
    means = np.mean(folds, 0) * [1, 1, 10, 10]
    assert means.round(2).tolist() == [0.54, 1.15, 0.69, 0.05]
