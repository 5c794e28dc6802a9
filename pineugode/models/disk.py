"""Files on disk: reading JSON, and writing so that a kill or a full disk spoils nothing."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_JSON_BYTES = 50_000_000

# Renaming the first folder to the second is the one step at which the new set takes over.
_DRAFTS, _WRITTEN = ".pineugode-drafts", ".pineugode-written"


def as_json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"


def json_object(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(MAX_JSON_BYTES + 1)
    if len(text) > MAX_JSON_BYTES:
        raise ValueError(f"{path} is larger than {MAX_JSON_BYTES:,} bytes")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not JSON: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} must hold a JSON object")
    return content


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """One of the files of a run, each of which states its format."""
    settle(path.parent)
    if not path.is_file():
        raise FileNotFoundError(
            f"{path.parent} has no {path.name}; give the folder of a training run"
        )
    content = json_object(path)
    expect_format(content.get("format"), newest_format, path)
    return content


def expect_format(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int):
        raise ValueError(f'{path} is damaged: it has no whole number as its "format"')
    if found > newest:
        raise ValueError(f"{path} has the newer format {found}; upgrade pineugode")


def write_together(folder: Path, files: dict[str, bytes]) -> None:
    """Replace all of the files or none. Whoever reads several of them calls `settle` first.

    A folder takes one writer of several files at a time.
    """
    folder.mkdir(parents=True, exist_ok=True)
    settle(folder)
    if len(files) == 1:
        ((name, content),) = files.items()
        _replace(folder / name, content)
        return
    if taken := [name for name in files if (folder / name).is_dir()]:
        raise IsADirectoryError(f"{folder / taken[0]} is a folder; move it, or write elsewhere")
    drafts = folder / _DRAFTS
    shutil.rmtree(drafts, ignore_errors=True)
    try:
        drafts.mkdir()
        for name, content in files.items():
            _write(drafts / name, content)
        drafts.rename(folder / _WRITTEN)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        settle(folder)


def settle(folder: Path) -> None:
    """Finish a `write_together` that was killed while it moved its files into place."""
    written = folder / _WRITTEN
    # A link in a stranger's folder could lead to any of the user's files.
    if written.is_symlink() or not written.is_dir():
        return
    # The writer or another reader may be doing the same.
    with suppress(FileNotFoundError):
        for path in sorted(written.iterdir()):
            with suppress(FileNotFoundError):
                path.replace(folder / path.name)
        written.rmdir()


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        _write(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        # Some file systems report a full disk only now.
        os.fsync(file.fileno())
