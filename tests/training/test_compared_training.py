"""Every model goes through the same calls, and learns."""

import numpy as np
import pytest
import torch

import pineugode
from pineugode.cli import main
from pineugode.data import CrowdWindows, Tracks, open_dataset
from pineugode.evaluation import score, score_best
from pineugode.names import COMPARED, MODELS
from pineugode.physics import ConstantVelocity
from pineugode.training import fit
from pineugode.training.forms import form_of
from pineugode.training.stepping import Stepper

SOURCE = open_dataset("eth-ucy/zara1")


def on_circles(seed):
    """Each walker's past shows how it will go on turning."""
    random = np.random.default_rng(seed)
    agent, step = np.indices((90, 20))
    angles = random.uniform(0, 7, (90, 1)) + random.uniform(-0.15, 0.15, (90, 1)) * step
    paths = 0.4 * np.stack([np.cos(angles), np.sin(angles)], -1).cumsum(1)
    tracks = Tracks(agent.ravel(), (step + agent // 3 * 20).ravel(), paths.reshape(-1, 2))
    return CrowdWindows([tracks], SOURCE.timing)


@pytest.mark.parametrize("name", COMPARED)
def test_it_learns_to_follow_a_turn(name):
    torch.manual_seed(0)
    form = form_of(
        SOURCE, name, steps=60, batch=6, learning_rate=0.01, augment=False, validations=1
    )
    model, unseen = form.new_model(SOURCE), on_circles(1)
    fit(model, on_circles(0), unseen.thinned(2), form.settings, progress=False)
    baseline = score(ConstantVelocity(SOURCE.timing), unseen)["ade"]
    if model.SELECTS_BY_BEST:
        assert score_best(model, unseen, drawn=True)["min_ade"] < 0.4 * baseline
    else:
        assert score(model, unseen)["ade"] < 0.4 * baseline


@pytest.mark.parametrize("name", [MODELS[0], *COMPARED])
def test_the_physics_loss_and_the_direction_term_reach_every_model(name):
    def gradient(**changes):
        torch.manual_seed(0)
        form = form_of(SOURCE, name, **{"physics": True, "beta": 0, "direction": 0, **changes})
        stepper = Stepper(form.new_model(SOURCE), on_circles(0), form.settings)
        stepper.loss(form.settings.steps)[0].backward()
        return torch.cat([weight.grad.flatten() for weight in stepper.network])

    plain = gradient()
    assert not torch.allclose(plain, gradient(beta=1))
    assert not torch.allclose(plain, gradient(direction=1))


@pytest.mark.parametrize("name", COMPARED)
def test_the_papers_sizes_can_be_built(name):
    with torch.device("meta"):
        small, large = (form_of(SOURCE, name, x).new_model(SOURCE) for x in ("default", "paper"))
    assert sum(map(torch.numel, large.parameters())) >= sum(map(torch.numel, small.parameters()))


@pytest.mark.parametrize(
    ("options", "name", "has_law"),
    [
        ("--model socialmoif --set pool=30 --set optimizer=mlp", "socialmoif", False),
        ("--model gode --physics", "pi-gode", True),
        ("--model pi-cgode", "pi-cgode", True),
        ("--model pi-lstm --no-physics", "social-lstm", False),
    ],
)
def test_train_evaluate_and_load(made_up_eth_ucy, tmp_path, capsys, options, name, has_law):
    run, data = tmp_path / "run", made_up_eth_ucy
    main(f"train eth-ucy/eth --data {data} --out {run} --steps 2 --searches 0 {options}".split())
    main(["evaluate", str(run)])
    printed = capsys.readouterr().out
    assert printed.count(f"\n{name} ") >= 3
    assert ("its law" in printed) == has_law == pineugode.load(run).has_law


def test_a_law_is_read_off_a_baseline_on_a_road(tmp_path):
    settings = {"steps": 8, "searches": 1, "effort": 0.05, "progress": False}
    record = pineugode.train("idm", tmp_path, model="pi-lstm", **settings)
    assert "failure" not in record["searches"][0]
    assert record["found_law"]["formula"]
