"""A command's options from a TOML file."""

import argparse
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def add_to(command: argparse.ArgumentParser) -> None:
    summary = "options as TOML, such as seed = 3; those given here win"
    command.add_argument("--config", type=Path, metavar="FILE", help=summary)


def as_arguments(command: argparse.ArgumentParser, arguments: list[str]) -> list[str]:
    """The options in the file that `arguments` names, for argparse to check like others."""
    finder = argparse.ArgumentParser(command.prog, add_help=False, allow_abbrev=False)
    add_to(finder)
    if (path := finder.parse_known_args(arguments)[0].config) is None:
        return []
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        return [word for key, value in settings.items() for word in _words(command, key, value)]
    except (OSError, ValueError, RecursionError) as error:
        command.error(f"{path}: {error}")


def _words(command: argparse.ArgumentParser, key: str, value: Any) -> Iterator[str]:
    actions, name = command._option_string_actions, key.replace("_", "-")
    action, negation = actions.get(f"--{name}"), f"--no-{name}"
    if key in ("config", "help"):
        raise ValueError(f"{key} cannot be set in a file")
    if negation in actions or (action and action.nargs == 0):
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false, not {value!r}")
        yield from (flag for flag in [f"--{name}" if value else negation] if flag in actions)
    elif action is None:
        # The model's own options are checked with the model.
        if "--set" not in actions or actions["--set"].dest != "set":
            known = ", ".join(x[2:].replace("-", "_") for x in actions if x.startswith("--"))
            raise ValueError(f"unknown key {key!r}; choose from {known}")
        yield f"--set={key}={json.dumps(value, default=str)}"
    elif key == "set" and isinstance(value, dict):
        yield from (f"--set={own}={json.dumps(x, default=str)}" for own, x in value.items())
    else:
        words = [f"{own}={x}" for own, x in value.items()] if isinstance(value, dict) else value
        yield f"--{name}={','.join(map(str, words)) if isinstance(words, list) else words}"
