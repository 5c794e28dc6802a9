"""The pineugode command."""

import json
import signal
import sys
from collections.abc import Sequence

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
            notes = getattr(stop, "__notes__", [])
            print(f"pineugode {name}: interrupted", *notes, sep=". ", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    if not is_silent:
        print(json.dumps(result, indent=1) if as_json else describe(result))
    return 0
