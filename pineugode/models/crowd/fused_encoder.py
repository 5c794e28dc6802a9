"""The encoder as the two kernels of csrc/encoder, for calls that need no gradient.

In PyTorch it is hundreds of small operations, whose overhead would be most of a forecast's time.
"""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pineugode.ops._checks import in_chunks
from pineugode.ops._direct import fill, runs_directly

TILE_AGENTS, MOST_BLOCKS = 32, 3
_LAYERS = (nn.Linear, nn.LayerNorm)
_BEFORE_UNITS = 18  # the columns of `Past` in csrc/encoder/pasts.h


class Weights(NamedTuple):
    """Each layer's weight and then its bias, in the kernels' order."""

    pasts: list[nn.Parameter]
    attention: list[nn.Parameter]

    @staticmethod
    def of(*halves: list[nn.Module]) -> "Weights":
        """Other layers, and weights with a tangent, are left out, so that `can_run` misses them."""
        known: list[Any] = [[x for x in half if type(x) in _LAYERS] for half in halves]
        pairs = ([x for layer in half for x in (layer.weight, layer.bias)] for half in known)
        return Weights(*([x for x in half if type(x) is nn.Parameter] for half in pairs))

    def shapes(self) -> list[torch.Size]:
        return [weight.shape for weight in itertools.chain(*self)]

    @property
    def blocks(self) -> int:
        return (len(self.attention) - 10) // 6


class Encoded(NamedTuple):
    """As in `Code`, but in the network's unit of length."""

    features: Tensor
    heading: Tensor
    velocity: Tensor
    pace: Tensor
    has_moved: Tensor
    affinity: Tensor


def can_run(history: Tensor, weights: Weights, shapes: list[torch.Size]) -> bool:
    """The kernels trust the sizes of the layers, so these must still have their first `shapes`."""
    kind, obstacle = (history.dtype, history.device), None
    if weights.blocks > MOST_BLOCKS:
        obstacle = f"the encoder has more than {MOST_BLOCKS} blocks"
    elif weights.shapes() != shapes or not all(
        (x.dtype, x.device) == kind and x.is_contiguous() for x in itertools.chain(*weights)
    ):
        obstacle = "a layer of the encoder has been replaced"
    return runs_directly("crowd_encoder", history, obstacle)


def encode(
    weights: Weights,
    history: Tensor,
    seen: Tensor,
    others: Tensor,
    past_settings: list[float],
    reach: float,
) -> Encoded:
    """From a filled [agents, steps, 2], [agents, steps], and [agents, neighbours + 1]."""
    agents, neighbours = others.shape[0], others.shape[1] - 1
    width, ends = weights.pasts[1].shape[0], weights.pasts[3].shape[0]
    tiles = in_chunks(agents, TILE_AGENTS)
    pasts = history.new_empty(agents, _BEFORE_UNITS + ends + width)
    inputs = [history.contiguous(), seen.to(history).contiguous(), *weights.pasts]
    fill(pasts, "crowd_pasts", inputs, past_settings, tiles, 1)
    rows = history.new_empty(agents, width + neighbours)
    inputs = [pasts, others.contiguous(), *weights.attention]
    fill(rows, "crowd_attention", inputs, [reach, weights.blocks], tiles, 1)
    x, y, _, _, pace, has_moved = (own := pasts[:, :6].T).unbind()
    features, affinity = rows.split_with_sizes([width, neighbours], 1)
    return Encoded(features, torch.atan2(y, x), own[2:4], pace, has_moved.bool(), affinity.T)
