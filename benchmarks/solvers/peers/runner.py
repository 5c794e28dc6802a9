"""What every library hands to the clock and to the check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from solvers.fields.graph import graph
from solvers.fields.platoon import platoon
from solvers.fields.problem import Problem
from solvers.fields.social_force import social_force
from solvers.workloads import Workload


class Task(NamedTuple):
    workload: Workload
    # None asks for the forward pass alone.
    cotangent: Tensor | None
    # Our result. Peers size their fixed buffers from it, as tightly as hindsight allows.
    path: Tensor | None

    @property
    def device(self) -> torch.device:
        return self.workload.inputs["state"].device


@dataclass
class Runner:
    # Returns when the work is done, on a GPU too.
    call: Callable[[], Any]
    # From the call's result to our path, or to the gradients of `Workload.tensors`. None: it is
    # another model, and cannot be checked.
    to_ours: Callable[[Any], Sequence[Tensor]] | None
    # Bytes, where watching a call would miss them: buffers made ahead, or another GPU allocator.
    memory: Callable[[], int] | None = None
    # Replaces the cotangent of later calls.
    set_cotangent: Callable[[Tensor], None] | None = None
    # Multiplies the time of a call that does only a part of the steps.
    scale: float = 1.0


def problem_of(task: Task, parts: int, **layout: Any) -> Problem:
    if task.workload.name.startswith("graph"):
        return graph(task.workload, parts, task.path, **layout)
    lay_out = social_force if task.workload.name == "social-force" else platoon
    return lay_out(task.workload, parts, **layout)


def converted(task: Task, problem: Problem, results: Sequence[Tensor]) -> Sequence[Tensor]:
    if task.cotangent is None:
        return [problem.to_ours(results)]
    inputs = list(task.workload.tensors.values())
    return torch.autograd.grad(problem.inputs, inputs, results, retain_graph=True)


def waiting(call: Callable[[], Any], device: torch.device) -> Callable[[], Any]:
    def call_and_wait() -> Any:
        result = call()
        torch.cuda.synchronize(device)
        return result

    return call_and_wait if device.type == "cuda" else call
