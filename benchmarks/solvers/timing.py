"""Clocks, and the peak memory of a call."""

import contextlib
import ctypes
import re
import statistics
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import torch

ROUNDS, SECONDS_PER_ROUND = 5, 0.2
# Slow calls are sampled three times, or as often as starts within this many seconds.
PATIENCE = 3.0


def samples_ms(call: Callable[[], object], seconds: float, least: int = 1) -> list[float]:
    samples, start = [], time.perf_counter()
    while (before := time.perf_counter()) - start < (
        seconds if len(samples) >= least else PATIENCE
    ):
        call()
        samples.append(1e3 * (time.perf_counter() - before))
    return samples


def medians_ms(calls: Sequence[Callable[[], object]], device: str) -> list[float]:
    """The calls take turns, so that a busy spell on the machine slows them all alike."""

    def one_round(call: Callable[[], object]) -> list[float]:
        def finished() -> None:
            call()
            if device == "cuda":
                torch.cuda.synchronize()

        time.sleep(0.05)  # Lets the previous call's threads stop spinning.
        finished()
        return samples_ms(finished, SECONDS_PER_ROUND)

    rounds = [[one_round(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(chain(*samples)) for samples in zip(*rounds, strict=True)]


def watch_memory(device: str) -> Callable[[], int | None]:
    """A function that gives the most bytes in use since now, beyond those in use now."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return lambda: torch.cuda.max_memory_allocated() - before

    def peak_resident() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    with contextlib.suppress(OSError, AttributeError, TypeError):  # Linux with glibc only.
        ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed pages unseen.
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = peak_resident()
        return lambda: max(0, peak_resident() - before)
    return lambda: None
