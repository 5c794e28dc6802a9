"""What a loss needs where several processes each take a share of a batch's scenes.

A loss returns its share's mean, and the trainer weights that by the share's `fraction`. With these
calls the result is the loss of the whole batch. Without a share they are torch's own.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

import torch
import torch.distributed
from torch import Tensor


class Share(NamedTuple):
    """Masks over the whole batch, on the host. A platoon's leader is one of the agents."""

    scenes: Tensor
    agents: Tensor

    @property
    def fraction(self) -> float:
        return int(self.scenes.sum()) / len(self.scenes)


_taken: ContextVar[tuple[Share, torch.Generator] | None] = ContextVar("share", default=None)


@contextmanager
def taking(share: Share, own_seed: int) -> Iterator[None]:
    """Only `noise` moves the stream that all processes have in common.

    Other draws, such as those of torch's own layers, differ in number between the shares, and so
    get their own.
    """
    common = torch.default_generator.clone_state()
    token = _taken.set((share, common))
    torch.default_generator.manual_seed(own_seed)
    try:
        yield
    finally:
        _taken.reset(token)
        torch.set_rng_state(common.get_state())


def normaliser(own_sum: Tensor) -> Tensor:
    """What to divide weights by, given their sum in this share."""
    if (taken := _taken.get()) is None:
        return own_sum
    return taken[0].fraction * _summed(own_sum)


def whole_mean(own_mean: Tensor) -> Tensor:
    """The value for the whole batch, without a gradient."""
    if (taken := _taken.get()) is None:
        return own_mean.detach()
    return _summed(taken[0].fraction * own_mean)


def noise(
    draw: Callable[..., Tensor],
    *shape: int,
    device: torch.device,
    axis: int = 0,
    of: Literal["agents", "scenes"] = "agents",
) -> Tensor:
    """`torch.rand` or `torch.randn`, such that a row gets the same in whichever share it is."""
    if (taken := _taken.get()) is None:
        return draw(shape, device=device)
    share, common = taken
    is_own = getattr(share, of)
    whole = draw(*shape[:axis], len(is_own), *shape[axis + 1 :], generator=common)
    return whole.index_select(axis, is_own.nonzero()[:, 0]).to(device)


def dropout_mask(
    shape: Sequence[int], rate: float, like: Tensor, of: Literal["agents", "scenes"] = "agents"
) -> Tensor:
    """What to multiply a layer by. On a CPU, torch's own dropout takes three times as long."""
    draws = noise(torch.rand, *shape, device=like.device, of=of)
    return draws.ge_(rate).div_(1 - rate).to(like)


def _summed(value: Tensor) -> Tensor:
    total = value.detach().clone()
    torch.distributed.all_reduce(total)
    return total
