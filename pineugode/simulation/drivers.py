"""What drives the cars: a formula, or a trained platoon model's network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from pineugode import ops
from pineugode.data.tracks import Floats
from pineugode.formulas import Formula
from pineugode.models import PlatoonModel
from pineugode.ops._fallback.drivers import driver_slopes, settled_memories
from pineugode.physics.traffic import WIDEST_GAP, Acceleration
from pineugode.simulation.clock import own_solver

STEP = 0.1  # s
TOP_SPEED = 40.0  # m/s


class Rollout(Protocol):
    def __call__(self, state: Tensor, leader: Tensor, **settings: Any) -> Tensor: ...


@dataclass(frozen=True)
class Drivers:
    """Identical drivers. The law is judged up to `top_speed` and `widest_gap`."""

    description: dict[str, Any]
    acceleration: Acceleration
    roll_out: Rollout
    solver: ops.Solver
    top_speed: float = TOP_SPEED
    widest_gap: float = WIDEST_GAP
    notes: tuple[str, ...] = ()
    memories: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None

    def settled(self, gap: Floats, speed: Floats) -> Floats:
        """[cars, 1 + memories]: the speed, and what a driver remembers of having long held it."""
        if self.memories is None:
            return speed[:, None]
        steady = (torch.tensor(x, dtype=torch.float64) for x in (gap, speed, 0 * speed))
        return np.column_stack([speed, self.memories(*steady).numpy()])


def formula_drivers(formula: Formula, description: dict[str, Any], step: float | None) -> Drivers:
    values = formula.values().detach().float().cpu()
    roll_out = partial(ops.formula_platoon_rollout, program=formula.program, constants=values)
    return Drivers(description, formula, roll_out, ops.Solver("rk4", step or STEP))


@torch.no_grad()
def network_drivers(model: PlatoonModel, step: float | None) -> Drivers:
    """Each driver has the traits of one who cruises steadily at the training data's mean state."""
    weights = ops.DriverWeights(*(x.detach().float().cpu() for x in model.typical_weights()))
    fading, guard = model.fading, model.guard

    def acceleration(gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
        layers, memories = [x.to(gap) for x in weights], settled_memories(gap, speed, closing)
        return driver_slopes(layers, fading, guard, memories, gap, speed, closing)[1]

    widest, fastest, _ = (model.centre + 3 * model.spread).tolist()
    note = (
        f"The network was trained on rollouts of {model.dt * model.horizon:g} s. It is judged up "
        f"to {fastest:.1f} m/s and gaps of {widest:.0f} m, three standard deviations above its "
        "data's mean; beyond, it extrapolates."
    )
    if model.config.encoder:
        note += " Stability is judged without the drivers' memory, which the simulation has."
    return Drivers(
        {"name": "platoon network"},
        acceleration,
        partial(ops.driver_rollout, network=weights, fading=fading, guard=guard),
        own_solver(model.solver, step),
        fastest,
        widest,
        (note,),
        settled_memories,
    )
