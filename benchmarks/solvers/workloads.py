"""Each workload as a call of our op, and as the fields that the peers integrate.

A peer's field is written once over `xp`, which is torch or jax.numpy. Its state is a tuple of
arrays in the layout that suits the peer; converting to and from that layout is not timed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pineugode import ops

Array = Any
State = tuple[Array, ...]
# (state, the leader's sample or None, parameters) -> slope
Field = Callable[[State, Array, Sequence[Array]], State]


class Library(NamedTuple):
    xp: Any
    constant: Callable[[np.ndarray], Array]
    segment_sum: Callable[[Array, Array, int], Array]


@dataclass
class Workload:
    name: str
    size: str
    solver: ops.Solver
    times: Tensor
    inputs: list[Tensor]
    ours: Callable[..., Tensor]
    # Our inputs as the peers' (state, leader or None, parameters), and their path as our output.
    to_peer: Callable[..., tuple[State, Tensor | None, Sequence[Tensor]]]
    from_peer: Callable[[Sequence[Tensor]], Tensor]
    field_in: Callable[[Library], Field]

    @property
    def steps_per_output(self) -> int:
        return round(float(self.times[0]) / self.solver.step)


def _times(outputs: int, interval: float) -> Tensor:
    return interval * torch.arange(1, outputs + 1, dtype=torch.float64)


def _as_rows(columns: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(columns), -1).transpose(1, 2).flatten(1, 2)


def _weight(*shape: int) -> Tensor:
    return 0.5 * torch.randn(shape) / shape[-1] ** 0.5


def _platoon(name: str, platoons: int, steps: int, parameters: list[Tensor]) -> Workload:
    cars, length = 8, 4.5
    position = -25 * torch.arange(1.0, cars + 1) + 4 * torch.rand(platoons, cars)
    state = torch.stack([position, 10 + 2 * torch.rand(platoons, cars)], -1).flatten(0, 1)
    speed = 11 + 4 * torch.sin(0.03 * torch.arange(steps + 1)[:, None] + 6 * torch.rand(platoons))
    leader = torch.stack([0.1 * speed.cumsum(0), speed], -1)
    sizes = torch.full((platoons,), cars)

    def ours(state: Tensor, leader: Tensor, *parameters: Tensor) -> Tensor:
        if name == "idm":
            rollout, law = ops.idm_rollout, parameters[0]
        else:
            rollout, law = ops.neural_platoon_rollout, ops.DriverWeights(*parameters)
        return rollout(
            state, leader, law, times, leader_step=0.1, sizes=sizes, length=length, solver=solver
        )

    def field_in(library: Library) -> Field:
        xp = library.xp

        def idm(gap: Array, speed: Array, closing: Array, p: Array) -> Array:
            margin = xp.clip(speed * (p[1] + closing * (0.5 / xp.sqrt(p[3] * p[4]))), 0, None)
            crowding = (p[2] + margin) / xp.clip(gap, 1e-3, None)
            free = p[3] * (1 - (speed * (1 / p[0])) ** 4 - crowding**2)
            return xp.where(gap <= 1e-3, -9.0, xp.clip(free, -9.0, None))

        def network(gap: Array, speed: Array, closing: Array, *w: Array) -> Array:
            seen = xp.stack([gap, speed, closing], -1).reshape(-1, 3)
            hidden = xp.tanh(xp.tanh(seen @ w[0].T + w[1]) @ w[2].T + w[3])
            return (hidden @ w[4].T + w[5]).reshape(gap.shape)

        def field(state: State, head: Array, parameters: Sequence[Array]) -> State:
            x, v = state  # Cars are the leading axis, so the car ahead is a contiguous row.
            gap = xp.concatenate([head[:1], x[:-1]]) - x - length
            closing = v - xp.concatenate([head[1:], v[:-1]])
            return v, (idm if name == "idm" else network)(gap, v, closing, *parameters)

        return field

    solver, times = ops.Solver("euler", 0.1), _times(steps // 10, 1.0)
    return Workload(
        name,
        f"{platoons} x {cars}",
        solver,
        times,
        [state, leader, *parameters],
        ours,
        to_peer=lambda state, leader, *parameters: (
            tuple(state.view(platoons, cars, 2).permute(2, 1, 0)),
            leader[:-1].transpose(1, 2),
            parameters,
        ),
        from_peer=_as_rows,
        field_in=field_in,
    )


def idm(platoons: int) -> Workload:
    return _platoon("idm", platoons, 600, [torch.tensor([30, 0.75, 2.15, 2, 4])])


def neural_platoon(platoons: int) -> Workload:
    weights = [0.1 * _weight(64, 3), _weight(64), _weight(64, 64), _weight(64), _weight(1, 64)]
    return _platoon("neural-platoon", platoons, 100, [*weights, 0.1 * _weight(1)])


def social_force(scenes: int) -> Workload:
    agents, cutoff = 32, 5.0
    cells = torch.stack([torch.arange(agents) % 6, torch.arange(agents) // 6], 1)
    position = 1.6 * cells + 0.8 * torch.rand(scenes, agents, 2)
    state = torch.cat([position, 0.5 * torch.randn(scenes, agents, 2)], -1).flatten(0, 1)
    # One stream with some spread. Head-on crowds are chaotic, and no two codes could be compared.
    goal = state[:, :2] + torch.tensor([30.0, 0.0]) + 4 * torch.randn(len(state), 2)
    parameters = torch.tensor([1.3, 0.5, 3.3, 0.4, 50.0, 0.2])
    sizes = torch.full((scenes,), agents)

    def field_in(library: Library) -> Field:
        xp = library.xp

        def field(state: State, _: None, parameters: Sequence[Array]) -> State:
            (x, y, vx, vy), (goal_x, goal_y, p) = state, parameters
            dx, dy = x[None] - x[:, None], y[None] - y[:, None]  # [sender, receiver, scene]
            squared = dx * dx + dy * dy
            distance = xp.sqrt(xp.clip(squared, 1e-4, None))
            push = p[2] * xp.exp(distance * (-1 / p[3])) / distance
            push = xp.where((squared > cutoff**2) | (squared == 0), 0.0, push)
            pull = p[0] / xp.sqrt(xp.clip((goal_x - x) ** 2 + (goal_y - y) ** 2, 0.25, None))
            ax = (pull * (goal_x - x) - vx) / p[1] + (push * dx).sum(0)
            return vx, vy, ax, (pull * (goal_y - y) - vy) / p[1] + (push * dy).sum(0)

        return field

    def columns(rows: Tensor) -> State:
        return tuple(rows.view(scenes, agents, -1).permute(2, 1, 0))

    solver, times = ops.Solver("rk4", 0.1), _times(12, 0.4)
    return Workload(
        "social-force",
        f"{scenes} x {agents}",
        solver,
        times,
        [state, goal, parameters],
        ours=lambda *x: ops.social_force_rollout(*x, times, sizes=sizes, solver=solver),
        to_peer=lambda state, goal, p: (columns(state), None, (*columns(goal), p)),
        from_peer=_as_rows,
        field_in=field_in,
    )


def graph(scenes: int) -> Workload:
    sizes = _ragged_sizes(scenes)
    agents, width, features, radius = int(sizes.sum()), 64, 32, 3.0
    state = torch.cat([8 * torch.rand(agents, 2), 0.5 * torch.randn(agents, features)], 1)
    shapes = [(width, features), (width, features), (width, 5), (width,)]
    shapes += [(width, features + width), (width,), (features, width), (features,)]
    inputs = [state, 6 * torch.rand(agents), *(_weight(*shape) for shape in shapes)]
    counts = torch.tensor(sizes)

    def ours(state: Tensor, heading: Tensor, *weights: Tensor) -> Tensor:
        field = ops.GraphWeights(*weights)
        return ops.graph_rollout(
            state, heading, field, times, radius=radius, sizes=counts, solver=solver
        )

    solver, times = ops.Solver("rk4", 0.4), _times(12, 0.4)
    return Workload(
        "graph",
        f"{scenes} ragged scenes",
        solver,
        times,
        inputs,
        ours,
        to_peer=lambda state, *parameters: ((state,), None, parameters),
        from_peer=lambda path: path[0],
        field_in=lambda library: _graph_field(library, sizes, radius),
    )


def _graph_field(library: Library, sizes: np.ndarray, radius: float) -> Field:
    """The edge layer is factored per agent, and pairs are an edge list."""
    xp = library.xp
    starts = np.cumsum(sizes) - sizes
    pairs = [
        start + np.argwhere(~np.eye(n, dtype=bool)) for start, n in zip(starts, sizes, strict=True)
    ]
    to, source = (library.constant(column) for column in np.concatenate(pairs).T)

    def ramp(x: Array) -> Array:
        return xp.maximum(0.5 * xp.clip(x + 0.5, 0, 1) ** 2, x)

    def turn(v: Array, cos: Array, sin: Array) -> list[Array]:
        return [cos * v[..., :1] + sin * v[..., 1:2], cos * v[..., 1:2] - sin * v[..., :1]]

    def messages(relative: Array, cos: Array, sin: Array, nodes: Array, edge: Array) -> State:
        squared = relative[..., :1] ** 2 + relative[..., 1:2] ** 2
        seen = [*turn(relative, cos, sin), *turn(relative[..., 2:], cos, sin)]
        signal = nodes + xp.concatenate([*seen, xp.sqrt(squared + 1e-4)], -1) @ edge.T
        return xp.clip(1 - squared / radius**2, 0, None) ** 2, ramp(signal)

    def by_edges(motion: Array, cos: Array, sin: Array, u: Array, v: Array, edge: Array) -> Array:
        relative = motion[source] - motion[to]
        weight, message = messages(relative, cos[to], sin[to], u[to] + v[source], edge)
        total = library.segment_sum(weight * message, to, len(u))
        return total / (1 + library.segment_sum(weight, to, len(u)))

    def field(state: State, _: None, parameters: Sequence[Array]) -> State:
        (y,), (heading, receiver, sender, edge, bias, *layers) = state, parameters
        cos, sin = xp.cos(heading)[:, None], xp.sin(heading)[:, None]
        x = xp.concatenate([*turn(y[:, 2:4], cos, sin), y[:, 4:]], 1)
        inbox = by_edges(y[:, :4], cos, sin, x @ receiver.T + bias, x @ sender.T, edge)
        hidden = ramp(xp.concatenate([x, inbox], 1) @ layers[0].T + layers[1])
        k = hidden @ layers[2].T + layers[3]
        return (xp.concatenate([y[:, 2:4], *turn(k, cos, -sin), k[:, 2:]], 1),)

    return field


def _ragged_sizes(scenes: int) -> np.ndarray:
    """Like ETH/UCY: mostly small scenes, and a fifth crowded."""
    random = np.random.default_rng(0)
    is_small = random.random(scenes) < 0.8
    return np.where(is_small, random.integers(2, 13, scenes), random.integers(20, 58, scenes))


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "idm": idm,
    "neural-platoon": neural_platoon,
    "social-force": social_force,
    "graph": graph,
}
