"""Any number of futures from a fixed number of modes. Nothing here is random."""

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from pineugode.models.crowd.intents import Options, scene_sum

# How far an extra future strays from its mode, as a share of the spread of all modes.
_BLUR = 0.4


def resampled(options: Options, count: int, scene: Tensor | None) -> tuple[Tensor, Tensor]:
    """Velocities as [agents, count, horizon, 2], and their chances as [agents, count].

    With `scene`, the agents of a scene choose alike.
    """
    velocities, chances = options.velocities, options.logits.softmax(1)
    if count < chances.shape[1]:
        return _fewer(velocities, chances, count, scene)
    return _more(velocities, chances, count) if count > chances.shape[1] else (velocities, chances)


def _fewer(
    velocities: Tensor, chances: Tensor, count: int, scene: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Greedy k-medoids: the likeliest modes alone would all lie close together."""
    paths = velocities.detach().cumsum(2).flatten(2)
    apart = torch.cdist(paths, paths, compute_mode="donot_use_mm_for_euclid_dist")
    if scene is not None:
        apart = scene_sum(apart, scene)
    gap, taken, picks = torch.full_like(chances, torch.inf), torch.zeros_like(chances), []
    for _ in range(count):
        expected = (apart.minimum(gap[:, None]) * chances[:, None]).sum(2)
        picks.append((expected + taken).argmin(1, keepdim=True))
        gap = gap.minimum(apart.take_along_dim(picks[-1][..., None], 1)[:, 0])
        taken = taken.scatter(1, picks[-1], torch.inf)
    kept = torch.cat(picks, 1)
    heir = apart.take_along_dim(kept[..., None], 1).argmin(1)
    inherited = chances.new_zeros(kept.shape).scatter_add(1, heir, chances)
    return velocities.take_along_dim(kept[..., None, None], 1), inherited


def _more(velocities: Tensor, chances: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The modes, then quasi-random draws from a blurred mixture of them."""
    agents, modes = chances.shape
    draws = SobolEngine(1 + modes, scramble=True, seed=0).draw(count - modes).to(chances)
    bounds = chances.detach().cumsum(1)[:, :-1].contiguous()
    drawn = torch.searchsorted(bounds, draws[:, 0].repeat(agents, 1))
    centres, weights = (
        velocities.take_along_dim(drawn[..., None, None], 1),
        chances[..., None, None],
    )
    deviations = weights.sqrt() * (velocities - (weights * velocities).sum(1, keepdim=True))
    normal = torch.special.ndtri(draws[:, 1:].clamp(1e-4, 1 - 1e-4))
    extra = centres + _BLUR * torch.einsum("sm,amtd->astd", normal, deviations)
    shares = torch.cat([modes * chances, chances.new_ones(agents, count - modes)], 1) / count
    return torch.cat([velocities, extra], 1), shares
