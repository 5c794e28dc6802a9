"""What drives the cars: a formula, or a trained platoon model's network."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from pineugode import ops
from pineugode.formulas import Formula
from pineugode.models import PlatoonModel
from pineugode.ops._fallback.platoon import driver_network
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


def formula_drivers(formula: Formula, description: dict[str, Any], step: float | None) -> Drivers:
    values = formula.values().detach().float().cpu()
    roll_out = partial(ops.formula_platoon_rollout, program=formula.program, constants=values)
    return Drivers(description, formula, roll_out, ops.Solver("rk4", step or STEP))


@torch.no_grad()
def network_drivers(model: PlatoonModel, step: float | None) -> Drivers:
    """Each driver has the traits of one who cruises steadily at the training data's mean state."""
    traits = None
    if model.config.encoder:
        traits = model.encoder(model.centre.new_zeros(3 + 2 * (model.timing.observed - 1)))[2:]
    weights = ops.DriverWeights(*(x.detach().float().cpu() for x in model.driver_weights(traits)))

    def acceleration(gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
        seen = torch.stack([gap, speed, closing], -1)
        return driver_network(seen, [layer.to(seen) for layer in weights])[..., 0]

    widest, fastest, _ = (model.centre + 3 * model.spread).tolist()
    note = (
        f"The network was trained on rollouts of {model.dt * model.horizon:g} s. It is judged up "
        f"to {fastest:.1f} m/s and gaps of {widest:.0f} m, three standard deviations above its "
        "data's mean; beyond, it extrapolates."
    )
    return Drivers(
        {"name": "platoon network"},
        acceleration,
        partial(ops.neural_platoon_rollout, network=weights),
        own_solver(ops.Solver("euler", model.dt), step),
        fastest,
        widest,
        (note,),
    )
