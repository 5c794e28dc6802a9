"""Whether a model has met the data that it is scored on."""

from typing import Any

from pineugode.data import Dataset, eth_ucy
from pineugode.names import DATASETS

_NOTES = {
    "training": "NOT HELD OUT: the model was trained on {what}, which this split is read from. "
    "Its scores do not show how it does on new data.",
    "selection": "The model was trained on other parts of {what}, and this split chose its "
    "checkpoint, so its scores are optimistic.",
    "none": "The model was trained on other parts of {what}; this split was held out.",
    "unknown": "Nothing records what the model was trained on, so it may have seen this data.",
}


def exposure(record: dict[str, Any], dataset: Dataset, split: str) -> dict[str, Any]:
    """What training did with this split, by a run's record of its data set and files.

    Returns "exposure" (none, selection, training or unknown), the "shared_files", and "notes".
    """
    if "files" not in record:
        return {"exposure": "unknown", "shared_files": [], "notes": [_NOTES["unknown"]]}
    trained_on, family = record["files"], _family(dataset.name)
    is_cut_alike = family == _family(record.get("dataset"))
    # Gzipping or resampling a named set's file changes its hash, but does not make it new. Two
    # files of a user's may well share a name.
    by_name = not (is_cut_alike and family == "file")
    recordings = {eth_ucy.recording_of(name) for name in trained_on if by_name}
    shared = [
        name
        for name, digest in dataset.hashes(split).items()
        if digest in trained_on.values() or eth_ucy.recording_of(name) in recordings
    ]
    if not shared and (dataset.is_recorded or not is_cut_alike):
        return {"exposure": "none", "shared_files": [], "notes": []}
    # ETH/UCY tests on whole recordings, so no part of a shared one is held out.
    held_out = "training" if family == "eth-ucy" else "none"
    uses = {"train": "training", "validation": "selection", "test": held_out}
    use = uses[split] if is_cut_alike else "training"
    note = _NOTES[use].format(what=", ".join(shared) or dataset.name)
    return {"exposure": use, "shared_files": shared, "notes": [note]}


def _family(name: str | None) -> str | None:
    """Sets of one family cut the same data into the same splits. Users' files are one family."""
    return name.partition("/")[0] if name in DATASETS else name and "file"
