"""What every data set has: three splits of recordings, and the windows cut from them."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from pineugode.data.crowds import CrowdBatch, CrowdWindows
from pineugode.data.folder import data_folder
from pineugode.data.movers import WALKERS, Kind
from pineugode.data.platoons import PlatoonBatch, PlatoonWindows
from pineugode.data.protocols import Protocol
from pineugode.data.reading import Reading
from pineugode.data.tracks import Timing, Tracks
from pineugode.names import SPLITS

Batch = CrowdBatch | PlatoonBatch
Windows = CrowdWindows | PlatoonWindows


class Dataset(ABC):
    """Recordings in three splits. Its `name` opens it again: for a file, that is the full path."""

    is_recorded = True
    movers = WALKERS  # of a crowd
    reading = Reading()  # of a user's file

    def __init__(self, name: str, kind: Kind, timing: Timing, folder: Path | None = None) -> None:
        self.name, self.kind, self.folder = name, kind, folder
        self.protocol = Protocol(timing)
        self._digests: dict[Path, str] = {}

    @property
    def timing(self) -> Timing:
        return self.protocol.timing

    @property
    def notes(self) -> list[str]:
        """Sentences for the user on what reading assumed, and on the rows that it dropped."""
        return []

    def recordings(self, split: str) -> Sequence[Tracks]:
        """The scenes or platoons of "train", "validation" or "test"."""
        if split not in SPLITS:
            raise ValueError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
        return self._read(split)

    def calibration_recordings(self) -> Sequence[Tracks]:
        """All of a user's file, but only the training split of a named set."""
        return self.recordings("train")

    def car_names(self, recording: Tracks) -> dict[int, str]:
        """What the source calls each id of a recording. No two cars of a set share a name."""
        names = getattr(recording, "names", {})  # of a `Platoon`
        return {car: names.get(car, str(car)) for car in dict.fromkeys(recording.agent.tolist())}

    def windows(self, split: str) -> Windows:
        """The windows of "train", "validation" or "test"."""
        recordings = self.recordings(split)
        if not recordings or not len(windows := self._cut(recordings)):
            raise ValueError(f"the {split} split of {self.name} has no whole window")
        return windows

    def hashes(self, split: str) -> dict[str, str]:
        """The SHA-256 of each file that a split is read from."""
        for path in set(self._files(split)) - self._digests.keys():
            with path.open("rb") as file:
                self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return {self._name_of(path): self._digests[path] for path in self._files(split)}

    def _name_of(self, path: Path) -> str:
        return path.name

    def _cut(self, recordings: Sequence[Tracks]) -> Windows:
        if self.kind == "crowd":
            least_scored = 2 if self.protocol.social_gan else 1
            return CrowdWindows(recordings, self.timing, least_scored, self.movers)
        return PlatoonWindows(recordings, self.timing)

    @abstractmethod
    def _read(self, split: str) -> Sequence[Tracks]: ...

    def _files(self, split: str) -> list[Path]:
        return []

    def _find(self, relative: str) -> Path:
        folder = data_folder(self.folder)
        for path in (folder / relative, folder / f"{relative}.gz"):
            if path.is_file():
                return path
        raise FileNotFoundError(
            f"{self.name} needs {folder / relative} or the same with .gz. Give its folder with "
            "--data or PINEUGODE_DATA; `pineugode data list` says how to get it"
        )
