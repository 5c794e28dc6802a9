"""Our settings against the source of PySR's current release, which cannot start offline."""

import ast
import importlib.metadata
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pineugode.discovery.engines import offline
from pineugode.discovery.engines.worker.pysr_search import settings
from tests.discovery.engine_setup import missing

ROOT = Path(__file__).parents[2]
SOURCE = ".tools/pysr-source"


@pytest.fixture(scope="module")
def release():
    for found in importlib.metadata.distributions(name="pysr", path=[str(ROOT / SOURCE)]):
        return found
    missing(f"run `make {SOURCE}`")


@pytest.fixture(scope="module")
def parameters(release):
    """The annotation of each named parameter. Those that only **kwargs takes are deprecated."""
    node = ast.parse(release.locate_file("pysr/sr.py").read_text("utf-8"))
    for name in ("PySRRegressor", "__init__"):
        (node,) = (child for child in node.body if getattr(child, "name", None) == name)
    return {each.arg: each.annotation for each in node.args.args[1:] + node.args.kwonlyargs}


def fits(value, annotation):
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return fits(value, left) or fits(value, right)
        case ast.Subscript(ast.Name("Literal"), choices):
            allowed = ast.literal_eval(choices)
            return value in (allowed if isinstance(allowed, tuple) else [allowed])
        case ast.Subscript(ast.Name(kind)) | ast.Name(kind):
            return type(value).__name__ == kind
    return False


def refused(arguments, parameters):
    return {name for name, value in arguments.items() if not fits(value, parameters.get(name))}


@pytest.mark.parametrize("operators", ["paper", "wide"])
def test_the_current_release_takes_our_settings(release, parameters, operators):
    arguments = {**settings(release.version, operators, 20, 5), "random_state": 0}
    assert not refused(arguments, parameters)
    # It refuses to be deterministic otherwise.
    assert (arguments["deterministic"], arguments["parallelism"]) == (True, "serial")


def test_wrong_settings_are_noticed(parameters):
    old = settings(offline.RELEASE, "paper", 20, 5)
    assert refused(old, parameters) == {"multithreading", "ncyclesperiteration"}
    wrong = {"parallelism": "none", "precision": 128, "maxsize": "20"}
    assert refused(wrong, parameters) == set(wrong)


def test_the_extra_installs_the_current_release(release):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (requirement,) = map(Requirement, project["optional-dependencies"]["pysr"])
    assert release.version in requirement.specifier
