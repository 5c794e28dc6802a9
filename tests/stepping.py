"""Trajectories from plain NumPy steps, in the files that users hand over."""

import numpy as np
import pandas as pd

IDM = {"v0": 28.0, "T": 1.2, "s0": 2.5, "a": 1.4, "b": 2.0}


def idm(s, v, dv, v0=28.0, T=1.2, s0=2.5, a=1.4, b=2.0):
    wanted = s0 + np.maximum(0, v * T + v * dv / (2 * np.sqrt(a * b)))
    return a * (1 - (v / v0) ** 4 - (wanted / s) ** 2)


def write_platoons(path, law, *, platoons=12, seconds=50, noise=0.0, share=0.5, substeps=20):
    """Three followers each. A step moves a car by its old speed, and `share` of the change."""
    random, step = np.random.default_rng(0), 0.1 / substeps
    cruise, phase = random.uniform(8, 20, platoons), random.uniform(0, 7, (2, platoons))

    def leading(time):
        return cruise + 4 * np.sin(0.2 * time + phase[0]) + 1.5 * np.sin(0.7 * time + phase[1])

    speed = np.tile(leading(0), (4, 1))
    position, rows = -((9 + 1.6 * speed) * random.uniform(1, 1.5, speed.shape)).cumsum(0), []
    for k in range(10 * seconds * substeps):
        if k % substeps == 0:
            rows.append(position)
        change = law(-np.diff(position, axis=0) - 5, speed[1:], np.diff(speed, axis=0))
        new = np.vstack([leading((k + 1) * step), speed[1:] + step * change])
        position, speed = position + step * (speed + share * (new - speed)), new
    frame, rank, platoon = np.indices(np.shape(rows)).reshape(3, -1)
    car, measured = 1 + 4 * platoon + rank, np.ravel(rows) + random.normal(0, noise, len(frame))
    columns = {"Vehicle_ID": car, "Frame_ID": frame, "Local_Y": (measured + 300) / 0.3048}
    columns |= {"v_Length": 5 / 0.3048, "Preceding": (car - 1) * (rank > 0)}
    pd.DataFrame(columns).to_csv(path, index=False, float_format="%.4f")
    return path


def write_crowds(path, push, *, scenes=30, tau=0.5, apart=0):
    """Four walkers who cross in each scene, by Heun's rule. Points are complex numbers."""
    random, step, shape = np.random.default_rng(0), 0.02, (scenes, 4)
    angle = np.pi / 2 * (np.arange(4) + random.uniform(0, 0.6, shape))
    start = random.uniform(3, 4.5, shape) * np.exp(1j * angle)
    way = -np.exp(1j * (angle + random.uniform(-0.2, 0.2, shape)))
    way[:apart] *= -1  # these never meet
    start[:apart] *= 3
    goal, pace = start + 25 * way, random.uniform(0.9, 1.4, shape)

    def slope(state):
        offset = state[0, :, :, None] - state[0, :, None]
        distance = abs(offset) + 9 * np.eye(4)
        pushes = ((distance < 5) * push(distance) * offset / distance).sum(-1)
        drive = (pace * (goal - state[0]) / abs(goal - state[0]) - state[1]) / tau
        return np.stack([state[1], drive + pushes])

    state, rows = np.stack([start, pace * way]), []
    for k in range(21 * 20):
        if k % 20 == 0:
            rows.append(state[0])
        state = state + step / 2 * (slope(state) + slope(state + step * slope(state)))
    frame, scene, walker = np.indices(np.shape(rows)).reshape(3, -1)
    xy = np.ravel(rows)
    table = np.c_[10 * (frame + 21 * scene), 4 * scene + walker, xy.real, xy.imag]
    np.savetxt(path, table, "%d %d %.5f %.5f")
    return path
