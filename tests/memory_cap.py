"""Asks for too much under a cap on memory, and prints each refusal. test_memory.py runs it."""

import resource
import sys
from pathlib import Path

import numpy as np
import torch

import pineugode
from pineugode import ops
from pineugode.calibration.smoothing import smoothed
from pineugode.data import Tracks
from tests.ops.cases import SOCIAL_FORCE, graph_weights


def walk(agents, outputs, dtype=torch.float32):
    state = torch.zeros(agents, 4, dtype=dtype)
    return ops.social_force_rollout(state, state[:, :2], SOCIAL_FORCE, range(1, outputs + 1))


def roll_out_graph(agents, width, latent, **options):
    state, weights = torch.zeros(agents, 4 + latent), graph_weights(width, latent)
    state.requires_grad_()
    return ops.graph_rollout(state, state[:, 0], weights, [0], radius=1, **options)


def pass_messages(agents, width):
    state, terms = torch.zeros(agents, 4), torch.zeros(agents, width)
    ops.message_passing(state, state[:, 0], terms, terms, torch.zeros(width, 5), radius=1)


def load_padded(folder):
    pineugode.models.save(pineugode.load("platoon"), folder)
    with (folder / "model.safetensors").open("ab") as file:
        file.truncate(2**31)  # which takes no room on the disk
    pineugode.load(folder)


def smooth(rows):
    zeros = np.zeros(rows, np.int64)
    smoothed(Tracks(zeros, np.arange(rows), np.zeros((rows, 1))), 0.1)


JOBS = [
    lambda: walk(100_000, 1000),
    lambda: walk(100_000, 1000, torch.float64),
    lambda: walk(20_000, 1, torch.float64),
    lambda: pass_messages(400, 1000),
    lambda: roll_out_graph(300_000, 256, 30),
    lambda: roll_out_graph(80_000, 256, 30, sizes=[1] * 80_000).sum().backward(),
    lambda: pineugode.simulate("idm", "ring", cars=10_000, duration=450),
    lambda: smooth(4_000_000),
    lambda: load_padded(Path(sys.argv[1])),
]

if __name__ == "__main__":
    pineugode.simulate("idm", duration=1)  # so that the cap leaves the same room after imports
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000, resource.RLIM_INFINITY))
    for job in JOBS:
        try:
            job()
        except ValueError as error:
            print(error)
    print(list(walk(100, 10).shape))
