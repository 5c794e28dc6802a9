"""PySR for machines that cannot reach Julia's servers, in a conda-forge environment of its own.

conda-forge's build of this release bundles its Julia packages. Later ones download them.
"""

import os
import shutil
import subprocess
from pathlib import Path

import platformdirs

RELEASE = "0.16.8"
_CONDA = (f"pysr={RELEASE}", "julia=1.10.0", "python=3.11", "pip")
# This PySR calls a method that later releases of scikit-learn have dropped.
_PIP = ("scikit-learn==1.5.2", "pandas==2.2.3", "pytz", "tzdata")
# Written last, so that it marks a whole environment, and one of this very recipe.
_STAMP, _RECIPE = "built", " ".join(_CONDA + _PIP)


def prefix() -> Path:
    return platformdirs.user_cache_path("pineugode") / f"pysr-{RELEASE}"


def is_built() -> bool:
    stamp = prefix() / _STAMP
    return stamp.is_file() and stamp.read_text() == _RECIPE


def command() -> list[str]:
    """Runs the Python code that follows it inside Julia.

    The other way round, conda's static Python keeps Julia from using its precompiled packages.
    """
    return [*_julia(), 'import PyCall; PyCall.pybuiltin("exec")(ARGS[1], PyCall.PyDict())']


def environment() -> dict[str, str]:
    """What activating the environment would set, and none of the user's own Python or Julia."""
    home = prefix()
    return {
        **{
            key: text for key, text in os.environ.items() if not key.startswith(("JULIA", "PYTHON"))
        },
        "PATH": f"{home}/bin:{os.environ.get('PATH', os.defpath)}",
        "PYTHONNOUSERSITE": "1",
        "JULIA_DEPOT_PATH": f"{home}/share/julia:{home}/share/pysr/depot",
        "JULIA_PROJECT": f"@pysr-{RELEASE}",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_PKG_SERVER": "",
        # SciPy needs a later one than Julia would load.
        "LD_PRELOAD": f"{home}/lib/libstdc++.so.6",
    }


def build() -> None:
    """Build the environment, unless that has been done."""


def _julia() -> list[str]:
    return [str(prefix() / "bin/julia"), "--startup-file=no", "-O3", "-e"]
