"""Each command's function, and how its result is put into words."""

import pkgutil
from collections.abc import Callable
from typing import Any

Result = dict[str, Any]


def _later(name: str) -> Callable[..., Any]:
    """Imports when it is called, so that a command waits only for its own libraries."""
    return lambda *given, **named: pkgutil.resolve_name(f"pineugode.{name}")(*given, **named)


_HOMES = {
    "demo": ("cli.demo:demo", "cli.text:of_demo"),
    "inspect": ("cli.inspect:inspect", "cli.inspect:of_inspection"),
    "predict": ("cli.predict:predict", "cli.predict:of_prediction"),
    "plot": ("cli.plot:plot", "cli.text:of_file"),
    "report": ("cli.report:report", "cli.text:of_file"),
    "data": ("cli.data:data", "cli.data:of_data"),
    "train": ("training:train", "cli.text:of_training"),
    "evaluate": ("cli.evaluate:evaluate", "cli.text:of_evaluation"),
    "calibrate": ("cli.calibrate:calibrate", "cli.laws_text:of_calibration"),
    "discover": ("cli.discover:discover", "cli.laws_text:of_discovery"),
    "simulate": ("cli.simulate:simulate", "cli.simulate_text:of_simulation"),
}
COMMANDS: dict[str, tuple[Callable[..., Result], Callable[[Result], str]]] = {
    name: (_later(run), _later(describe)) for name, (run, describe) in _HOMES.items()
}
