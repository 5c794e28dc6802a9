"""Real processes, ended by SIGKILL at the worst moments."""

import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

import pytest
import torch

import pineugode
from pineugode.discovery.engines import Engine
from pineugode.discovery.engines.process import Worker
from pineugode.training import folder
from tests.training.faults import SHORT, before, during_step, names_in, result_of

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "torch._dynamo"])  # Imports cost more than the runs.


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def half_written(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    die()


def moving(name):
    return before(Path, "replace", die, lambda _, target: target.name == name)


def in_search(run, seed, number):
    def note_and_signal(worker, *_):
        (run.parent / "worker").write_text(str(worker.process.pid))
        os.kill(os.getpid(), number)

    def arm():
        Worker.receive = note_and_signal

    return before(Engine, "search", arm, lambda _, problem, *__: problem.seed == seed)


FAULTS = {
    "in a checkpoint": lambda _: during_step(2, lambda: setattr(os, "fsync", half_written)),
    "Ctrl-C in the first search": lambda run: in_search(run, 0, signal.SIGINT),
    "in the second search": lambda run: in_search(run, 1000, signal.SIGKILL),
    "before the files take over": lambda _: before(Path, "rename", die),
    "between two files": lambda _: moving("model.safetensors"),
}


def run_into(fault, threads, call, dataset, run, options):
    torch.set_num_threads(threads)
    folder.CHECKPOINT_SECONDS = 0
    with FAULTS[fault](run):
        getattr(pineugode, call)(dataset, run, **options)


def status_after(fault, *arguments):
    process = PROCESSES.Process(target=run_into, args=(fault, torch.get_num_threads(), *arguments))
    process.start()
    process.join()
    return process.exitcode


def has_ended(pid):
    """An orphan stays a zombie where nothing reaps it."""
    for _ in range(600):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.1)
    return False


def test_discovery_outlives_kills_in_a_save_and_in_a_search(cars, tmp_path):
    run = tmp_path / "run"
    options = SHORT | {"searches": 2, "effort": 0.03, "form": "free", "engine": "operon"}
    expected = pineugode.discover(cars, tmp_path / "alone", **options)
    assert expected["searches"][0]["kept"]

    for fault in ("in a checkpoint", "Ctrl-C in the first search", "in the second search"):
        status = status_after(fault, "discover", cars, run, options)
        assert status == (1 if "Ctrl-C" in fault else -signal.SIGKILL)
        assert "search" not in fault or has_ended((tmp_path / "worker").read_text())
    assert status_after("between two files", "discover", cars, run, options) == -signal.SIGKILL

    report = pineugode.discover(cars, run, **options)
    assert json.dumps(report | {"seconds": 0}) == json.dumps(expected | {"seconds": 0})
    assert json.loads((run / "run.json").read_text())["resumed_at"] == [1, 2, 4, 6]
    assert result_of(run) == result_of(tmp_path / "alone")
    assert names_in(run) == names_in(tmp_path / "alone")


@pytest.mark.parametrize(
    ("fault", "seed"), [("before the files take over", 0), ("between two files", 1)]
)
def test_a_killed_overwrite_leaves_one_whole_run(cars, tmp_path, fault, seed):
    for own in (0, 1):
        pineugode.train(cars, tmp_path / str(own), seed=own, **SHORT)
    whole, run = [result_of(tmp_path / name) for name in "01"], tmp_path / "0"
    options = SHORT | {"seed": 1, "overwrite": True}
    assert status_after(fault, "train", cars, run, options) == -signal.SIGKILL
    pineugode.load(run)
    assert result_of(run) == whole[seed]
    assert pineugode.train(cars, run, **options)["resumed_at"] == [6]
    assert result_of(run) == whole[1]
    assert names_in(run) == names_in(tmp_path / "1")
