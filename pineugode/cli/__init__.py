"""The pineugode command."""

import json
import sys
from collections.abc import Sequence

from pineugode.cli.arguments import parsed


def main(argv: Sequence[str] | None = None) -> int:
    options = parsed(sys.argv[1:] if argv is None else list(argv))
    name, as_json = options.pop("command"), options.pop("json")

    from pineugode.cli.commands import COMMANDS  # Here, so that --help does not wait for torch.

    run, describe = COMMANDS[name]
    try:
        result = run(**options)
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"pineugode {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"pineugode {name}: interrupted", file=sys.stderr)
        return 130
    print(json.dumps(result, indent=1) if as_json else describe(result))
    return 0
