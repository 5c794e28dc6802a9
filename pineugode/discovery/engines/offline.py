"""PySR for machines that cannot reach Julia's servers, in a conda-forge environment of its own.

conda-forge's build of this release bundles its Julia packages. Later ones download them.
`make pysr` runs this file as a script, with platformdirs as its only dependency.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

RELEASE = "0.16.8"
_CONDA = (f"pysr={RELEASE}", "julia=1.10.0", "python=3.11", "pip")
# This PySR calls a method that later releases of scikit-learn have dropped.
_PIP = ("scikit-learn==1.5.2", "pandas==2.2.3", "pytz", "tzdata")
# Written last, so that it marks a whole environment. Raise the revision to have it built anew.
_STAMP, _RECIPE = "built", " ".join(("revision 1:", *_CONDA, *_PIP))

_HERE = Path(__file__).resolve().parent
_PACKAGE = "PineugodeSearch"
_WARM_UP = "import sys; sys.path.insert(0, {!r}); from worker.pysr_search import warm_up; warm_up()"


def prefix() -> Path:
    return platformdirs.user_cache_path("pineugode") / f"pysr-{RELEASE}"


def is_built() -> bool:
    stamp = prefix() / _STAMP
    return stamp.is_file() and stamp.read_text() == _RECIPE


def command(*options: str) -> list[str]:
    """Runs the Python code that follows it inside Julia.

    The other way round, conda's static Python keeps Julia from using its precompiled packages.
    """
    code = f'using {_PACKAGE}, PyCall; pybuiltin("exec")(ARGS[1], PyDict())'
    return [str(prefix() / "bin/julia"), "--startup-file=no", "-O3", *options, "-e", code]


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
        "JULIA_LOAD_PATH": f"@:{home}/share/pineugode:@stdlib",
        "JULIA_PROJECT": f"@pysr-{RELEASE}",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_PKG_SERVER": "",
        # SciPy needs a later one than Julia would load.
        "LD_PRELOAD": f"{home}/lib/libstdc++.so.6",
    }


def build() -> None:
    """Build the environment, unless that has been done. Exits with a message if it cannot."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit('The offline PySR needs x86-64 Linux. Elsewhere, run `pip install ".[pysr]"`.')
    import fcntl  # not on Windows, where this module must still import

    prefix().parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{prefix()}.lock").open("w") as lock:
        # A second build waits for the first, whose files it would otherwise delete.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_built():
            _install()
            _compile()
            (prefix() / _STAMP).write_text(_RECIPE)
    print(f"PySR {RELEASE} is ready in {prefix()}")


def _install() -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        sys.exit(
            "The offline PySR needs micromamba, mamba or conda on the PATH. Install one, or run "
            '`pip install ".[pysr]"` if this machine can reach Julia\'s servers.'
        )
    home = prefix()
    shutil.rmtree(home, ignore_errors=True)  # what an interrupted build has left
    channel = "--override-channels", "--channel", "conda-forge"
    _run([installer, "create", "--yes", "--prefix", str(home), *channel, *_CONDA])
    _run([str(home / "bin/python"), "-I", "-m", "pip", "install", "--no-deps", *_PIP])


def _compile() -> None:
    """Record what a search compiles, then have Julia keep that, so that a worker starts sooner."""
    print("Compiling PySR, which takes minutes. Warnings about CHOLMOD do no harm.", flush=True)
    source = prefix() / "share/pineugode" / _PACKAGE / "src"
    source.mkdir(parents=True)
    shutil.copy(_HERE / f"{_PACKAGE}.jl", source)
    (source / "trace.jl").touch()
    search = _WARM_UP.format(str(_HERE))
    _run([*command(f"--trace-compile={source}/recorded.jl"), search], environment())
    (source / "recorded.jl").replace(source / "trace.jl")
    _run([*command(), search], environment())


def _run(arguments: list[str], variables: dict[str, str] | None = None) -> None:
    if subprocess.run(arguments, env=variables, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"{Path(arguments[0]).name} failed, so PySR is not set up. See its output above.")


if __name__ == "__main__":
    build()
