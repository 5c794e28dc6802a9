"""Time forecasts and single terms as users call them, fused and on the PyTorch fallback."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np
import torch
from solver_speed import medians_ms

from pineugode import ops
from pineugode.data.synthetic import IDM_TRUTH, SOCIAL_FORCE_TRUTH
from pineugode.models import load

PEOPLE_PER_SQUARE_METRE = 0.3
LARGEST_FALLBACK_SCENE = 500  # It takes seconds beyond.

Call = tuple[str, int, Callable[[], object]]


def scattered(agents: int) -> torch.Tensor:
    side = (agents / PEOPLE_PER_SQUARE_METRE) ** 0.5
    return torch.cat([side * torch.rand(agents, 2), torch.randn(agents, 2)], 1)


def forecasts() -> Iterator[Call]:
    crowd, platoon = load("crowd"), load("platoon")
    for agents in (5, 50, 500, 5000):
        state = scattered(agents).double().numpy()[:, None]
        history = state[..., :2] + 0.4 * np.arange(-7, 1)[:, None] * state[..., 2:]
        yield "crowd forecast", agents, partial(crowd.forecast, history)
        if agents in (50, 500):
            yield "  20 samples", agents, partial(crowd.forecast, history, 20)
            yield "  20 joint samples", agents, partial(crowd.forecast, history, 20, joint=True)
        if agents == 50:
            plans = history[0, -1] + np.random.default_rng(0).normal(0, 0.3, (100, 12, 2)).cumsum(1)
            yield "  100 plans", agents, partial(crowd.forecast, history, plan={0: plans})
    for cars in (5, 500):
        paths = np.arange(61.0) - 20 * np.arange(cars)[:, None]
        yield (
            "platoon forecast",
            cars,
            partial(platoon.forecast, paths[:, :11], leader=paths[0, 11:]),
        )


def terms() -> Iterator[Call]:
    for agents in (5, 500):
        state, heading = scattered(agents), torch.rand(agents)
        following = torch.rand(3, agents) * 20
        yield "idm_acceleration", agents, partial(ops.idm_acceleration, *following, IDM_TRUTH)
        yield (
            "social_force",
            agents,
            partial(ops.social_force, state, state[:, 2:], SOCIAL_FORCE_TRUTH),
        )
        layers = (*torch.randn(2, agents, 64), torch.randn(64, 5))
        yield (
            "message_passing",
            agents,
            partial(ops.message_passing, state, heading, *layers, radius=3),
        )


def distant_walls() -> Iterator[Call]:
    state = scattered(32)
    roll_out = partial(ops.social_force_rollout, state, state[:, 2:], SOCIAL_FORCE_TRUTH, [4.8])
    for walls in (0, 1000):
        segments = 500 + 100 * torch.rand(walls, 2, 2)
        yield f"rollout, {walls} far walls", len(state), partial(roll_out, walls=segments)


def main() -> None:
    torch.manual_seed(0)
    print(f"{'median ms on the CPU':26}{'agents':>8}{'fused':>10}{'fallback':>10}")
    for name, agents, call in (*forecasts(), *terms(), *distant_walls()):
        row = f"{name:26}{agents:8}{medians_ms([call], 'cpu')[0]:10.3f}"
        if agents <= LARGEST_FALLBACK_SCENE:
            with mock.patch.dict(os.environ, PINEUGODE_BACKEND="torch"):
                row += f"{medians_ms([call], 'cpu')[0]:10.3f}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
