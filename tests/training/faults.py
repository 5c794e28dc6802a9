"""Ways to stop a run, and what of a run must not depend on them."""

import json
import os
import signal
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from pineugode.training.stepping import Stepper

SHORT = {"steps": 6, "validations": 3, "validation_windows": 4, "searches": 0, "progress": False}


@contextmanager
def before(owner, name, action, when=lambda *_: True):
    """Take `action` ahead of those calls of a function whose arguments `when` accepts."""
    original = getattr(owner, name)

    def preceded(*arguments, **keywords):
        if when(*arguments):
            action()
        return original(*arguments, **keywords)

    with patch.object(owner, name, preceded):
        yield


def during_step(step, action):
    return before(Stepper, "take", action, lambda _, own: own == step)


def signalled(step, number=signal.SIGINT):
    return during_step(step, lambda: os.kill(os.getpid(), number))


@contextmanager
def interrupted(step):
    with signalled(step), pytest.raises(KeyboardInterrupt):
        yield


def result_of(run):
    record = json.loads((run / "run.json").read_text())
    del record["seconds"], record["resumed_at"]
    return record, (run / "model.json").read_text(), (run / "model.safetensors").read_bytes()


def names_in(run):
    return sorted(path.name for path in run.iterdir())
