"""What a run tells: to TensorBoard, and of numbers that are not finite."""

import errno
import json
import math

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import pineugode
from pineugode import extras
from pineugode.cli import main
from pineugode.training import folder, trainer
from pineugode.training.stepping import Stepper
from tests.training.faults import SHORT, before, during_step, interrupted, names_in


def test_tensorboard_shows_each_step_once_after_a_resume(cars, tmp_path, monkeypatch):
    def crash():
        raise MemoryError

    monkeypatch.setattr(folder, "CHECKPOINT_SECONDS", math.inf)
    with interrupted(step=1):
        pineugode.train(cars, tmp_path, tensorboard=True, **SHORT)
    with during_step(5, crash), pytest.raises(MemoryError):
        pineugode.train(cars, tmp_path, tensorboard=True, **SHORT)
    record = pineugode.train(cars, tmp_path, tensorboard=True, **SHORT)
    assert record["resumed_at"] == [1]

    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("loss/observation")] == [1, 2, 3, 4, 5, 6]
    for name in ("observation", "physics"):
        means = torch.tensor([x.value for x in events.Scalars(f"loss/{name}")]).view(3, 2).mean(1)
        assert means.tolist() == pytest.approx([x[f"{name}_loss"] for x in record["curve"]])
    logged = {event.step: event.value for event in events.Scalars("validation/mse")}
    assert logged == pytest.approx({x["step"]: x["validation"] for x in record["curve"]})
    assert events.Scalars("law/T")[-1].value == record["law"]["constants"]["T"]


def test_a_log_that_cannot_be_written_does_not_end_training(cars, tmp_path, capsys):
    def no_room():
        raise OSError(errno.ENOSPC, "No space left on device")

    with before(SummaryWriter, "add_scalar", no_room):
        assert pineugode.train(cars, tmp_path, tensorboard=True, **SHORT)["best"]
    assert capsys.readouterr().err.count("Cannot log to TensorBoard: No space") == 1


def test_without_tensorboard_the_install_line_comes_first(cars, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert main(["train", str(cars), "--tensorboard", "--out", str(tmp_path / "run")]) == 1
    assert "[tensorboard]" in capsys.readouterr().err
    assert names_in(tmp_path) == []


def test_an_infinite_loss_with_a_finite_gradient_is_reported(cars, tmp_path, monkeypatch, capsys):
    def loss(stepper, step, sound=Stepper.loss):
        value, parts = sound(stepper, step)
        return (value + math.inf, parts + math.inf) if step in (2, 3) else (value, parts)

    monkeypatch.setattr(Stepper, "loss", loss)
    assert main(f"train {cars} --steps 4 --searches 0 --out {tmp_path}".split()) == 0
    printed = capsys.readouterr()
    assert printed.err.count("is not finite") == printed.err.count("step 2 is not finite") == 1
    assert "Skipped 2 of the steps" in printed.out
    text = (tmp_path / "run.json").read_text()
    assert json.loads(text, parse_constant=pytest.fail)["skipped_steps"] == 2


def test_weights_that_turn_to_nan_are_not_kept(cars, tmp_path, monkeypatch):
    def take(stepper, step, sound=Stepper.take):
        parts = sound(stepper, step)
        if step == 4:
            for weight in stepper.model.parameters():
                weight.data.fill_(torch.nan)
        return parts

    monkeypatch.setattr(Stepper, "take", take)
    record = pineugode.train(cars, tmp_path, **SHORT)
    assert (record["best"]["step"], record["curve"][-1]["validation"]) == (2, None)
    assert "Passed over 1 of the validations" in record["notes"][-1]
    assert all(weight.isfinite().all() for weight in pineugode.load(tmp_path).parameters())


def test_a_run_that_is_never_finite_leaves_nothing(cars, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "score", lambda *_: {"mse": math.nan})
    with pytest.raises(FloatingPointError, match="never reached a finite validation score"):
        pineugode.train(cars, tmp_path, **SHORT)
    assert names_in(tmp_path) == []
