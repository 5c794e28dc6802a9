"""Simulated platoons and crowds, after the PI-NeuGODE paper's numerical experiments."""

from collections.abc import Sequence

import numpy as np
import torch

from pineugode import ops
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.tracks import Floats, Tracks

IDM_TRUTH = (30.0, 0.75, 2.15, 2.0, 4.0)
# The paper gives the desired speed and the relaxation time. The repulsions are our choice.
SOCIAL_FORCE_TRUTH = (0.5, 0.4, 3.0, 0.4, 10.0, 0.2)
PLATOON_DT, CROWD_DT = 0.1, 0.5


def simulate_platoons(
    platoons: int,
    *,
    seed: int,
    cars: int = 5,
    seconds: float = 30.0,
    noise: float = 0.0,
    parameters: Sequence[float] = IDM_TRUTH,
) -> list[Tracks]:
    """IDM drivers behind leaders whose speed swings between rest and 28 m/s, sampled at 10 Hz.

    `noise` is the standard deviation, in m, of an error added to each position.
    """
    random = np.random.default_rng(seed)
    times = PLATOON_DT * np.arange(round(seconds / PLATOON_DT) + 1)
    period = random.uniform([[5], [12], [30]], [[12], [30], [60]], (3, platoons))
    swing = random.uniform(0, 1, period.shape) * period / (2 * np.pi)  # up to 1 m/s² each
    phase = 2 * np.pi * (times[:, None, None] / period + random.random(period.shape))
    speed = (random.uniform(3, 25, platoons) + (swing * np.sin(phase)).sum(1)).clip(0, 28)
    position = PLATOON_DT * (speed.cumsum(0) - (speed + speed[0]) / 2)

    own_speed = (speed[0, :, None] + random.normal(0, 1, (platoons, cars - 1))).clip(0)
    gap = (parameters[2] + parameters[1] * own_speed) * random.uniform(1, 2.5, own_speed.shape)
    state = np.stack([-(gap + CAR_LENGTH).cumsum(1), own_speed], -1).reshape(-1, 2)
    followers = ops.idm_rollout(
        torch.tensor(state, dtype=torch.float32),
        torch.tensor(np.stack([position, speed], -1), dtype=torch.float32),
        parameters,
        times.tolist(),
        leader_step=PLATOON_DT,
        sizes=[cars - 1] * platoons,
        length=CAR_LENGTH,
    )[..., 0].view(len(times), platoons, cars - 1)
    paths = np.concatenate([position[..., None], followers.numpy()], -1)
    return _as_tracks(paths[..., None], noise, random)


def simulate_crowds(
    scenes: int,
    *,
    seed: int,
    agents: int = 10,
    seconds: float = 17.0,
    noise: float = 0.0,
    parameters: Sequence[float] = SOCIAL_FORCE_TRUTH,
    walls: Floats | None = None,
) -> list[Tracks]:
    """Walkers who cross a square from all sides under the social force, sampled at 2 Hz.

    They start 5.5 to 8.5 m from the origin, and so meet during a forecast that follows 10 s of
    observation. `walls` are [walls, 2, 2]; `noise` is as in `simulate_platoons`.
    """
    random = np.random.default_rng(seed)
    shape = (scenes, agents)
    angle = 2 * np.pi * (np.arange(agents) + random.uniform(0, 0.8, shape)) / agents
    start = random.uniform(5.5, 8.5, (*shape, 1)) * np.stack([np.cos(angle), np.sin(angle)], -1)
    way = random.uniform(-1.5, 1.5, start.shape) - start
    way /= np.linalg.norm(way, axis=-1, keepdims=True)
    state = np.concatenate([start, parameters[0] * way], -1)
    times = CROWD_DT * np.arange(round(seconds / CROWD_DT) + 1)
    paths = ops.social_force_rollout(
        torch.tensor(state, dtype=torch.float32).flatten(0, 1),
        torch.tensor(start + 30 * way, dtype=torch.float32).flatten(0, 1),
        parameters,
        times.tolist(),
        sizes=[agents] * scenes,
        walls=None if walls is None else torch.tensor(walls, dtype=torch.float32),
    )[..., :2].unflatten(1, shape)
    return _as_tracks(paths.double().numpy(), noise, random)


def _as_tracks(paths: Floats, noise: float, random: np.random.Generator) -> list[Tracks]:
    """From [steps, scenes, agents, dimensions] to one recording per scene."""
    steps, _, agents, dimensions = paths.shape
    step, agent = np.indices((steps, agents)).reshape(2, -1)
    paths = paths + random.normal(0, noise, paths.shape)
    return [Tracks(agent, step, scene.reshape(-1, dimensions)) for scene in paths.swapaxes(0, 1)]
