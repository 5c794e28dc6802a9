"""Rolling many worlds out in bounded memory, under plans, and past the horizon."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pineugode.data import CrowdBatch
from pineugode.models.crowd.dynamics import Dynamics, Worlds
from pineugode.models.crowd.encoder import Code

# Bounds the memory of what is thrown away: latent paths, and the features of pairs.
_AGENTS_AT_ONCE = 16_384


class Plans(NamedTuple):
    is_planned: Tensor  # [agents]
    velocities: Tensor  # [plans, agents, steps, 2], in m/s


def futures(
    dynamics: Dynamics,
    guess: Callable[[CrowdBatch], tuple[Code, Worlds]],
    batch: CrowdBatch,
    code: Code,
    worlds: Worlds,
    steps: int,
    walls: Tensor | None = None,
    plans: Plans | None = None,
) -> Tensor:
    """[plans, worlds, agents, steps, 2], with one plan if there are none.

    Past the horizon, each world becomes its own history, and goes on by its best `guess`.
    """
    (count, agents, horizon, _), observed = worlds.guides.shape, batch.history.shape[1]
    if not plans and steps == horizon and count * agents <= _AGENTS_AT_ONCE:
        return dynamics(code, worlds, batch.sizes, walls)[None]
    runs = torch.arange(count * (len(plans.velocities) if plans else 1), device=code.pace.device)

    def roll_out(run: Tensor) -> Tensor:
        now, own, sizes = code, Worlds(*(x[run % count] for x in worlds)), batch.sizes
        history = batch.history.expand(len(run), -1, -1, -1)
        legs: list[Tensor] = []
        for first in range(0, steps, horizon):
            if first:
                history = torch.cat([history, legs[-1]], 2)[:, :, -observed:]
                sizes = batch.sizes * len(run)
                now, own = guess(CrowdBatch(history.flatten(0, 1), sizes))
            own = own._replace(guides=own.guides[:, :, : steps - first])
            if plans:
                velocities = plans.velocities[run // count, :, first : first + horizon]
                is_planned = plans.is_planned.repeat(len(run)).view_as(own.roles)
                own = own.with_plan(is_planned, velocities.reshape(own.guides.shape))
            leg = dynamics(now, own, sizes, walls)
            legs.append(leg.view(len(run), agents, *leg.shape[2:]))
        return torch.cat(legs, 2)

    parts = runs.split(max(1, _AGENTS_AT_ONCE // max(1, agents)))
    return torch.cat([roll_out(run) for run in parts]).unflatten(0, (len(runs) // count, count))
