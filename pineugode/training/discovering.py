"""`discover`: a training run whose result is the law."""

from pathlib import Path
from typing import Any

from pineugode.calibration.report import FORMAT
from pineugode.data import Reading, open_dataset
from pineugode.discovery.report import forecaster_of
from pineugode.models import storage
from pineugode.names import LAW_FILE
from pineugode.training.forms import SMALL_CROWD, form_of
from pineugode.training.runs import trained

# The network only has to show the engine a shape, which rescaled gaps and speeds would blur.
# Without its encoder, the platoon network is a law of gap, speed and closing speed itself.
_NETWORKS: dict[str, dict[str, Any]] = {
    "platoon": {"encoder": False, "steps": 900, "augment": False, "learning_rate": 5e-3},
    "crowd": {**SMALL_CROWD, "steps": 450, "batch": 16, "augment": False},
}


def discover(
    dataset: str | Path,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Find the law behind trajectories. No test data is read.

    Args:
        dataset: A name such as "ngsim-i80", or a file or folder of tracks.
        out: A folder for law.json, and for a run that `evaluate` and `simulate` take.
        data: The folder with the named recordings; by default PINEUGODE_DATA.
        overwrite: Replace a run that is already in `out`.
        progress: Show a progress bar on standard error.
        **settings: Any fields of `SearchOptions` or `Settings`, such as ``form="free"``; and the
            options of `read_tracks`.

    Returns:
        The report that docs/discovery.md describes. Its "formula" is the whole acceleration.
    """
    source = open_dataset(dataset, data, reading=Reading.taken_from(settings))
    folder = Path(out) if out else None
    if settings.get("searches") == 0:
        raise ValueError("finding a law takes at least one search")
    form = form_of(source, **_NETWORKS[source.kind] | settings)
    run = trained(source, form, out=folder, overwrite=overwrite, progress=progress)
    record = run.record
    if not record["found_law"]:
        raise ValueError(f"no search came to an end: {record['searches'][-1]['failure']}")
    # Its constants are those of the recordings, not those that suit the network.
    run.model.law = forecaster_of(run.loop.finder, source.timing)
    record["law"] = run.model.law.summary()
    shared = (
        "dataset",
        "files",
        "reading",
        "engine",
        "searches",
        "settings",
        "versions",
        "notes",
        "seconds",
    )
    report = {
        "format": FORMAT,
        "kind": source.kind,
        **record["found_law"],
        **{key: record[key] for key in shared},
    }
    if folder:
        storage.write_together(folder, {**run.files(), LAW_FILE: storage.as_json(report)})
    return report
