"""Fitting a law's constants to recorded futures, through its rollouts."""

import torch
from torch import Tensor

from pineugode.data import Windows
from pineugode.data.history import is_seen
from pineugode.data.tracks import spread
from pineugode.physics.law import Law


def forecast_loss(forecast: Tensor, truth: Tensor) -> Tensor:
    """The mean error over the steps that were seen, in the measure that each field reports.

    That is the squared distance along a road (MSE), and the distance itself in a plane (ADE).
    """
    seen = is_seen(truth)
    squared = (forecast - truth.nan_to_num()).square().sum(-1)
    error = squared if truth.shape[-1] == 1 else (squared + 1e-6).sqrt()
    return (error * seen).sum() / seen.sum()


def fit_to_forecasts(law: Law, windows: Windows, *, most_windows: int = 2500) -> Law:
    """Minimise `forecast_loss` by L-BFGS, in place, on evenly spaced windows."""
    chosen = spread(len(windows), most_windows)
    batch, truth = windows.batch(chosen, str(law.unbounded.device))
    optimiser = torch.optim.LBFGS(
        law.parameters(), max_iter=50, tolerance_change=1e-6, line_search_fn="strong_wolfe"
    )

    def loss_with_gradients() -> Tensor:
        optimiser.zero_grad()
        # The logarithm gives exact data and noisy data the same stopping rule.
        loss = (forecast_loss(law(batch), truth) + 1e-9).log()
        loss.backward()
        return loss

    optimiser.step(loss_with_gradients)
    return law
