"""The worker's loop. An error ends the process, and the owner reports the traceback."""

import importlib
import json
import math
import socket
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .front import pareto_front, rewrite


def serve(engine: str, descriptor: int) -> None:
    with socket.socket(fileno=descriptor) as channel, channel.makefile("rb") as requests:
        channel.set_inheritable(False)

        def send(**message: Any) -> None:
            channel.sendall(json.dumps(message).encode() + b"\n")

        backend = importlib.import_module(f".{engine}_search", __package__)
        backend.warm_up()
        send(ready=True)
        for line in requests:
            send(front=_search(backend, lambda share: send(progress=share), **json.loads(line)))


def _search(
    backend: ModuleType,
    progress: Callable[[float], None],
    *,
    inputs: list[list[float]],
    target: list[float],
    names: Sequence[str],
    operators: str,
    max_size: int,
    seed: int,
    effort: float,
) -> list[str]:
    x, y = np.array(inputs), np.array(target)
    progress(0.0)
    if np.ptp(y) == 0:  # Operon's measure of fit is undefined for this
        progress(1.0)
        return [repr(target[0])]

    # Neither engine calls back, so a search is cut into rounds that each resume the one before.
    rounds = math.ceil(effort * backend.ROUNDS)
    iterations = math.ceil(effort * backend.ITERATIONS / rounds)
    seeds = np.random.default_rng(seed).integers(2**31, size=rounds).tolist()
    x_scales, y_scale = [_scale(column) for column in x.T], _scale(y)
    found: list[tuple[int, str]] = []
    search = backend.search(x / x_scales, y / y_scale, operators, max_size, iterations, seeds)
    for done, candidates in enumerate(search, 1):
        found += candidates
        progress(done / rounds)

    variables = {f"x{k}": pair for k, pair in enumerate(zip(names, x_scales, strict=True))}
    rewritten = ((size, rewrite(text, variables, y_scale, operators)) for size, text in found)
    allowed = [(size, text) for size, text in rewritten if text]
    return pareto_front(allowed, dict(zip(names, x.T, strict=True)), y)


def _scale(values: np.ndarray) -> float:
    """Both engines draw their constants near 1. A power of two divides without rounding."""
    typical = np.abs(values).mean()
    return 2.0 ** round(math.log2(typical)) if typical > 1e-300 else 1.0
