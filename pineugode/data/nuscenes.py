"""The vehicles of nuScenes' prediction challenge, in AgentFormer's label files."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pineugode.data.archives import tables_in
from pineugode.data.dataset import Dataset
from pineugode.data.layouts import NUSCENES, NUSCENES_TICK
from pineugode.data.movers import Movers
from pineugode.data.tracks import Floats, Timing, Tracks

TIMING = Timing(dt=NUSCENES_TICK, observed=4, horizon=12)
# The challenge cuts "val" from nuScenes' training scenes, and tests on its validation scenes.
_FOLDERS = {"train": "train", "validation": "val", "test": "test"}


class NuScenes(Dataset):
    # The challenge also scores vehicles that have only just come into view.
    movers = Movers("vehicles", least_observed=2)

    def _files(self, split: str) -> list[Path]:
        return [self._find("nuscenes/nuscenes_pred_label.tar.xz")]

    def _read(self, split: str) -> Sequence[Tracks]:
        return [
            Tracks(
                scene["id"].astype(np.int64),
                scene["frame"].astype(np.int64),
                np.column_stack([scene["x"], scene["y"]]),
                is_target=scene["is_target"] == 1,
            )
            for name, scene in self._scenes.items()
            if Path(name).parent.name == _FOLDERS[split]
        ]

    @cached_property
    def _scenes(self) -> dict[str, dict[str, Floats]]:
        return tables_in(self._files("train")[0], NUSCENES, "is_target")
