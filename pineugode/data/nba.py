"""NBA Rebound and Score, as SocialVAE cut them: ten players and the ball, one file a play."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pineugode.data.archives import tables_in
from pineugode.data.dataset import Dataset
from pineugode.data.layouts import NBA, NBA_TICK
from pineugode.data.movers import Movers
from pineugode.data.reading import METRES_PER_FOOT
from pineugode.data.tracks import Timing, Tracks

_FRAMES_PER_STEP, _BALL = 12, -1
TIMING = Timing(dt=_FRAMES_PER_STEP * NBA_TICK, observed=8, horizon=12)
_TRAINING = {"rebound": "rebound_train", "score": "score_train_every12th"}
# Of so many training plays, the last is for validation.
_PLAYS_PER_VALIDATION = 10


def read_plays(path: Path) -> list[Tracks]:
    """In metres. The ball is only a neighbour."""
    return [
        Tracks(
            play["id"].astype(np.int64),
            play["frame"].astype(np.int64) // _FRAMES_PER_STEP,
            METRES_PER_FOOT * np.column_stack([play["x"], play["y"]]),
            is_target=play["id"] != _BALL,
            unit=METRES_PER_FOOT,
        )
        for play in tables_in(path, NBA).values()
    ]


class Nba(Dataset):
    movers = Movers("players", unit="ft")

    def _files(self, split: str) -> list[Path]:
        subset = self.name.removeprefix("nba/")
        stem = f"{subset}_test" if split == "test" else _TRAINING[subset]
        return [self._find(f"nba/{stem}.tar.xz")]

    def _read(self, split: str) -> Sequence[Tracks]:
        if split == "test":
            return read_plays(*self._files(split))
        return [
            play
            for number, play in enumerate(self._training_plays, 1)
            if (number % _PLAYS_PER_VALIDATION == 0) == (split == "validation")
        ]

    @cached_property
    def _training_plays(self) -> list[Tracks]:
        return read_plays(*self._files("train"))
