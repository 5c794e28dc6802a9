"""The command line. An option that is left out takes the Python function's default."""

import argparse
import json
from pathlib import Path
from typing import Any

from pineugode.cli import settings_file, simulate_options, track_options
from pineugode.names import DATASETS, ENGINES, FORMS, MODELS, OPERATORS, PRESETS, PROTOCOLS, SPLITS

EXAMPLES = """examples:
  pineugode demo --out runs/demo
  pineugode inspect tracks.csv --units m
  pineugode predict crowd tracks.csv --units m --samples 20
  pineugode plot tracks.csv --units m --out forecasts.gif
  pineugode train tracks.csv --units m --from crowd --out runs/mine
  pineugode report runs/mine
  pineugode data fetch eth-ucy
  pineugode train eth-ucy/zara1 --out runs/zara1
  pineugode train sdd --model socialmoif --protocol 8+8 --out runs/moif
  torchrun --nproc-per-node 2 -m pineugode train nba --out runs/nba
  pineugode evaluate runs/zara1
  pineugode evaluate my_module:forecast --dataset eth-ucy/zara1 --protocol 8+8
  pineugode calibrate trajectories.csv --sumo drivers.add.xml
  pineugode discover trajectories.csv --out runs/law
  pineugode simulate runs/law --scenario ring
"""
DATASET_HELP = f"a file or folder of tracks, or one of {', '.join(DATASETS)}"
DATA_HELP = "the folder that holds eth_ucy/, sdd/ and so on (default: $PINEUGODE_DATA{}, a cache)"
MODEL_HELP = f"one of {', '.join(MODELS)} (default: the first)"
PROTOCOL_HELP = f"for ETH/UCY, SDD and NBA: {', '.join(PROTOCOLS)} (default: 8+12)"
ENGINE_HELP = "for symbolic regression (default: pysr wherever it is set up)"


class _Set(argparse.Action):
    def __call__(self, parser: Any, given: argparse.Namespace, text: Any, *_: Any) -> None:
        name, equals, value = text.partition("=")
        if not (name and equals) or name in ("command", "json"):
            parser.error(f"--set takes NAME=VALUE, not {text!r}")
        try:
            setattr(given, name, json.loads(value))
        except ValueError:  # a word
            setattr(given, name, value)


def parsed(arguments: list[str]) -> dict[str, Any]:
    top, commands = _parsers()
    if command := commands.get(arguments[0]) if arguments else None:
        arguments[1:1] = settings_file.as_arguments(command, arguments[1:])
    options = vars(top.parse_args(arguments))
    return {key: value for key, value in options.items() if key != "config"}


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    top = argparse.ArgumentParser(
        prog="pineugode",
        description="Forecast interacting people and vehicles, and learn the law behind them.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(dest="command", required=True, title="commands")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        sub.add_argument("--json", action="store_true", default=False, help="print only JSON")
        settings_file.add_to(sub)
        return sub

    demo = command("demo", "simulate cars and a crowd, train on both, score and draw the results")
    _add_output(demo, "DIR", "where the runs and pictures go")
    demo.add_argument("--steps", type=int, metavar="N", help="optimiser steps for each model")
    demo.add_argument("--engine", choices=ENGINES, help=ENGINE_HELP)

    track_options.add_inspect(command("inspect", "show how a file of tracks is understood"))
    track_options.add_predict(command("predict", "write forecasts for the agents of a file"))
    track_options.add_plot(command("plot", "draw tracks, forecasts, a law or a run's training"))
    track_options.add_data(command("data", "list public recordings with their terms, or fetch one"))

    train = command("train", "train a model, and search for its law along the way")
    _add_dataset(train)
    _add_output(train, "RUN", "the folder for the model; an interrupted run in it goes on")
    train.add_argument("--model", choices=MODELS, metavar="NAME", help=MODEL_HELP)
    train.add_argument(
        "--from", dest="start_from", metavar="MODEL", help="fine-tune crowd, platoon or a run"
    )
    train.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help="optimiser steps (default: 1200 to 4000, by the kind of data)",
    )
    train.add_argument("--alpha", type=float, help="weight of the observation loss (default: 1)")
    train.add_argument(
        "--beta", type=float, help="weight of the physics loss (default: 0.01 to 0.3, by the data)"
    )
    train.add_argument("--protocol", metavar="NAME", help=PROTOCOL_HELP)
    train.add_argument(
        "--direction", type=float, metavar="W", help="weight of SocialMOIF's direction term"
    )
    train.add_argument(
        "--physics",
        action=argparse.BooleanOptionalAction,
        help="the physics loss, and pi-neugode's terms against collisions (default: for pi-*)",
    )
    train.add_argument("--preset", choices=PRESETS, help="paper: published sizes, a full budget")
    train.add_argument(
        "--no-encoder",
        dest="encoder",
        action="store_false",
        help="forecast platoons from their initial state alone, as the paper does",
    )
    _add_search(train)

    evaluate = command("evaluate", "score a model or your own function beside the baselines")
    summary = "a run's folder, crowd, platoon, or MODULE:FUNCTION"
    evaluate.add_argument("model", metavar="MODEL", help=summary)
    _add_evaluation(evaluate)

    report = command("report", "write a run's scores, law and figures as one HTML page")
    track_options.add_report(report)
    _add_evaluation(report)

    calibrate = command("calibrate", "fit IDM or the social force, with bootstrap intervals")
    _add_dataset(calibrate)
    calibrate.add_argument("--per-driver", action="store_true", help="also fit each driver alone")
    calibrate.add_argument("--sumo", type=Path, metavar="FILE", help="write IDM as SUMO's vTypes")
    _add_output(calibrate, "DIR", "a folder for law.json", required=False)

    discover = command("discover", "find the law behind trajectories")
    _add_dataset(discover)
    summary = "the folder for the law, its plot and the run (default: a new one in runs/)"
    _add_output(discover, "RUN", summary, required=False)
    discover.add_argument("--steps", type=int, metavar="N", help="optimiser steps (default: 900)")
    _add_search(discover)

    simulate_options.add_to(
        command("simulate", "roll out a law or a model behind a leader, on a ring or in a scene")
    )
    return top, commands.choices


def _add_evaluation(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--dataset", help=f"{DATASET_HELP} (default: the run's)")
    add("--split", choices=SPLITS, help="(default: test)")
    add("--protocol", metavar="NAME", help=PROTOCOL_HELP)
    add("--samples", type=int, metavar="K", help="for best-of-K (default: 20)")
    add("--miss-distance", type=float, metavar="M", help="for the miss rate (default: 2)")
    add("--seed", type=int, help="of the samples and the codebook (default: 0)")
    add("--data", type=Path, metavar="DIR", help=DATA_HELP.format(", the run's"))
    track_options.add_reading(command)


def _add_dataset(command: argparse.ArgumentParser) -> None:
    command.add_argument("dataset", metavar="DATASET", help=DATASET_HELP)
    command.add_argument("--data", type=Path, metavar="DIR", help=DATA_HELP.format(""))
    command.add_argument("--seed", type=int, help="(default: 0)")
    track_options.add_reading(command)


def _add_search(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--set",
        action=_Set,
        metavar="NAME=VALUE",
        help="any setting or option of the model, such as batch=16 or higher_order=false",
    )
    command.add_argument("--device", help="for training, such as cuda (default: cpu)")
    command.add_argument(
        "--tensorboard", action="store_true", help="log the curves to RUN/tensorboard"
    )
    add = command.add_argument_group("the search for a law").add_argument
    add("--engine", choices=ENGINES, help=ENGINE_HELP)
    add("--form", choices=FORMS, help="IDM or social force + a term; free; both compete (default)")
    add("--operators", choices=OPERATORS, help="paper has no exp, log or tanh (default: wide)")
    add("--searches", type=int, metavar="N", help="during training (default: 2; 0 for none)")
    add("--effort", type=float, metavar="X", help="scales the work of a search (default: 1)")
    add("--timeout", type=float, metavar="S", help="for one run of the engine (default: 120)")


def _add_output(
    command: argparse.ArgumentParser, name: str, summary: str, required: bool = True
) -> None:
    command.add_argument("--out", type=Path, required=required, metavar=name, help=summary)
    command.add_argument(
        "--overwrite", action="store_true", help="replace what an earlier run left"
    )
