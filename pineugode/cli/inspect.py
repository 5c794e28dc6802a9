"""`pineugode inspect`."""

from pathlib import Path
from typing import Any

from pineugode.cli.commands import Result
from pineugode.cli.laws_text import notes_of
from pineugode.data import read_tracks
from pineugode.data.plausibility import summary


def inspect(file: Path, **reading: Any) -> Result:
    return {"file": str(file), **summary(read_tracks(file, **reading))}


def of_inspection(result: Result) -> str:
    ((left, bottom), (right, top)), gaps = result["extent"], result["gaps"]
    rows = {
        "format": ", ".join(result["formats"]),
        "agents": f"{result['agents']:,}, in {result['rows']:,} rows",
        "scenes": f"{result['scenes']:,}, of {result['duration']:,.1f} s in all",
        "units": ", ".join(f"1 = {unit:g} m" for unit in result["metres_per_unit"][:5]),
        "extent": f"x {left:.2f} to {right:.2f} m, y {bottom:.2f} to {top:.2f} m",
    }
    if result["speed"]:
        rows["rate"] = f"{result['rate']:.4g} Hz: a row every {result['interval']:.4g} s"
        speeds = "median {median:.2f} m/s, 99% under {p99:.2f}, at most {max:.2f}"
        rows["speeds"] = speeds.format(**result["speed"])
        rows["gaps"] = (
            "{count:,}, of up to {longest:.3g} s".format(**gaps) if gaps["count"] else "none"
        )
    if result["walls"]:
        rows["walls"] = f"{result['walls']:,} segments"
    lines = "\n".join([result["file"], *(f"  {key:9}{text}" for key, text in rows.items())])
    return "\n\n".join([lines, *notes_of({"notes": result["notes"] + result["warnings"]})])
