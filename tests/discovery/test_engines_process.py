"""The worker's life and death, which are the same for both engines."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pineugode.discovery.engines import Engine, SearchFailed, open_engine
from tests.discovery.engine_setup import need, problem

OWNER = """
from pineugode.discovery.engines import open_engine
from tests.discovery.engine_setup import problem
engine = open_engine("operon")
engine.search(problem(effort=1000), lambda _: print(engine._worker.process.pid, flush=True))
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Both the current folder and the temporary one."""
    need("operon")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_a_closed_engine_leaves_nothing(scratch):
    with open_engine("operon") as engine:
        engine.search(problem(effort=0.1))
        assert any(scratch.iterdir())
    assert engine._worker.process.poll() is not None
    assert not any(scratch.iterdir())
    engine.close()
    with pytest.raises(SearchFailed, match="closed"):
        engine.search(problem())


def test_closing_ends_a_search_on_another_thread(scratch):
    searching = threading.Event()
    with ThreadPoolExecutor() as pool, open_engine("operon") as engine:
        search = pool.submit(engine.search, problem(effort=1000), lambda share: searching.set())
        assert searching.wait(120)
        engine.close()
        with pytest.raises(SearchFailed, match="closed"):
            search.result(120)
    assert not any(scratch.iterdir())


def test_an_interrupted_search_does_not_answer_the_next():
    def interrupt(share):
        raise KeyboardInterrupt

    with open_engine("operon") as engine:
        expected = engine.search(problem(effort=0.1))
        with pytest.raises(KeyboardInterrupt):
            engine.search(problem("gap", effort=0.1), interrupt)
        assert engine.search(problem(effort=0.1)) == expected


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="needs Linux")
def test_a_killed_owner_leaves_nothing(scratch):
    environment = {**os.environ, "TMPDIR": str(scratch)}
    root = Path(__file__).parents[2]
    with contextlib.ExitStack() as stack:
        owner = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", OWNER], stdout=subprocess.PIPE, cwd=root, env=environment
            )
        )
        stack.callback(owner.kill)
        worker = os.pidfd_open(int(owner.stdout.readline()))
        stack.callback(os.close, worker)
        assert any(scratch.iterdir())
        # Stopped, it cannot find out for itself that nobody listens.
        signal.pidfd_send_signal(worker, signal.SIGSTOP)
        owner.kill()
        assert select.select([worker], [], [], 60)[0]
    for _ in range(600):
        if not any(scratch.iterdir()):
            return
        time.sleep(0.1)
    pytest.fail("the worker's folder is still there")


def test_the_workers_output_shows_only_in_a_failure(capfd):
    noisy = "import sys; print('chatter', flush=True); sys.exit('last words')"
    with (
        Engine("operon", [sys.executable, "-c", noisy], os.environ) as engine,
        pytest.raises(SearchFailed, match=r"exit status 1.*\nchatter\nlast words"),
    ):
        engine.search(problem())
    assert capfd.readouterr() == ("", "")


def test_opening_does_not_wait_for_a_worker_that_never_starts(monkeypatch):
    monkeypatch.setattr("pineugode.discovery.engines.engine.START_ALLOWANCE", 0.1)
    stuck = [sys.executable, "-c", "import signal; signal.pause()"]
    with (
        Engine("operon", stuck, os.environ) as engine,
        pytest.raises(SearchFailed, match="did not start"),
    ):
        engine.search(problem())
