"""Checks an install without extras, from outside the checkout. tests/installs.sh runs it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import pineugode

(toolchain,) = sys.argv[1:]
assert Path(pineugode.__file__).is_relative_to(sys.prefix), pineugode.__file__
print(f"Python {sys.version.split()[0]}, torch {torch.__version__}, {pineugode.ops.backends()}")
assert ("cpu" in pineugode.ops.backends()) == (toolchain != "none")
if toolchain != "none":
    import _pineugode_kernels

    assert ("cuda" in _pineugode_kernels.targets) == (toolchain == "nvcc")

stream = pineugode.Stream("crowd", samples=20, walls=[[-5, 1, 5, 1]])
stream.observe(0.0, ["ann", "bo"], [[-3, 0.1], [3, 0]])
forecasts = stream.update(0.4, ["ann"], [[-2.5, 0.1]])
assert forecasts.positions.shape == (20, 2, 12, 2)
assert np.isfinite(forecasts.positions).all()

command = [Path(sys.prefix, "bin", "pineugode"), "demo", "--out", "refused"]
refusal = subprocess.run(command, capture_output=True, text=True)
assert 'pip install ".[plot]"' in refusal.stderr, refusal.stderr
assert "Traceback" not in refusal.stderr
assert not Path("refused").exists()
