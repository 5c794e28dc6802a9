"""The public op, with its checks, packing and neighbour search."""

import torch

from solvers.peers.runner import Runner, Task, waiting


def runner(task: Task) -> Runner:
    rollout, inputs = task.workload.our_call(), list(task.workload.tensors.values())

    def to_ours(result: object) -> object:
        return [result] if task.cotangent is None else result

    if task.cotangent is None:
        return Runner(waiting(torch.no_grad()(rollout), task.device), to_ours)
    return Runner(
        waiting(lambda: torch.autograd.grad(rollout(), inputs, task.cotangent), task.device),
        to_ours,
    )
