"""Time each fused rollout beside torchdiffeq, torch.compile and JAX, after checking they agree."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from solvers.peers import PEERS, Problem, Runner, torch_runner, why_missing
from solvers.workloads import WORKLOADS, Array, Workload
from torch import Tensor

from pineugode import ops

ROUNDS, SECONDS_PER_ROUND = 5, 0.2


def sample_ms(call: Callable[[], object], device: str) -> list[float]:
    def once() -> float:
        start = time.perf_counter()
        call()
        if device == "cuda":
            torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    time.sleep(0.05)  # Lets the previous library's threads stop spinning.
    once()
    samples, end = [], time.perf_counter() + SECONDS_PER_ROUND
    while time.perf_counter() < end:
        samples.append(once())
    return samples


def medians_ms(calls: Sequence[Callable[[], object]], device: str) -> list[float]:
    """The calls take turns, so that a busy spell on the machine slows them all alike."""
    rounds = [[sample_ms(call, device) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(chain(*samples)) for samples in zip(*rounds, strict=True)]


def fastest_ms(runners: dict[str, list[Runner]], gradients: bool, device: str) -> dict[str, float]:
    """For each library, the time of its fastest form."""
    forms = [(name, runner) for name, own in runners.items() for runner in own]
    calls = [runner.gradients if gradients else runner.forward for _, runner in forms]
    times = list(zip(forms, medians_ms(calls, device), strict=True))
    return {name: round(min(ms for (own, _), ms in times if own == name), 4) for name in runners}


def to_torch(array: Array, device: str) -> Tensor:
    return array if isinstance(array, Tensor) else torch.tensor(np.asarray(array), device=device)


def measure(workload: Workload, peers: list[str], device: str) -> list[dict[str, Any]]:
    inputs = [x.to(device).requires_grad_() for x in workload.inputs]
    (route,) = ops.explain(workload.ours, *inputs)
    if route.backend != device:
        sys.exit(f"{route.op} does not run fused: {route.reason}")
    cotangent = torch.randn_like(workload.ours(*inputs))
    ours = torch_runner(lambda: [workload.ours(*inputs)], inputs, [cotangent])
    expected = [*ours.forward(), *ours.gradients()]

    def leaf(x: Tensor) -> Tensor:
        return x.detach().contiguous().requires_grad_()

    views = Problem(*workload.to_peer(*inputs), cotangent=())
    path = [x.new_zeros(len(workload.times), *x.shape).requires_grad_() for x in views.state]
    problem = Problem(
        tuple(map(leaf, views.state)),
        None if views.leader is None else leaf(views.leader),
        tuple(map(leaf, views.parameters)),
        [x.contiguous() for x in torch.autograd.grad(workload.from_peer(path), path, cotangent)],
    )

    def check(peer: str, runner: Runner) -> None:
        result = workload.from_peer([to_torch(x, device) for x in runner.forward()])
        grads = [to_torch(x, device) for x in runner.gradients()]
        found = [result, *torch.autograd.grad(views.inputs, inputs, grads, retain_graph=True)]
        error = max(float((a - b).norm() / b.norm()) for a, b in zip(found, expected, strict=True))
        if not error < runner.tolerance:
            sys.exit(f"{peer} differs from us by {error:.1e} on {workload.name}")

    runners = {peer: list(PEERS[peer](workload, problem)) for peer in peers}
    for peer, forms in runners.items():
        for runner in forms:
            check(peer, runner)
    rows = []
    for gradients in (False, True):
        times = fastest_ms({"ours": [ours], **runners}, gradients, device)
        row = {"workload": workload.name, "size": workload.size, "device": device}
        rows.append({**row, "gradients": gradients, "ms": times.pop("ours"), "peers_ms": times})
    return rows


def print_row(row: dict[str, Any]) -> None:
    peers = row["peers_ms"].values()
    lead = f"{min(peers) / row['ms']:9.1f}x" if peers else ""
    times = "".join(f"{ms:15.3f}" for ms in (row["ms"], *peers))
    what = "gradients" if row["gradients"] else "forward"
    print(f"{row['workload']:16}{row['size']:18}{what:10}{times}{lead}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--batch", type=int, default=32, help="scenes or platoons (default: 32)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    args = parser.parse_args()

    peers = []
    for peer in args.peers:
        if reason := why_missing(peer, args.device):
            print(f"Skipping {peer}: {reason}")
        else:
            peers.append(peer)
    print(
        f"Median ms on {args.device}, torch {torch.__version__}, {torch.get_num_threads()} threads"
    )
    print(" " * 44 + "".join(f"{name:>15}" for name in ("pineugode", *peers)) + f"{'lead':>10}")
    rows = []
    for name in args.workloads:
        torch.manual_seed(0)
        for row in measure(WORKLOADS[name](args.batch), peers, args.device):
            print_row(row)
            rows.append(row)
    if args.json:
        args.json.write_text(json.dumps({"rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
