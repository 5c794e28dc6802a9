"""The options of `pineugode simulate`."""

import argparse
import re
from pathlib import Path

EXAMPLES = """examples:
  pineugode simulate idm --set T=1.4 --out runs/platoon
  pineugode simulate idm --scenario ring
  pineugode simulate "0.2*(s - 2 - 1.2*v) - 0.6*dv" --leader leader.csv
  pineugode simulate social-force --scene scene.json
"""


def add_to(command: argparse.ArgumentParser) -> None:
    command.epilog, command.formatter_class = EXAMPLES, argparse.RawDescriptionHelpFormatter
    # argparse takes for a value what looks like a negative number; so should "-0.5*dv" look.
    command._negative_number_matcher = re.compile(r"-[^-]")
    command.add_argument(
        "law",
        metavar="LAW",
        help="idm, social-force, a formula of s, v, dv or of d, dv, a run's folder, or a law that "
        "discover or calibrate wrote",
    )
    command.add_argument(
        "--scenario",
        choices=("leader", "ring", "scene"),
        help="(default: leader for cars, scene for walkers)",
    )
    command.add_argument(
        "--set",
        dest="constants",
        action="append",
        type=_constant,
        metavar="NAME=VALUE",
        help="give one of the law's constants a value; may be repeated",
    )
    command.add_argument("--use-law", action="store_true", help="a run's law, not its network")
    command.add_argument("--out", type=Path, metavar="DIR", help="for trajectories and a picture")
    command.add_argument("--overwrite", action="store_true", help="replace an earlier simulation")
    groups: dict[str, list[tuple[str, type, str, str]]] = {
        "time": [
            ("--duration", float, "S", "(default: 120; 1800 on a ring; until walkers arrive)"),
            ("--step", float, "S", "the solver's step (default: 0.1; 0.05 for walkers)"),
            ("--every", float, "S", "time between kept samples (default: 0.1; 0.5 on a ring)"),
        ],
        "cars": [
            ("--cars", int, "N", "(default: 10 followers; 50 on a ring)"),
            ("--car-length", float, "M", "(default: 4.5)"),
            ("--speed", float, "M/S", "at the start (default: one that the law holds steadily)"),
            ("--top-speed", float, "M/S", "judge the law up to this speed (default: 40)"),
        ],
        "behind a leader": [
            ("--leader", Path, "CSV", "time, and speed or position (default: brakes, recovers)"),
            ("--gap", float, "M", "at the start (default: the law's steady gap)"),
        ],
        "on a ring": [
            ("--ring-length", float, "M", "(default: where the law is unstable, if anywhere)"),
            ("--disturbance", float, "M/S", "how much slower one car starts (default: 1)"),
        ],
        "in a scene": [
            ("--scene", Path, "JSON", "walkers and walls (default: two groups in a corridor)"),
        ],
    }
    for title, options in groups.items():
        group = command.add_argument_group(title)
        for flag, kind, metavar, summary in options:
            group.add_argument(flag, type=kind, metavar=metavar, help=summary)


def _constant(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like T=1.4") from None
