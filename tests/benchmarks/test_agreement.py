"""The peers compute our function, and the check would tell if they did not."""

from dataclasses import replace

import pytest
import torch
from solvers import trial
from solvers.agreement import DisagreementError, check_gradients, check_path
from solvers.fields import graph
from solvers.forms import forms
from solvers.peers import ours, with_torch
from solvers.peers.runner import Task
from solvers.workloads import WORKLOADS


def shortened(name, size, steps):
    workload = WORKLOADS[name](size)
    inputs = {k: v[: steps + 1] if k == "leader" else v for k, v in workload.inputs.items()}
    if "guide" in inputs:
        inputs["guide"] = inputs["guide"][:steps]
    return replace(workload, inputs=inputs, steps=steps).on("cpu")


def task_of(workload, gradients):
    path = ours.runner(Task(workload, None, None)).call()
    return Task(workload, trial.cotangent_like(path) if gradients else None, path)


def results(runner):
    return trial.on_host(runner.to_ours(runner.call()))


def check(task, runner):
    trial.check(task, runner, results(runner), results(ours.runner(task)))


@pytest.fixture(scope="module")
def walkers():
    return shortened("graph", "4x57", 4)


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize(
    ("name", "size", "steps", "form"),
    [
        ("idm", "3x5", 20, {"block": 2}),
        ("neural-platoon", "3", 10, {"layers": "rows"}),
        ("neural-platoon", "3", 10, {"layers": "columns"}),
        ("neural-platoon", "3", 10, {"layers": "fuses"}),
        ("social-force", "3x7", 8, {}),
        ("graph", "5", 2, {"block": 2}),
        ("graph", "5", 2, {"dense": True, "fused_edge": True}),
        ("graph-messages", "2x9", 2, {}),
    ],
)
def test_each_layout_computes_our_function(name, size, steps, form, gradients):
    task = task_of(shortened(name, size, steps), gradients)
    check(task, with_torch.torchdiffeq(task, **form))


@pytest.mark.parametrize(
    ("library", "device", "name", "size", "steps", "gradients"),
    [
        ("jax", "cpu", "social-force", "3x6", 4, False),
        ("jax", "cpu", "graph", "3", 2, False),
        ("jax", "cpu", "large-crowd", "301", 8, True),
        ("jax", "cuda", "large-crowd", "301", 8, True),
        ("warp", "cpu", "large-crowd", "301", 8, True),
    ],
)
def test_the_peers_own_code_agrees(library, device, name, size, steps, gradients, monkeypatch):
    """`device` only chooses the form. All run on the CPU."""
    pytest.importorskip(library)
    monkeypatch.setenv("XLA_FLAGS", "")  # The peer adds to it.
    workload = shortened(name, size, steps)
    if name == "large-crowd":
        # Only with a long range would a neighbour that is missed near the cutoff show.
        workload.inputs["parameters"].data[2:] = torch.tensor([0.3, 3.0, 0.3, 3.0])
    task, form = task_of(workload, gradients), forms(library, workload, device, gradients)[0]
    check(task, trial.runner_of(form)(task, **form.options))


@pytest.mark.parametrize("rounds", [0, 1, 5])
def test_a_peer_that_spares_rounds_of_the_dodge_fails(walkers, rounds, monkeypatch):
    task = task_of(walkers, gradients=False)
    check(task, with_torch.torchdiffeq(task))
    monkeypatch.setattr(graph, "ROUNDS", rounds)
    with pytest.raises(DisagreementError, match="paths"):
        check(task, with_torch.torchdiffeq(task))


def test_a_peer_whose_list_of_pairs_overflows_fails(walkers, monkeypatch):
    task = task_of(walkers, gradients=False)
    monkeypatch.setattr(graph, "HEADROOM", 0.95)
    with pytest.raises(DisagreementError, match="paths"):
        check(task, with_torch.torchdiffeq(task))


def test_a_peer_that_does_not_differentiate_the_dodge_fails(walkers, monkeypatch):
    def repeat(function, velocity, times):
        dodged = with_torch._repeat(function, velocity, times)
        return [v + (new - v).detach() for v, new in zip(velocity, dodged, strict=True)]

    task = task_of(walkers, gradients=True)
    monkeypatch.setattr(with_torch, "LIBRARY", with_torch.LIBRARY._replace(repeat=repeat))
    with pytest.raises(DisagreementError, match="gradients"):
        check(task, with_torch.torchdiffeq(task))


@pytest.mark.parametrize("error", [0.0, 0.01])
def test_a_kink_in_one_scene_excuses_no_error_in_the_weights(walkers, error):
    expected = results(ours.runner(task_of(walkers, gradients=True)))
    kinked = [x.clone() for x in expected]
    kinked[0][60:63] *= 1.4
    kinked[2] *= 1.3

    def without(is_left_out):
        assert is_left_out.nonzero()[:, 0].tolist() == list(range(57, 114))
        return [*expected[:2], (1 + error) * expected[2], *expected[3:]], expected

    if error:
        with pytest.raises(DisagreementError, match="receiver"):
            check_gradients(walkers, kinked, expected, without)
    else:
        check_gradients(walkers, kinked, expected, without)


def test_one_nan_fails(walkers):
    path = task_of(walkers, gradients=False).path
    spoilt = path.clone()
    spoilt[-1, 0, 0] = torch.nan
    with pytest.raises(DisagreementError, match="finite"):
        check_path(walkers, spoilt, path)
