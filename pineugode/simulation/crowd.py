"""Walkers in a scene, each of whom leaves it at their goal."""

import numpy as np
from scipy.spatial import KDTree

from pineugode.ops._fallback.social_force import ARRIVAL_RADIUS
from pineugode.ops._social_force import CUTOFF
from pineugode.simulation import limits
from pineugode.simulation.clearance import Clearance
from pineugode.simulation.clock import Clock
from pineugode.simulation.result import Simulation
from pineugode.simulation.scenes import AnyScene, Scene, corridor, read_scene
from pineugode.simulation.walkers import NetworkWalkers, Walkers

LONGEST_CHUNK = 32  # steps


def in_scene(
    walkers: Walkers,
    *,
    scene: AnyScene | None = None,
    duration: float | None = None,
    every: float = 0.1,
) -> Simulation:
    is_network = isinstance(walkers, NetworkWalkers)
    source = corridor() if scene is None else scene
    place = read_scene(source, walkers.description["constants"]["desired_speed"])
    count = len(place.start)
    clock = Clock.of(walkers.solver, duration or _ample_time(place, is_network), every, count)
    starts = KDTree(place.start)
    pairs = clock.steps * (starts.count_neighbors(starts, CUTOFF) + count * len(place.walls))
    remedy = "take fewer walkers or walls, or a shorter duration"
    limits.expect_at_most("pairs over all steps", pairs, limits.MAX_PAIR_STEPS, remedy)

    samples, arrival = np.full((clock.samples, count, 4), np.nan), np.full(count, np.nan)
    clearance, fastest = Clearance(count, place.walls), 0.0
    path = walkers.start(place)[None]
    who, before, first = np.arange(count), path[0], 0
    while True:
        # Whoever arrives stops acting on the others, so what follows an arrival is void.
        is_there = np.linalg.norm(path[..., :2] - place.goal[who], axis=-1) <= ARRIVAL_RADIUS
        path = path[: is_there.any(1).argmax() + 1] if is_there.any() else path
        clock.expect_finite(first, path[..., 2:4])
        fastest = max(fastest, float(np.linalg.norm(path[..., 2:4], axis=-1).max()))
        clearance.watch(who, np.concatenate([before[None], path])[..., :2])
        rows, kept = clock.kept(first, len(path))
        samples[kept[:, None], who] = path[rows, :, :4]
        done, stays = first + len(path) - 1, ~is_there[len(path) - 1]
        arrival[who[~stays]] = clock.seconds(done)
        who, before, first = who[stays], path[-1, stays], done + 1
        if done == clock.steps or not len(who):
            break
        steps = min(2 * len(path), LONGEST_CHUNK)  # short while arrivals are frequent
        path = walkers.advance(before, place.of(who), steps)[: clock.steps - done]

    samples = samples[: done // clock.stride + 1]
    samples[..., :2] += place.origin
    setup = {
        "walkers": count,
        "goals": (place.goal + place.origin).tolist(),
        "walls": (place.walls + place.origin).tolist(),
    }
    report = {
        "setup": {**setup, **clock.summary(), "duration": clock.seconds(done)},
        **clearance.summary(),
        "highest_speed": fastest,
        "arrived": count - len(who),
        "arrival_times": [None if np.isnan(time) else time for time in arrival.tolist()],
        "notes": _notes(is_network, len(who)),
    }
    columns = dict(zip(("x", "y", "vx", "vy"), np.moveaxis(samples, 2, 0), strict=True))
    return Simulation(report, clock.times()[: len(samples)], columns)


def _ample_time(scene: Scene, is_network: bool) -> float:
    """A network does not turn back for a goal that it has missed, so waiting would not help."""
    way = np.linalg.norm(scene.goal - scene.start, axis=1)
    moves = scene.speed > 0
    straight = float(np.ceil((way[moves] / scene.speed[moves].clip(1e-9)).max(initial=0)))
    return 2 + 1.25 * straight if is_network else 10 + 3 * straight


def _notes(is_network: bool, left: int) -> list[str]:
    if is_network:
        return [
            "A crowd network knows no goals. Walkers set off towards their goals, "
            "and then go where its forecasts take them, each of which continues the last."
        ]
    stuck = "Walkers head straight for their goals and plan no route, so a wall can trap them."
    return [stuck] if left else []
