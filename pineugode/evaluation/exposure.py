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
_BY_HARM = ("none", "unknown", "selection", "training")


def exposure(record: dict[str, Any], dataset: Dataset, split: str) -> dict[str, Any]:
    """What training did with this split, by a run's record and those of its starting model.

    Returns "exposure" (none, selection, training or unknown), the "shared_files", and "notes".
    """
    uses = [_use(own, dataset, split) for own in (record, *record.get("started_from", []))]
    return max(uses, key=lambda use: (_BY_HARM.index(use["exposure"]), len(use["notes"])))


def _use(record: dict[str, Any], dataset: Dataset, split: str) -> dict[str, Any]:
    if "files" not in record:
        return {"exposure": "unknown", "shared_files": [], "notes": [_NOTES["unknown"]]}
    trained_on, family = record["files"], _family(dataset.name)
    is_cut_alike = family == _family(record.get("dataset"))
    # Gzipping or resampling a named set's file changes its hash, but does not make it new. Two
    # files of a user's may well share a name.
    by_name = not (is_cut_alike and family == "file")
    recordings = {eth_ucy.recording_of(name) for name in trained_on if by_name}
    hashes = dataset.hashes(split)
    shared = [
        name
        for name, digest in hashes.items()
        if digest in trained_on.values() or eth_ucy.recording_of(name) in recordings
    ]
    if not shared and (dataset.is_recorded or not is_cut_alike):
        return {"exposure": "none", "shared_files": [], "notes": []}
    if family == "file":  # Other files beside it, or another rate, move the cuts.
        is_cut_alike &= set(hashes.values()) == set(trained_on.values())
        is_cut_alike &= record.get("reading", {}) == dataset.reading.given
    # ETH/UCY tests on whole recordings, so no part of a shared one is held out.
    held_out = "training" if family == "eth-ucy" else "none"
    uses = {"train": "training", "validation": "selection", "test": held_out}
    use = uses[split] if is_cut_alike else "training"
    note = _NOTES[use].format(what=", ".join(shared) or dataset.name)
    return {"exposure": use, "shared_files": shared, "notes": [note]}


def _family(name: str | None) -> str | None:
    """Sets of one family cut the same data into the same splits. Users' files are one family."""
    return name.partition("/")[0] if name in DATASETS else name and "file"
