"""What each door imports, and what is said when an extra is missing."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

import pineugode
from pineugode import data, extras, prediction
from pineugode.cli import main
from pineugode.ops import _native

HEAVY = {
    "matplotlib",
    "pandas",
    "pooch",
    "scipy",
    "shapely",
    "sympy",
    "torch",
    "torch._dynamo",
    "torchdiffeq",
}
ROBOT = """
stream = pineugode.Stream(walls=[[-5, 1, 5, 1]])
stream.update(0.0, ["ann", "bo"], [[-3, 0.1], [3, 0]])
stream.update(0.4, ["ann"], [[-2.5, 0.1]])
"""


@pytest.fixture(autouse=True)
def tracks(tmp_path):
    (tmp_path / "a.csv").write_text("id,time,x_m,y_m\n1,0,0,0\n1,1,1,0\n")


def heavy_after(*steps):
    """What is loaded after each step, in one new process."""
    show = f"print('loaded', *sorted({HEAVY} & set(sys.modules)))"
    code = "\n".join(["import sys, pineugode, pineugode.cli", *(f"{x}\n{show}" for x in steps)])
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    return [set(line.split()[1:]) for line in lines if line.startswith("loaded")]


def test_a_robot_imports_little():
    names, model, forecasts = heavy_after(
        "pineugode.ops, pineugode.Stream", "pineugode.load('crowd')", ROBOT
    )
    assert names == {"torch"}
    assert model <= {"torch", "sympy"}  # Its law is stored as a formula.
    assert forecasts == model


def test_the_mark_for_dynamo_is_the_one_that_torch_sets():
    marked = torch.compiler.assume_constant_result(lambda: None)
    assert vars(marked)
    assert vars(marked).items() <= vars(_native.cuda_problem).items()


def test_a_command_imports_what_it_runs(tmp_path):
    tracks, out = str(tmp_path / "a.csv"), str(tmp_path / "b.csv")
    commands = ["data", "list"], ["inspect", tracks], ["predict", "crowd", tracks, "--out", out]
    listed, inspected, predicted = heavy_after(
        *(f"assert not pineugode.cli.main({x})" for x in commands)
    )
    assert (listed, inspected) == (set(), {"pandas"})
    assert predicted <= {"pandas", "scipy", "sympy", "torch"}


@pytest.mark.parametrize("package", [pineugode, data, prediction])
def test_every_export_is_there(package):
    assert all(hasattr(package, name) for name in package.__all__)
    assert not hasattr(package, "nothing")


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("plot", "demo --out out"),
        ("plot", "discover idm --out out"),
        ("plot", "simulate idm --out out"),
        ("plot", "report crowd --out out"),
        ("plot", "plot a.csv --out out.png"),
        ("parquet", "predict crowd a.csv --out out.parquet"),
        ("parquet", "inspect b.parquet"),
        ("wkt", "predict crowd a.csv --walls b.wkt --out out.csv"),
    ],
)
def test_a_missing_extra_gives_its_install_line(tmp_path, monkeypatch, capsys, extra, command):
    monkeypatch.chdir(tmp_path)
    Path("b.parquet").write_text("PAR1")
    Path("b.wkt").write_text("LINESTRING (0 1, 1 1)")
    monkeypatch.setitem(extras.MODULES, extra, ("absent",))
    # As in a new process.
    for name in ("plots", f"cli.{command.split()[0]}"):
        monkeypatch.delitem(sys.modules, f"pineugode.{name}", raising=False)
    monkeypatch.delitem(vars(pineugode), "plots", raising=False)
    assert main(command.split()) == 1
    assert f'needs absent: run `pip install ".[{extra}]"`' in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))


def test_the_extras_are_those_of_pyproject():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    offered = project["optional-dependencies"]
    for extra, modules in extras.MODULES.items():
        assert {Requirement(line).name for line in offered[extra]} == set(modules)
    assert Requirement(*offered["all"]).extras == {*extras.MODULES, "operon"}
