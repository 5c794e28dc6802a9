"""Multi-order intention fusion (Eq. 1 to 8). A target's *members* are itself and its neighbours."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pineugode.models.socialmoif.config import SocialMoifConfig
from pineugode.models.stepwise import FEATURES, View
from pineugode.models.stepwise.parts import mlp
from pineugode.models.stepwise.view import length


class HigherOrder(nn.Module):
    """How much each member attends to each other one, in several heads.

    A token is read in the frame of the member who attends. A pair's logits then do not depend on
    the target, and are computed once for all the targets that have both as members.
    """

    def __init__(self, config: SocialMoifConfig) -> None:
        super().__init__()
        width, self.velocities = config.width, config.velocities
        self.embed = nn.Sequential(nn.Linear(2 + 2 * config.velocities, width), nn.ReLU())
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.eta = nn.Parameter(torch.full((config.heads,), 0.1 / config.heads))

    def forward(self, view: View, members: Tensor, absent: Tensor) -> Tensor:
        """The heads' weighted sum, as [targets, frames, members, members]."""
        pairs, place = (members[:, :, None] * len(view) + members[:, None]).unique(
            return_inverse=True
        )
        first, second, everyone = pairs // len(view), pairs % len(view), members[:, 0]
        queries = self.query(self._tokens(view, everyone, everyone)).index_select(0, first)
        products = queries * self.key(self._tokens(view, first, second))
        # A product sums each head's few numbers far sooner than sum() does.
        heads, size = len(self.eta), products.shape[-1] // len(self.eta)
        logits = products @ (torch.eye(heads).to(products).repeat_interleave(size, 0) * size**-0.5)
        logits = logits.index_select(0, place.flatten()).unflatten(0, place.shape)
        weights = (logits + absent[:, None, :, None, None]).softmax(2)
        return (weights @ self.eta).permute(0, 3, 1, 2)

    def _tokens(self, view: View, first: Tensor, second: Tensor) -> Tensor:
        turn = view.heading[first].conj()
        own, theirs = view.track.index_select(0, first), view.track.index_select(0, second)
        parts = [view.squashed((theirs - own)[:, 1:] * turn)]
        if self.velocities:
            parts.append(torch.view_as_real(theirs.diff() * turn) / view.scales.step)
        return self.embed(torch.cat(parts, -1))


def pair_features(view: View, members: Tensor, config: SocialMoifConfig) -> Tensor:
    """[targets, frames, members, features]: the target's place, and what each member is to it."""
    tracks = ((view.track[members] - view.track[:, -1:, None]) * view.heading.conj()[..., None]).mT
    places, moves = tracks[:, 1:], tracks.diff(dim=1)
    offset, closing = places - places[..., :1], moves - moves[..., :1]
    own = torch.view_as_real(places[..., :1].expand_as(places)) / view.scales.error
    distances = [length(offset)]
    if config.approach:
        frames = torch.arange(places.shape[1] - 1, -1, -1).to(own)[:, None]
        when = (-(offset * closing.conj()).real / length(closing).square()).relu()
        distances.append(length(offset + when.clamp(max=config.approach_steps or frames) * closing))
    parts = [own, (torch.stack(distances, -1) / view.scales.spacing).log1p()]
    if config.angle:
        turn = moves * moves[..., :1].conj()
        # Someone who stands has no direction.
        along = torch.where(length(turn) < 2e-4, 1, turn.real)
        parts.append(torch.atan2(turn.imag.abs(), along)[..., None])
    if config.sides:
        parts += [view.squashed(offset), torch.view_as_real(closing) / view.scales.step]
    return torch.cat(parts, -1)


class Fusion(nn.Module):
    """From a view to each target's intention, [targets, state]."""

    def __init__(self, config: SocialMoifConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.embed = nn.Linear(3 + config.approach + config.angle + 4 * config.sides, width)
        self.value = nn.Linear(width, width)
        if config.first_order:
            self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        if config.higher_order:
            self.higher_order = HigherOrder(config)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed, self.intention = mlp(width, 2 * width, width), nn.Linear(width, width)
        self.own = nn.Linear(FEATURES + 2 if config.velocities else 2, width)
        self.reader = nn.GRU(2 * width, config.state, batch_first=True)

    def forward(self, view: View) -> Tensor:
        config, own = self.config, torch.arange(len(view), device=view.track.device)
        members = torch.cat([own[:, None], view.neighbours], 1)
        present = pad(view.is_near, (1, 0), value=True).to(view.seen)
        absent, features = present.log(), pair_features(view, members, config)
        tokens = self.embed(features).relu()
        values = self.value(tokens)
        weights = [self.higher_order(view, members, absent)] if config.higher_order else []
        if config.first_order:
            logits = self.key(tokens) @ self.query(tokens).mT * config.width**-0.5
            weights.append((logits + absent[:, None, :, None]).softmax(2).mT)
        fused = self.first_norm(
            values + sum(weights[1:], weights[0]) @ values if weights else values
        )
        fused = self.second_norm(fused + self.feed(fused))
        shares = (present / present.sum(1, keepdim=True))[:, None, :, None]
        intentions = self.intention((shares * fused).sum(2))

        motion = features[:, :, 0, :2]
        if config.velocities:
            changes = view.past[..., :2]
            motion = torch.cat([view.past, changes.diff(dim=1, prepend=changes[:, :1])], 2)
        return self.reader(torch.cat([intentions, self.own(motion).relu()], 2))[1][0]
