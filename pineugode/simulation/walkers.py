"""What moves the walkers: a pair force with goals and walls, or a trained crowd model."""

import copy
from typing import Any

import numpy as np
import torch

from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.data.tracks import Floats
from pineugode.formulas import Formula
from pineugode.models import CrowdModel
from pineugode.simulation.clock import own_solver
from pineugode.simulation.scenes import Scene

STEP = 0.05  # s
# What a pair force leaves open.
CONSTANTS = {"desired_speed": 1.3, "tau": 0.5, "A_wall": 50.0, "B_wall": 0.2}


class ForceWalkers:
    """A state is x, y, vx and vy."""

    def __init__(self, formula: Formula, description: dict[str, Any], step: float | None) -> None:
        self.description, self.solver = description, ops.Solver("rk4", step or STEP)
        self._program, self._values = formula.program, formula.values().detach().float().cpu()

    def start(self, scene: Scene) -> Floats:
        return np.pad(scene.start, [(0, 0), (0, 2)])

    def advance(self, state: Floats, scene: Scene, steps: int) -> Floats:
        """[steps, walkers, state]."""
        shared = [self.description["constants"][name] for name in ("tau", "A_wall", "B_wall")]
        parameters = np.column_stack([scene.speed, np.tile(shared, (len(state), 1))])
        now, goal, own, walls = (
            torch.tensor(x, dtype=torch.float32)
            for x in (state, scene.goal, parameters, scene.walls)
        )
        times = [self.solver.step * k for k in range(1, steps + 1)]
        path = ops.formula_crowd_rollout(
            now, goal, own, self._program, self._values, times, walls=walls, solver=self.solver
        )
        return path.double().numpy()


class NetworkWalkers:
    """Each forecast is the history of the next. A state is x, y, vx, vy and that history."""

    def __init__(self, model: CrowdModel, desired_speed: float, step: float | None) -> None:
        constants = {"desired_speed": desired_speed}
        self.description: dict[str, Any] = {"name": "crowd network", "constants": constants}
        self.solver = own_solver(model.dynamics.solver, step)
        self._model = copy.deepcopy(model).float().cpu().eval()

    def start(self, scene: Scene) -> Floats:
        """As if everyone had been walking straight towards their goal."""
        way = scene.goal - scene.start
        velocity = scene.speed[:, None] * way / np.hypot(*way.T).clip(1e-9)[:, None]
        past = self._model.dt * np.arange(1 - self._model.timing.observed, 1)
        history = scene.start[:, None] + past[:, None] * velocity[:, None]
        return np.hstack([scene.start, velocity, history.reshape(len(way), -1)])

    @torch.no_grad()
    def advance(self, state: Floats, scene: Scene, steps: int) -> Floats:
        """[horizon, walkers, state]: a whole forecast, however many steps are asked for."""
        history = torch.tensor(state[:, 4:]).float().unflatten(1, (-1, 2))
        future = self._model(CrowdBatch(history, [len(state)]), torch.tensor(scene.walls).float())
        track = torch.cat([history, future], 1).double()
        histories = track[:, 1:].unfold(1, history.shape[1], 1).permute(1, 0, 3, 2)
        position = histories[:, :, -1]
        velocity = (position - histories[:, :, -2]) / self._model.dt
        return torch.cat([position, velocity, histories.flatten(2)], 2).numpy()


Walkers = ForceWalkers | NetworkWalkers
