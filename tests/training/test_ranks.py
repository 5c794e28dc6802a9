"""Two processes on loopback, beside one."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from pineugode.training.balancing import dealt
from pineugode.training.ranks import ALONE
from tests.training import together
from tests.training.faults import names_in, result_of


def test_scenes_are_dealt_by_cost_and_not_by_number():
    assert dealt([1, 30, 2, 9, 8, 10], 2) == [1, 0, 1, 1, 1, 1]
    sizes = np.random.default_rng(0).integers(1, 60, 30)
    agents = np.bincount(dealt(sizes.tolist(), 4), sizes)
    assert agents.max() < 1.05 * agents.mean()


def test_two_processes_train_as_one_does(cars, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    done = subprocess.run(
        [sys.executable, *torchrun.split(), "-m", together.__name__, cars, tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count('"dataset"') == 4
    assert done.stderr.count("already holds a run") == 2

    first, second = (torch.load(tmp_path / f"gradients-{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for name, alone in together.gradients(cars, ALONE).items():
        miss = (first[name]["gradient"] - alone["gradient"]).norm() / alone["gradient"].norm()
        assert miss < 1e-4, name
        torch.testing.assert_close(first[name]["losses"], alone["losses"], rtol=1e-5, atol=0)

    for name in ("crowd", "law"):
        assert together.command(name, cars, tmp_path / f"{name}-alone") == 0
        runs = tmp_path / name, tmp_path / f"{name}-alone"
        assert names_in(runs[0]) == names_in(runs[1])
        two, one = (json.loads((run / "run.json").read_text()) for run in runs)
        assert (two["processes"], one["processes"]) == (2, 1)
        weights = [safetensors.torch.load_file(run / "model.safetensors") for run in runs]
        for point, expected in zip(two["curve"], one["curve"], strict=True):
            assert point == pytest.approx(expected, rel=1e-3)
        assert two["law"]["constants"] == pytest.approx(one["law"]["constants"], rel=1e-3)
        torch.testing.assert_close(*weights, rtol=0, atol=1e-3)
    assert two["searches"][0]["kept"]
    assert two["found_law"]["size"] == one["found_law"]["size"]

    assert json.loads((tmp_path / "stopped" / "run.json").read_text())["resumed_at"] == [5]
    assert result_of(tmp_path / "stopped") == result_of(tmp_path / "dropout")
    assert len(names_in(tmp_path / "dropout" / "tensorboard")) == 1
