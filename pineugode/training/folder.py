"""A run's folder while it trains: claimed, locked, and with a checkpoint until the run is saved."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from pineugode.models import disk, storage
from pineugode.names import LAW_FILE, LAW_PICTURE
from pineugode.training import checkpoints
from pineugode.training.checkpoints import CHECKPOINT, State
from pineugode.training.identity import Identity, differences
from pineugode.training.records import RECORD

CHECKPOINT_SECONDS = 20.0
_LOCK = ".training.lock"
_FILES = (storage.DESCRIPTION, storage.WEIGHTS, RECORD, LAW_FILE, LAW_PICTURE)


def claim(folder: Path, overwrite: bool) -> None:
    """Fail now, and not after training, if a run cannot be saved in `folder`."""
    disk.settle(folder)
    if not overwrite and any((folder / name).exists() for name in _FILES):
        raise FileExistsError(f"{folder} already holds a run; choose another folder, or overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


class RunFolder:
    def __init__(self, path: Path, overwrite: bool, identity: Identity) -> None:
        self.path, self._overwrite, self._identity = path, overwrite, identity
        self._checkpoint, self._step = path / CHECKPOINT, 0
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    @contextmanager
    def claimed(self) -> Iterator[State | None]:
        """Gives the state to go on from, if there is one."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FileExistsError(
                f"another training is under way in {self.path}; wait, or choose another folder"
            ) from None
        try:
            state = self._earlier_state()
            self._step = state["step"] if state else 0
            # After its last step, a run may have been killed with its own files just in place.
            claim(self.path, self._overwrite or self._step == self._identity["steps"])
            yield state
        finally:
            (self.path / _LOCK).unlink(missing_ok=True)
            lock.release()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def keep(self, state: State) -> None:
        """After an OSError, the last checkpoint is still there."""
        try:
            checkpoints.write(self._checkpoint, {"identity": self._identity, "state": state})
            self._step = state["step"]
        finally:
            self._due = time.monotonic() + CHECKPOINT_SECONDS

    def finish(self, files: dict[str, bytes]) -> None:
        try:
            disk.write_together(self.path, files)
        except OSError as error:
            raise OSError(
                error.errno, f"cannot save the run: {error.strerror or error}. {self.way_on()}"
            ) from error
        for name in set(_FILES) - set(files):  # of a run that this one replaces
            (self.path / name).unlink(missing_ok=True)
        self.drop_checkpoint()

    def drop_checkpoint(self) -> None:
        self._checkpoint.unlink(missing_ok=True)
        self._step = 0

    def way_on(self) -> str:
        if not self._step:
            return f"{self.path} has no checkpoint to go on from."
        return (
            f"Step {self._step} of {self._identity['steps']} is saved in {self.path}; run the "
            "same command again to go on."
        )

    def _earlier_state(self) -> State | None:
        """With `overwrite`, a checkpoint that does not serve stays until the next replaces it."""
        if not self._checkpoint.exists():
            return None
        try:
            earlier = checkpoints.read(self._checkpoint)
            if different := differences(earlier["identity"], self._identity):
                raise ValueError(
                    f"{self.path} holds another unfinished run: {different}. Repeat its command, "
                    "choose another folder, or overwrite to start afresh"
                )
        except ValueError:
            if self._overwrite:
                return None
            raise
        return earlier["state"]
