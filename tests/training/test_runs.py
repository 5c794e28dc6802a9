import hashlib

import pytest
import torch

import pineugode


def test_the_seed_decides_the_weights_and_the_test_files_do_not(made_up_eth_ucy, tmp_path):
    def weights(seed):
        options = {"steps": 3, "seed": seed, "overwrite": True, "progress": False}
        options |= {"searches": 1, "effort": 0.05}
        pineugode.train("eth-ucy/zara1", tmp_path / "run", data=made_up_eth_ucy, **options)
        return (tmp_path / "run" / "model.safetensors").read_bytes()

    generator = torch.get_rng_state()
    first = weights(seed=0)
    assert torch.equal(torch.get_rng_state(), generator)
    (made_up_eth_ucy / "eth_ucy" / "crowds_zara01.txt").unlink()
    assert weights(seed=0) == first != weights(seed=1)


def test_a_report_says_what_it_scored(made_up_eth_ucy, tmp_path):
    run = tmp_path / "run"
    record = pineugode.train("eth-ucy/hotel", run, data=made_up_eth_ucy, steps=2, searches=0)
    report = pineugode.evaluate(run)
    content = (made_up_eth_ucy / "eth_ucy" / "biwi_hotel.txt").read_bytes()
    assert report["files"] == {"biwi_hotel.txt": hashlib.sha256(content).hexdigest()}
    assert [report[key] for key in ("split", "dt", "samples", "windows")] == ["test", 0.4, 20, 29]
    assert {scores["agents"] for scores in report["scores"].values()} == {3 * 29}
    scores = pineugode.evaluate(run, split="validation")["scores"]["model"]
    assert {key: scores[key] for key in record["validation"]} == pytest.approx(record["validation"])


def test_a_run_is_scored_under_the_protocol_that_it_trained_for(made_up_eth_ucy, tmp_path):
    options = {"data": made_up_eth_ucy, "protocol": "8+8", "steps": 2, "searches": 0}
    pineugode.train("eth-ucy/hotel", tmp_path / "run", **options)
    assert pineugode.load(tmp_path / "run").horizon == 8
    assert pineugode.evaluate(tmp_path / "run")["windows"] == 33


def test_a_run_is_not_overwritten_unasked(tmp_path):
    pineugode.train("idm", tmp_path, steps=1, searches=0, progress=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FileExistsError, match="already holds a run"):
        pineugode.train("idm", tmp_path, steps=1, seed=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(
    "cuda" not in pineugode.ops.backends(), reason="the CUDA kernels cannot run here"
)
@pytest.mark.parametrize("dataset", ["idm", "eth-ucy/zara1"])
def test_a_model_trained_on_a_gpu_scores_the_same_on_the_cpu(dataset, made_up_eth_ucy, tmp_path):
    record = pineugode.train(
        dataset, tmp_path / "run", data=made_up_eth_ucy, steps=20, effort=0.05, device="cuda"
    )
    scores = pineugode.evaluate(tmp_path / "run", split="validation")["scores"]["model"]
    assert record["backend"] == "cuda"
    assert scores["ade"] == pytest.approx(record["validation"]["ade"], rel=1e-3)
