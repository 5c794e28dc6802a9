"""Calibrated and found laws as plain text."""

import textwrap
from typing import Any

from pineugode.cli.simulate_text import verdicts

Report = dict[str, Any]


def of_calibration(report: Report) -> str:
    heading = (
        f"{report['name']} on {report['dataset']}: {report['stretches']:,} rollouts miss by "
        f"{report['mse'] ** 0.5:.3g} m (RMS); the noise is about {report['noise']:.2g} m."
    )
    lines = [f"{'':14}{'value':>10}   95% interval"]
    for name, unit in report["units"].items():
        ends = "{:.4g} to {:.4g}".format(*report["intervals"][name]) if report["intervals"] else ""
        lines.append(f"{f'{name} ({unit})':14}{report['constants'][name]:10.4g}   {ends}".rstrip())
    blocks = [heading, "\n".join(lines), f"dv/dt = {report['formula']}", *_stepping(report)]
    if drivers := report.get("drivers"):
        lines = ["".join(f"{name:>9}" for name in report["units"]) + "  rollouts  driver"]
        for driver in drivers:
            values = "".join(f"{x:9.3g}" for x in driver["constants"].values())
            lines.append(f"{values}{driver['stretches']:10}  {driver['name']}")
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *notes_of(report), *(f"Wrote {x}" for x in report["written"])])


def of_discovery(report: Report) -> str:
    heading = (
        f"Searched {report['dataset']} with {report['engine'] or 'no engine'} "
        f"in {report['seconds']:.0f} s."
    )
    is_car = report["kind"] == "platoon"
    front = [f"  size  {'validation MSE':16}{'rational  crashes  ' * is_car}formula"]
    for entry in report["front"]:
        cells = f"{'*' * entry['chosen']:1}{entry['size']:5}  {entry['validation_mse']:<16.4g}"
        if is_car:
            cells += f"{'yes' if entry['assessment']['rational'] else 'no':10}{entry['crashes']:<9}"
        front.append(cells + entry.get("pair_force", entry["formula"]))
    files = f"The run is in {report['run']}, and its plot is {report['plot']}."
    return "\n\n".join([heading, of_found_law(report), "\n".join(front), *notes_of(report), files])


def of_found_law(law: Report) -> str:
    textbook = law["textbook"]
    rows = {"form": f"free, grown from: {law['origin']}"}
    if law["physics"]:
        rows["form"] = law["physics"] + (" alone" if law["term"] == "0" else f" + ({law['term']})")
    if law["constants"]:
        rows["constants"] = ", ".join(f"{k} = {x:.4g}" for k, x in law["constants"].items())
    rival = f"{textbook['physics']} has {textbook['validation_mse']:.4g}"
    rows["validation MSE"] = f"{law['validation_mse']:.4g} m^2; {rival}"
    if "assessment" in law:
        rows |= verdicts(law["assessment"])
        rows["crash test"] = f"{law['crashes']} crashes" if law["crashes"] else "passed"
    lines = [f"Found law: dv/dt = {law['formula']}", *(f"  {k:22}{x}" for k, x in rows.items())]
    return "\n".join([*lines, *_stepping(law)])


def notes_of(report: Report) -> list[str]:
    notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in report["notes"]]
    return ["\n".join(notes)] if notes else []


def _stepping(report: Report) -> list[str]:
    stepping = report.get("stepping", "continuous")
    return [f"The tracks fit a simulator's {stepping} steps best."] * (stepping != "continuous")
