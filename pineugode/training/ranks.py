"""The processes that train together under torchrun. The first is the only one that writes."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

# The others wait while the writer searches. A process that has died is noticed at once.
_LONGEST_WAIT = timedelta(days=1)


class Ranks(NamedTuple):
    """Every process must make the same calls, in the same order."""

    own: int = 0
    size: int = 1

    @property
    def is_writer(self) -> bool:
        return self.own == 0

    def by_writer[T](self, work: Callable[[], T]) -> T:
        """Only the writer works. All get its result or its exception, and its generator's state."""
        if self.size == 1:
            return work()
        message: list[Any] = [None] * 3
        if self.is_writer:
            try:
                message[0] = work()
            except (Exception, KeyboardInterrupt) as error:
                message[1] = error
            message[2] = torch.get_rng_state()
        dist.broadcast_object_list(message, 0, _hosts(), torch.device("cpu"))
        result, failure, generator = message
        if failure:
            raise failure
        torch.set_rng_state(generator)
        return result

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            values = values / self.size
            dist.all_reduce(values)
        return values

    def largest(self, number: int) -> int:
        if self.size == 1:
            return number
        held = torch.tensor(number)
        dist.all_reduce(held, dist.ReduceOp.MAX, _hosts())
        return int(held)


ALONE = Ranks()


def launched() -> Ranks:
    """What a launcher such as torchrun has told this process."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    return Ranks(int(os.environ.get("RANK", 0)), size) if size > 1 else ALONE


def joined(device: str) -> Ranks:
    """Meet the other processes, if a launcher has started any. Each takes its own GPU."""
    ranks = launched()
    if ranks.size > 1 and not dist.is_initialized():
        if device.startswith("cuda:"):
            raise ValueError(f"each process takes its own GPU; give the device cuda, not {device}")
        if device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return ranks


@cache
def _hosts() -> Any:
    """For all that is no gradient, so that no GPU waits in NCCL."""
    return dist.new_group(backend="gloo", timeout=_LONGEST_WAIT)
