"""`pineugode evaluate`, which can also import the function that it scores."""

import pkgutil
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from pineugode import training


def evaluate(model: str, **options: Any) -> dict[str, Any]:
    is_function = re.fullmatch(r"[\w.]+:[\w.]+", model) and not Path(model).exists()
    with redirect_stdout(sys.stderr):  # What a user's code prints must not spoil the JSON.
        return training.evaluate(_imported(model) if is_function else model, **options)


def _imported(name: str) -> Callable[..., Any]:
    sys.path.insert(0, str(Path.cwd()))  # as `python -m` does
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot import {name}: {error}") from error
    if not callable(function):
        raise ValueError(f"{name} is not a function")
    return function
