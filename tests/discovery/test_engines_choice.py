"""Which engine is opened, and how the offline PySR is built."""

import os
import sys
from pathlib import Path

import pytest

from pineugode.discovery.engines import engine, offline, open_engine

# Stands for micromamba, and for the Python and Julia that it installs.
INSTALLER = """#!/bin/sh
echo "${0##*/} $*" >> "$CALLS"
[ "${0##*/}" = "$FAILING" ] && exit 1
case $3 in --trace-compile=*) touch "${3#*=}" ;; esac
[ "$1" = create ] || exit 0
mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && cp "$0" "$4/bin/julia"
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.delenv("PINEUGODE_ENGINE", raising=False)


@pytest.fixture
def set_up(monkeypatch):
    """Pretends that these are there, and has `open_engine` return what it would run."""

    def pretend(*present):
        monkeypatch.setattr(offline, "is_built", lambda: "offline" in present)
        monkeypatch.setattr(engine, "find_spec", lambda name: name in present)
        monkeypatch.setattr(engine, "Engine", lambda name, command, _: (name, Path(command[0])))

    return pretend


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Reads what the build has run."""
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        pytest.skip("the offline PySR needs x86-64 Linux")
    (tmp_path / "micromamba").write_text(INSTALLER)
    (tmp_path / "micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    return lambda: (tmp_path / "calls").read_text().splitlines()


def test_pysr_is_the_default_wherever_it_is_set_up(set_up):
    set_up("pyoperon")
    assert open_engine() == ("operon", Path(sys.executable))
    set_up("pyoperon", "pysr")
    assert open_engine() == ("pysr", Path(sys.executable))
    for present in (["pyoperon", "offline"], ["pyoperon", "pysr", "offline"]):
        set_up(*present)
        assert open_engine() == ("pysr", offline.prefix() / "bin/julia")


def test_a_name_overrides_the_variable_which_overrides_the_default(set_up, monkeypatch):
    set_up("pyoperon", "offline")
    monkeypatch.setenv("PINEUGODE_ENGINE", "operon")
    assert open_engine()[0] == "operon"
    assert open_engine("pysr")[0] == "pysr"


def test_a_chosen_engine_is_never_replaced(set_up):
    set_up("pyoperon")
    with pytest.raises(ValueError, match="make pysr"):
        open_engine("pysr")
    with pytest.raises(ValueError, match="choose from pysr, operon"):
        open_engine("eureqa")


def test_the_environment_is_built_once_from_conda_forge(calls):
    assert not offline.is_built()
    offline.build()
    assert offline.is_built()
    first = calls()
    assert "--override-channels --channel conda-forge " in first[0]
    offline.build()
    assert calls() == first


def test_half_an_environment_is_built_anew(calls, monkeypatch):
    monkeypatch.setenv("FAILING", "julia")
    with pytest.raises(SystemExit, match="julia failed"):
        offline.build()
    assert not offline.is_built()
    (offline.prefix() / "leftover").touch()
    monkeypatch.delenv("FAILING")
    offline.build()
    assert offline.is_built()
    assert not (offline.prefix() / "leftover").exists()


def test_a_missing_installer_is_named(calls, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match="micromamba, mamba or conda"):
        offline.build()
