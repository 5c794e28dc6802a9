"""Random changes to a crowd's training windows."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.data.history import is_seen


class Changes(NamedTuple):
    # Chances for a scene.
    reversed: float = 0.0
    thinned: float = 0.0
    scene_noise: float = 0.0
    # Chances for an agent.
    own_noise: float = 0.0
    gappy: float = 0.0
    new: float = 0.0
    # Standard deviations of the logarithms.
    scale: float = 0.0
    pace: float = 0.0


# Walkers are filmed by all kinds of cameras. A play or a drive run backwards is no play or drive.
CHANGES = {
    "walkers": Changes(0.4, 0.2, 0.25, 0.15, 0.05, 0.03, scale=0.3, pace=0.15),
    "campus": Changes(0.4, 0.2, 0.05, 0.05, scale=0.2, pace=0.1),
    "players": Changes(scale=0.03),
    "vehicles": Changes(thinned=0.2, scale=0.1),
}
NOISE = 0.025  # m, on average


def augmented(
    batch: CrowdBatch, truth: Tensor, changes: Changes = CHANGES["walkers"]
) -> tuple[CrowdBatch, Tensor]:
    """Each scene as another camera might have seen it, at another scale and pace, or reversed."""
    observed, scenes = batch.history.shape[1], len(batch.sizes)
    tracks = torch.cat([batch.history, truth], 1).cpu()
    scene = torch.repeat_interleave(torch.tensor(batch.sizes))

    def each_scene(values: Tensor) -> Tensor:
        return values[scene, None, None]

    tracks = torch.where(each_scene(torch.rand(scenes) < changes.reversed), tracks.flip(1), tracks)
    tracks[..., 1:] *= each_scene(2 * torch.randint(2, (scenes,)) - 1)
    tracks = ops.into_frame(tracks, each_scene(2 * math.pi * torch.rand(scenes))[..., 0])
    tracks = tracks * each_scene((changes.scale * torch.randn(scenes)).exp())
    now = tracks[:, observed - 1, None]
    tracks = now + (tracks - now) * each_scene((changes.pace * torch.randn(scenes)).exp())
    history, future = tracks[:, :observed], tracks[:, observed:]

    blur = (
        each_scene(_blur(scenes, changes.scene_noise))
        + _blur(len(scene), changes.own_noise)[:, None, None]
    )
    # Every scene keeps someone to learn from, although a vehicle's history may never be whole.
    preference = is_seen(tracks).all(1).float() + is_seen(tracks[:, observed - 1 :]).all(1)
    stays = _thinned(scene, preference, scenes, changes.thinned)
    in_view = is_seen(history)[:, -1] & stays
    history = _with_gaps(history + blur * torch.randn(history.shape), changes)
    sizes = scene[in_view].bincount(minlength=scenes).tolist()
    return CrowdBatch(history[in_view].to(truth), sizes), future[in_view].to(truth)


def other_crowd(batch: CrowdBatch) -> CrowdBatch:
    """Each walker stands a little elsewhere, and comes from a slightly different direction."""
    now = batch.history[:, -1:]
    turn = 0.2 * torch.randn(len(now), 1).to(now)
    shift = 0.2 * torch.randn(now.shape).to(now)
    return CrowdBatch(now + shift + ops.into_frame(batch.history - now, turn), batch.sizes)


def _thinned(scene: Tensor, preference: Tensor, scenes: int, chance: float) -> Tensor:
    """Who stays. Hardly anyone is alone in the recordings, but users' walkers often are."""
    share = torch.where(torch.rand(scenes) < chance, torch.rand(scenes) ** 3, 1)
    draw = torch.rand(len(scene))
    rank = draw - preference
    least = torch.ones(scenes).scatter_reduce(0, scene, rank, "amin")
    return (draw < share[scene]) | (rank == least[scene])


def _blur(count: int, chance: float) -> Tensor:
    return NOISE * torch.empty(count).exponential_() * (torch.rand(count) < chance)


def _with_gaps(history: Tensor, changes: Changes) -> Tensor:
    """A tracker finds some walkers late and loses some steps, but never all of them."""
    agents, steps, _ = history.shape
    loss_rate = 0.6 * torch.rand(agents, 1) * (torch.rand(agents, 1) < changes.gappy)
    arrival = torch.randint(steps, (agents, 1)) * (torch.rand(agents, 1) < changes.new)
    is_lost = (torch.rand(agents, steps) < loss_rate) | (torch.arange(steps) < arrival)
    gappy = history.masked_fill(is_lost[..., None], torch.nan)
    return torch.where(is_seen(gappy).any(1)[:, None, None], gappy, history)
