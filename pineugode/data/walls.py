"""Walls as straight segments, from WKT or from their ends. Shapely is imported only for them."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pineugode.data.tables import Table, text_of
from pineugode.data.tracks import Floats

_ENDS = ("x1", "y1", "x2", "y2")
_WKT = re.compile(r"\s*(multi|polygon|linestring|linearring|geometrycollection)[\w\s]*\(", re.I)


def read_walls(source: Any, unit: float = 1.0) -> Floats:
    """[walls, 2, 2] in m: each segment's two ends.

    Args:
        source: WKT, or a file with a shape on each line; a shapely geometry; a table of
            x1, y1, x2, y2; or an array of [walls, 2, 2] or [walls, 4]. A polygon gives its edges.
        unit: The metres in one of the source's units.
    """
    if isinstance(source := getattr(source, "wkt", source), str) and _WKT.match(source):
        ends = _edges("the walls", source)
    elif isinstance(source, str | os.PathLike):
        with text_of(path := Path(source)) as file:
            text = file.read()
        is_wkt = _WKT.match(text)
        ends = _edges(str(path), text) if is_wkt else Table(path, _ENDS, [_ENDS]).read(_ENDS)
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
    import shapely

    ways = shapely.linestrings(np.stack([start, end], 1))
    met = shapely.STRtree(shapely.linestrings(walls)).query(ways, "intersects")[0]
    return np.isin(np.arange(len(ways)), met)


def _edges(label: str, text: str) -> Any:
    import shapely

    try:
        shapes = shapely.from_wkt(re.split(r"(?<=\))\s+(?=[a-zA-Z])", text.strip()))
    except shapely.errors.ShapelyError as error:
        raise ValueError(f"{label} is not WKT: {error}") from error
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes = shapely.get_parts(shapes)
    is_area = shapely.get_dimensions(shapes) == 2
    lines = [*shapes[~is_area], *shapely.get_rings(shapes[is_area])]
    points, line = shapely.get_coordinates(lines, return_index=True)
    return np.stack([points[:-1], points[1:]], 1)[np.diff(line) == 0]
