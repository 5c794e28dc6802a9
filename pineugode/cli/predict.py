"""`pineugode predict`."""

from pathlib import Path
from typing import Any

from pineugode import prediction
from pineugode.cli import outputs
from pineugode.cli.commands import Result
from pineugode.cli.laws_text import notes_of
from pineugode.data import Reading, read_tracks
from pineugode.prediction.files import encoder_for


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
