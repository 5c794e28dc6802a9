"""The options of the commands on a user's tracks."""

import argparse
from pathlib import Path

from pineugode.names import FETCHED, PLOTS

TRACKS_HELP = "a file of tracks, or a folder of them"


def add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading your file, where it does not say").add_argument
    add("--units", help="of x and y: m, cm, mm, km, ft, or the metres in one unit")
    add("--fps", type=float, help="frame numbers in a second")
    add("--dt", type=float, metavar="S", help="or the seconds from one frame number to the next")
    add("--time-units", metavar="UNIT", help="of a time column: s (default), ms, us, ns, min, h")
    add(
        "--columns",
        type=_columns,
        metavar="LIST",
        help="your names, as id=Name,x=East; without a header all in order, as frame,id,x,y",
    )


def add_inspect(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help=TRACKS_HELP)
    add_reading(command)


def add_predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="crowd, platoon, or a run's folder")
    add("file", type=Path, metavar="FILE", help=TRACKS_HELP)
    _add_file(command, ".csv, .parquet, or .ndjson for TrajNet++ (default: NAME-forecast.csv)")
    add("--at", metavar="TIME", help="as the file writes a time or frame (default: its last)")
    add("--every", type=float, metavar="S", help="forecast throughout, so many seconds apart")
    add("--samples", type=int, metavar="K", help="futures for each agent (default: 1, the guess)")
    add("--patience", type=float, metavar="S", help="for an agent that is unseen (default: 1)")
    add("--seed", type=int, help="for the models that draw their samples (default: 0)")
    _add_scene(command)


def add_plot(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("source", metavar="SOURCE", help=f"{TRACKS_HELP}; or a run's folder, crowd or platoon")
    add("--kind", choices=PLOTS, help="(default: forecast for tracks, training for a run)")
    _add_file(command, ".png, .pdf, .svg, or .gif to animate forecasts (default: NAME-KIND.png)")
    add("--model", help="(default: platoon if the tracks name the car ahead, else crowd)")
    add("--at", metavar="TIME", help="as the file writes a time or frame (default: a busy one)")
    add("--samples", type=int, metavar="K", help="in a fan (default: 20 for a crowd)")
    add("--scene", metavar="NAME", help="of several (default: the one with most rows)")
    add("--frames", type=int, metavar="N", help="of an animation (default: 40)")
    _add_scene(command)


def add_report(command: argparse.ArgumentParser) -> None:
    command.add_argument("run", metavar="RUN", help="a run's folder, crowd or platoon")
    _add_file(command, "(default: RUN/report.html)")


def add_data(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("action", choices=("list", "fetch"))
    add("name", nargs="?", metavar="NAME", help=f"to fetch: {', '.join(FETCHED)}")
    add("--data", type=Path, metavar="DIR", help="(default: $PINEUGODE_DATA, else your cache)")


def _add_file(command: argparse.ArgumentParser, summary: str) -> None:
    command.add_argument("--out", type=Path, metavar="FILE", help=summary)
    command.add_argument("--overwrite", action="store_true", help="replace that file")


def _add_scene(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--joint", action="store_true", help="make each sample one future of the whole scene")
    add("--walls", metavar="FILE", help="WKT, or a table of x1, y1, x2, y2, in the tracks' units")
    add_reading(command)


def _columns(text: str) -> dict[str, str] | list[str]:
    parts = [[word.strip() for word in part.split("=", 1)] for part in text.split(",")]
    if len({len(part) for part in parts}) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is neither like id=Name,x=East nor id,time,x,y")
    return {role: name for role, name in parts} if "=" in text else [name for (name,) in parts]
