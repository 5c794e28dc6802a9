"""Checks that an sdist and a wheel hold what they should, and no more. installs.sh runs it."""

import subprocess
import sys
import tarfile
import zipfile
from fnmatch import fnmatch

checkout, sdist, wheel = sys.argv[1:]


def tracked(*paths: str) -> set[str]:
    listing = subprocess.check_output(["git", "-C", checkout, "ls-files", *paths], text=True)
    return set(listing.splitlines())


with tarfile.open(sdist) as archive:
    held = {name.partition("/")[2] for name in archive.getnames()}
wanted = tracked("pineugode", "csrc", ":(glob)*.md", "CITATION.cff", "LICENSE")
wanted |= {"CMakeLists.txt", "PKG-INFO", "pyproject.toml"}
assert held == wanted, sorted(held ^ wanted)

with zipfile.ZipFile(wheel) as package:
    held = {x for x in package.namelist() if ".dist-info/" not in x and not x.endswith("/")}
(kernels,) = (name for name in held if fnmatch(name, "_pineugode_kernels.*.so"))
wanted = tracked("pineugode") | {kernels, "pineugode/py.typed"}
assert held == wanted, sorted(held ^ wanted)
