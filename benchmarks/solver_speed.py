"""Time each fused rollout beside its peers, after checking that they agree. See docs/speed.md."""

import argparse
import importlib.metadata
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from solvers.ceilings import measure_ceilings
from solvers.comparison import Row, compare, keep_caches_in, own_process
from solvers.forms import PEERS, REFERENCE_ONLY, why_missing
from solvers.workloads import DEFAULT_WORKLOADS, WORKLOADS, default_sizes

README_CHART = Path(__file__).resolve().parents[1] / "docs" / "speed.png"


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 32 or 20x57")
    return text


def parsed(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=DEFAULT_WORKLOADS)
    add("--sizes", nargs="+", type=size, help="scenes, SCENESxAGENTS, or the large crowd's agents")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="name none for ours alone")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--seconds", type=float, default=1.0, help="of samples for each time (default: 1)")
    add("--jobs", type=int, default=1, help="forms that compile at once, to be timed in turn")
    add("--cache", type=Path, metavar="FOLDER", help="keep compiled code between runs")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--chart", type=Path, metavar="FILE", help="the default run draws docs/speed.png")
    add("--redraw", type=Path, metavar="JSON", help="only draw the chart of an earlier run")
    args = parser.parse_args(arguments)
    if "large-crowd" in args.workloads and any("x" in text for text in args.sizes or []):
        parser.error("the large crowd's size is its number of agents; choose --workloads")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    if not (args.seconds > 0 and args.jobs > 0):
        parser.error("--seconds and --jobs must be positive")
    for file in (args.json, args.chart):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    choices = ("workloads", "sizes", "peers", "device", "cache")
    if args.redraw or all(getattr(args, name) == parser.get_default(name) for name in choices):
        args.chart = args.chart or README_CHART
    return args


def print_row(row: Row) -> None:
    title = f"{row['workload']}, {row['size']}, {'gradients' if row['gradients'] else 'forward'}"
    lead = f"lead {row['lead']:.2f}x, " if row["lead"] else ""
    print(f"\n{title}: {lead}{row['ceiling_share']:.1%} of the {row['ceiling']} ceiling")
    for name, result in row["details"].items():
        memory = "" if result["peak_mb"] is None else f"{result['peak_mb']:.1f} MB"
        note = (
            "another model, scaled from a few steps" if name == REFERENCE_ONLY else result["form"]
        )
        times = f"{result['ms']:12.3f} ms   first {result['first_ms']:8.0f} ms"
        print(f"  {name:14}{times}{memory:>12}   {note}".rstrip())
    for verdict in ("skipped", "disagreeing"):
        for name, reason in row[verdict].items():
            print(f"  {verdict}: {name}: {reason}")
    sys.stdout.flush()


def versions() -> dict[str, str]:
    wanted = ("torch", "torchdiffeq", "jax", "warp-lang", "jupedsim")
    return {
        own.name: own.version for own in importlib.metadata.distributions() if own.name in wanted
    }


def run(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    start = time.perf_counter()
    missing = {peer: reason for peer in args.peers if (reason := why_missing(peer, args.device))}
    for peer, reason in missing.items():
        print(f"Skipping {peer}: {reason}")
    peers = [peer for peer in args.peers if peer not in missing]
    keep_caches_in(args.cache or folder)
    with own_process(args.device) as process:
        machine = process.submit(measure_ceilings, args.device).result()
    print("{name}, {threads} threads: {gflop_per_s} GFLOP/s, {gb_per_s} GB/s".format(**machine))

    report = {"machine": machine, "versions": versions(), "skipped": missing, "rows": []}
    for name in args.workloads:
        for text in args.sizes or default_sizes(name, args.device):
            workload = WORKLOADS[name](text)
            rows = compare(workload, peers, args.device, machine, folder, args.seconds, args.jobs)
            for row in rows:
                print_row(row)
                report["rows"].append(row)
                report["seconds"] = round(time.perf_counter() - start)
                if args.json:  # At every row, so that an interrupted run leaves what it has.
                    args.json.write_text(json.dumps(report, indent=1) + "\n")
    print(f"\nTook {report['seconds']} s")
    return report


def main(arguments: list[str] | None = None) -> None:
    args = parsed(arguments)
    if args.redraw:
        report = json.loads(args.redraw.read_text())
    else:
        with tempfile.TemporaryDirectory() as folder:
            report = run(args, Path(folder))
    if any(row.get("disagreeing") for row in report["rows"]):
        sys.exit("A peer disagrees with us, so the leads cannot be trusted.")
    if args.chart:
        from solvers.chart import draw  # Here, because every trial imports this file.

        draw(report, args.chart)
        print(f"Drew {args.chart}")


if __name__ == "__main__":
    main()
