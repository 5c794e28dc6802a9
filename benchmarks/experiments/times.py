"""Table 3: how long each model takes to train and to forecast, with the machine to itself."""

import statistics
import timeit
from functools import partial

import numpy as np
import torch

from experiments.measures import dataset
from experiments.plan import PACED_FOLD
from experiments.store import Result
from experiments.training import step_seconds
from pineugode.evaluation import score
from pineugode.names import MODELS
from pineugode.training.forms import form_of
from pineugode.training.stepping import Stepper

SECONDS = 2.0


def measured(device: str) -> Result:
    """An epoch is as many windows as the fold has. The scene is the fullest of ETH/UCY."""
    source = dataset(PACED_FOLD, None)
    training, test = source.windows("train"), source.windows("test")
    crowd = dataset("eth-ucy/univ", None).windows("test")
    scene = crowd.batch(np.array([crowd.sizes.argmax()]), device)[0].history
    rows = {}
    for name in MODELS:
        form = form_of(source, name, device=device)
        model = form.new_model(source)
        step = step_seconds(Stepper(model, training, form.settings), SECONDS, timeit.default_timer)
        model.eval()
        calls = {
            "test_split": partial(score, model, test, device),
            "guess": partial(model.forecast, scene.numpy(force=True)),
            "twenty": partial(model.forecast, scene.numpy(force=True), 20),
        }
        rows[name] = {
            "epoch": step * len(training) / form.settings.batch,
            **{
                key: statistics.median(timeit.repeat(f, number=1, repeat=5))
                for key, f in calls.items()
            },
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
        }
    return {"threads": torch.get_num_threads(), "agents": len(scene), "models": rows}
