"""The graph ODE in which walkers follow their intents, react to each other and keep clear."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pineugode import ops
from pineugode.data import Timing
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.encoder import Code
from pineugode.models.crowd.layout import into_frame


class Role(IntEnum):
    """What an agent's guide is. The field is told, since a plan is surer than a guess."""

    GUESS = 0
    MODE = 1
    JOINT = 2
    PLAN = 3


class Worlds(NamedTuple):
    """Copies of a batch. Agents meet only those of their own scene and copy."""

    guides: Tensor  # [worlds, agents, steps, 2]: velocities, in m/s
    roles: Tensor  # [worlds, agents]

    @staticmethod
    def of(code: Code, intents: Tensor, roles: list[Role]) -> "Worlds":
        """From [agents, worlds, steps, 2] in the heading frames, and a role for each world."""
        guides = into_frame(intents.permute(2, 3, 1, 0), -code.heading).permute(2, 3, 0, 1)
        each = torch.tensor(roles, device=guides.device)[:, None]
        return Worlds(guides, each.expand(guides.shape[:2]))

    def with_plan(self, is_planned: Tensor, velocities: Tensor) -> "Worlds":
        """`is_planned` broadcasts to [worlds, agents], and `velocities` to the guides."""
        guides = torch.where(is_planned[..., None, None], velocities, self.guides)
        return Worlds(guides, self.roles.masked_fill(is_planned, Role.PLAN))


class Dynamics(nn.Module):
    def __init__(self, timing: Timing, config: CrowdConfig) -> None:
        super().__init__()
        self.radius, self.solver = config.radius, ops.Solver("euler", timing.dt)
        clearance = config.clearance if config.physics else 0.0
        self.avoidance = ops.Avoidance(clearance, config.wall_clearance)
        width, features = config.width, 2 + config.latent
        self.start = nn.Linear(config.encoder_width, config.latent)
        self.roles = nn.Parameter(0.5 * torch.randn(len(Role), config.latent))
        self.receiver = nn.Linear(features, width)
        self.sender = nn.Linear(features, width, bias=False)
        self.edge = nn.Linear(5, width, bias=False)
        self.hidden = nn.Linear(features + width, width)
        self.output = nn.Linear(width, features)
        with torch.no_grad():
            for parameter in self.output.parameters():
                parameter.mul_(0.1)

    def forward(
        self, code: Code, worlds: Worlds, sizes: list[int], walls: Tensor | None = None
    ) -> Tensor:
        """[worlds, agents, steps, 2]: the positions after each step."""
        (count, agents, steps, _), dt = worlds.guides.shape, self.solver.step
        motion = nn.functional.pad(code.position, (0, 2)).expand(count, -1, -1)
        latent = self.start(code.features) + nn.functional.embedding(worlds.roles, self.roles)
        path = ops.steered_rollout(
            torch.cat([motion, latent], 2).flatten(0, 1),
            code.heading.expand(count, agents).flatten(),
            self.field_weights(),
            worlds.guides.flatten(0, 1).transpose(0, 1),
            [dt * step for step in range(1, steps + 1)],
            guide_step=dt,
            radius=self.radius,
            free=worlds.roles.flatten() != Role.PLAN,
            walls=walls,
            avoidance=self.avoidance,
            sizes=sizes * count,
            solver=self.solver,
        )
        return path[..., :2].transpose(0, 1).contiguous().view(count, agents, steps, 2)

    def field_weights(self) -> ops.GraphWeights:
        return ops.GraphWeights(
            receiver=self.receiver.weight,
            sender=self.sender.weight,
            edge=self.edge.weight,
            message_bias=self.receiver.bias,
            hidden=self.hidden.weight,
            hidden_bias=self.hidden.bias,
            output=self.output.weight,
            output_bias=self.output.bias,
        )
