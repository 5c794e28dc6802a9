"""A crash test for car laws. Recordings hold too few emergencies to teach a law to survive them."""

import torch
from sympy import Expr
from torch import Tensor

from pineugode import ops
from pineugode.calibration.cars import CarStretches
from pineugode.calibration.stretches import Constants
from pineugode.formulas import CAR_VARIABLES
from pineugode.formulas.compiling import compiled
from pineugode.formulas.reading import read

# Terms that act only close to a collision. They have no fitted number, which would shrink to zero.
GUARDS = [
    read(text, CAR_VARIABLES)
    for text in ("-v/s**2", "-v**2/s**3", "-(max(0, dv) + 1)**2/s**2", "-max(0, dv)**2/s - v/s**2")
]
_STEP, _STEPS = 0.1, 150
_FIRM_BRAKING = 6.0  # m/s²


def crashes(template: Expr, constants: Constants, top_speed: float) -> int:
    """In how many emergencies the law hits a leader who brakes to a stop, or keeps its speed.

    In each, a driver who braked firmly at once would keep half the gap.
    """
    speeds, gaps = torch.linspace(0, top_speed, 7), 0.5 * 2.0 ** torch.arange(8)
    cases = torch.cartesian_prod(gaps, speeds, speeds, torch.tensor([1e-3, 2, 4]))
    gap, own, ahead, braking = cases[..., None].unbind(1)
    time = _STEP * torch.arange(_STEPS + 1)

    def braked(speed: Tensor, rate: Tensor | float) -> Tensor:
        until = time.minimum(speed / rate)
        return torch.stack([(speed - rate * until / 2) * until, speed - rate * until], -1)

    leader = braked(ahead, braking) + torch.stack([gap, 0 * gap], -1)
    is_fair = (leader - braked(own, _FIRM_BRAKING))[..., 0].amin(1) >= gap[:, 0] / 2
    leader, own = leader[is_fair].transpose(0, 1), own[is_fair]
    path = ops.formula_platoon_rollout(
        torch.cat([0 * own, own], 1),
        leader,
        compiled(template, CarStretches.VARIABLES, tuple(constants)),
        list(constants.values()),
        time.tolist(),
        leader_step=_STEP,
        sizes=[1] * len(own),
        solver=ops.Solver("euler", _STEP),
    )
    return int((~(path[..., 0] < leader[..., 0])).any(0).sum())
