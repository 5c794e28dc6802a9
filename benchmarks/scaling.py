"""Time and memory as one scene grows at equal density, and as a rollout gets longer."""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from solvers.timing import samples_ms, watch_memory
from solvers.workloads import WORKLOADS, Workload

ROUNDS, STRAYS = 3, 5
# The agents of the scenes that are timed, and of those that are also timed with gradients.
SERIES = {
    "large-crowd": ([10_000, 100_000, 1_000_000], [10_000, 100_000]),
    "graph": ([1_000, 10_000, 100_000, 1_000_000], [1_000, 10_000, 100_000]),
}
Row = dict[str, Any]


def with_strays(name: str, agents: int, device: str) -> Workload:
    """One scene, a few of whose agents lie kilometres away."""
    workload = WORKLOADS[name](f"1x{agents}" if name == "graph" else str(agents))
    away = 5000 * torch.randn(STRAYS, 2, generator=torch.Generator().manual_seed(0))
    workload.inputs["state"][:STRAYS, :2] += away
    return workload.on(device)


def call_of(workload: Workload, gradients: bool) -> tuple[Callable[[], object], int]:
    """The call, and the bytes of its output."""
    rollout, inputs = workload.our_call(), list(workload.tensors.values())
    state = inputs[0]
    cotangent = state.new_empty(workload.outputs, *state.shape).normal_() if gradients else None

    def call() -> None:
        with torch.set_grad_enabled(gradients):
            path = rollout()
        if gradients:
            torch.autograd.grad(path, inputs, cotangent)
        if state.is_cuda:
            torch.cuda.synchronize()

    return call, workload.outputs * state.nbytes


def megabytes_beyond(call: Callable[[], object], output_bytes: int, device: str) -> float | None:
    peak = watch_memory(device)
    call()
    return None if (used := peak()) is None else round((used - output_bytes) / 1e6, 1)


def growing_scenes(name: str, most: int, device: str) -> Iterator[Row]:
    counts = [[agents for agents in series if agents <= most] for series in SERIES[name]]
    workloads = {agents: with_strays(name, agents, device) for agents in counts[0]}
    for gradients, series in zip((False, True), counts, strict=True):
        calls = [call_of(workloads[agents], gradients) for agents in series]
        for call, _ in calls[:1]:
            call()  # so that code and threads do not count as its memory
        memory = [megabytes_beyond(*call, device) for call in calls]
        # In turns, so that a busy spell on the machine slows all sizes alike.
        rounds = [
            [statistics.median(samples_ms(call, 1.0)) for call, _ in calls] for _ in range(ROUNDS)
        ]
        for agents, times, mb in zip(series, zip(*rounds, strict=True), memory, strict=True):
            row = {"workload": name, "agents": agents, "steps": workloads[agents].steps}
            yield {
                **row,
                "gradients": gradients,
                "ms": round(statistics.median(times), 1),
                "mb": mb,
            }


def growing_rollouts(device: str) -> Iterator[Row]:
    """Only the last state is asked for, so the backward pass has no outputs to replay from."""
    crowd = with_strays("large-crowd", 10_000, device)
    for steps in (100, 1_000, 10_000):
        solver = replace(crowd.solver, step=10 / steps)
        call, output_bytes = call_of(
            replace(crowd, solver=solver, steps=steps, steps_per_output=steps), gradients=True
        )
        mb, ms = megabytes_beyond(call, output_bytes, device), samples_ms(call, 1.0)
        row = {"workload": "long-rollout", "agents": 10_000, "steps": steps, "gradients": True}
        yield {**row, "ms": round(statistics.median(ms), 1), "mb": mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, default=1_000_000, help="agents (default: a million)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    args = parser.parse_args()

    line = "{:14}{:>10}{:>8}{:>11}{:>12}{:>24}".format
    print(line("", "agents", "steps", "gradients", "ms", "MB beyond the output"))
    rows = []
    series = [growing_scenes(name, args.most, args.device) for name in SERIES]
    for each in (*series, growing_rollouts(args.device)):
        for row in each:
            print(line(*map(str, row.values())), flush=True)
            rows.append({**row, "device": args.device})
    if args.json:
        args.json.write_text(json.dumps({"rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
