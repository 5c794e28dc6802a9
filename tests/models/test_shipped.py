"""The weights that come with the package, and the figures published for them."""

import json
from pathlib import Path

import numpy as np
import pytest

import pineugode
from pineugode.data import Timing, open_dataset
from pineugode.evaluation import score, score_best
from pineugode.models import CrowdModel, save, storage

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_each_is_small_has_a_card_and_names_no_folder(name):
    folder = storage.folder_of(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2_000_000
    assert f"retrain.py {name}" in (folder / "README.md").read_text("utf-8")
    assert json.loads((folder / "run.json").read_bytes())["data_folder"] is None


def test_a_model_in_the_working_directory_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crowd").mkdir()
    assert pineugode.load("crowd").dt == 0.4
    save(CrowdModel(Timing(0.25, 4, 6)), "crowd")
    assert pineugode.load("crowd").dt == 0.25


@pytest.mark.parametrize("speed", [0, 0.8, 1.4, 3])
def test_a_steady_walker_goes_on(speed):
    path = speed * 0.4 * np.arange(-7, 13)[:, None] * [0.6, -0.8]
    guess = pineugode.load("crowd").forecast(path[None, :8]).positions[0, 0]
    assert np.linalg.norm(guess - path[8:], axis=1).max() < 0.1 + 0.15 * 4.8 * speed


@pytest.mark.parametrize("speed", [3, 15, 30])
def test_a_steady_platoon_goes_on(speed):
    paths = speed * 0.1 * np.arange(-10, 51) - (9 + 1.4 * speed) * np.arange(4)[:, None]
    guess = pineugode.load("platoon").forecast(paths[:, :11], leader=paths[0, 11:]).positions[0]
    assert abs(guess - paths[1:, 11:]).max() < 3


@pytest.mark.parametrize("scene", ["eth", "hotel", "univ", "zara1", "zara2"])
def test_the_fold_models_score_what_is_published(scene, recordings):
    published = json.loads((BENCHMARKS / "results/accuracy_validation.json").read_bytes())[scene]
    model = pineugode.load(BENCHMARKS / "weights" / scene)
    windows = open_dataset(f"eth-ucy/{scene}", recordings).windows("validation")
    scores = score(model, windows) | score_best(model, windows)
    assert scores == pytest.approx({k: published["scores"]["model"][k] for k in scores}, rel=2e-3)


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_the_shipped_models_score_what_their_runs_recorded(name, recordings):
    record = json.loads((storage.folder_of(name) / "run.json").read_bytes())
    windows = open_dataset(record["dataset"], recordings).windows("validation")
    assert score(pineugode.load(name), windows) == pytest.approx(record["validation"], rel=2e-3)
