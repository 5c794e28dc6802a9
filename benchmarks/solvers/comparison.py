"""A workload's two rows, from one process for each form of each library.

A process of its own gives each a true first call, its own threads, flags and memory, and lets it
run out of memory without ending the run.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from solvers import trial
from solvers.agreement import DisagreementError
from solvers.ceilings import share_of_ceiling
from solvers.forms import OURS, REFERENCE_ONLY, forms
from solvers.workloads import Workload

Row = dict[str, Any]


def keep_caches_in(folder: Path) -> None:
    """Call it before any trial."""
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "WARP_CACHE_PATH", "CUDA_CACHE_PATH")
    # Inductor keeps its precompiled headers in the temporary folder, whatever it is told.
    for name in (*names, "TMPDIR"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        os.environ[name] = str((folder / name).resolve())
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)


def isolated(device: str, function: Callable[..., Any], *arguments: Any) -> Any:
    # A fork server spares the imports, but CUDA does not survive a fork.
    can_fork = device == "cpu" and "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    if can_fork:
        context.set_forkserver_preload(["torchdiffeq", "torch._dynamo", "pandas", "jax"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def compare(
    workload: Workload,
    peers: Sequence[str],
    device: str,
    ceilings: dict[str, float],
    folder: Path,
    seconds: float,
) -> Iterator[Row]:
    torch.save(workload, folder / trial.WORKLOAD)
    for gradients in (False, True):
        best, skipped, wrong = {}, {}, {}
        for library in (OURS, *peers):
            results = []
            for form in forms(library, workload, device, gradients):
                label = f"{library} ({form})" if form.options else library
                try:
                    results.append(
                        isolated(device, trial.trial, folder, form, device, gradients, seconds)
                    )
                except DisagreementError as error:
                    wrong[label] = str(error)
                except Exception as error:
                    if library == OURS:
                        raise
                    skipped[label] = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            if results:
                best[library] = min(results, key=lambda result: result["ms"])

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
