"""Exports that are imported on first use, so that nobody waits for another's libraries."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def exports(package: str, homes: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the names that each of its modules gives it."""
    home_of = {name: home for home, names in homes.items() for name in names}

    def attribute(name: str) -> Any:
        if name not in homes and name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{home_of.get(name, name)}")
        return getattr(module, name) if name in home_of else module

    return attribute
