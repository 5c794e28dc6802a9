"""The crowd network's tensors have the agents last, and lists of vectors are [count, 2, ...].

Torch's loops vectorise along the last axis only, and are many times slower if that is short.
"""

import torch
from torch import Tensor, nn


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
