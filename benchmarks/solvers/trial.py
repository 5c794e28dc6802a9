"""One form on one workload: its first call, its check, its time and its memory."""

import importlib
import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pineugode import ops
from solvers.agreement import check_gradients, check_path
from solvers.forms import Form
from solvers.peers import ours
from solvers.peers.runner import Runner, Task
from solvers.timing import samples_ms, watch_memory
from solvers.workloads import Workload

# Files in the trial's folder.
WORKLOAD, PATH, GRADIENTS = "workload.pt", "path.pt", "gradients.pt"
_runner: Runner  # A process holds one trial.


def without_tf32() -> None:
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    torch.set_float32_matmul_precision("highest")


def cotangent_like(path: Tensor) -> Tensor:
    return torch.randn(path.shape, generator=torch.Generator().manual_seed(0)).to(path.device)


def on_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [x.detach().cpu() for x in tensors]


def check(task: Task, runner: Runner, found: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    def without(is_left_out: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        masked = task.cotangent * ~is_left_out.to(task.device)[:, None]
        runner.set_cotangent(masked)
        theirs = on_host(runner.to_ours(runner.call()))
        runner.set_cotangent(task.cotangent)
        return theirs, on_host(ours.runner(task._replace(cotangent=masked)).call())

    if task.cotangent is None:
        check_path(task.workload, found[0], expected[0])
    else:
        check_gradients(task.workload, found, expected, without)


def runner_of(form: Form) -> Any:
    module, function = form.function.split(".")
    return getattr(importlib.import_module(f"solvers.peers.{module}"), function)


def set_up(folder: Path, workload: Workload, device: str) -> None:
    """Writes the workload and our answers, for the trials to read."""
    torch.save(workload, folder / WORKLOAD)
    task = Task(workload.on(device), None, None)
    forward = ours.runner(task).call
    (route,) = ops.explain(forward)
    if route.backend != device:
        raise RuntimeError(f"{route.op} does not run fused: {route.reason}")
    path = forward()
    torch.save(on_host([path]), folder / PATH)
    gradients = ours.runner(task._replace(cotangent=cotangent_like(path))).call()
    torch.save(on_host(gradients), folder / GRADIENTS)


def prepare(folder: Path, form: Form, device: str, gradients: bool) -> float:
    """Leaves a checked runner for `measure`, and gives the ms of its first call."""
    global _runner
    without_tf32()
    make, answer = runner_of(form), folder / (GRADIENTS if gradients else PATH)
    workload = torch.load(folder / WORKLOAD, weights_only=False).on(device)
    path = torch.load(folder / PATH)[0].to(device)
    task = Task(workload, cotangent_like(path) if gradients else None, path)

    start = time.perf_counter()
    _runner = make(task, **form.options)
    result = _runner.call()
    first_ms = 1e3 * (time.perf_counter() - start)
    if _runner.to_ours:
        check(task, _runner, on_host(_runner.to_ours(result)), torch.load(answer))
    del result
    torch.cuda.empty_cache()  # Other trials may share the GPU.
    return round(first_ms, 1)


def measure(device: str, seconds: float) -> dict[str, Any]:
    if device == "cuda":
        _runner.call()  # It takes its memory back, and the GPU wakes.
    memory = _runner.memory or watch_memory(device)
    samples = samples_ms(_runner.call, seconds, least=3)
    peak = memory() if _runner.to_ours else None
    torch.cuda.empty_cache()
    return {
        "ms": round(_runner.scale * statistics.median(samples), 4),
        "samples": len(samples),
        "peak_mb": None if peak is None else round(peak / 1e6, 1),
    }
