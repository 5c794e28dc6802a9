"""Tracks, the windows cut from them, and data sets by name or from a file."""

from typing import TYPE_CHECKING

from pineugode import lazy

if TYPE_CHECKING:
    from pineugode.data.crowds import CrowdBatch, CrowdWindows
    from pineugode.data.dataset import Batch, Dataset, Windows
    from pineugode.data.datasets import open_dataset
    from pineugode.data.following import Platoon
    from pineugode.data.formats import read_tracks
    from pineugode.data.platoons import PlatoonBatch, PlatoonWindows
    from pineugode.data.protocols import Protocol
    from pineugode.data.reading import Reading
    from pineugode.data.recording import Recording, TrackSet
    from pineugode.data.tracks import Timing, Tracks
    from pineugode.data.walls import read_walls

__all__ = [
    "Batch",
    "CrowdBatch",
    "CrowdWindows",
    "Dataset",
    "Platoon",
    "PlatoonBatch",
    "PlatoonWindows",
    "Protocol",
    "Reading",
    "Recording",
    "Timing",
    "TrackSet",
    "Tracks",
    "Windows",
    "open_dataset",
    "read_tracks",
    "read_walls",
]

__getattr__ = lazy.exports(
    __name__,
    {
        "crowds": ["CrowdBatch", "CrowdWindows"],
        "dataset": ["Batch", "Dataset", "Windows"],
        "datasets": ["open_dataset"],
        "following": ["Platoon"],
        "formats": ["read_tracks"],
        "platoons": ["PlatoonBatch", "PlatoonWindows"],
        "protocols": ["Protocol"],
        "reading": ["Reading"],
        "recording": ["Recording", "TrackSet"],
        "tracks": ["Timing", "Tracks"],
        "walls": ["read_walls"],
    },
)
