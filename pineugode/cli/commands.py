"""Each command's function, and how its result is put into words."""

from collections.abc import Callable
from typing import Any

from pineugode.cli import laws, laws_text, text, tracks
from pineugode.cli.data import data, of_data
from pineugode.cli.demo import demo
from pineugode.cli.evaluate import evaluate
from pineugode.cli.plot import plot
from pineugode.cli.report import report
from pineugode.cli.simulate import simulate
from pineugode.cli.simulate_text import of_simulation
from pineugode.training import train

Result = dict[str, Any]

COMMANDS: dict[str, tuple[Callable[..., Result], Callable[[Result], str]]] = {
    "demo": (demo, text.of_demo),
    "inspect": (tracks.inspect, tracks.of_inspection),
    "predict": (tracks.predict, tracks.of_prediction),
    "plot": (plot, text.of_file),
    "report": (report, text.of_file),
    "data": (data, of_data),
    "train": (train, text.of_training),
    "evaluate": (evaluate, text.of_evaluation),
    "calibrate": (laws.calibrate, laws_text.of_calibration),
    "discover": (laws.discover, laws_text.of_discovery),
    "simulate": (simulate, of_simulation),
}
