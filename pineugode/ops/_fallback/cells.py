"""A cell list in plain torch: which points lie near which segments.

Each group of points is cut into vertical strips as wide as its reach, and each strip is sorted by
height. Keys are made of ranks, not of coordinates, so they cannot overflow and empty land is free.
"""

import torch
from torch import Tensor

from pineugode.ops._fallback.scenes import expect_room_for_pairs

SLACK = 1.01  # so that rounding drops nothing at the very edge of the reach


def ranges(begin: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    """Every (k, i) with ``begin[k] <= i < end[k]``."""
    counts = (end - begin).clamp(min=0)
    pairs = int(counts.sum())
    expect_room_for_pairs(pairs, counts)
    owner = torch.repeat_interleave(counts, output_size=pairs)
    shift = (begin + counts - counts.cumsum(0)).index_select(0, owner)
    return owner, shift + torch.arange(len(owner), device=owner.device)


def candidates(
    points: Tensor, point_group: Tensor, segments: Tensor, segment_group: Tensor, reach: Tensor
) -> tuple[Tensor, Tensor]:
    """The rows (segment, point) of each pair of one group that is in reach, and of some beyond.

    `points` are [points, 2] and `segments` [segments, 2, 2], all finite. `reach` is [groups].
    """
    dtype = torch.promote_types(points.dtype, torch.float32)
    limits = torch.finfo(dtype)
    (x, y), segments = points.to(dtype).T.contiguous(), segments.to(dtype)
    width = (SLACK * reach.to(dtype)).clamp(limits.tiny, limits.max)
    columns, column = (x / width[point_group]).floor().unique(return_inverse=True)
    strips, strip = (point_group * len(columns) + column).unique(return_inverse=True)
    heights, height = y.unique(return_inverse=True)
    keys, order = (strip * len(heights) + height).sort(stable=True)
    sides = [
        x.new_zeros(len(strips)).scatter_reduce(0, strip, x, side, include_self=False)
        for side in ("amin", "amax")
    ]

    # The strips that each segment passes, among those that hold a point.
    start, along = segments[:, 0], segments[:, 1] - segments[:, 0]
    own_width = width[segment_group]
    margin = own_width + (4 * limits.eps * along.abs()).sum(1)
    left = ((segments[..., 0].amin(1) - margin) / own_width).floor()
    right = ((segments[..., 0].amax(1) + margin) / own_width).floor()
    segment, passed = ranges(*_between(strips, segment_group, columns, left, right))

    # Only the part of a segment beside a strip counts, or a long diagonal would meet every point.
    start, along, margin = start[segment], along[segment], margin[segment]
    beside = [sides[0][passed] - start[:, 0] - margin, sides[1][passed] - start[:, 0] + margin]
    first, last = (
        along[:, 1] * torch.where(along[:, 0] == 0, whole, side / along[:, 0]).clamp(0, 1)
        for whole, side in enumerate(beside)
    )
    bottom = start[:, 1] + (first.minimum(last) - margin)
    top = start[:, 1] + (first.maximum(last) + margin)
    visit, place = ranges(*_between(keys, passed, heights, bottom, top))
    return segment.index_select(0, visit), order.index_select(0, place)


def _between(
    keys: Tensor, row: Tensor, values: Tensor, low: Tensor, high: Tensor
) -> tuple[Tensor, Tensor]:
    """Where the sorted keys ``row * len(values) + rank`` have ``low <= values[rank] <= high``."""
    base = row * len(values)
    return (
        torch.searchsorted(keys, base + torch.searchsorted(values, low)),
        torch.searchsorted(keys, base + torch.searchsorted(values, high, right=True)),
    )
