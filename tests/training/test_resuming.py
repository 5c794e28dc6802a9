"""An interrupted run ends exactly as one that was left alone."""

import errno
import json
import os
import shutil
import signal
import threading

import pytest
import safetensors.torch
import torch

import pineugode
from pineugode.cli import main
from pineugode.names import COMPARED
from pineugode.training import folder
from tests.training.faults import (
    SHORT,
    during_step,
    interrupted,
    names_in,
    result_of,
    signalled,
)

RUN = ["model.json", "model.safetensors", "run.json"]
COMMAND = "train --steps 6 --searches 0 --set validations=3 --set validation_windows=4 --out"


@pytest.fixture(scope="module")
def left_alone(cars, tmp_path_factory):
    run = tmp_path_factory.mktemp("alone")
    pineugode.train(cars, run, **SHORT)
    return result_of(run)


@pytest.mark.parametrize(
    "options",
    [{}, {"start_from": "crowd"}, *({"model": name, "physics": True} for name in COMPARED)],
    ids=str,
)
def test_every_model_goes_on_to_the_same_weights(made_up_eth_ucy, tmp_path, options):
    def train(run):
        settings = SHORT | {"steps": 4, "validations": 2, "batch": 2, "collocation": 1} | options
        return pineugode.train("eth-ucy/eth", tmp_path / run, data=made_up_eth_ucy, **settings)

    train("alone")
    with interrupted(step=3):
        train("stopped")
    assert names_in(tmp_path / "stopped") == ["checkpoint.safetensors"]
    assert train("stopped")["resumed_at"] == [3]
    assert result_of(tmp_path / "stopped") == result_of(tmp_path / "alone")
    assert names_in(tmp_path / "stopped") == RUN


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_the_command_saves_and_says_how_to_go_on(
    cars, left_alone, tmp_path, capsys, number, status
):
    command, handler = [*COMMAND.split(), str(tmp_path), str(cars)], signal.getsignal(number)
    with signalled(3, number):
        assert main(command) == status
    assert signal.getsignal(number) == handler
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert f"Step 3 of 6 is saved in {tmp_path}; run the same command again" in last_line
    assert main(command) == 0
    assert result_of(tmp_path) == left_alone


def test_discover_names_the_folder_that_it_chose(cars, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with signalled(1):
        assert main(["discover", str(cars)]) == 130
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert "saved in runs/cars-law-1" in last_line
    assert last_line.endswith("Name that folder with --out.")


def test_a_second_ctrl_c_does_not_wait(cars, tmp_path):
    with signalled(3), signalled(3), pytest.raises(KeyboardInterrupt, match="no checkpoint"):
        pineugode.train(cars, tmp_path, **SHORT)
    assert names_in(tmp_path) == []


def test_a_checkpoint_of_another_run_is_refused_by_what_differs(cars, tmp_path):
    run, copy = tmp_path / "run", tmp_path / "cars.csv"
    with interrupted(step=1):
        pineugode.train(cars, run, **SHORT)
    with pytest.raises(ValueError, match=r"run: width is 64 there and 32 here; seed is 0 there"):
        pineugode.train(cars, run, width=32, seed=1, **SHORT)
    with pytest.raises(ValueError, match=r"run: dataset is a file there and idm here\. "):
        pineugode.train("idm", run, **SHORT)
    copy.write_text(cars.read_text() + "\n")
    with pytest.raises(ValueError, match=r"the hash of cars\.csv is"):
        pineugode.train(copy, run, **SHORT)
    other = shutil.copytree(run, tmp_path / "other")
    assert pineugode.train(copy, other, overwrite=True, **SHORT)["resumed_at"] == []
    assert pineugode.train(shutil.copy(cars, copy), run, **SHORT)["resumed_at"] == [1]


def test_a_damaged_newer_or_pickled_checkpoint_is_refused(cars, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with interrupted(step=1):
        pineugode.train(cars, tmp_path, **SHORT)
    path = tmp_path / "checkpoint.safetensors"
    good = path.read_bytes()
    torch.save(Payload(), path)
    newer = safetensors.torch.save({}, {"json": json.dumps({"format": 2})})
    for content, message in (
        (path.read_bytes(), "is damaged"),
        (good[:-100], "is damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), "does not match its hash"),
        (good.replace(b'step\\": 1', b'step\\": 2'), "does not match its hash"),
        (newer, "has the format 2"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            pineugode.train(cars, tmp_path, **SHORT)
    assert names_in(tmp_path) == [path.name]


def test_a_full_disk_keeps_the_last_checkpoint(cars, left_alone, tmp_path, monkeypatch, capsys):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = [*COMMAND.split(), str(tmp_path), str(cars)]
    monkeypatch.setattr(folder, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as disk, during_step(3, lambda: disk.setattr(os, "fsync", no_room)):
        assert main(command) == 1
    printed = capsys.readouterr().err
    assert printed.count("Cannot write a checkpoint") == 1
    assert "cannot save the run: No space left on device. Step 2 of 6 is saved" in printed
    assert names_in(tmp_path) == ["checkpoint.safetensors"]
    assert main(command) == 0
    assert result_of(tmp_path) == left_alone


def test_a_second_training_in_one_folder_is_refused(cars, left_alone, tmp_path):
    def second():
        with pytest.raises(FileExistsError, match="another training is under way"):
            pineugode.train(cars, tmp_path, overwrite=True, **SHORT)

    with during_step(2, second), during_step(4, second):
        pineugode.train(cars, tmp_path, **SHORT)
    assert result_of(tmp_path) == left_alone


def test_a_thread_can_train(cars, left_alone, tmp_path):
    thread = threading.Thread(target=pineugode.train, args=(cars, tmp_path), kwargs=SHORT)
    thread.start()
    thread.join()
    assert result_of(tmp_path) == left_alone
