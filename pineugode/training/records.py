"""Reading what a stored model says about how it came about."""

from pathlib import Path
from typing import Any

from pineugode.models import disk, storage

FORMAT = 1
RECORD = "run.json"


def record_and_hash(model: str | Path) -> tuple[dict[str, Any], str | None]:
    """A model's run.json, which is empty if it has none, and the SHA-256 of its weights."""
    folder = storage.folder_of(model)
    digest = disk.read_json(folder / storage.DESCRIPTION, storage.FORMAT).get("weights_sha256")
    return disk.read_json(folder / RECORD, FORMAT) if (folder / RECORD).exists() else {}, digest


def lineage_of(model: str | Path) -> list[dict[str, Any]]:
    """What a model has been trained on, latest first, so that `evaluate` knows what is not new."""
    record, digest = record_and_hash(model)
    own = {key: x for key, x in record.items() if key in ("dataset", "files", "reading")}
    return [{"model": str(model), "weights_sha256": digest, **own}, *record.get("started_from", [])]
