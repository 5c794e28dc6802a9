import gzip
import hashlib
import json

import numpy as np
import pytest
import torch

import pineugode
from pineugode.data import Timing, open_dataset
from pineugode.evaluation.exposure import exposure
from pineugode.models import CrowdModel, save
from tests.evaluation.scenes import TIMING, steady


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_function_is_scored_beside_the_baselines_on_the_same_windows(made_up_eth_ucy):
    report = pineugode.evaluate(steady, "eth-ucy/hotel", data=made_up_eth_ucy, protocol="8+8")
    scores = report["scores"]
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert scores["model"] == pytest.approx(scores["constant_velocity"], abs=1e-5)
    assert {name: (row["agents"], row["samples"]) for name, row in scores.items()} == {
        "model": (99, 1),
        "constant_velocity": (99, 1),
        "calibrated_physics": (99, 1),
        "codebook": (99, 20),
    }
    digest = sha256(made_up_eth_ucy / "eth_ucy" / "biwi_hotel.txt")
    expected = {"files": {"biwi_hotel.txt": digest}, "dt": 0.4, "split": "test", "protocol": "8+8"}
    expected |= {"windows": 33, "agents": 99, "model": "steady", "exposure": "unknown"}
    assert {key: report[key] for key in expected} == expected
    assert report["settings"]["samples"] == 20


def test_the_test_files_do_not_change_the_baselines_and_the_seed_repeats_samples(made_up_eth_ucy):
    def noisy(history, samples):
        return steady(history) + torch.randn(samples, len(history), 12, 2).numpy()

    def report():
        return pineugode.evaluate(noisy, "eth-ucy/eth", split="validation", data=made_up_eth_ucy)

    state, first = torch.get_rng_state(), report()
    assert torch.equal(torch.get_rng_state(), state)
    (made_up_eth_ucy / "eth_ucy" / "biwi_eth.txt").unlink()
    torch.rand(1)
    assert report() == first


def test_a_run_a_model_and_its_forecast_score_alike(made_up_eth_ucy, tmp_path):
    run, options = tmp_path / "run", {"data": made_up_eth_ucy, "protocol": "8+8", "samples": 1}
    pineugode.train("eth-ucy/zara1", run, data=made_up_eth_ucy, steps=2, searches=0, progress=False)
    model = pineugode.load(run)
    reports = [
        pineugode.evaluate(given, "eth-ucy/hotel", **options)
        for given in (run, model, model.forecast)
    ]
    errors = [report["scores"]["model"]["ade"] for report in reports]
    assert errors == pytest.approx([errors[0]] * 3, abs=1e-4)
    assert [report["exposure"] for report in reports] == ["training", "unknown", "unknown"]
    assert reports[0]["notes"][0].startswith("NOT HELD OUT: the model was trained on biwi_hotel")
    assert reports[0]["weights_sha256"] == sha256(run / "model.safetensors")


def record_of(dataset):
    return {"dataset": dataset.name, "files": dataset.hashes("train")}


@pytest.mark.parametrize(
    ("trained", "scored", "split", "expected"),
    [
        ("eth-ucy/zara1", "eth-ucy/zara1", "test", "none"),
        ("eth-ucy/zara1", "eth-ucy/zara1", "validation", "selection"),
        ("eth-ucy/zara1", "eth-ucy/zara1", "train", "training"),
        ("eth-ucy/all", "eth-ucy/zara1", "test", "training"),
        ("eth-ucy/zara1", "renamed.txt", "test", "training"),
        ("renamed.txt", "eth-ucy/hotel", "test", "training"),
        ("renamed.txt", "renamed.txt", "test", "none"),
        ("renamed.txt", "renamed.txt", "validation", "selection"),
        ("renamed.txt", "other/renamed.txt", "train", "none"),
        ("idm", "idm/noisy", "train", "training"),
        ("idm", "idm/noisy", "test", "none"),
        ("eth-ucy/all", "social-force", "train", "none"),
    ],
)
def test_exposure(made_up_eth_ucy, trained, scored, split, expected):
    folder = made_up_eth_ucy
    (folder / "other").mkdir()
    for copy, source in (("renamed", "biwi_hotel"), ("other/renamed", "biwi_eth")):
        (folder / f"{copy}.txt").write_bytes((folder / "eth_ucy" / f"{source}.txt").read_bytes())
    record = record_of(open_dataset(trained, folder))
    assert exposure(record, open_dataset(scored, folder), split)["exposure"] == expected


def test_another_version_of_a_recording_is_not_new_data(made_up_eth_ucy):
    record = record_of(open_dataset("eth-ucy/hotel", made_up_eth_ucy))
    folder = made_up_eth_ucy / "eth_ucy"
    (folder / "biwi_eth_6frame.txt.gz").write_bytes(gzip.compress(b"780 1 0 0\n786 1 0 1\n"))
    dataset = open_dataset("eth-ucy/eth", made_up_eth_ucy, protocol="8+12/eth-6frame")
    found = exposure(record, dataset, "test")
    assert (found["exposure"], found["shared_files"]) == ("training", ["biwi_eth_6frame.txt.gz"])


@pytest.mark.parametrize(
    ("timing", "options", "message"),
    [
        (TIMING, {}, "give a dataset"),
        (TIMING, {"dataset": "idm"}, "forecasts crowds, but idm is of platoons"),
        (TIMING, {"dataset": "social-force"}, r"8\+12 steps of 0.4 s, but .* 21\+10 of 0.5 s"),
        (Timing(0.4, 8, 8), {"dataset": "eth-ucy/eth"}, "another set or protocol"),
        (TIMING, {"dataset": "eth-ucy/all"}, "no test split"),
        (TIMING, {"dataset": "eth-ucy/eth", "samples": 0}, "samples must be"),
        (TIMING, {"dataset": "eth-ucy/eth", "miss_distance": np.nan}, "must be positive"),
    ],
)
def test_a_mistake_is_explained(tmp_path, timing, options, message):
    save(CrowdModel(timing), tmp_path)
    with pytest.raises(ValueError, match=message):
        pineugode.evaluate(tmp_path, **options)
