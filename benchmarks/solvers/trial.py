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

# Files in the trial's folder. Our own trials write the last two, so they come first.
WORKLOAD, PATH, GRADIENTS = "workload.pt", "path.pt", "gradients.pt"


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


def trial(folder: Path, form: Form, device: str, gradients: bool, seconds: float) -> dict[str, Any]:
    without_tf32()
    make, answer = runner_of(form), folder / (GRADIENTS if gradients else PATH)
    workload, is_ours = (
        torch.load(folder / WORKLOAD, weights_only=False).on(device),
        make is ours.runner,
    )
    path = None if is_ours and not gradients else torch.load(folder / PATH)[0].to(device)
    task = Task(workload, cotangent_like(path) if gradients else None, path)

    start = time.perf_counter()
    runner = make(task, **form.options)
    result = runner.call()
    first_ms = 1e3 * (time.perf_counter() - start)
    if is_ours:
        torch.save(on_host(runner.to_ours(result)), answer)
    elif runner.to_ours:
        check(task, runner, on_host(runner.to_ours(result)), torch.load(answer))
    del result

    memory = runner.memory or watch_memory(device)
    samples = samples_ms(runner.call, seconds, least=3)
    peak = memory() if runner.to_ours else None
    if is_ours and not gradients:
        (route,) = ops.explain(runner.call)
        if route.backend != device:
            raise RuntimeError(f"{route.op} does not run fused: {route.reason}")
    return {
        "ms": round(runner.scale * statistics.median(samples), 4),
        "samples": len(samples),
        "first_ms": round(first_ms, 1),
        "peak_mb": None if peak is None else round(peak / 1e6, 1),
        "form": str(form),
    }
