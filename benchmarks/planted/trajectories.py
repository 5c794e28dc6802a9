"""Integrates a planted law with SciPy, and writes a file as a user would hand it over."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from numpy.typing import NDArray
from scipy.integrate import solve_ivp

FOOT = 0.3048
LENGTH = 5.0


def function_of(text: str, variables: str) -> Callable[..., NDArray[np.float64]]:
    extremes = {"Max": sympy.Function("maximum"), "Min": sympy.Function("minimum")}
    return sympy.lambdify(sympy.symbols(variables), sympy.sympify(text, extremes), "numpy")


def write_platoons(
    path: Path, law: str, seed: int, noise: float, platoons: int = 60, seconds: float = 60.0
) -> NDArray[np.float64]:
    """Four followers behind each swinging leader, as NGSIM's CSV. Returns every (s, v, dv)."""
    random, acceleration = np.random.default_rng(seed), function_of(law, "s v dv")
    rate = 2 * np.pi / random.uniform([[6], [14], [35]], [[12], [30], [60]], (3, platoons))
    phase = random.uniform(0, 2 * np.pi, rate.shape)
    cruise = random.uniform(6, 17, platoons)
    swing = random.uniform(0.3, 0.9, rate.shape) / rate
    swing *= np.minimum(1, np.minimum(cruise - 1, 22 - cruise) / swing.sum(0))

    def following(time: float, state: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        angle = rate * time + phase
        head = cruise * time + (swing / rate * (np.cos(phase) - np.cos(angle))).sum(0)
        leader = np.stack([head, cruise + (swing * np.sin(angle)).sum(0)])[:, None]
        position, speed = np.concatenate([leader, state.reshape(2, 4, platoons)], 1)
        return position, -np.diff(position, axis=0) - LENGTH, speed[1:], np.diff(speed, axis=0)

    def slope(time: float, state: NDArray[np.float64]) -> NDArray[np.float64]:
        _, gap, speed, closing = following(time, state)
        change = np.maximum(acceleration(gap, np.maximum(speed, 0), closing), -9 * (speed > 0))
        return np.stack([np.maximum(speed, 0), change]).ravel()

    speed = (cruise + (swing * np.sin(phase)).sum(0) + random.normal(0, 1, (4, platoons))).clip(1)
    gap = (3 + 1.4 * speed) * random.uniform(0.8, 2.0, speed.shape)
    start = np.stack([-(gap + LENGTH).cumsum(0), speed]).ravel()
    times = np.arange(round(10 * seconds) + 1) / 10
    states = solve_ivp(slope, (0, seconds), start, t_eval=times, rtol=1e-8, atol=1e-8).y.T
    position, *seen = map(np.stack, zip(*map(following, times, states), strict=True))
    frame, rank, platoon = np.indices(position.shape).reshape(3, -1)
    car = 1 + 5 * platoon + rank
    measured = 500 + position.ravel() + random.normal(0, noise, position.size)
    columns = {"Vehicle_ID": car, "Frame_ID": frame + 1, "Local_Y": measured / FOOT}
    columns |= {
        "v_Length": LENGTH / FOOT,
        "Lane_ID": platoon + 1,
        "Preceding": (car - 1) * (rank > 0),
    }
    pd.DataFrame(columns).to_csv(path, index=False, float_format="%.3f")
    return np.stack(seen, -1).reshape(-1, 3)


def write_crowds(
    path: Path, push: str, tau: float, seed: int, noise: float, scenes: int = 600
) -> NDArray[np.float64]:
    """Eight walkers cross in each scene, in ETH/UCY's format. Returns every (d, dv) within 5 m."""
    random, strength = np.random.default_rng(seed), function_of(push, "d dv")
    shape = (scenes, 8)
    angle = 2 * np.pi * (np.arange(8) + random.uniform(0, 0.7, shape)) / 8
    start = random.uniform(4, 6, shape) * np.exp(1j * angle)
    way = random.uniform(-1.2, 1.2, shape) + 1j * random.uniform(-1.2, 1.2, shape) - start
    way /= abs(way)
    goal, desired = start + random.uniform(20, 40, shape) * way, random.uniform(0.9, 1.5, shape)

    def pairs(state: NDArray[np.complex128]) -> tuple[NDArray, NDArray, NDArray]:
        offset, relative = (x[:, :, None] - x[:, None] for x in state.reshape(2, *shape))
        distance = abs(offset) + 99 * np.eye(8)
        away = offset / distance
        return distance, -(relative * away.conj()).real, away

    def slope(_: float, state: NDArray[np.complex128]) -> NDArray[np.complex128]:
        (position, velocity), (distance, closing, away) = state.reshape(2, *shape), pairs(state)
        pushes = ((distance < 5) * strength(distance, closing) * away).sum(-1)
        drive = (desired * (goal - position) / abs(goal - position) - velocity) / tau
        return np.stack([velocity, drive + pushes]).ravel()

    times = 0.4 * np.arange(24)
    initial = np.stack([start, desired * way]).ravel()
    states = solve_ivp(slope, (0, times[-1]), initial, t_eval=times, rtol=1e-6, atol=1e-6).y.T
    position = states.reshape(len(times), 2, *shape)[:, 0]
    step, scene, walker = np.indices(position.shape).reshape(3, -1)
    xy = np.stack([position.real.ravel(), position.imag.ravel()], 1)
    xy += random.normal(0, noise, xy.shape)
    rows = np.c_[10 * (step + len(times) * scene), 1 + 8 * scene + walker, xy]
    np.savetxt(path, rows[np.argsort(rows[:, 0], kind="stable")], "%d\t%d\t%.5f\t%.5f")
    seen = np.concatenate([np.stack(pairs(state)[:2], -1).reshape(-1, 2) for state in states])
    return seen[seen[:, 0] < 5]
