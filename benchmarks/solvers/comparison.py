"""A workload's two rows, from one process for each form of each library.

A process of its own gives each a true first call, its own threads, flags and memory, and lets it
run out of memory without ending the run.
"""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import torch

from solvers import trial
from solvers.agreement import DisagreementError
from solvers.ceilings import share_of_ceiling
from solvers.forms import OURS, REFERENCE_ONLY, Form, forms
from solvers.workloads import Workload

Row = dict[str, Any]


class Entry(NamedTuple):
    library: str
    form: Form
    gradients: bool


def keep_caches_in(folder: Path) -> None:
    """Call it before any trial."""
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "WARP_CACHE_PATH", "CUDA_CACHE_PATH")
    # Inductor keeps its precompiled headers in the temporary folder, whatever it is told.
    for name in (*names, "TMPDIR"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        os.environ[name] = str((folder / name).resolve())
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)


def own_process(device: str) -> Executor:
    # A fork server spares the imports, but CUDA does not survive a fork.
    can_fork = device == "cpu" and "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    if can_fork:
        context.set_forkserver_preload(["torchdiffeq", "torch._dynamo", "pandas", "jax"])
    return ProcessPoolExecutor(1, context)


def in_turns(
    entries: Sequence[Entry], folder: Path, device: str, seconds: float
) -> Iterator[tuple[Entry, dict[str, Any] | Exception]]:
    """All compile at once. Then each is timed while the others wait."""
    with ExitStack() as stack:
        processes = [stack.enter_context(own_process(device)) for _ in entries]
        firsts = [
            process.submit(trial.prepare, folder, entry.form, device, entry.gradients)
            for process, entry in zip(processes, entries, strict=True)
        ]
        wait(firsts)
        for process, entry, first in zip(processes, entries, firsts, strict=True):
            try:
                result = {"first_ms": first.result(), "form": str(entry.form)}
                yield entry, process.submit(trial.measure, device, seconds).result() | result
            except Exception as error:
                if entry.library == OURS:
                    raise
                yield entry, error


def compare(
    workload: Workload,
    peers: Sequence[str],
    device: str,
    ceilings: dict[str, float],
    folder: Path,
    seconds: float,
    together: int,
) -> Iterator[Row]:
    trial.set_up(folder, workload, device)
    torch.cuda.empty_cache()
    entries = [
        Entry(library, form, gradients)
        for gradients in (False, True)
        for library in (OURS, *peers)
        for form in forms(library, workload, device, gradients)
    ]
    outcomes = [
        outcome
        for group in batched(entries, together)
        for outcome in in_turns(group, folder, device, seconds)
    ]
    for gradients in (False, True):
        best, skipped, wrong = {}, {}, {}
        for (library, form, with_gradients), result in outcomes:
            label = f"{library} ({form})" if form.options else library
            if with_gradients != gradients:
                continue
            if isinstance(result, DisagreementError):
                wrong[label] = str(result)
            elif isinstance(result, Exception):
                skipped[label] = f"{type(result).__name__}: {' '.join(str(result).split())[:200]}"
            elif library not in best or result["ms"] < best[library]["ms"]:
                best[library] = result

        ms, (path,) = best[OURS]["ms"], torch.load(folder / trial.PATH)
        peers_ms = {name: result["ms"] for name, result in best.items() if name != OURS}
        rivals = [theirs for name, theirs in peers_ms.items() if name != REFERENCE_ONLY]
        yield {
            "workload": workload.name,
            "size": workload.size,
            "device": device,
            "gradients": gradients,
            "ms": ms,
            "peers_ms": peers_ms,
            "lead": round(min(rivals) / ms, 2) if rivals else None,
            **share_of_ceiling(workload, path, gradients, ms, ceilings),
            "details": best,
            "skipped": skipped,
            "disagreeing": wrong,
        }
