"""What a walker's past and neighbours say, read in the walker's own heading frame.

Vectors in the plane are complex numbers here, so that a change of frame is a product.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.neighbours import nearest
from pineugode.ops._fallback.scenes import scene_of_each

# A shorter displacement, in m, may be a tracker's jitter and says little about the heading.
HEADING_DISTANCE = 0.15
REACH = 12.0  # m
_HEADS, _PAIR_FEATURES = 4, 22


class Code(NamedTuple):
    """Each has a row per agent."""

    features: Tensor
    position: Tensor  # the last, in m
    heading: Tensor  # in radians
    velocity: Tensor  # the last, in m/s and in the heading frame
    pace: Tensor  # the unit of the velocities that are read and forecast, in m/s
    is_whole: Tensor  # whether every step was seen
    has_moved: Tensor  # if not, the heading means nothing
    scene: Tensor
    neighbours: Tensor  # [agents, neighbours]
    affinity: Tensor  # [agents, neighbours]: how much the agent goes along with each


def heading_of(history: Tensor) -> Tensor:
    """The angle of the most recent displacement that is long enough, or else of the longest."""
    displacements = (history[:, -1:] - history[:, :-1]).flip(1)
    chosen = displacements.norm(dim=-1).clamp(max=HEADING_DISTANCE).argmax(1)
    x, y = displacements[torch.arange(len(history)), chosen].unbind(-1)
    return torch.atan2(y, torch.where((x == 0) & (y == 0), 1, x))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, features: Tensor, dropout: float) -> Tensor:
        hidden = silu(self.first(self.norm(features)))
        return features + self.second(nn.functional.dropout(hidden, dropout))


class Encoder(nn.Module):
    """An MLP over each walker's own past, with one layer of attention to its neighbours."""

    def __init__(self, timing: Timing, config: CrowdConfig) -> None:
        super().__init__()
        self.timing, self.neighbours = timing, config.neighbours
        width, pair_width, steps = config.encoder_width, config.pair_width, timing.observed
        inputs = 2 * (steps - 1) + 4 * (steps - 2) + steps + 4
        self.own, self.own_block = nn.Linear(inputs, width), Block(width)
        self.pair = nn.Linear(_PAIR_FEATURES, pair_width)
        self.ends = nn.Linear(width, 2 * pair_width)
        self.gates = nn.Linear(pair_width, _HEADS + 1)
        self.values = nn.Linear(pair_width, pair_width)
        self.social = nn.Linear(pair_width, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(width)

    def forward(self, batch: CrowdBatch, dropout: float = 0.0) -> Code:
        seen, history = is_seen(batch.history), filled(batch.history)
        heading, scene = heading_of(history), scene_of_each(batch.sizes, history.device)
        into_frame = torch.polar(torch.ones_like(heading), -heading)[:, None]
        track, last = _complex(history), _complex(last_velocity(history, self.timing))
        world_velocities = track.diff() / self.timing.dt
        velocities = world_velocities * into_frame
        speeds, changes = _length(velocities), velocities.diff()
        # Nearly in proportion to the speed, so that what is learnt holds at other speeds.
        pace = (0.5 + speeds[:, -3:].mean(1, keepdim=True)) / 1.5
        roughness = _log_mean_length(changes)
        # The third part resolves changes of centimetres, which tell smooth tracks from noisy ones.
        vectors = torch.cat(
            [velocities / pace, 3 * changes / pace, _squashed(30 * changes, 0.9)], 1
        )
        numbers = [speeds[:, -1], (speeds.mean(1) + 0.05).log(), roughness]
        numbers.append(_log_mean_length(changes.diff()))
        features = self.own(torch.cat([_real(vectors), seen, torch.stack(numbers, 1)], 1))
        features = self.own_block(features, dropout)

        others = nearest(history[:, -1], scene, self.neighbours + 1, REACH)
        fade, others = _fade(track[:, -1], others), others[:, :-1]
        turn = last - world_velocities[:, -3:][:, 0]
        motion = torch.stack([track[:, -1], track[:, 0], last, world_velocities.mean(1), turn], 1)
        quality = torch.stack([roughness, seen.to(roughness).mean(1)], 1)
        pairs = torch.cat([_pair_features(motion, others, into_frame), _rows(quality, others)], 2)
        heard, affinity = self._attend(features, pairs, others, fade)
        features = features + heard
        for block in self.blocks:
            features = block(features, dropout)
        return Code(
            self.norm(features),
            history[:, -1],
            heading,
            torch.view_as_real(last * into_frame[:, 0]),
            pace[:, 0],
            seen.all(1),
            (track != track[:, -1:]).any(1),
            scene,
            others,
            affinity,
        )

    def _attend(
        self, features: Tensor, pairs: Tensor, others: Tensor, fade: Tensor
    ) -> tuple[Tensor, Tensor]:
        receiver, sender = self.ends(features).chunk(2, 1)
        signal = silu(self.pair(pairs) + receiver[:, None] + _rows(sender, others))
        gates = self.gates(signal).clamp(max=30).exp() * fade[..., None]
        # The 1 lets a walker attend to nobody.
        attention = gates[..., :-1] / (1 + gates[..., :-1].sum(1, keepdim=True))
        values = silu(self.values(signal)).unflatten(2, (_HEADS, -1))
        return self.social((attention[..., None] * values).sum(1).flatten(1)), gates[..., -1] / 3


def _fade(position: Tensor, others: Tensor) -> Tensor:
    """Weights that reach zero at the last of `others`, so that nobody's arrival makes a jump."""
    is_filler = others == torch.arange(len(others), device=others.device)[:, None]
    distance = _length(position[others] - position[:, None]).masked_fill(is_filler, REACH)
    return (1 - (distance[:, :-1] / distance[:, -1:]) ** 4).relu()


def _pair_features(motion: Tensor, others: Tensor, into_frame: Tensor) -> Tensor:
    """`motion` is the last and first position, the last and mean velocity, and its last change."""
    theirs = motion[others] * into_frame[..., None]
    offset, first_offset, closing, drift, _ = (theirs - (motion * into_frame)[:, None]).unbind(2)
    when = (-(offset * closing.conj()).real / (_length(closing) ** 2 + 0.05)).clamp(0, 5)
    passing = offset + when * closing
    relative = torch.stack([offset, drift * 3, passing * 2, first_offset, closing * 2], 2)
    sizes = (_length(relative[..., :3]) + 0.2).log()
    vectors = torch.cat([_squashed(relative, 2), theirs[..., 2:]], 2)
    return torch.cat([_real(vectors), sizes, when[..., None] / 2], 2)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """``table[index]``, with a quicker gradient that sums in a fixed order."""
    return table.index_select(0, index.flatten()).unflatten(0, index.shape)


def _complex(vectors: Tensor) -> Tensor:
    return torch.complex(vectors[..., 0], vectors[..., 1])


def _real(vectors: Tensor) -> Tensor:
    return torch.view_as_real(vectors).flatten(-2)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.real.square() + vectors.imag.square() + 1e-8).sqrt()


def _log_mean_length(vectors: Tensor) -> Tensor:
    return (_length(vectors).sum(1) / max(1, vectors.shape[1]) + 0.003).log() / 2 + 1


def _squashed(vectors: Tensor, limit: float) -> Tensor:
    return vectors * (limit / (limit + _length(vectors)))
