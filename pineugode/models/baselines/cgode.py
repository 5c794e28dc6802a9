"""CG-ODE (Huang et al., 2021): coupled ODEs for the nodes and the edges of a graph, as a VAE."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from pineugode.data import Timing
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import Latent, head, mlp, time_codes
from pineugode.models.stepwise.view import length

# The scale of a Laplace likelihood that pulls at a usual error as hard as the paper's Gaussian
# of 0.01 does, in `Scales.error`.
_NOISE = 3e-4


@dataclass(frozen=True)
class CgodeConfig(StepConfig):
    neighbours: int = 4
    width: int = 32  # of the encoder
    latent: int = 32
    edge_width: int = 16


class _Encoder(nn.Module):
    """Each observation attends to its agent's others, and to the neighbours at its time."""

    def __init__(self, config: CgodeConfig) -> None:
        super().__init__()
        width = config.width
        self.embed, self.pose = nn.Linear(FEATURES, width), nn.Linear(4, width)
        self.query, self.sender = nn.Linear(width, width), nn.Linear(width, width)
        self.norm, self.context = nn.LayerNorm(width), nn.Linear(width, width)
        self.output = mlp(width, 2 * width, 2 * config.latent, activation=nn.GELU)
        # Wide initial states would drown what the encoder says for much of a short run.
        nn.init.constant_(self.output.get_parameter("2.bias")[config.latent :], -4)

    def forward(self, view: View) -> Latent:
        nodes = self.embed(view.past)
        nodes = gelu(nodes + time_codes(nodes.shape[1], nodes))
        queries, own = self.query(nodes) * nodes.shape[2] ** -0.5, self.sender(nodes)
        others = view.of_neighbours(own) + self.pose(view.poses)[:, :, None]
        social = (queries[:, None] * others).sum(3) * _closeness(view, view.track[:, 1:])
        social = social.masked_fill(~view.is_near[..., None], -torch.inf)
        weights = torch.cat([own @ queries.mT, social], 1).softmax(1)
        temporal, social = weights.split([own.shape[1], others.shape[1]], 1)
        nodes = self.norm(nodes + gelu(temporal.mT @ own + (social[..., None] * others).sum(1)))
        gates = (nodes * self.context(nodes.mean(1, keepdim=True)).tanh()).mean(2).mul(4).sigmoid()
        return Latent.of(self.output((gates[..., None] * nodes).mean(1)))


class Cgode(StepModel):
    KIND, CONFIG = "cgode", CgodeConfig
    PAPER: ClassVar = {"width": 64, "latent": 30, "edge_width": 30, "learning_rate": 5e-3}

    def __init__(self, timing: Timing, config: CgodeConfig) -> None:
        super().__init__(timing, config)
        latent, edge = config.latent, config.edge_width
        self.encoder, self.norm = _Encoder(config), nn.LayerNorm(latent)
        self.ends, self.pose = nn.Linear(latent, 2 * edge), nn.Linear(4, edge)
        self.edge_flow = nn.Sequential(nn.LayerNorm(edge), mlp(edge, edge, edge))
        self.edge_weight, self.edge_head = mlp(edge, edge, 1), mlp(edge, edge, 1)
        self.node_flow = nn.Linear(latent, latent)
        self.hidden, self.head = nn.Linear(latent, 2 * latent), head(2 * latent, 2)

    def encode(self, view: View) -> Latent:
        return self.encoder(view)

    def decode(self, view: View, code: Latent, samples: int | None) -> Tensor:
        return self._solve(view, code.draws(samples))[0]

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        """The negative ELBO of a step, times the noise."""
        start = self.encode(view)
        (changes,), (edges,) = self._solve(view, start.draw(1))
        future = view.track[:, -1:] + view.moves(truth.changes).cumsum(1)
        counts = view.is_near[..., None] & (view.of_neighbours(truth.weight) > 0)
        misses = (self.edge_head(edges)[..., 0] - _closeness(view, future)).abs() * counts
        errors = truth.distances(changes) + misses.mean(1)
        standard = Latent(torch.zeros_like(start.mean), torch.ones_like(start.mean))
        divergence = start.divergence(standard)[:, None] / view.horizon
        return truth.mean(errors / 2 + _NOISE * divergence), changes

    def _solve(self, view: View, start: Tensor) -> tuple[Tensor, Tensor]:
        """Euler's steps: the changes, and the edges as [samples, agents, neighbours, steps, _]."""
        pose, step = self.pose(view.poses), 1 / view.horizon

        def from_ends(nodes: Tensor) -> Tensor:
            receiver, sender = self.ends(nodes).chunk(2, -1)
            return gelu(receiver[:, :, None] + view.of_neighbours(sender, 1) + pose)

        nodes, edges, path = start, from_ends(start), []
        for _ in range(view.horizon):
            edge_flow, normal = from_ends(nodes) + self.edge_flow(edges), self.norm(nodes)
            weights = self.edge_weight(edge_flow).relu() * view.is_near[..., None]
            # The 1 is each node's edge to itself.
            mixed = normal + (weights * view.of_neighbours(normal, 1)).sum(2)
            node_flow = gelu(self.node_flow(mixed / (1 + weights.sum(2)))) - normal + start
            nodes, edges = nodes.add(node_flow, alpha=step), edges.add(edge_flow, alpha=step)
            path.append((nodes, edges))
        all_nodes, all_edges = (torch.stack(part, -2) for part in zip(*path, strict=True))
        return self.head(gelu(self.hidden(all_nodes))), all_edges


def _closeness(view: View, points: Tensor) -> Tensor:
    """The graph that the paper takes as given, as [agents, neighbours, steps]."""
    return (-length(view.relative(points)) / (2 * view.scales.spacing)).exp()
