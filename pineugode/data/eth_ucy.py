"""The ETH and UCY pedestrian recordings, and their leave-one-out splits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pineugode.data.layouts import ETH_UCY, ETH_UCY_FRAMES, WALKING_STEP
from pineugode.data.tables import Table, frame_spacing, refuse_repeats
from pineugode.data.tracks import Timing, Tracks

TIMING = Timing(dt=WALKING_STEP, observed=8, horizon=12)


class Recording(NamedTuple):
    test_scene: str | None
    first_validation_frame: int


# The cuts are those of Social-GAN and Trajectron++.
RECORDINGS = {
    "biwi_eth": Recording("eth", 10240),
    "biwi_hotel": Recording("hotel", 14400),
    "crowds_zara01": Recording("zara1", 7110),
    "crowds_zara02": Recording("zara2", 8420),
    "crowds_zara03": Recording(None, 6030),
    "students001": Recording("univ", 3550),
    "students003": Recording("univ", 4320),
    "uni_examples": Recording(None, 5940),
}


def recordings_in(scene: str, split: str) -> list[str]:
    """The scene's own recordings are for testing; each of the others is cut in two."""
    if (scene, split) == ("all", "test"):
        raise ValueError(
            "eth-ucy/all trains on all eight recordings, so it has no test split; use its "
            "validation split (--split validation), or train and test on a scene of its own, "
            "such as eth-ucy/zara1"
        )
    return [name for name, r in RECORDINGS.items() if (r.test_scene == scene) == (split == "test")]


def file_of(recording: str, eth_6frame: bool) -> str:
    return f"eth_ucy/{recording}{'_6frame' * (eth_6frame and recording == 'biwi_eth')}.txt"


def recording_of(file_name: str) -> str:
    """The recording that a file of this name holds, whichever version of it."""
    return file_name.partition(".")[0].removesuffix("_6frame")


def open_table(path: Path) -> Table:
    return Table(path, ETH_UCY, [ETH_UCY])


def read_eth_ucy(path: Path, frames: range | None = None) -> Tracks:
    """Read rows of ``frame id x y``, in metres; with `frames`, only those in that range."""
    table = open_table(path).read(ETH_UCY, whole=["frame", "id"])
    refuse_repeats(path, table, ["id", "frame"])
    spacing = frame_spacing(table["frame"], table["id"])
    if spacing not in ETH_UCY_FRAMES:
        raise ValueError(
            f"{path}: an agent's frames lie on a grid of {spacing}, not of 6 or 10 as in ETH/UCY, "
            "so the time step is unknown; give a row every 0.4 s, with frames 10 apart"
        )
    times = np.unique(table["frame"])
    if len(close := np.flatnonzero(np.diff(times) < spacing)):
        raise ValueError(
            f"{path}: frames {times[close[0]]} and {times[close[0] + 1]} are less than a step of "
            f"{spacing} apart; sample all agents at the same frames"
        )
    if frames is not None:
        table = table[table["frame"].between(frames.start, frames.stop, inclusive="left")]
    steps = table["frame"].to_numpy() // spacing
    return Tracks(table["id"].to_numpy(), steps, table[["x", "y"]].to_numpy())


def frames_in(name: str, split: str) -> range | None:
    cut = RECORDINGS[name].first_validation_frame
    return {"train": range(-(2**62), cut), "validation": range(cut, 2**62), "test": None}[split]
