"""Random changes to a crowd's training windows."""

import math

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.data.history import is_seen

# Chances for a scene, and for a walker.
REVERSED, THINNED, SCENE_NOISE = 0.4, 0.2, 0.25
OWN_NOISE, GAPPY, NEW = 0.15, 0.05, 0.03
SCALE, PACE = 0.3, 0.15  # standard deviations of the logarithms
NOISE = 0.025  # m, on average


def augmented(batch: CrowdBatch, truth: Tensor) -> tuple[CrowdBatch, Tensor]:
    """Each scene as another camera might have seen it, at another scale and pace, or reversed."""
    observed, scenes = batch.history.shape[1], len(batch.sizes)
    tracks = torch.cat([batch.history, truth], 1).cpu()
    scene = torch.repeat_interleave(torch.tensor(batch.sizes))

    def each_scene(values: Tensor) -> Tensor:
        return values[scene, None, None]

    tracks = torch.where(each_scene(torch.rand(scenes) < REVERSED), tracks.flip(1), tracks)
    tracks[..., 1:] *= each_scene(2 * torch.randint(2, (scenes,)) - 1)
    tracks = ops.into_frame(tracks, each_scene(2 * math.pi * torch.rand(scenes))[..., 0])
    tracks = tracks * each_scene((SCALE * torch.randn(scenes)).exp())
    now = tracks[:, observed - 1, None]
    tracks = now + (tracks - now) * each_scene((PACE * torch.randn(scenes)).exp())
    history, future = tracks[:, :observed], tracks[:, observed:]

    blur = each_scene(_blur(scenes, SCENE_NOISE)) + _blur(len(scene), OWN_NOISE)[:, None, None]
    in_view = is_seen(history)[:, -1] & _thinned(scene, is_seen(tracks).all(1), scenes)
    history = _with_gaps(history + blur * torch.randn(history.shape))
    sizes = scene[in_view].bincount(minlength=scenes).tolist()
    return CrowdBatch(history[in_view].to(truth), sizes), future[in_view].to(truth)


def other_crowd(batch: CrowdBatch) -> CrowdBatch:
    """Each walker stands a little elsewhere, and comes from a slightly different direction."""
    now = batch.history[:, -1:]
    turn = 0.2 * torch.randn(len(now), 1).to(now)
    shift = 0.2 * torch.randn(now.shape).to(now)
    return CrowdBatch(now + shift + ops.into_frame(batch.history - now, turn), batch.sizes)


def _thinned(scene: Tensor, is_whole: Tensor, scenes: int) -> Tensor:
    """Who stays. Hardly anyone is alone in the recordings, but users' walkers often are."""
    share = torch.where(torch.rand(scenes) < THINNED, torch.rand(scenes) ** 3, 1)
    draw = torch.rand(len(scene))
    least = torch.ones(scenes).scatter_reduce(0, scene[is_whole], draw[is_whole], "amin")
    return (draw < share[scene]) | (draw == least[scene])


def _blur(count: int, chance: float) -> Tensor:
    return NOISE * torch.empty(count).exponential_() * (torch.rand(count) < chance)


def _with_gaps(history: Tensor) -> Tensor:
    """A tracker finds some walkers late and loses some steps, but never all of them."""
    agents, steps, _ = history.shape
    loss_rate = 0.6 * torch.rand(agents, 1) * (torch.rand(agents, 1) < GAPPY)
    arrival = torch.randint(steps, (agents, 1)) * (torch.rand(agents, 1) < NEW)
    is_lost = (torch.rand(agents, steps) < loss_rate) | (torch.arange(steps) < arrival)
    gappy = history.masked_fill(is_lost[..., None], torch.nan)
    return torch.where(is_seen(gappy).any(1)[:, None, None], gappy, history)
