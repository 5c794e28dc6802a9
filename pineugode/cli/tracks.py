"""`pineugode inspect` and `pineugode predict`."""

from pathlib import Path
from typing import Any

from pineugode import prediction
from pineugode.cli import outputs
from pineugode.cli.laws_text import notes_of
from pineugode.data import Reading, read_tracks
from pineugode.data.plausibility import summary
from pineugode.prediction.files import encoder_for

Result = dict[str, Any]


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


def predict(
    model: str, file: Path, out: Path | None = None, overwrite: bool = False, **options: Any
) -> Result:
    out = out or outputs.named_after(file, "forecast.csv")
    encode, given = encoder_for(out), dict(options)
    outputs.claim(out, overwrite, [file, options.get("walls")])
    tracks = read_tracks(file, **Reading.taken_from(options).given)
    outputs.claim(out, overwrite, tracks.formats)
    result = prediction.predict(model, tracks, **options)
    forecast = {(x.recording.name, name) for x in result.moments for name in x.forecasts}
    samples, _, steps, _ = result.moments[0].forecasts.positions.shape
    return {
        "model": model,
        "file": str(file),
        "options": given,
        "instants": len(result.moments),
        "agents": len(forecast),
        "agents_out_of_view": sum(len(own.ids) for own in tracks.recordings) - len(forecast),
        "samples": samples,
        "steps": steps,
        "errors": result.errors(),
        "notes": result.notes,
        "written": outputs.write(out, encode(result)),
    }


def of_prediction(result: Result) -> str:
    lines = [
        "Wrote {written}. Agents: {agents:,}; instants: {instants:,}; samples: {samples}; "
        "steps ahead: {steps}.".format(**result)
    ]
    if others := result["agents_out_of_view"]:
        lines.append(f"Not in view then: {others:,} more. --at and --every choose other times.")
    if errors := result["errors"]:
        names = {"ade": "ADE", "fde": "FDE", "min_ade": "minADE", "min_fde": "minFDE"}
        scores = ", ".join(f"{names[key]} {errors[key]:.3f} m" for key in names if key in errors)
        lines.append(f"Against the file's later rows, in {errors['agents']:,} forecasts: {scores}.")
    return "\n\n".join(["\n".join(lines), *notes_of(result)])
