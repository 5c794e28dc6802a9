"""Distances between forecasts and the truth."""

import torch
from torch import Tensor


def errors(forecast: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Each agent's errors, from [agents, horizon, dimensions].

    MSE (m²) and MAE (m) average over steps and coordinates. ADE is the mean distance over the
    steps, and FDE the distance at the last.
    """
    miss = forecast.double() - truth.double()
    distance = miss.norm(dim=-1)
    return {
        "mse": miss.square().mean((1, 2)),
        "mae": miss.abs().mean((1, 2)),
        "ade": distance.mean(1),
        "fde": distance[:, -1],
    }


def sample_errors(samples: Tensor, truth: Tensor) -> Tensor:
    """[2, samples, agents]: ADE and FDE, from [samples, agents, horizon, dimensions]."""
    distance = (samples.double() - truth.double()).norm(dim=-1)
    return torch.stack([distance.mean(-1), distance[..., -1]])


def best_per_agent(samples: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Each agent's least ADE and least FDE, which may be those of different samples."""
    ade, fde = sample_errors(samples, truth).amin(1)
    return {"min_ade": ade, "min_fde": fde}


def best_per_scene(samples: Tensor, truth: Tensor, scene: Tensor) -> dict[str, Tensor]:
    """Each scene's least mean ADE and least mean FDE, with one sample for all of its agents.

    `scene` is [agents], in ascending order.
    """
    _, index, sizes = scene.unique_consecutive(return_inverse=True, return_counts=True)
    each = sample_errors(samples, truth)
    totals = each.new_zeros(2, len(samples), len(sizes)).index_add_(2, index, each)
    ade, fde = totals.amin(1) / sizes
    return {"jade": ade, "jfde": fde}
