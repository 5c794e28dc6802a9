"""The crowd network's tensors have the agents last, and lists of vectors are [count, 2, ...].

Torch's loops vectorise along the last axis only, and are many times slower if that is short.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# So many agents' hidden layers stay in the cache, however large the crowd.
AGENTS_AT_ONCE = 2048


def in_parts(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """``function(*inputs)``, if that treats each agent by itself."""
    if inputs[0].shape[-1] <= AGENTS_AT_ONCE:
        return function(*inputs)
    parts = zip(*(x.split(AGENTS_AT_ONCE, -1) for x in inputs), strict=True)
    return torch.cat([function(*part) for part in parts], -1)


def linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Apply a layer along the first axis."""
    outputs = torch.addmm(layer.bias[:, None], layer.weight, inputs.flatten(1))
    return outputs.view(layer.out_features, *inputs.shape[1:])


def into_frame(vectors: Tensor, heading: Tensor) -> Tensor:
    """Turn [count, 2, ..., agents] into the frames whose first axes lie at `heading` [agents]."""
    (x, y), cos, sin = vectors.unbind(1), heading.cos(), heading.sin()
    return torch.stack([(cos * x).addcmul(sin, y), (cos * y).addcmul(-sin, x)], 1)


def length(vectors: Tensor) -> Tensor:
    """[count, 1, ...], with a finite gradient at zero."""
    return ((vectors * vectors).sum(1, keepdim=True) + 1e-8).sqrt()
