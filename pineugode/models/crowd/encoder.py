"""What a walker's past and neighbours say, read in the walker's own heading frame."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.models import shares
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.fused_encoder import Encoded, Weights, can_run, encode
from pineugode.models.crowd.layout import AGENTS_AT_ONCE, into_frame, length, linear
from pineugode.models.crowd.neighbours import nearest
from pineugode.ops._checks import expect_shape
from pineugode.ops._fallback.scenes import scene_of_each

# A shorter displacement, in m, may be a tracker's jitter and says little about the heading.
HEADING_DISTANCE = 0.15
REACH = 12.0  # m
_HEADS, _PAIR_FEATURES = 4, 22


class Code(NamedTuple):
    """Each is [agents], unless it says otherwise."""

    features: Tensor  # [agents, width]
    position: Tensor  # [agents, 2]: the last, in m
    heading: Tensor  # in radians
    velocity: Tensor  # [2, agents]: the last, in m/s and in the heading frame
    pace: Tensor  # the unit of the velocities that are read and forecast, in m/s
    is_whole: Tensor  # whether every step was seen
    has_moved: Tensor  # if not, the heading means nothing
    scene: Tensor
    neighbours: Tensor  # [neighbours, agents]
    affinity: Tensor  # [neighbours, agents]: how much the agent goes along with each


def heading_of(history: Tensor) -> Tensor:
    """The angle of the most recent displacement that is long enough, or else of the longest."""
    track = history.permute(1, 2, 0).contiguous()
    displacements = (track[-1] - track[:-1]).flip(0)
    squared = (displacements * displacements).sum(1, keepdim=True)
    chosen = squared.clamp(max=HEADING_DISTANCE**2).max(0, keepdim=True).indices
    x, y = displacements.gather(0, chosen.expand(-1, 2, -1))[0]
    return torch.atan2(y, x.masked_fill((x == 0) & (y == 0), 1))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, features: Tensor, kept: Tensor | None) -> Tensor:
        hidden = silu(self.first(self.norm(features)))
        return features + self.second(hidden if kept is None else hidden * kept)


class Encoder(nn.Module):
    """An MLP over each walker's own past, with one layer of attention to its neighbours."""

    def __init__(self, timing: Timing, config: CrowdConfig) -> None:
        super().__init__()
        self.timing, self.neighbours, self.scale = timing, config.neighbours, config.scale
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
        self._shapes = self._weights().shapes()

    def forward(self, batch: CrowdBatch, dropout: float = 0.0) -> Code:
        expect_shape("history", batch.history, (sum(batch.sizes), self.timing.observed, 2))
        seen = is_seen(batch.history)
        in_metres = batch.history if seen.all() else filled(batch.history)
        history, scene = self._in_unit(in_metres), scene_of_each(batch.sizes, seen.device)
        others = nearest(history[:, -1], batch.sizes, self.neighbours + 1, REACH)
        is_plain = not (dropout or torch.is_grad_enabled())
        if is_plain and can_run(history, weights := self._weights(), self._shapes):
            settings = [self.timing.dt, self.timing.speed_steps, HEADING_DISTANCE]
            own = encode(weights, history, seen, others, settings, REACH)
        else:
            own = self._encode(history, seen.T.to(history), others.T.contiguous(), dropout)
        if self.scale != 1:
            own = own._replace(velocity=self.scale * own.velocity, pace=self.scale * own.pace)
        return Code(
            position=in_metres[:, -1],
            is_whole=seen.all(1),
            scene=scene,
            neighbours=others.T[:-1],
            **own._asdict(),
        )

    def _in_unit(self, positions: Tensor) -> Tensor:
        return positions if self.scale == 1 else positions / self.scale

    def _weights(self) -> Weights:
        pasts: list[Any] = [self.own, self.ends, *self.own_block.children()]
        attention: list[Any] = [self.pair, self.gates, self.values, self.social, self.norm]
        attention += [layer for block in self.blocks for layer in block.children()]
        return Weights(
            *([x for y in own for x in (y.weight, y.bias)] for own in (pasts, attention))
        )

    def _encode(self, history: Tensor, seen: Tensor, others: Tensor, dropout: float) -> Encoded:
        heading = heading_of(history)
        track, last = history.permute(1, 2, 0).contiguous(), last_velocity(history, self.timing).T
        world_velocities = track.diff(dim=0) / self.timing.dt
        inputs, pace, roughness = _own_features(into_frame(world_velocities, heading), seen)
        parts = [
            slice(at, at + AGENTS_AT_ONCE) for at in range(0, len(heading) or 1, AGENTS_AT_ONCE)
        ]
        shape, layers = (len(heading), self.own.out_features), 1 + len(self.blocks)
        masks = [shares.dropout_mask(shape, dropout, heading) for _ in range(layers) if dropout]

        def kept(layer: int, rows: slice) -> Tensor | None:
            return masks[layer][rows] if masks else None

        own = [self.own_block(self.own(inputs[:, rows].T), kept(0, rows)) for rows in parts]
        receivers, senders = zip(*(self.ends(x).chunk(2, 1) for x in own), strict=True)
        sender = torch.cat(senders)

        fade, others = _fade(track[-1:], others), others[:-1]
        turn, quality = last - world_velocities[-3:][0], torch.stack([roughness, seen.mean(0)])
        motion = torch.stack([track[-1], track[0], last, world_velocities.mean(0), turn, quality])
        outputs, affinities = [], []
        for rows, features, receiver in zip(parts, own, receivers, strict=True):
            near = others[:, rows]
            pairs = _pair_features(motion[..., rows], _of(motion, near), heading[rows])
            theirs = sender.index_select(0, near.flatten())
            heard, affinity = self._attend(pairs, receiver, theirs, fade[:, rows])
            features = features + heard
            for layer, block in enumerate(self.blocks, 1):
                features = block(features, kept(layer, rows))
            outputs.append(self.norm(features))
            affinities.append(affinity)
        velocity, has_moved = into_frame(last[None], heading)[0], (track != track[-1]).any((0, 1))
        features, affinity = torch.cat(outputs), torch.cat(affinities, 1)
        return Encoded(features, heading, velocity, pace, has_moved, affinity)

    def _attend(
        self, pairs: Tensor, receiver: Tensor, senders: Tensor, fade: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What each agent hears, and its affinities. `senders` has a row per pair."""
        signal = senders.addmm_(pairs.flatten(1).T, self.pair.weight.T)
        signal = silu(signal.unflatten(0, fade.shape) + (receiver + self.pair.bias)).permute(
            2, 0, 1
        )
        gates = linear(self.gates, signal).clamp(max=30).exp() * fade
        attention, affinity = gates[:, None].split(_HEADS)
        values = silu(linear(self.values, signal)).unflatten(0, (_HEADS, -1))
        # The 1 lets a walker attend to nobody.
        heard = (attention * values).sum(2) / (1 + attention.sum(2))
        return self.social(heard.flatten(0, 1).T), affinity.squeeze((0, 1)) / 3


def _own_features(velocities: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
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


def _fade(position: Tensor, others: Tensor) -> Tensor:
    """Weights that reach zero at the last of `others`, so that nobody's arrival makes a jump."""
    is_filler = others == torch.arange(others.shape[1], device=others.device)
    distance = length(_of(position, others) - position[:, :, None])[0, 0]
    distance = distance.masked_fill(is_filler, REACH)
    return (1 - (distance[:-1] / distance[-1]).square().square()).relu()


def _pair_features(own: Tensor, theirs: Tensor, heading: Tensor) -> Tensor:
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


def _of(table: Tensor, agents: Tensor) -> Tensor:
    """``table[..., agents]``, but quicker, and with a gradient that sums in a fixed order."""
    rows = table.flatten(0, 1)
    found = rows.gather(1, agents.flatten().expand(len(rows), -1))
    return found.view(*table.shape[:2], *agents.shape)


def _log_mean_length(vectors: Tensor) -> Tensor:
    return (length(vectors).sum(0) / max(1, len(vectors)) + 0.003).log() / 2 + 1


def _squashed(vectors: Tensor, limit: float) -> Tensor:
    return vectors * (limit / (limit + length(vectors)))
