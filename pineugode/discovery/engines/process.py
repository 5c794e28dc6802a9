"""A worker process that exchanges lines of JSON with its owner, and cannot outlive it."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pineugode.discovery.engines.problem import SearchFailed

# A search holds the worker's GIL, so no thread of its own could notice that the owner is gone.
# This process does: its input ends when the owner dies, however that happens.
_GUARD = """
import os, shutil, signal, sys, time
try:
    os.killpg(int(sys.stdin.buffer.read()), signal.SIGKILL)
    time.sleep(0.1)  # for a write that is under way
finally:
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""
# Imported as a package of its own: pineugode may load torch, and is not in PySR's environment.
_SERVE = "import sys; sys.path.insert(0, {!r}); from worker.serve import serve; serve({!r}, {})"
_ONE_THREAD = (
    "JULIA_NUM_GC_THREADS",
    "JULIA_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PYTHON_JULIACALL_THREADS",
)


class Worker:
    """Runs `engine` under `command`, which takes Python code as its last argument."""

    def __init__(self, engine: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.ready = False
        self._unread = b""
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="pineugode-", ignore_cleanup_errors=True)
            )
            self._log = Path(folder) / "log"
            self._socket, theirs = map(stack.enter_context, socket.socketpair())
            # Each has a session of its own, so that a signal to the owner's job spares the guard,
            # and one signal ends the worker with all that it started.
            guard = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _GUARD, folder],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
            )
            stack.callback(guard.kill)
            code = _SERVE.format(str(Path(__file__).parent), engine, theirs.fileno())
            with theirs, self._log.open("wb") as log:
                self.process = subprocess.Popen(
                    [*command, code],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=folder,
                    env={**environment, **dict.fromkeys(_ONE_THREAD, "1"), "TMPDIR": folder},
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            assert guard.stdin
            guard.stdin.write(b"%d" % self.process.pid)
            self.stop = weakref.finalize(
                self, _stop, os.getpid(), self.process, self._socket, stack.pop_all()
            )

    def send(self, message: dict[str, Any], deadline: float) -> None:
        """Raises TimeoutError once `time.monotonic()` passes `deadline`, as does `receive`."""
        self._wait_until(deadline)
        # If the worker is dead, `receive` tells why.
        with contextlib.suppress(ConnectionError):
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self, deadline: float) -> dict[str, Any]:
        while b"\n" not in self._unread:
            self._wait_until(deadline)
            try:
                received = self._socket.recv(1 << 16)
            except ConnectionError:
                received = b""
            if not received:
                raise SearchFailed(self._cause_of_death())
            self._unread += received
        line, self._unread = self._unread.split(b"\n", 1)
        return json.loads(line)

    def _wait_until(self, deadline: float) -> None:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(min(left, 1e6))  # an infinite one is refused

    def _cause_of_death(self) -> str:
        try:
            status = self.process.wait(5)
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        except subprocess.TimeoutExpired:
            how = "it hung up"
        output = self._log.read_text(errors="replace").strip()[-2000:]
        return f"the worker died ({how})" + (f"; its last output was:\n{output}" if output else "")


def _stop(
    owner: int,
    process: subprocess.Popen[bytes],
    channel: socket.socket,
    resources: contextlib.ExitStack,
) -> None:
    if os.getpid() != owner:  # a fork of the owner is exiting
        return
    with resources:
        # Wakes a thread that waits in `receive`, which closing alone would not.
        with contextlib.suppress(OSError):
            channel.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
