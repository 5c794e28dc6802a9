"""How well a forecast's spread fits the truth: its likelihood, and its regions' coverage.

Samples are [samples, agents, horizon, dimensions], the truth is [agents, horizon, dimensions], and
probabilities are [samples, agents], or None if all samples are equally likely.
"""

import math

import torch
from scipy.special import chdtri
from torch import Tensor

from pineugode.models.forecast import COVERAGE, Region

WORST_NLL = 20.0  # Trajectron++'s bound
# An ellipse thinner than this, in m, is a line or a point blurred by rounding.
_THINNEST = 1e-5


def kde_nll(
    samples: Tensor, truth: Tensor, probabilities: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Minus the log density of the truth under a Gaussian KDE with Scott's bandwidth, in nats.

    Samples on one line or point have no density. They get `WORST_NLL`, so collapsing never pays.

    Returns:
        [agents, horizon] twice: the value, and whether the samples had collapsed.
    """
    dimensions, weights = truth.shape[-1], _weights(samples, probabilities)
    bandwidth = weights.square().sum(0) ** (1 / (dimensions + 4))
    kernel = _moments(samples, weights)[1] * bandwidth[:, None, None, None] ** 2
    distance, scale = _against_ellipses(truth.double() - samples, kernel)
    log_sum = (weights[..., None].log() - distance / 2).logsumexp(0)
    nll = scale.log() + dimensions / 2 * math.log(2 * math.pi) - log_sum
    return torch.where(scale == 0, WORST_NLL, nll.clamp(max=WORST_NLL)), scale == 0


def fitted_region(samples: Tensor, probabilities: Tensor | None = None) -> Region:
    """The ellipse that holds `COVERAGE` of a Gaussian with the samples' moments."""
    mean, covariance = _moments(samples, _weights(samples, probabilities))
    quantile = float(chdtri(samples.shape[-1], 1 - COVERAGE))
    return Region(mean, quantile * covariance, COVERAGE)


def covered(region: Region, truth: Tensor) -> tuple[Tensor, Tensor]:
    """[agents, horizon] twice: whether the truth is inside, and the area or length."""
    offset = truth.double() - region.centre
    distance, scale = _against_ellipses(offset[None], region.shape.double())
    return (distance[0] <= 1) & (scale > 0), scale * (math.pi if truth.shape[-1] == 2 else 2)


def _weights(samples: Tensor, probabilities: Tensor | None) -> Tensor:
    weights = samples.new_ones(samples.shape[:2]) if probabilities is None else probabilities
    return weights.double() / weights.double().sum(0)


def _moments(samples: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted mean and unbiased covariance over the samples."""
    mean = (weights[..., None, None] * samples).sum(0)
    share = weights / (1 - weights.square().sum(0)).clamp(min=1e-12)
    deviation = (samples - mean) * share.sqrt()[..., None, None]
    return mean, torch.einsum("kati,katj->atij", deviation, deviation)


def _against_ellipses(offsets: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
    """Squared Mahalanobis distances, and the root of each determinant: 0 if it has collapsed."""
    factor, failed = torch.linalg.cholesky_ex(shape)
    axes = factor.diagonal(dim1=-2, dim2=-1)
    whitened = torch.linalg.solve_triangular(factor, offsets.movedim(0, -1), upper=False)
    collapsed = (failed > 0) | (axes < _THINNEST).any(-1)
    return whitened.square().sum(-2).movedim(-1, 0), torch.where(collapsed, 0, axes.prod(-1))
