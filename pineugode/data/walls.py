"""Walls as straight segments, from WKT or from their ends."""

import os
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pineugode.data.tracks import Floats
from pineugode.extras import require

_ENDS = ("x1", "y1", "x2", "y2")
_PAIRS_AT_ONCE, _DEEPEST = 2**20, 100
_WKT = re.compile(
    r"\s*(multi|polygon|linestring|linearring|geometrycollection)[\w\s]*(\(|\sempty\b)", re.I
)


def read_walls(source: Any, unit: float = 1.0) -> Floats:
    """[walls, 2, 2] in m: each segment's two ends.

    Args:
        source: WKT, or a file with a shape on each line; a shapely geometry; a table of
            x1, y1, x2, y2; or an array of [walls, 2, 2] or [walls, 4]. A polygon gives its edges.
        unit: The metres in one of the source's units.
    """
    if isinstance(source := getattr(source, "wkt", source), str) and _WKT.match(source):
        ends = walls_of_wkt("the text for the walls", source)
    elif isinstance(source, str | os.PathLike):
        ends = _in_file(Path(source))
    else:
        ends = source[list(_ENDS)] if set(_ENDS) <= set(getattr(source, "columns", ())) else source
    segments = np.asarray(ends, np.float64)
    if segments.size and segments.shape[1:] not in ((2, 2), (4,)):
        raise ValueError(f"walls must be [walls, 2, 2] or [walls, 4], not {list(segments.shape)}")
    if not np.isfinite(segments).all():
        raise ValueError("walls must be finite")
    return unit * segments.reshape(-1, 2, 2)


def crosses(start: Floats, end: Floats, walls: Floats) -> NDArray[np.bool_]:
    """For [paths, 2] twice, whether the straight way from start to end meets a wall."""
    first, second = walls[:, 0], walls[:, 1]
    low, high = np.minimum(first, second).T.copy(), np.maximum(first, second).T.copy()
    is_met = np.zeros(len(start), bool)
    at_once = 1 + _PAIRS_AT_ONCE // (1 + len(walls))
    for begin in range(0, len(start), at_once):
        a, b = start[begin : begin + at_once], end[begin : begin + at_once]
        boxes_meet = (np.minimum(a, b)[..., None] <= high) & (low <= np.maximum(a, b)[..., None])
        way, wall = np.nonzero(boxes_meet[:, 0] & boxes_meet[:, 1])
        a, b, c, d = a[way], b[way], first[wall], second[wall]
        meet = (_side(a, b, c) * _side(a, b, d) <= 0) & (_side(c, d, a) * _side(c, d, b) <= 0)
        is_met[begin + way[meet]] = True
    return is_met


def _side(start: Floats, end: Floats, point: Floats) -> Floats:
    along, towards = end - start, point - start
    return np.sign(along[:, 0] * towards[:, 1] - along[:, 1] * towards[:, 0])


def _in_file(path: Path) -> Any:
    from pineugode.data.tables import Table, text_of  # Here, as only a file needs pandas.

    with text_of(path) as file:
        text = file.read()
    return (
        walls_of_wkt(str(path), text)
        if _WKT.match(text)
        else Table(path, _ENDS, [_ENDS]).read(_ENDS)
    )


def walls_of_wkt(label: str, text: str) -> Floats:
    """The edges of a shape on each line. `label` names the text in messages."""
    require("wkt", "reading walls from WKT")
    import shapely

    # Shapely's parser recurses, and would overflow the stack.
    depths = accumulate(1 if mark == "(" else -1 for mark in re.findall(r"[()]", text))
    if max(depths, default=0) > _DEEPEST:
        raise ValueError(f"{label} nests shapes more than {_DEEPEST} deep")
    try:
        with np.errstate(all="ignore"):
            shapes = shapely.from_wkt(re.split(r"(?<=\))\s+(?=[a-zA-Z])", text.strip()))
        while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
            shapes = shapely.get_parts(shapes)
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        raise ValueError(f"{label} is not WKT of straight lines: {error}") from error
    is_area = shapely.get_dimensions(shapes) == 2
    lines = [*shapes[~is_area], *shapely.get_rings(shapes[is_area])]
    points, line = shapely.get_coordinates(lines, return_index=True)
    if not np.isfinite(points).all():
        raise ValueError(f"{label} has a point that is not finite")
    return np.stack([points[:-1], points[1:]], 1)[np.diff(line) == 0]
