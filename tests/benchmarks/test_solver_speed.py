import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import solver_speed
import torch
from scipy.spatial import KDTree
from solvers import comparison, trial
from solvers.agreement import DisagreementError
from solvers.ceilings import useful_flops
from solvers.workloads import WORKLOADS, large_crowd

import pineugode
from pineugode import ops

MACHINE = {"name": "A processor", "threads": 2, "gflop_per_s": 100.0, "gb_per_s": 10.0}
SMALL = ["--workloads", "idm", "--sizes", "2x3", "--seconds", "0.01"]


@pytest.fixture
def trials(monkeypatch):
    """Runs our trials in this process. A peer's gives or raises what is put here for its form."""
    outcomes = {}

    class Process(ThreadPoolExecutor):
        outcome = None

        def submit(self, function, *arguments):
            if function is trial.prepare:
                self.outcome = outcomes.get(arguments[1].function)
            return super().submit(self.run, function, arguments)

        def run(self, function, arguments):
            if function is solver_speed.measure_ceilings:
                return MACHINE
            if isinstance(self.outcome, Exception):
                raise self.outcome
            if self.outcome:
                return 1.0 if function is trial.prepare else self.outcome
            return function(*arguments)

    if "cpu" not in ops.backends():
        pytest.skip("the kernels are not in use")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    for module in (comparison, solver_speed):
        monkeypatch.setattr(module, "own_process", lambda _: Process(1))
    monkeypatch.setattr(solver_speed, "why_missing", lambda peer, _: peer == "warp" and "absent")
    return outcomes


def test_the_rows_and_the_chart(trials, tmp_path, capsys):
    trials["with_torch.torchdiffeq"] = {"ms": 50.0, "peak_mb": None}
    trials["with_torch.compiled"] = trials["with_jax.runner"] = MemoryError("out of memory")
    file, chart = tmp_path / "rows.json", tmp_path / "chart.svg"
    solver_speed.main([*SMALL, "--json", str(file)])
    rows = json.loads(file.read_text())["rows"]
    assert [row["gradients"] for row in rows] == [False, True]
    for row in rows:
        assert (row["workload"], row["size"], row["device"]) == ("idm", "2 x 3", "cpu")
        assert row["peers_ms"] == {"torchdiffeq": 50.0}
        assert row["lead"] == pytest.approx(50 / row["ms"], abs=0.01)
        assert set(row["skipped"].values()) == {"MemoryError: out of memory"}
    printed = capsys.readouterr().out
    assert "Skipping warp" in printed
    assert "Drew" not in printed

    solver_speed.main(["--redraw", str(file), "--chart", str(chart)])
    assert "torchdiffeq" in chart.read_text("utf-8")


def test_a_peer_that_disagrees_fails_the_run(trials):
    trials["with_jax.runner"] = DisagreementError("the paths differ")
    with pytest.raises(SystemExit, match="disagrees"):
        solver_speed.main([*SMALL, "--peers", "jax"])


def test_forms_that_compile_together_keep_their_own_results(trials, tmp_path):
    trials["ours.runner"] = {"ms": 2.0, "peak_mb": None}
    trials["with_torch.torchdiffeq"] = {"ms": 50.0, "peak_mb": None}
    trials["with_torch.compiled"] = MemoryError("out of memory")
    trials["with_jax.runner"] = {"ms": 7.0, "peak_mb": None}
    solver_speed.main([*SMALL, "--jobs", "3", "--json", str(tmp_path / "rows.json")])
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [row["peers_ms"] for row in rows] == [{"jax": 7.0, "torchdiffeq": 50.0}] * 2
    assert [row["lead"] for row in rows] == [3.5, 3.5]


def test_only_the_default_run_draws_over_the_readmes_chart():
    assert solver_speed.parsed([]).chart == solver_speed.README_CHART
    assert solver_speed.parsed(["--peers"]).chart is None


@pytest.mark.parametrize("size", ["0", "3x", "many", "20x57"])
def test_bad_sizes_are_refused(size):
    with pytest.raises(SystemExit):
        solver_speed.parsed(["--workloads", "large-crowd", "--sizes", size])


def test_the_graph_workload_is_the_shipped_field():
    workload, dynamics = WORKLOADS["graph"]("32"), pineugode.load("crowd").cpu().dynamics
    assert workload.op is ops.steered_rollout
    assert all(map(torch.equal, workload.inputs["weights"], dynamics.field_weights()))
    assert workload.options["avoidance"] == dynamics.avoidance
    for scene in workload.inputs["state"][:, :2].split(workload.sizes.tolist()):
        assert torch.pdist(scene).min() >= 0.5


def test_the_large_crowd_is_even_and_shuffled():
    state, _, _, walls = large_crowd(5000)
    position = state[:, :2].numpy()
    area = np.ptp(position, axis=0).prod()
    assert len(position) / area == pytest.approx(0.5, rel=0.05)
    assert area / len(walls) == pytest.approx(98, rel=0.05)
    assert KDTree(position).query(position, 2)[0][:, 1].min() > 0.8
    assert np.linalg.norm(np.diff(position, axis=0), axis=1).mean() > 30


def test_only_pairs_of_one_scene_within_reach_are_useful_work():
    workload = WORKLOADS["social-force"]("2x3")
    apart = 100 * torch.arange(6.0)[:, None].expand(12, 6, 4)
    extra = useful_flops(workload, 0 * apart) - useful_flops(workload, apart)
    assert extra == 48 * 4 * 6 * 15  # steps, stages, pairs, operations
