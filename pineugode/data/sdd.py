"""The Stanford Drone Dataset in TrajNet's split, in metres: one track of 20 steps for each id."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from pineugode.data.dataset import Dataset
from pineugode.data.eth_ucy import open_table
from pineugode.data.layouts import ETH_UCY, SDD_FRAMES, WALKING_STEP
from pineugode.data.movers import Movers
from pineugode.data.tables import refuse_repeats
from pineugode.data.tracks import Timing, Tracks

TIMING = Timing(dt=WALKING_STEP, observed=8, horizon=12)
_SCALES = "sdd/H_SDD.txt"
# For each place, the digits of its videos. Validation takes four of TrajNet's training videos.
_VIDEOS = {
    "train": {
        "bookstore": "012",
        "coupa": "3",
        "deathCircle": "01234",
        "gates": "0345678",
        "hyang": "4579",
        "nexus": "134789",
    },
    "validation": {"bookstore": "3", "gates": "1", "hyang": "6", "nexus": "0"},
    "test": {
        "coupa": "01",
        "gates": "2",
        "hyang": "0138",
        "little": "0123",
        "nexus": "56",
        "quad": "0123",
    },
}


def videos_in(split: str) -> list[str]:
    return [f"{place}_{digit}" for place, digits in _VIDEOS[split].items() for digit in digits]


class Sdd(Dataset):
    movers = Movers("campus", unit="px")

    def _files(self, split: str) -> list[Path]:
        folder = "test" if split == "test" else "train"
        return [self._find(f"sdd/{folder}/{video}.txt") for video in videos_in(split)]

    def _read(self, split: str) -> Sequence[Tracks]:
        return list(map(self._video, videos_in(split), self._files(split)))

    def _video(self, name: str, path: Path) -> Tracks:
        table = open_table(path).read(ETH_UCY, whole=["frame", "id"])
        refuse_repeats(path, table, ["id", "frame"])
        if (pixel := self._pixels.get(f"{name}.jpg")) is None:
            raise ValueError(f"{self._find(_SCALES)} has no Ratio of version A for {name}.jpg")
        steps = table["frame"].to_numpy() // SDD_FRAMES
        return Tracks(table["id"].to_numpy(), steps, table[["x", "y"]].to_numpy(), unit=pixel)

    @cached_property
    def _pixels(self) -> dict[str, float]:
        """Each video's metres per pixel: those with which its tracks were converted."""
        scales = pd.read_csv(self._find(_SCALES), sep="\t", usecols=["File", "Version", "Ratio"])
        used = scales[scales["Version"] == "A"]
        return dict(zip(used["File"], used["Ratio"], strict=True))
