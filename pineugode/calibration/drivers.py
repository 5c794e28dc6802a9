"""IDM's constants for each driver."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from pineugode.calibration.cars import COMPARISONS, CarStretches
from pineugode.calibration.intervals import bootstrap
from pineugode.calibration.shooting import Blocks, solve
from pineugode.calibration.stretches import Fit

MOST_STRETCHES = 120
# Drivers differ by about this much in the logarithm of a constant. That decides what a driver's
# own data leaves open, such as the desired speed of one who is always in a jam.
_SPREAD = 0.5


class Driver(NamedTuple):
    name: str
    constants: Tensor
    intervals: Tensor | None
    stretches: int
    error: float


def each_driver(
    stretches: CarStretches, pooled: Fit, bounds: Tensor, generator: torch.Generator
) -> Iterator[Driver]:
    """Drivers with equally many stretches are fitted side by side."""
    ids, counts = stretches.driver.unique_consecutive(return_counts=True)
    firsts = counts.cumsum(0) - counts
    for count in counts.unique().tolist():
        chosen = firsts[counts == count, None] + torch.arange(count)
        results = _fitted(stretches, chosen, pooled, bounds, generator)
        for driver, (constants, intervals, error) in zip(
            ids[counts == count], results, strict=True
        ):
            yield Driver(str(stretches.drivers[driver]), constants, intervals, count, error)


def _fitted(
    stretches: CarStretches, chosen: Tensor, pooled: Fit, bounds: Tensor, generator: torch.Generator
) -> Iterator[tuple[Tensor, Tensor | None, float]]:
    """`chosen` is [drivers, stretches]. Own unknowns are logarithms of factors on `pooled`."""
    centre, (drivers, count) = torch.tensor([*pooled.constants.values()]), chosen.shape
    roll_out = stretches.rollouts(pooled.template, tuple(pooled.constants), chosen.flatten())

    def rollouts(_: Tensor, own: Tensor) -> Tensor:
        rows = (centre * own.exp()).repeat_interleave(count, 1)
        return torch.stack([roll_out(copy).reshape(drivers, -1) for copy in rows])

    low, high = (bounds / centre).log()
    zero = torch.zeros(drivers, len(centre))
    group = Blocks(rollouts, zero, zero, zero, torch.arange(drivers))
    error = torch.full((drivers, 1), pooled.error)
    # The prior is weighed against each driver's own error, which is known only after a fit.
    for _ in range(4):
        # Overlapping stretches and their successive misses repeat each other.
        group.stiffness = COMPARISONS * error.sqrt() / _SPREAD
        solve([group], centre, frozen=True, iterations=8)
        group.own = group.own.clamp(low, high)
        error = rollouts(centre, group.own[None])[0].square().mean(1, keepdim=True)

    linear = group.linearised(centre, torch.arange(0))
    columns = torch.cat([linear.own_slopes, linear.misses[:, None]], 1)
    data, prior = columns.split([count * COMPARISONS, len(centre)], -1)
    data = data.unflatten(-1, (count, COMPARISONS)).transpose(1, 2)
    grams = data @ data.mT + (prior @ prior.mT)[:, None] / count
    for own, gram, rows, squared in zip(group.own, grams, chosen, error, strict=True):
        constants = centre * own.exp()
        apart = stretches.step[rows] // (stretches.every * COMPARISONS)
        yield constants, bootstrap(constants, gram, apart, bounds, generator), float(squared)
