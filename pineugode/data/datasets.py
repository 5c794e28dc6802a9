"""The named data sets. A split's files are read only when that split is asked for."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from pineugode.data import eth_ucy, ngsim, synthetic
from pineugode.data.crowds import CrowdBatch, CrowdWindows
from pineugode.data.platoons import PlatoonBatch, PlatoonWindows
from pineugode.data.tracks import Timing, Tracks
from pineugode.names import DATASETS, SPLITS

Batch = CrowdBatch | PlatoonBatch
Windows = CrowdWindows | PlatoonWindows
Kind = Literal["crowd", "platoon"]


class Dataset(ABC):
    is_recorded = True

    def __init__(self, name: str, kind: Kind, timing: Timing, folder: Path | None = None) -> None:
        self.name, self.kind, self.timing, self.folder = name, kind, timing, folder

    def windows(self, split: str) -> Windows:
        """The windows of "train", "validation" or "test"."""
        if split not in SPLITS:
            raise ValueError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
        cut = CrowdWindows if self.kind == "crowd" else PlatoonWindows
        recordings = self._recordings(split)
        if not recordings or not len(windows := cut(recordings, self.timing)):
            raise ValueError(f"the {split} split of {self.name} has no whole window")
        return windows

    def hashes(self, split: str) -> dict[str, str]:
        """The SHA-256 of each file that a split is read from."""
        return {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in self._files(split)}

    @abstractmethod
    def _recordings(self, split: str) -> Sequence[Tracks]: ...

    def _files(self, split: str) -> list[Path]:
        return []

    def _find(self, relative: str) -> Path:
        if self.folder is None:
            raise FileNotFoundError(
                f"{self.name} needs the file {relative}: "
                "give the folder that holds it with --data or PINEUGODE_DATA"
            )
        for path in (self.folder / relative, self.folder / f"{relative}.gz"):
            if path.is_file():
                return path
        raise FileNotFoundError(f"{self.name} needs {self.folder / relative} or the same with .gz")


class _EthUcy(Dataset):
    def _names(self, split: str) -> list[str]:
        return eth_ucy.recordings_in(self.name.removeprefix("eth-ucy/"), split)

    def _files(self, split: str) -> list[Path]:
        return [self._find(f"eth_ucy/{name}.txt") for name in self._names(split)]

    def _recordings(self, split: str) -> Sequence[Tracks]:
        return [
            eth_ucy.read_eth_ucy(path, eth_ucy.frames_in(name, split))
            for name, path in zip(self._names(split), self._files(split), strict=True)
        ]


class _I80(Dataset):
    def _files(self, split: str) -> list[Path]:
        return [self._find("ngsim/i80_chains.csv")]

    def _recordings(self, split: str) -> Sequence[Tracks]:
        return [chain for k, chain in enumerate(self._chains) if ngsim.split_of_chain(k) == split]

    @cached_property
    def _chains(self) -> list[Tracks]:
        """All splits share one file."""
        return ngsim.read_chains(self._files("train")[0])


class _Simulated(Dataset):
    is_recorded = False

    def _recordings(self, split: str) -> Sequence[Tracks]:
        seed, scenes = SPLITS.index(split), 400 if split == "train" else 60
        noisy = self.name.endswith("/noisy")
        if self.kind == "platoon":
            return synthetic.simulate_platoons(scenes, seed=seed, noise=0.1 if noisy else 0)
        return synthetic.simulate_crowds(scenes, seed=seed, noise=0.03 if noisy else 0)


def open_dataset(name: str, folder: str | Path | None = None) -> Dataset:
    """A data set by name. Recorded ones are read from `folder`, or else from PINEUGODE_DATA."""
    if name not in DATASETS:
        raise ValueError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
    folder = folder or os.environ.get("PINEUGODE_DATA")
    root = Path(folder).resolve() if folder else None
    family, _, variant = name.partition("/")
    if family == "eth-ucy":
        return _EthUcy(name, "crowd", eth_ucy.TIMING, root)
    if family == "ngsim-i80":
        return _I80(name, "platoon", ngsim.TIMING, root)
    if family == "idm":
        timing = Timing(synthetic.PLATOON_DT, 11, 50, speed_steps=10 if variant else 1)
        return _Simulated(name, "platoon", timing)
    timing = Timing(synthetic.CROWD_DT, 21, 10, speed_steps=2 if variant else 1)
    return _Simulated(name, "crowd", timing)
