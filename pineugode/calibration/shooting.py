"""Least squares over many rollouts, which share constants and may have unknowns of their own.

A rollout costs so little that finite differences of the fused forward pass are the quickest
Jacobian. Constants move by factors, and own unknowns are scaled so that 1 is a large move.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

# Float32 rollouts need long difference steps.
_STEP, _OWN_STEP = 5e-3, 1e-3
_LONGEST_MOVE = 0.5
_FRACTIONS = (0.0, 0.25, 1.0)
_OWN_ROUNDS = 4
_NEGLIGIBLE = 0.003**2  # m²
_LOST = 1e3  # the miss of a rollout that is not finite, in m


class Linearised(NamedTuple):
    """Blocks around their present unknowns."""

    slopes: Tensor  # [constants, blocks, misses], by the logarithm of each constant
    misses: Tensor  # [blocks, misses]
    response: Tensor  # [constants, blocks, own]: how the own unknowns follow each constant
    own_slopes: Tensor  # [blocks, own, misses]
    cure: Tensor  # [blocks, own, misses]: from misses to the own move that removes them

    def gram(self, *more_slopes: Tensor) -> Tensor:
        """[blocks, z, z]: with z = (moves, 1), the least sum of squared misses is z gram z."""
        columns = torch.cat([self.slopes, *more_slopes, self.misses[None]]).transpose(0, 1)
        return columns @ columns.mT + (columns @ self.own_slopes.mT) @ (self.cure @ columns.mT)


@dataclass
class Blocks:
    """Rollouts of one shape.

    Attributes:
        rollouts: From constants and own unknowns, [copies, blocks, own], to the misses in m,
            [copies, blocks, any].
        own: [blocks, own], which `solve` updates.
        centre, stiffness: A prior on those: ``stiffness x (own - centre)`` count as misses.
        cluster: [blocks]: blocks with different numbers are independent evidence.
    """

    rollouts: Callable[[Tensor, Tensor], Tensor]
    own: Tensor
    centre: Tensor
    stiffness: Tensor
    cluster: Tensor

    def misses(self, constants: Tensor, own: Tensor | None = None) -> Tensor:
        own = self.own[None] if own is None else own
        misses = self.rollouts(constants, own).nan_to_num(_LOST).clamp(-_LOST, _LOST)
        return torch.cat([misses, self.stiffness * (own - self.centre)], -1).double()

    def linearised(self, constants: Tensor, moving: Tensor) -> Linearised:
        """`moving` lists the constants to differentiate by."""
        count = self.own.shape[1]
        nudged = self.misses(constants, self.own + _OWN_STEP * torch.eye(1 + count)[:, None, 1:])
        misses, own_slopes = nudged[0], (nudged[1:] - nudged[0]).transpose(0, 1) / _OWN_STEP
        # A block that fits badly is trusted less far.
        caution = (misses.square().mean(1) / 4 + 1e-9)[:, None, None] * torch.eye(count)
        cure = -torch.linalg.solve(own_slopes @ own_slopes.mT + caution, own_slopes)
        slopes = misses.new_empty(len(moving), *misses.shape)
        response = misses.new_zeros(len(moving), *self.own.shape)
        # What own unknowns cannot make up for is a small difference of large slopes, so it is
        # measured a second time, along the way that they adapt.
        for _ in range(2 if count else 1):
            for k, move in enumerate(_STEP * torch.eye(len(constants))[moving]):
                own_move = _STEP * response[None, k].float()
                ahead = self.misses(constants * move.exp(), self.own + own_move)
                behind = self.misses(constants / move.exp(), self.own - own_move)
                slopes[k] = (ahead - behind) / (2 * _STEP)
            response += torch.einsum("bpr,kbr->kbp", cure, slopes)
        return Linearised(slopes, misses, response, own_slopes, cure)


class Solution(NamedTuple):
    constants: Tensor
    grams: Tensor  # [blocks, z, z], weighted


def astray_beyond(errors: Tensor) -> Tensor:
    """The floor keeps the encounters of exact data, where most walkers just go straight."""
    return 2 * errors.median() + _NEGLIGIBLE


def robust_weights(errors: Tensor) -> Tensor:
    """A few rollouts that went astray must not decide a fit."""
    return fading(errors, astray_beyond(errors))


def fading(values: Tensor, limit: Tensor) -> Tensor:
    """Weights that fall from 1 to 0 around `limit`."""
    return 1 / (1 + (values / limit) ** 3)


def errors_of(groups: Sequence[Blocks], constants: Tensor) -> tuple[Tensor, Tensor]:
    """Each block's sum of squared misses, and how many misses that has."""
    misses = [group.misses(constants)[0] for group in groups]
    counts = [torch.full(part.shape[:1], part.shape[1]) for part in misses]
    return torch.cat([part.square().sum(1) for part in misses]), torch.cat(counts)


@torch.no_grad()
def solve(
    groups: Sequence[Blocks],
    constants: Tensor,
    *,
    bounds: Tensor | None = None,
    frozen: bool = False,
    robust: bool = False,
    iterations: int = 30,
) -> Solution:
    """Levenberg-Marquardt on the constants, with a line search on each block's own unknowns.

    `bounds` is [2, constants]. If `frozen`, only own unknowns move.
    """
    moving, damping = torch.arange(0 if frozen else len(constants)), 1e-4
    low, high = (constants - torch.inf, constants + torch.inf) if bounds is None else bounds
    for _ in range(iterations):
        linear = [group.linearised(constants, moving) for group in groups]
        sums, counts = errors_of(groups, constants)
        weights = robust_weights(sums / counts) if robust else torch.ones_like(sums)
        grams = weights[:, None, None] * torch.cat([part.gram() for part in linear])
        gram, cost = grams.sum(0), weights @ sums
        is_free = ~torch.where(
            gram[:-1, -1] > 0, (constants <= low)[moving], (constants >= high)[moving]
        )
        for _ in range(1 if frozen else 7):
            move = best_move(gram, damping, is_free).float()
            move *= _LONGEST_MOVE / max([_LONGEST_MOVE, *move.abs()])
            moved = constants if frozen else (constants * move.exp()).clamp(low, high)
            trials = [_own_move(*pair, moved, move) for pair in zip(groups, linear, strict=True)]
            if (gain := 1 - weights @ torch.cat([costs for _, costs in trials]) / cost) > 0:
                constants, damping = moved, damping / 10
                for group, (own, _) in zip(groups, trials, strict=True):
                    group.own = own
                break
            damping = max(10 * damping, 1e-4)
        if not gain > 2e-5 or (gain < 0.02 and (move.abs() < 1e-3).all()):
            break
    return Solution(constants, grams)


def best_move(gram: Tensor, damping: float, is_free: Tensor) -> Tensor:
    """Of the constants' logarithms, for one or many [z, z]."""
    curvature = gram[..., :-1, :-1] * is_free * is_free[:, None]
    diagonal = curvature.diagonal(0, -2, -1)
    ridge = damping * diagonal + 1e-9 * diagonal.sum(-1, keepdim=True) + 1e-30
    pull = -gram[..., :-1, -1:] * is_free[:, None]
    return torch.linalg.solve(curvature + ridge.diag_embed(), pull)[..., 0]


def _own_move(
    group: Blocks, linear: Linearised, constants: Tensor, move: Tensor
) -> tuple[Tensor, Tensor]:
    """Each block's own unknowns for the moved constants, and its sum of squared misses there."""
    own, every = group.own, torch.arange(len(group.own))
    if not own.numel():
        return own, errors_of([group], constants)[0]
    direction = torch.einsum("k,kbp->bp", move, linear.response.float())
    for _ in range(_OWN_ROUNDS):
        tried = own + torch.tensor(_FRACTIONS)[:, None, None] * direction
        misses = group.misses(constants, tried)
        costs, best = misses.square().sum(-1).min(0)
        own = tried[best, every]
        direction = (linear.cure @ misses[best, every, :, None])[..., 0].float()
    return own, costs
