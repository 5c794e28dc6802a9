"""What test_ranks.py runs, both alone and under torchrun."""

import sys
from contextlib import nullcontext
from pathlib import Path
from signal import SIGTERM

import numpy as np
import torch

from pineugode.cli import main
from pineugode.data import CrowdWindows, Tracks, open_dataset
from pineugode.names import COMPARED, MODELS
from pineugode.training import stepping
from pineugode.training.forms import form_of
from pineugode.training.ranks import joined
from pineugode.training.stepping import Stepper
from tests.training.faults import before, signalled

SHORT = "--steps 8 --set validations=2 --set validation_windows=20 --set batch=7 --json"
COMMANDS = {
    "crowd": f"train social-force {SHORT} --searches 0 --set augment=true",
    "law": f"discover {{cars}} {SHORT} --searches 1 --effort 0.03 --form free --engine operon",
    "dropout": f"train {{cars}} {SHORT} --searches 0 --tensorboard",
}


def uneven_scenes(timing):
    """Of 1 to 12 walkers, some of whom come late or leave early."""
    random, rows = np.random.default_rng(0), []
    for scene in range(12):
        for walker in range(scene + 1):
            first, last = random.integers([0, 10], [6, 21]) if walker % 2 else (0, 20)
            path = random.normal(0, 2, 2) + random.normal(0.2, 0.2, (20, 2)).cumsum(0)
            rows += [(20 * scene + walker, 30 * scene + k, *path[k]) for k in range(first, last)]
    agent, step, *position = np.array(rows).T
    return CrowdWindows([Tracks(agent.astype(int), step.astype(int), np.c_[*position])], timing)


def gradients(file, ranks):
    """Each model's losses and gradient in one step, with all that a loss can have."""
    crowd, cars = open_dataset("eth-ucy/eth"), open_dataset(file)
    scenes, platoons = uneven_scenes(crowd.timing), cars.windows("train")
    cases = [
        (crowd, scenes, MODELS[0], {"dropout": 0.2, "direction": 0.1}),
        *((crowd, scenes, name, {"direction": 0.1}) for name in COMPARED),
        (cars, platoons, MODELS[0], {}),
        (cars, platoons, "social-gan", {}),
    ]
    settings = {"physics": True, "batch": 5, "collocation": 3, "gamma": 1, "augment": True}
    results = {}
    for source, windows, name, own in cases:
        torch.manual_seed(0)
        form = form_of(source, name, **settings, **own)
        stepper = Stepper(form.new_model(source), windows, form.settings, True, ranks)
        found = results[f"{name} on {source.kind}s"] = {}

        def before_clipping(model=stepper.model, found=found):
            parts = [x.grad.flatten() for x in model.parameters() if x.grad is not None]
            found["gradient"] = torch.cat(parts)

        with before(stepping, "clip", before_clipping):
            found["losses"] = stepper.take(form.settings.steps)
    return results


def command(name, cars, run):
    return main([*COMMANDS[name].format(cars=cars).split(), "--out", str(run)])


if __name__ == "__main__":
    cars, out = map(Path, sys.argv[1:])
    ranks = joined("cpu")
    torch.save(gradients(cars, ranks), out / f"gradients-{ranks.own}.pt")
    for name in COMMANDS:
        assert command(name, cars, out / name) == 0
    with nullcontext() if ranks.is_writer else signalled(5, SIGTERM):
        assert command("dropout", cars, out / "stopped") == 143
    assert command("dropout", cars, out / "stopped") == 0
    assert command("dropout", cars, out / "stopped") == 1
