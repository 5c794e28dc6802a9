"""Message passing and the graph ODE: the twin of csrc/laws/messages.h and fields/graph.h."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._checks import expect_memory
from pineugode.ops._fallback.integrate import Field
from pineugode.ops._fallback.neighbours import agent_pairs
from pineugode.ops._fallback.scenes import sum_by_receiver

SOFTENING = 1e-4


def ramp(x: Tensor) -> Tensor:
    """A ReLU whose corner is a parabola over [-1/2, 1/2], so that its slope is continuous."""
    slope = (x + 0.5).clamp(0, 1)
    return slope * (x + 0.5 - 0.5 * slope)


def into_frame(vectors: Tensor, heading: Tensor) -> Tensor:
    """Turn [..., 2] vectors into the frames whose first axes lie at the angles `heading` [...]."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], heading.cos(), heading.sin()
    return torch.stack([cos * x + sin * y, cos * y - sin * x], -1)


def messages(
    heading: Tensor, edge: Tensor, sizes: list[int], radius: float
) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """The function from (motion, receiver terms, sender terms) to each agent's inbox."""
    pairs_at = agent_pairs(sizes, radius, heading)

    def inbox(motion: Tensor, receiver: Tensor, sender: Tensor) -> Tensor:
        to, source = pairs_at(motion[:, :2])
        numbers = 4 * to.shape[0] * edge.shape[0]  # The signal and its terms are held at once.
        expect_memory(numbers * edge.element_size(), "the PyTorch fallback's message passing", edge)
        relative = motion.index_select(0, source) - motion.index_select(0, to)
        squared = relative[:, :2].square().sum(1, keepdim=True)
        seen = into_frame(relative.unflatten(1, (2, 2)), heading[to, None]).flatten(1)
        features = torch.cat([seen, (squared + SOFTENING).sqrt()], 1)
        signal = receiver.index_select(0, to) + sender.index_select(0, source) + features @ edge.T
        weight = (1 - squared / radius**2).relu().square()
        total = sum_by_receiver(weight * ramp(signal), to, len(motion))
        return total / (1 + sum_by_receiver(weight, to, len(motion)))

    return inbox


def graph_field(
    heading: Tensor, weights: Sequence[Tensor], sizes: list[int], radius: float
) -> Field:
    receiver, sender, edge, message_bias, hidden, hidden_bias, output, output_bias = weights
    inbox_of = messages(heading, edge, sizes, radius)

    def field(_: float | Tensor, state: Tensor) -> Tensor:
        features = torch.cat([into_frame(state[:, 2:4], heading), state[:, 4:]], 1)
        inbox = inbox_of(state[:, :4], features @ receiver.T + message_bias, features @ sender.T)
        slope = ramp(torch.cat([features, inbox], 1) @ hidden.T + hidden_bias) @ output.T
        slope = slope + output_bias
        return torch.cat([state[:, 2:4], into_frame(slope[:, :2], -heading), slope[:, 2:]], 1)

    return field
