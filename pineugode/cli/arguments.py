"""The command line. An option that is left out takes the Python function's default."""

import argparse
from pathlib import Path

from pineugode.cli import simulate_options
from pineugode.names import DATASETS, MODELS, SPLITS

EXAMPLES = """examples:
  pineugode demo --out runs/demo
  pineugode train eth-ucy/zara1 --data DATA --out runs/zara1
  pineugode evaluate runs/zara1
"""
DATA_HELP = "the folder that holds eth_ucy/ and ngsim/ (default: $PINEUGODE_DATA{})"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="pineugode",
        description="Forecast interacting people and vehicles, and learn the law behind them.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(dest="command", required=True, title="commands")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("--json", action="store_true", default=False, help="print only JSON")
        return sub

    demo = command("demo", "simulate cars and a crowd, train on both, score and draw the results")
    _add_output(demo, "DIR", "where the runs and pictures go")
    demo.add_argument("--steps", type=int, metavar="N", help="optimiser steps for each model")

    train = command("train", "train a model, keeping the state that validates best")
    train.add_argument("dataset", choices=DATASETS, metavar="DATASET", help=", ".join(DATASETS))
    _add_output(train, "RUN", "the folder for the model and its record")
    train.add_argument("--model", choices=MODELS, help=f"(default: {MODELS[0]})")
    train.add_argument("--data", type=Path, metavar="DIR", help=DATA_HELP.format(""))
    train.add_argument(
        "--steps", type=int, metavar="N", help="optimiser steps (default: 3000; 1000 for ngsim-i80)"
    )
    train.add_argument("--alpha", type=float, help="weight of the observation loss (default: 1)")
    train.add_argument(
        "--beta", type=float, help="weight of the physics loss (default: 0.03; 0.3 for idm)"
    )
    train.add_argument(
        "--no-encoder",
        dest="encoder",
        action="store_false",
        help="forecast platoons from their initial state alone, as the paper does",
    )
    train.add_argument("--seed", type=int, help="(default: 0)")
    train.add_argument("--device", help="such as cuda (default: cpu)")

    evaluate = command("evaluate", "score a run beside constant velocity and calibrated physics")
    evaluate.add_argument("run", type=Path, metavar="RUN", help="a folder that train wrote")
    evaluate.add_argument("--split", choices=SPLITS, help="(default: test)")
    evaluate.add_argument(
        "--data", type=Path, metavar="DIR", help=DATA_HELP.format(", else the one used in training")
    )

    simulate_options.add_to(
        command("simulate", "roll out a law or a model behind a leader, on a ring or in a scene")
    )
    return top


def _add_output(command: argparse.ArgumentParser, name: str, summary: str) -> None:
    command.add_argument("--out", type=Path, required=True, metavar=name, help=summary)
    command.add_argument(
        "--overwrite", action="store_true", help="replace what an earlier run left"
    )
