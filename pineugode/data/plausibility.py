"""What a source was understood to hold, and whether its speeds are believable."""

from typing import Any

import numpy as np

from pineugode.data.recording import TrackSet
from pineugode.data.tracks import Floats

# In m/s. Nothing on a road reaches the first, and even a queue passes the second now and then.
_FASTEST, _SLOWEST = 70.0, 0.2
# So many times an agent's usual interval is a gap.
_GAP = 1.75


def warnings_on(speeds: Floats) -> list[str]:
    if not len(speeds):
        return ["Warning: nobody is seen twice. Check which column is the id."]
    advice = "Check the units and the frame rate."
    if (median := np.median(speeds)) > _FASTEST / 1.5:
        return [f"Warning: the median speed is {median:.3g} m/s, which is implausible. {advice}"]
    if (top := np.quantile(speeds, 0.99)) < _SLOWEST:
        return [f"Warning: 99% of speeds are under {top:.2g} m/s, which is implausible. {advice}"]
    if leaps := (speeds > _FASTEST).sum():
        return [
            f"Warning: {leaps:,} steps are faster than {_FASTEST:g} m/s, which is implausible. "
            f"{advice} If they are right, the tracker may have swapped ids."
        ]
    return []


def summary(tracks: TrackSet) -> dict[str, Any]:
    """What `pineugode inspect` prints, in m and s."""
    recordings = tracks.recordings
    steps = [own.steps() for own in recordings]
    intervals, speeds = (np.concatenate(column) for column in zip(*steps, strict=True))
    usual = float(np.median(intervals)) if len(intervals) else None
    gaps = intervals[intervals > _GAP * (usual or 0)]
    corners = np.array([(own.position.min(0), own.position.max(0)) for own in recordings])
    shares = {"median": 0.5, "p99": 0.99, "max": 1.0}
    return {
        "formats": sorted(set(tracks.formats.values())),
        "files": len(tracks.formats),
        "scenes": len(recordings),
        "rows": len(tracks),
        "agents": sum(len(own.ids) for own in recordings),
        "duration": sum(float(np.ptp(own.time)) for own in recordings),
        "interval": usual,
        "rate": usual and 1 / usual,
        "metres_per_unit": sorted({own.unit for own in recordings}),
        "extent": [corners.min((0, 1)).tolist(), corners.max((0, 1)).tolist()],
        "speed": {k: float(np.quantile(speeds, x)) for k, x in shares.items() if len(speeds)},
        "gaps": {"count": len(gaps), "longest": float(gaps.max(initial=0))},
        "walls": sum(len(own.walls) for own in recordings if own.walls is not None),
        "notes": tracks.notes,
        "warnings": warnings_on(speeds),
    }
