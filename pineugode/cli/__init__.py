"""The pineugode command."""

import json
import signal
import sys
from collections.abc import Sequence
from typing import Any

from pineugode.cli.arguments import parsed


def main(argv: Sequence[str] | None = None) -> int:
    options = parsed(sys.argv[1:] if argv is None else list(argv))
    name, as_json = options.pop("command"), options.pop("json")

    from pineugode.cli.commands import COMMANDS  # Here, so that --help does not wait for torch.

    (run, describe), is_silent = COMMANDS[name], False
    if name in ("train", "discover"):
        from pineugode import training
        from pineugode.training.ranks import launched

        # Under torchrun, the other processes only train: the first draws and prints.
        if is_silent := not launched().is_writer:
            run = getattr(training, name)
    try:
        result = run(**options)
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"pineugode {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        if not is_silent:
            print(f"pineugode {name}: interrupted.", *_way_on(stop, name, options), file=sys.stderr)
        return 128 + getattr(stop, "number", signal.SIGINT)
    if not is_silent:
        print(json.dumps(result, indent=1) if as_json else describe(result))
    return 0


def _way_on(stop: KeyboardInterrupt, name: str, options: dict[str, Any]) -> list[str]:
    """Training notes what it has saved. Two commands need more than to be repeated."""
    notes = getattr(stop, "__notes__", [])
    if notes and name == "discover" and "out" not in options:
        return [*notes, "Name that folder with --out."]
    return [*notes, "Add --overwrite."] if notes and name == "demo" else notes
