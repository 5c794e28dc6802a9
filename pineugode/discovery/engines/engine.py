"""Choosing an engine, and searching with it."""

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Self

import numpy as np

from pineugode.discovery.engines import offline
from pineugode.discovery.engines.problem import Problem, SearchFailed
from pineugode.discovery.engines.process import Worker
from pineugode.extras import install_line

# Seconds. At its first start, PySR from PyPI downloads Julia and compiles its packages.
START_ALLOWANCE = 1200.0

_REMEDIES = {
    "pysr": f"{install_line('pysr')}, or `make pysr` where Julia's servers are out of reach",
    "operon": f"{install_line('operon')}; it has wheels up to Python 3.14, on x86-64 Linux and "
    "Apple silicon",
}


class Engine:
    """Runs searches one at a time, in a worker process. Get one from `open_engine`."""

    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name = name
        self._start = lambda: Worker(name, command, environment)
        self._searching = threading.Lock()
        self._changing = threading.Lock()  # never held while waiting for a search
        self._closed = False
        self._worker = self._start()

    def search(
        self, problem: Problem, progress: Callable[[float], None] | None = None
    ) -> list[str]:
        """The Pareto front, simplest first, as Python expressions in the problem's own units.

        `progress` is called on this thread with the share done. After SearchFailed, the next
        search starts a new worker.
        """
        with self._searching:
            try:
                return self._search(problem, progress or (lambda share: None))
            except BaseException as error:
                # Also on Ctrl-C: the worker's answer would be taken for that of the next search.
                with self._changing:
                    self._worker.stop()
                if self._closed and isinstance(error, SearchFailed | OSError):
                    raise SearchFailed(f"the {self.name} engine was closed") from None
                raise

    def close(self) -> None:
        """End the worker. A search that is running on another thread raises SearchFailed."""
        with self._changing:
            self._closed = True
            self._worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _search(self, problem: Problem, progress: Callable[[float], None]) -> list[str]:
        worker = self._ready_worker()
        request = {
            "inputs": np.asarray(problem.inputs, np.float64).tolist(),
            "target": np.asarray(problem.target, np.float64).tolist(),
            "names": problem.names,
            "operators": problem.operators,
            "max_size": int(problem.max_size),
            "seed": int(problem.seed),
            "effort": float(problem.effort),
        }
        deadline = time.monotonic() + problem.timeout
        try:
            worker.send(request, deadline)
            while "front" not in (message := worker.receive(deadline)):
                progress(message["progress"])
        except TimeoutError:
            raise SearchFailed(
                f"the {self.name} search passed its timeout of {problem.timeout:g} s"
            ) from None
        return message["front"]

    def _ready_worker(self) -> Worker:
        with self._changing:
            if self._closed:
                raise SearchFailed
            if not self._worker.stop.alive:
                try:
                    self._worker = self._start()
                except OSError as error:
                    raise SearchFailed(f"the {self.name} worker did not start: {error}") from error
        if not self._worker.ready:
            try:
                self._worker.receive(time.monotonic() + START_ALLOWANCE)
            except TimeoutError:
                raise SearchFailed(
                    f"the {self.name} worker did not start within {START_ALLOWANCE:g} s"
                ) from None
            self._worker.ready = True
        return self._worker


def open_engine(name: str | None = None) -> Engine:
    """Start "pysr" or "operon", and return at once: the worker warms up in the background.

    The default is PINEUGODE_ENGINE, else PySR where it is set up, else Operon.
    """
    name = name or os.environ.get("PINEUGODE_ENGINE")
    if name and name not in _REMEDIES:
        raise ValueError(f"unknown engine {name!r}; choose from {', '.join(_REMEDIES)}")
    if os.name != "posix":
        raise ValueError("symbolic regression needs Linux or macOS; on Windows, use WSL")
    choices = [name] if name else list(_REMEDIES)
    for choice in choices:
        # Ahead of a PySR from PyPI, which cannot start on the machines that need this one.
        if choice == "pysr" and offline.is_built():
            return Engine(choice, offline.command(), offline.environment())
        if find_spec({"pysr": "pysr", "operon": "pyoperon"}[choice]):
            return Engine(choice, [sys.executable, "-c"], dict(os.environ))
    raise ValueError("; ".join(f"{each} is not set up: {_REMEDIES[each]}" for each in choices))
