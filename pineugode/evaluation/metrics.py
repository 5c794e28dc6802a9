"""Measures of single forecasts."""

import torch
from torch import Tensor

from pineugode.data.platoons import CAR_LENGTH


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


def collided(leader: Tensor, followers: Tensor, length: float = CAR_LENGTH) -> Tensor:
    """For each platoon, whether a bumper gap is ever zero or less.

    Args:
        leader: [platoons, steps], in m.
        followers: [platoons, cars - 1, steps], in m.
        length: Of every car, in m.
    """
    spacing = -torch.cat([leader[:, None], followers], 1).diff(dim=1)
    return (spacing <= length).flatten(1).any(1)
