"""What a walker's past and neighbours say, read in the walker's own heading frame."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.models import shares
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.features import (
    HEADING_DISTANCE,
    PAIR_FEATURES,
    REACH,
    fades,
    gathered,
    heading_of,
    own_features,
    pair_features,
)
from pineugode.models.crowd.fused_encoder import Encoded, Weights, can_run, encode
from pineugode.models.crowd.layout import AGENTS_AT_ONCE, into_frame, linear
from pineugode.models.crowd.neighbours import nearest
from pineugode.ops._checks import expect_shape
from pineugode.ops._fallback.scenes import scene_of_each

_HEADS = 4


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
        self.pair = nn.Linear(PAIR_FEATURES, pair_width)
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
        in_metres = filled(batch.history, seen)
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
        pasts = [self.own, self.ends, *self.own_block.children()]
        attention: list[nn.Module] = [self.pair, self.gates, self.values, self.social, self.norm]
        attention += [layer for block in self.blocks for layer in block.children()]
        return Weights.of(pasts, attention)

    def _encode(self, history: Tensor, seen: Tensor, others: Tensor, dropout: float) -> Encoded:
        heading = heading_of(history)
        track, last = history.permute(1, 2, 0).contiguous(), last_velocity(history, self.timing).T
        world_velocities = track.diff(dim=0) / self.timing.dt
        inputs, pace, roughness = own_features(into_frame(world_velocities, heading), seen)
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

        fade, others = fades(track[-1:], others), others[:-1]
        turn, quality = last - world_velocities[-3:][0], torch.stack([roughness, seen.mean(0)])
        motion = torch.stack([track[-1], track[0], last, world_velocities.mean(0), turn, quality])
        outputs, affinities = [], []
        for rows, features, receiver in zip(parts, own, receivers, strict=True):
            near = others[:, rows]
            pairs = pair_features(motion[..., rows], gathered(motion, near), heading[rows])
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
