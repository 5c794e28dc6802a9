"""The numbers that the encoder reads off a walker's past, and off a pair's."""

import torch
from torch import Tensor

from pineugode.models.crowd.layout import into_frame, length

# A shorter displacement, in m, may be a tracker's jitter and says little about the heading.
HEADING_DISTANCE = 0.15
REACH = 12.0  # m
PAIR_FEATURES = 22


def heading_of(history: Tensor) -> Tensor:
    """The angle of the most recent displacement that is long enough, or else of the longest."""
    track = history.permute(1, 2, 0).contiguous()
    displacements = (track[-1] - track[:-1]).flip(0)
    squared = (displacements * displacements).sum(1, keepdim=True)
    chosen = squared.clamp(max=HEADING_DISTANCE**2).max(0, keepdim=True).indices
    x, y = displacements.gather(0, chosen.expand(-1, 2, -1))[0]
    return torch.atan2(y, x.masked_fill((x == 0) & (y == 0), 1))


def own_features(velocities: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[features, agents], and each walker's pace and roughness."""
    speeds, changes = length(velocities), velocities.diff(dim=0)
    # Nearly in proportion to the speed, so that what is learnt holds at other speeds.
    pace = (0.5 + speeds[-3:].mean(0)) / 1.5
    roughness = _log_mean_length(changes)
    # The third part resolves changes of centimetres, which tell smooth tracks from noisy ones.
    vectors = torch.cat([velocities / pace, 3 * changes / pace, _squashed(30 * changes, 0.9)])
    numbers = [speeds[-1], (speeds.mean(0) + 0.05).log(), roughness]
    numbers.append(_log_mean_length(changes.diff(dim=0)))
    return torch.cat([vectors.flatten(0, 1), seen, *numbers]), pace[0], roughness[0]


def fades(position: Tensor, others: Tensor) -> Tensor:
    """Weights that reach zero at the last of `others`, so that nobody's arrival makes a jump."""
    is_filler = others == torch.arange(others.shape[1], device=others.device)
    distance = length(gathered(position, others) - position[:, :, None])[0, 0]
    distance = distance.masked_fill(is_filler, REACH)
    return (1 - (distance[:-1] / distance[-1]).square().square()).relu()


def pair_features(own: Tensor, theirs: Tensor, heading: Tensor) -> Tensor:
    """[features, neighbours, agents], from [6, 2, agents] and [6, 2, neighbours, agents].

    The six are the last and first position, the last and mean velocity, its last change, and
    two measures of the track's quality.
    """
    seen = into_frame(torch.cat([theirs[:4] - own[:4, :, None], theirs[2:5]]), heading)
    offset, first_offset, closing, drift, absolute = seen.split([1, 1, 1, 1, 3])
    nearing = -(offset * closing).sum(1)
    when = (nearing / ((closing * closing).sum(1) + 0.05)).clamp(0, 5)
    passing = offset.addcmul(when, closing)
    relative = torch.cat([offset, drift * 3, passing * 2, first_offset, closing * 2])
    lengths = length(relative)
    vectors = (relative * (2 / (2 + lengths))).flatten(0, 1), absolute.flatten(0, 1)
    return torch.cat([*vectors, (lengths[:3, 0] + 0.2).log(), when / 2, theirs[5]])


def gathered(table: Tensor, agents: Tensor) -> Tensor:
    """``table[..., agents]``, but quicker, and with a gradient that sums in a fixed order."""
    rows = table.flatten(0, 1)
    found = rows.gather(1, agents.flatten().expand(len(rows), -1))
    return found.view(*table.shape[:2], *agents.shape)


def _log_mean_length(vectors: Tensor) -> Tensor:
    return (length(vectors).sum(0) / max(1, len(vectors)) + 0.003).log() / 2 + 1


def _squashed(vectors: Tensor, limit: float) -> Tensor:
    return vectors * (limit / (limit + length(vectors)))
