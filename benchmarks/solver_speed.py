"""Time each fused rollout beside torchdiffeq, torch.compile and JAX, after checking they agree."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from solvers.peers import PEERS, Problem, Runner, torch_runner, why_missing
from solvers.workloads import WORKLOADS, Array, Workload
from torch import Tensor

from pineugode import ops

SECONDS_PER_TIMING = 1.0


def median_ms(call: Callable[[], object], device: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    time.sleep(0.2)  # Lets the previous library's threads stop spinning.
    once()
    repeats = min(2000, max(5, int(SECONDS_PER_TIMING / once())))
    return 1e3 * statistics.median(once() for _ in range(repeats))


def timings(runners: Sequence[Runner], device: str) -> tuple[float, float]:
    """The best forward time, and the best time for forward plus gradients."""
    return (
        min(median_ms(runner.forward, device) for runner in runners),
        min(median_ms(runner.gradients, device) for runner in runners),
    )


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

    peer_ms = {}
    for peer in peers:
        runners = list(PEERS[peer](workload, problem))
        for runner in runners:
            check(peer, runner)
        peer_ms[peer] = timings(runners, device)
    return [
        {
            "workload": workload.name,
            "size": workload.size,
            "device": device,
            "gradients": bool(k),
            "ms": round(ms, 4),
            "peers_ms": {peer: round(times[k], 4) for peer, times in peer_ms.items()},
        }
        for k, ms in enumerate(timings([ours], device))
    ]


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
