"""Each workload's inputs, and the call of our public op that defines its result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import pineugode
from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.models.crowd.dynamics import Role

CARS, CAR_LENGTH = 8, 4.5
CUTOFF = 5.0
SOCIAL_FORCE = (1.3, 0.5, 3.3, 0.4, 50.0, 0.2)


@dataclass(frozen=True)
class Workload:
    name: str
    size: str
    op: Callable[..., Tensor]
    # The op's leading arguments, the state first. Gradients are taken for all of them.
    inputs: dict[str, Any]
    sizes: Tensor
    solver: ops.Solver
    steps: int
    steps_per_output: int
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The inputs, with tuples of weights spread out."""
        spread = {}
        for name, value in self.inputs.items():
            spread |= value._asdict() if isinstance(value, tuple) else {name: value}
        return spread

    @property
    def outputs(self) -> int:
        return self.steps // self.steps_per_output

    @property
    def times(self) -> Tensor:
        interval = self.solver.step * self.steps_per_output
        return interval * torch.arange(1, self.outputs + 1, dtype=torch.float64)

    def our_call(self) -> Callable[[], Tensor]:
        arguments = (*self.inputs.values(), self.times)
        return lambda: self.op(*arguments, sizes=self.sizes, solver=self.solver, **self.options)

    def on(self, device: str) -> "Workload":
        """A copy whose inputs are fresh leaves on the device."""

        def leaf(x: Any) -> Any:
            if isinstance(x, tuple):
                return type(x)(*map(leaf, x))
            return x.detach().to(device).requires_grad_()

        options = {k: v.to(device) if isinstance(v, Tensor) else v for k, v in self.options.items()}
        return replace(self, inputs={k: leaf(v) for k, v in self.inputs.items()}, options=options)


class Crowd(NamedTuple):
    state: Tensor  # [agents, 4]
    goal: Tensor  # [agents, 2]
    parameters: Tensor  # [6]
    walls: Tensor  # [walls, 2, 2]


def large_crowd(agents: int, seed: int = 0) -> Crowd:
    """A square of 0.5 agents per m², in shuffled order, with a 4 m wall for every 98 m².

    All walk roughly along x, and so do the walls: opposed streams are chaotic, and no two codes
    could be compared on them.
    """
    random, spacing = np.random.default_rng(seed), math.sqrt(2)
    side = math.ceil(math.sqrt(agents))
    sites = np.stack(np.divmod(random.permutation(side * side)[:agents], side), 1)
    position = spacing * (sites + 0.5 - side / 2) + random.uniform(-0.3, 0.3, (agents, 2))
    velocity = random.normal([1.0, 0.0], 0.2, (agents, 2))
    goal = position + random.normal([40.0, 0.0], 2.0, (agents, 2))

    # Walls lie between the rows of agents, so that nobody starts inside one.
    blocks = max(1, round(side / 7))
    corner = np.stack(np.divmod(np.arange(blocks * blocks), blocks), 1) * side // blocks
    middle = spacing * (corner + random.integers(1, 6, corner.shape) - side / 2)
    half = np.stack([np.full(len(middle), 2.0), random.uniform(-0.05, 0.05, len(middle))], 1)
    walls = np.stack([middle - half, middle + half], 1)
    return Crowd(*map(_tensor, (np.hstack([position, velocity]), goal, SOCIAL_FORCE, walls)))


def _tensor(values: Any) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def _counts(size: str, default: int) -> tuple[int, int]:
    """ "20x57" is 20 scenes of 57, and "20" is 20 scenes of the default."""
    scenes, _, agents = size.partition("x")
    return int(scenes), int(agents or default)


def _platoons(name: str, op: Callable[..., Tensor], size: str, steps: int, law: Any) -> Workload:
    (platoons, cars), random = _counts(size, CARS), np.random.default_rng(0)
    position = -25 * np.arange(1, cars + 1) + random.uniform(0, 4, (platoons, cars))
    state = np.stack([position, random.uniform(10, 12, position.shape)], -1).reshape(-1, 2)
    speed = 11 + 4 * np.sin(0.03 * np.arange(steps + 1)[:, None] + random.uniform(0, 6, platoons))
    leader = np.stack([0.1 * speed.cumsum(0), speed], -1)
    return Workload(
        name,
        f"{platoons} x {cars}",
        op,
        {"state": _tensor(state), "leader": _tensor(leader), "law": law},
        torch.full((platoons,), cars),
        ops.Solver("euler", 0.1),
        steps,
        steps_per_output=10,
        options={"leader_step": 0.1, "length": CAR_LENGTH},
    )


def _idm(size: str) -> Workload:
    return _platoons("idm", ops.idm_rollout, size, 600, _tensor([30, 0.75, 2.15, 2, 4]))


def _neural_platoon(size: str) -> Workload:
    random = np.random.default_rng(1)
    shapes = [(64, 3), (64,), (64, 64), (64,), (1, 64), (1,)]
    weights = [_tensor(random.normal(0, 0.5 / shape[-1] ** 0.5, shape)) for shape in shapes]
    law = ops.DriverWeights(0.1 * weights[0], *weights[1:-1], 0.1 * weights[-1])
    return _platoons("neural-platoon", ops.neural_platoon_rollout, size, 100, law)


def _social_force(size: str) -> Workload:
    (scenes, agents), random = _counts(size, 32), np.random.default_rng(0)
    sites = np.stack(np.divmod(np.arange(agents), math.ceil(math.sqrt(agents)))[::-1], 1)
    position = (1.6 * sites + random.uniform(0, 0.8, (scenes, agents, 2))).reshape(-1, 2)
    state = np.hstack([position, random.normal(0, 0.5, position.shape)])
    goal = position + random.normal([30.0, 0.0], 4.0, position.shape)  # One stream, not chaotic.
    return Workload(
        "social-force",
        f"{scenes} x {agents}",
        ops.social_force_rollout,
        {"state": _tensor(state), "goal": _tensor(goal), "parameters": _tensor(SOCIAL_FORCE)},
        torch.full((scenes,), agents),
        ops.Solver("rk4", 0.1),
        steps=48,
        steps_per_output=4,
    )


def _large_crowd(size: str) -> Workload:
    state, goal, parameters, walls = large_crowd(int(size))
    return Workload(
        "large-crowd",
        f"{len(state)} agents",
        ops.social_force_rollout,
        {"state": state, "goal": goal, "parameters": parameters},
        torch.tensor([len(state)]),
        ops.Solver("euler", 0.1),
        steps=100,
        steps_per_output=4,
        options={"walls": walls},
    )


def _graph(size: str) -> Workload:
    """Walkers in two opposed streams, each on a gentle curve, read by the shipped encoder."""
    (scenes, agents), random = _counts(size, 0), np.random.default_rng(0)
    sizes = [agents] * scenes if agents else _ragged_sizes(scenes, random)
    position = np.concatenate([_spread_out(count, random) for count in sizes])
    count = len(position)
    heading = np.pi * random.integers(0, 2, count) + random.normal(0, 0.4, count)
    speed = random.normal(1.0, 0.35, count).clip(0.1, 2.0)
    angle = heading + 0.4 * np.arange(12)[:, None] * random.normal(0, 0.08, count)
    guide = speed[:, None] * np.stack([np.cos(angle), np.sin(angle)], -1)
    history = position[:, None] + 0.4 * np.arange(-7, 1)[:, None] * guide[0][:, None]

    model = pineugode.load("crowd").cpu()
    dynamics = model.dynamics
    with torch.no_grad():
        features = model.encoder(CrowdBatch(_tensor(history), sizes)).features
        latent = dynamics.start(features) + dynamics.roles[Role.GUESS]
    state = torch.cat([_tensor(position), torch.zeros(count, 2), latent], 1)
    weights = ops.GraphWeights(*(weight.detach() for weight in dynamics.field_weights()))
    return Workload(
        "graph",
        f"{scenes} x {agents}" if agents else f"{scenes} ragged scenes",
        ops.steered_rollout,
        {"state": state, "heading": _tensor(heading), "weights": weights, "guide": _tensor(guide)},
        torch.tensor(sizes),
        ops.Solver("rk4", 0.4),
        steps=12,
        steps_per_output=1,
        options={"guide_step": 0.4, "radius": dynamics.radius, "avoidance": dynamics.avoidance},
    )


def _graph_messages(size: str) -> Workload:
    """The same walkers and weights, with no guide and no dodge."""
    steered = _graph(size)
    inputs = dict(steered.inputs)
    inputs["state"][:, 2:4] = inputs.pop("guide")[0]
    options = {"radius": steered.options["radius"]}
    return replace(
        steered, name="graph-messages", op=ops.graph_rollout, inputs=inputs, options=options
    )


def _ragged_sizes(scenes: int, random: np.random.Generator) -> list[int]:
    """Like ETH/UCY: mostly small scenes, and a fifth crowded."""
    is_small = random.random(scenes) < 0.8
    small, crowded = random.integers(2, 13, scenes), random.integers(20, 58, scenes)
    return np.where(is_small, small, crowded).tolist()


def _spread_out(agents: int, random: np.random.Generator) -> np.ndarray:
    """At least 0.5 m apart, in a square of 8 m or more with up to about 0.25 agents per m²."""
    side = max(8, round(math.sqrt(agents / 0.25)))
    sites = np.stack(np.divmod(random.permutation(side * side)[:agents], side), 1)
    return sites + 0.5 - side / 2 + random.uniform(-0.25, 0.25, (agents, 2))


WORKLOADS: dict[str, Callable[[str], Workload]] = {
    "graph": _graph,
    "neural-platoon": _neural_platoon,
    "idm": _idm,
    "social-force": _social_force,
    "large-crowd": _large_crowd,
    "graph-messages": _graph_messages,
}
DEFAULT_WORKLOADS = [name for name in WORKLOADS if name != "graph-messages"]


def default_sizes(name: str, device: str) -> list[str]:
    if name.startswith("graph"):
        return ["32", "20x57"] + (["1024x32"] if device == "cuda" else [])
    if name == "large-crowd":
        return ["10000", "100000"] + (["1000000"] if device == "cuda" else [])
    return ["32", "4096" if device == "cuda" else "512"]
