"""`discover`: a training run whose result is the law."""

from pathlib import Path
from typing import Any

from pineugode.calibration.report import FORMAT
from pineugode.data import Reading, open_dataset
from pineugode.models import disk
from pineugode.names import LAW_FILE
from pineugode.training.forms import SMALL_CROWD, form_of
from pineugode.training.law_states import law_from
from pineugode.training.runs import keeper_of, trained

# The network only has to show the engine a shape, which rescaled gaps and speeds would blur.
# Without its encoder, the platoon network is a law of gap, speed and closing speed itself.
_NETWORKS: dict[str, dict[str, Any]] = {
    "platoon": {"encoder": False, "steps": 900, "augment": False, "learning_rate": 5e-3},
    "crowd": {**SMALL_CROWD, "steps": 450, "batch": 16, "augment": False},
}
_OF_THE_RUN = (
    *("dataset", "files", "reading", "engine", "searches"),
    *("settings", "versions", "notes", "seconds"),
)


def discover(
    dataset: str | Path,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    overwrite: bool = False,
    tensorboard: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Find the law behind trajectories. No test data is read.

    Args:
        dataset: A name such as "ngsim-i80", or a file or folder of tracks.
        out: A folder for law.json, and for a run that `evaluate` and `simulate` take. With
            one, the same call goes on after an interruption.
        data: The folder with the named recordings; by default PINEUGODE_DATA.
        overwrite: Replace a run that is already in `out`, or a checkpoint of another run.
        tensorboard: Log the curves to `out`/tensorboard.
        progress: Show a progress bar on standard error.
        **settings: Any fields of `SearchOptions` or `Settings`, such as ``form="free"``; and the
            options of `read_tracks`.

    Returns:
        The report that docs/discovery.md describes. Its "formula" is the whole acceleration.
    """
    source = open_dataset(dataset, data, reading=Reading.taken_from(settings))
    if settings.get("searches") == 0:
        raise ValueError("finding a law takes at least one search")
    form = form_of(source, **_NETWORKS[source.kind] | settings)
    with keeper_of(form, out, overwrite, tensorboard) as keeper:
        run = trained(source, form, keeper, progress)
        record, found = run.record, keeper.ranks.by_writer(lambda: run.loop.found)
        if not found:
            keeper.give_up()
            raise ValueError(f"no search came to an end: {record['searches'][-1]['failure']}")
        # Its constants are those of the recordings, not those that suit the network.
        run.model.law = law_from(found["law"], run.model)
        record["law"] = run.model.law.summary()
        report = {
            "format": FORMAT,
            "kind": source.kind,
            **record["found_law"],
            **{key: record[key] for key in _OF_THE_RUN},
        }
        keeper.finish(lambda: {**run.files(), LAW_FILE: disk.as_json(report)})
    return report
