"""Real searches with both engines."""

import ast
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pineugode.discovery.engines import SearchFailed, open_engine
from tests.discovery.engine_setup import columns, evaluate, need, problem

# Its best fits need what the paper's operators lack.
AWKWARD = "(gap / 300)**4 + (100 * speed)**3 + unused**2 + 5 * tanh(unused)"


@pytest.fixture(scope="module", params=["operon", "pysr"])
def engine(request):
    need(request.param)
    with open_engine(request.param) as engine:
        assert engine.name == request.param
        yield engine


def errors(front, law, values):
    truth = evaluate(law, values)
    return [np.sqrt(np.mean((evaluate(text, values) - truth) ** 2)) / truth.std() for text in front]


def nodes(text, kind):
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kind)]


def powers(text):
    return [node.right.value for node in nodes(text, ast.BinOp) if isinstance(node.op, ast.Pow)]


@pytest.mark.parametrize(
    ("law", "operators"),
    [("3e9 * speed / gap**2", "paper"), ("2e-5 * exp(-gap / 150)", "wide")],
)
def test_a_known_law_is_recovered_in_its_own_units(engine, law, operators):
    # One short search can miss, and which seed does depends on the CPU's rounding.
    fronts = (engine.search(problem(law, operators, seed=seed)) for seed in range(8))
    beyond_the_data = columns(seed=1, stretch=3)
    assert any(np.nanmin(errors(front, law, beyond_the_data)) < 1e-4 for front in fronts)


def test_the_front_starts_with_a_constant_and_improves(engine):
    front = engine.search(problem(AWKWARD, "wide", effort=0.3))
    assert len(front) > 3
    assert not nodes(front[0], ast.Name)
    assert (np.diff(errors(front, AWKWARD, columns())) < 0).all()


def test_the_seed_decides_the_front(engine):
    first, other, again = (
        engine.search(problem(AWKWARD, effort=0.4, seed=seed)) for seed in (1, 2, 1)
    )
    assert first == again != other


def test_only_the_wide_operators_go_beyond_the_paper(engine):
    def within_paper(text):
        names = {node.id for node in nodes(text, ast.Name)}
        return names <= {"sqrt", *columns()} and powers(text) in ([], [2], [3], [4])

    paper = engine.search(problem(AWKWARD))
    assert all(map(within_paper, paper))
    assert any(map(powers, paper))
    assert not all(map(within_paper, engine.search(problem(AWKWARD, "wide"))))


def test_progress_rises_from_nothing_to_all(engine):
    shares = []
    engine.search(problem(effort=0.7), shares.append)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(shares) > 2
    assert (np.diff(shares) > 0).all()


def test_a_constant_target_gives_that_constant(engine):
    assert engine.search(replace(problem(), target=np.full(200, 0.1))) == ["0.1"]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc")
def test_the_worker_never_loads_torch(engine):
    import torch  # noqa: F401

    engine.search(problem(effort=0.1))
    owner, worker = (
        Path(f"/proc/{pid}/maps").read_text() for pid in (os.getpid(), engine._worker.process.pid)
    )
    assert "libtorch" in owner
    assert "libtorch" not in worker
    assert {"operon": "pyoperon", "pysr": "libjulia"}[engine.name] in worker


def test_a_new_worker_gives_the_same_front_after_a_death(engine):
    task = problem(AWKWARD, effort=0.4)
    before = engine.search(task)
    with pytest.raises(SearchFailed, match=r"died \(Killed"):
        engine.search(problem(effort=1000), lambda share: engine._worker.process.kill())
    assert engine.search(task) == before


def test_the_next_search_works_after_a_timeout(engine):
    engine.search(problem(effort=0.1))
    process = engine._worker.process
    with pytest.raises(SearchFailed, match=r"timeout of 0\.2 s"):
        engine.search(problem(effort=1000, timeout=0.2))
    assert process.poll() is not None
    assert len(engine.search(problem(effort=0.1))) > 1
