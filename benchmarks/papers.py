"""Runs the experiments of the PI-NeuGODE and SocialMOIF papers, to JSON, tables and figures.

Recordings are read from PINEUGODE_DATA. Finished runs are kept, so the same command goes on where
it was stopped. docs/papers.md has the method.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import torch
from experiments import report, times
from experiments.plan import EXPERIMENTS, Job
from experiments.store import Store
from experiments.training import Runner

BUDGET = 40.0
ROOT = Path(__file__).parents[1]


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    add = options.add_argument
    add("--only", nargs="*", choices=[*EXPERIMENTS, "times"], default=[*EXPERIMENTS, "times"])
    add("--matching", default="", metavar="TEXT", help="only the runs whose names hold this")
    length = options.add_mutually_exclusive_group().add_argument
    length("--budget", type=float, default=BUDGET, metavar="S", help="of one core, for each run")
    length("--full", action="store_true", help="the papers' sizes and budgets: for a GPU, and days")
    add("--device", default="cpu")
    add("--workers", type=int, default=os.cpu_count(), help="processes, of one thread each")
    add("--out", type=Path, default=Path("runs/papers"), help="gets a folder for each budget")
    add("--publish", action="store_true", help="also rewrite the results and figures in docs/")
    return options


def run_all(runner: Runner, jobs: list[Job], workers: int) -> list[str]:
    """The names of those that failed."""
    failed = []
    pool = ProcessPoolExecutor(workers, get_context("spawn"), torch.set_num_threads, (1,))
    try:
        running = {pool.submit(runner.result, job): job.name for job in jobs}
        for count, future in enumerate(as_completed(running), 1):
            if error := future.exception():
                failed.append(running[future])
            outcome = f"failed: {error!r}" if error else "done"
            print(f"{count} of {len(jobs)}: {running[future]} {outcome}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return failed


def main(arguments: list[str] | None = None) -> None:
    given = parser().parse_args(arguments)
    seconds = None if given.full else given.budget
    store = Store(given.out / ("full" if given.full else f"{seconds:g}s"))
    jobs = {job.name: job for name in given.only for job in EXPERIMENTS.get(name, [])}
    wanted = [job for name, job in jobs.items() if given.matching in name]
    failed = run_all(Runner(store, seconds, given.device), wanted, given.workers)
    if "times" in given.only and given.matching in "times":
        store.once("times", lambda: times.measured(given.device))
    report.write(store, seconds)
    if given.publish:
        report.publish(store, ROOT)
    print(f"The tables are in {store.folder / report.TABLES}.")
    if failed:
        raise SystemExit(f"{len(failed)} runs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
