"""Time the trainer's steps, fused and with the same model's rollouts on torchdiffeq."""

import argparse
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torchdiffeq
from torch import Tensor
from torchdiffeq._impl import fixed_grid, rk_common

from pineugode import ops
from pineugode.data import open_dataset
from pineugode.ops import _native
from pineugode.ops._fallback.integrate import Field, integrate
from pineugode.ops._solver import Times, checked_times, steps_before
from pineugode.training import default_settings
from pineugode.training.forms import form_of
from pineugode.training.stepping import Stepper

DATASETS = ("eth-ucy/zara1", "social-force", "ngsim-i80", "idm")
# A multiple of every default `physics_every`, so that each round takes its share of that loss.
STEPS_PER_ROUND = 4
# Relative. Where two walkers could pass on either side, rounding shows in the gradient.
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-2

Route = Callable[[], AbstractContextManager[object]]


def by_odeint(
    field: Field, state: Tensor, times: Times, solver: ops.Solver, _: object, floor: Any = None
) -> Tensor:
    """Stands in for the fallback's `integrate`, and takes the same steps."""
    ends = checked_times(times)
    grid, rows = [0.0], []
    for end, steps in zip(ends, steps_before(ends, solver.step), strict=True):
        start = grid[-1]
        grid += [start + (end - start) * (step + 1) / steps for step in range(steps)]
        rows.append(len(grid) - 1)
    # odeint cannot floor a speed after a step. Under Euler's method, limiting the braking is equal.
    rate, least = state.new_zeros(state.shape[1]), state.new_full(state.shape[1:], -math.inf)
    rate[1], least[1] = -1 / solver.step, 0

    def slope(time: Tensor, now: Tensor) -> Tensor:
        free = field(float(time), now)
        return free.clamp(min=torch.addcmul(least, rate, now)) if floor else free

    points = torch.tensor(grid, dtype=torch.float64, device=state.device)
    path = torchdiffeq.odeint(slope, state, points, method=solver.method)
    return path[rows[0] :: rows[1] - rows[0]]


@contextmanager
def on_torchdiffeq() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, PINEUGODE_BACKEND="torch"))
        # Its classical rule in place of its 3/8 rule, which costs the same but errs differently.
        classical = rk_common.rk4_step_func
        stack.enter_context(mock.patch.object(fixed_grid, "rk4_alt_step_func", classical))
        for name, module in list(sys.modules.items()):
            if name.startswith("pineugode.ops.") and vars(module).get("integrate") is integrate:
                stack.enter_context(mock.patch.object(module, "integrate", by_odeint))
        yield


def now(device: str) -> float:
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def disagreement(stepper: Stepper) -> tuple[float, float]:
    """How far both routes' losses and gradients are apart, on a step with the physics loss."""

    def on(route: Route) -> tuple[Tensor, Tensor]:
        torch.manual_seed(0)
        with route():
            loss, _ = stepper.loss(stepper.settings.steps)
        grads = torch.autograd.grad(loss, list(stepper.model.parameters()), materialize_grads=True)
        return loss.detach(), torch.cat([grad.flatten() for grad in grads])

    ours = on(nullcontext)
    with mock.patch.object(torchdiffeq, "odeint", wraps=torchdiffeq.odeint) as odeint:
        theirs = on(on_torchdiffeq)
    odeint.assert_called()
    loss, gradient = (float((a - b).norm() / b.norm()) for a, b in zip(ours, theirs, strict=True))
    return loss, gradient


def step_ms(stepper: Stepper, route: Route, first: int) -> float:
    """The mean over a round, whose draws depend only on its `first` step."""
    torch.manual_seed(first)
    with route():
        start = now(stepper.settings.device)
        for step in range(first, first + STEPS_PER_ROUND):
            if stepper.take(step) is None:
                raise FloatingPointError(f"step {step} was skipped")
        return 1e3 * (now(stepper.settings.device) - start) / STEPS_PER_ROUND


def kernel_ms(stepper: Stepper, first: int) -> float:
    """What a step of that round spends in the kernels."""
    launch, device, seconds = _native.launch, stepper.settings.device, []

    def timed(*args: Any, **kwargs: Any) -> Any:
        start = now(device)
        result = launch(*args, **kwargs)
        seconds.append(now(device) - start)
        return result

    step_ms(stepper, lambda: mock.patch.object(_native, "launch", timed), first)
    return 1e3 * sum(seconds) / STEPS_PER_ROUND


def measure(name: str, device: str, rounds: int) -> dict[str, Any]:
    source = open_dataset(name)
    settings = default_settings(source, device=device)
    torch.manual_seed(0)
    stepper = Stepper(form_of(source).new_model(source), source.windows("train"), settings)
    loss, gradient = disagreement(stepper)
    if not (loss < LOSS_TOLERANCE and gradient < GRADIENT_TOLERANCE):
        raise SystemExit(f"{name}: the losses differ by {loss:.1e}, the gradients {gradient:.1e}")
    # From the middle of a run, where the physics loss has its weight. The first round warms up.
    firsts = [settings.steps // 2 + STEPS_PER_ROUND * k for k in range(rounds + 1)]
    times = [
        (
            step_ms(stepper, nullcontext, k),
            step_ms(stepper, on_torchdiffeq, k),
            kernel_ms(stepper, k),
        )
        for k in firsts
    ]
    ours, theirs, kernels = map(statistics.median, zip(*times[1:], strict=True))
    steps = math.ceil(len(stepper.pool) / settings.batch)
    return {
        "workload": f"{source.kind}-epoch",
        "size": name,
        "device": torch.device(device).type,
        "gradients": True,
        "ms": round(steps * ours, 1),
        "peers_ms": {"torchdiffeq": round(steps * theirs, 1)},
        "kernel_ms": round(steps * kernels, 1),
        "steps": steps,
        "loss_difference": loss,
        "gradient_difference": gradient,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=9, help=f"of {STEPS_PER_ROUND} steps each")
    parser.add_argument("--json", type=Path, metavar="FILE", help="its times are per epoch")
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if torch.device(options.device).type not in ops.backends():
        parser.error(f"there are no kernels for {options.device} here")

    print(f"Median ms a step on {options.device}, with {torch.get_num_threads()} threads")
    print(
        f"{'':16}{'steps/epoch':>12}{'fused':>9}{'in kernels':>12}{'torchdiffeq':>13}{'ratio':>8}"
    )
    rows = []
    for name in options.datasets:
        try:
            row = measure(name, options.device, options.rounds)
        except FileNotFoundError as error:
            print(f"{name:16}skipped: {error}")
            continue
        rows.append(row)
        per_epoch = row["ms"], row["kernel_ms"], row["peers_ms"]["torchdiffeq"]
        ours, kernels, theirs = (ms / row["steps"] for ms in per_epoch)
        times = f"{ours:9.2f}{kernels:12.2f}{theirs:13.1f}{theirs / ours:8.1f}"
        print(f"{name:16}{row['steps']:12}{times}", flush=True)
    if options.json:
        options.json.write_text(json.dumps({"rows": rows}, indent=2) + "\n")


if __name__ == "__main__":
    main()
