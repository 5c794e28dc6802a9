"""Writing files so that a kill, a power cut or a full disk leaves the old set or the new one."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

# Renaming the first folder to the second is the one step at which the new set takes over.
_DRAFTS, _WRITTEN = ".pineugode-drafts", ".pineugode-written"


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
