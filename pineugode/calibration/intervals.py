"""Bootstrap intervals, with one Gauss-Newton step for each resample in place of a whole fit."""

import torch
from torch import Tensor

from pineugode.calibration.shooting import best_move

RESAMPLES = 1000
LEVEL = 0.95
FEWEST_CLUSTERS = 4
# A constant is open if misses of this many metres would leave it uncertain by that share.
_RESOLUTION, _VAGUEST = 0.01, 0.1


def bootstrap(
    constants: Tensor, grams: Tensor, cluster: Tensor, bounds: Tensor, generator: torch.Generator
) -> Tensor | None:
    """[constants, 2], or None if there are too few clusters to resample.

    Args:
        constants: As fitted.
        grams: [blocks, z, z], of the fit.
        cluster: [blocks]: which are drawn together.
        bounds: [2, constants].
        generator: For the draws.
    """
    member = cluster.unique(return_inverse=True)[1]
    if (count := int(member.max()) + 1) < FEWEST_CLUSTERS:
        return None
    summed = grams.new_zeros(count, *grams.shape[1:]).index_add(0, member, grams)
    draws = torch.randint(count, (RESAMPLES, count), generator=generator)
    times = grams.new_zeros(draws.shape).scatter_add(1, draws, grams.new_ones(draws.shape))
    every = torch.ones(len(constants), dtype=torch.bool)
    moves = best_move(torch.einsum("rc,cij->rij", times, summed), 0, every)
    # At a bound the fit's own step is not zero.
    moves -= best_move(summed.sum(0), 0, every)
    ends = moves.quantile(moves.new_tensor([(1 - LEVEL) / 2, (1 + LEVEL) / 2]), dim=0)
    return torch.where(is_open(grams), bounds, (constants * ends.exp()).clamp(*bounds)).T


def is_open(grams: Tensor) -> Tensor:
    """For each constant, whether the data leave it open. Resamples of such data all agree."""
    curvature = grams.sum(0)[:-1, :-1]
    ridge = 1e-12 * (1 + curvature.trace()) * torch.eye(len(curvature))
    return _RESOLUTION * (curvature + ridge).inverse().diagonal().sqrt() > _VAGUEST
