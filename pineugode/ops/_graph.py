"""Message passing, the graph ODE built on it, and rollouts of a user's own field."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pineugode.ops._checks import (
    Sizes,
    checked_sizes,
    expect_alike,
    expect_dimensions,
    expect_positive,
    expect_shape,
)
from pineugode.ops._dispatch import MAX_WIDTH, WIDTH_STEP, runs_fused, width_obstacle
from pineugode.ops._fallback import graph as fallback
from pineugode.ops._fallback.integrate import integrate, separate
from pineugode.ops._fused import FusedOp, Role
from pineugode.ops._solver import DEFAULT_SOLVER, Solver, Times


class GraphWeights(NamedTuple):
    """The weights of `graph_rollout`'s field. Matrices are [out, in], as in ``nn.Linear``.

    An agent's features are its velocity in its heading frame, then its latent vector.
    """

    receiver: Tensor  # [width, features]
    sender: Tensor  # [width, features]
    edge: Tensor  # [width, 5]
    message_bias: Tensor  # [width]
    hidden: Tensor  # [width, features + width]
    hidden_bias: Tensor  # [width]
    output: Tensor  # [features, width]
    output_bias: Tensor  # [features]


_AGENTS = {"state": Role.DATA, "heading": Role.DATA}
_MESSAGES = FusedOp(
    "message_passing",
    {**_AGENTS, "receiver": Role.DATA, "sender": Role.DATA, "edge": Role.WEIGHT},
    tile_agents=(64, 32),
    columns=lambda *inputs: (inputs[2].shape[1],),
    is_crowd=True,
)
ROLES = {**_AGENTS, **dict.fromkeys(GraphWeights._fields, Role.WEIGHT)}
_ROLLOUT = FusedOp("graph_rollout", ROLES, tile_agents=(32, 32), is_crowd=True)


def message_passing(
    state: Tensor,
    heading: Tensor,
    receiver: Tensor,
    sender: Tensor,
    edge: Tensor,
    *,
    radius: float,
    sizes: Sizes | None = None,
) -> Tensor:
    """Each agent's inbox, [agents, width], from the others of its scene within `radius`.

    ``inbox_i = sum_j w_ij ramp(receiver_i + sender_j + edge @ e_ij) / (1 + sum_j w_ij)``, where
    ``w_ij = (1 - d_ij² / radius²)²`` and ``e_ij`` is j's position and velocity relative to i's, in
    i's heading frame, then ``sqrt(d_ij² + 1e-4)``.

    Args:
        state: [agents, 4]: x, y (m), vx, vy (m/s).
        heading: [agents]: the angle of each agent's frame, in radians from the x axis.
        receiver: [agents, width]: what an agent adds to the messages that it receives.
        sender: [agents, width]: what it adds to those that it sends.
        edge: [width, 5].
        radius: In m; it may be ``math.inf``.
        sizes: The number of agents in each scene; by default there is one scene.
    """
    expect_dimensions("state", state, "agents", 4)
    expect_alike(state=state, heading=heading, receiver=receiver, sender=sender, edge=edge)
    expect_dimensions("edge", edge, "width", 5)
    agents, width = state.shape[0], edge.shape[0]
    expect_shape("heading", heading, (agents,))
    expect_shape("receiver", receiver, (agents, width))
    expect_shape("sender", sender, (agents, width))
    expect_positive("radius", radius)
    sizes = [agents] if sizes is None else sizes
    inputs = (state, heading, receiver, sender, edge)
    if runs_fused(_MESSAGES.name, inputs, width_obstacle(width)):
        return _MESSAGES.evaluate(inputs, [radius], sizes)
    inbox_of = fallback.messages(heading, edge, checked_sizes(sizes, agents), radius)
    return inbox_of(state, receiver, sender)


def graph_rollout(
    state: Tensor,
    heading: Tensor,
    weights: GraphWeights,
    times: Times,
    *,
    radius: float,
    sizes: Sizes | None = None,
    solver: Solver = DEFAULT_SOLVER,
) -> Tensor:
    """Roll out the graph neural ODE, passing messages afresh at every stage.

    ``inbox = message_passing(receiver @ features + message_bias, sender @ features)``, and
    ``output @ ramp(hidden @ (features, inbox) + hidden_bias) + output_bias`` is the acceleration
    in the heading frame followed by the latent vector's rate of change.

    Args:
        state: [agents, 4 + latent] at time 0: x, y (m), vx, vy (m/s) and the latent vector.
        heading: [agents], in radians; it stays fixed.
        weights: With ``features = 2 + latent``.
        times: The output times, in s.
        radius: How far messages reach, in m.
        sizes: The number of agents in each scene; by default there is one scene.
        solver: The method and its step.

    Returns:
        [times, agents, 4 + latent].
    """
    obstacle = checked_graph(state, heading, weights, radius) or solver.obstacle
    agents = state.shape[0]
    sizes = [agents] if sizes is None else sizes
    if not runs_fused(_ROLLOUT.name, (state, heading, *weights), obstacle):
        closed = separate((heading, *weights))
        field = fallback.graph_field(closed[0], closed[1:], checked_sizes(sizes, agents), radius)
        return integrate(field, state, times, solver, closed)
    return roll_out_padded(_ROLLOUT, state, heading, weights, (), [radius], sizes, times, solver)


def field_rollout(
    state: Tensor, field: nn.Module, times: Times, *, solver: Solver = DEFAULT_SOLVER
) -> Tensor:
    """Roll out your own ``field(time, state) -> slope``, giving [times, *state.shape].

    The solver runs in PyTorch; any of our terms that the field calls still run fused.
    """
    expect_alike(state=state)
    if not isinstance(field, nn.Module):
        raise TypeError(f"field must be an nn.Module, not {type(field).__name__}")
    runs_fused("field_rollout", (state,), "the field is a module")

    def checked_field(time: float | Tensor, state: Tensor) -> Tensor:
        slope = field(torch.as_tensor(time, dtype=state.dtype, device=state.device), state)
        expect_shape("the field's output", slope, state.shape)
        return slope

    return integrate(checked_field, state, times, solver, tuple(field.parameters()))


def checked_graph(
    state: Tensor, heading: Tensor, weights: GraphWeights, radius: float
) -> str | None:
    """Check the graph field's arguments, and return why the kernels cannot take them, if so."""
    expect_dimensions("state", state, "agents", "4 + latent")
    expect_alike(state=state, heading=heading)
    agents, features = state.shape[0], state.shape[1] - 2
    if features < 2:
        raise ValueError(f"state must have shape [agents, 4 + latent], not {list(state.shape)}")
    expect_shape("heading", heading, (agents,))
    expect_positive("radius", radius)
    width = _checked_width(weights, state)
    if features > MAX_WIDTH:
        return f"the latent vector has more than {MAX_WIDTH - 2} entries"
    return width_obstacle(width)


def roll_out_padded(
    op: FusedOp,
    state: Tensor,
    heading: Tensor,
    weights: GraphWeights,
    other_inputs: tuple[Tensor, ...],
    settings: list[float],
    sizes: Sizes,
    times: Times,
    solver: Solver,
) -> Tensor:
    """Run a kernel that is built on the graph field, with a latent vector of any length."""
    if spare := -(state.shape[1] - 2) % WIDTH_STEP:
        state, weights = pad(state, (0, spare)), _with_spare_features(weights, spare)
    path = op.roll_out((state, heading, *weights, *other_inputs), settings, sizes, times, solver)
    return path[..., :-spare] if spare else path


def _checked_width(weights: GraphWeights, state: Tensor) -> int:
    if not isinstance(weights, GraphWeights):
        raise TypeError("weights must be GraphWeights; for a module, use field_rollout")
    expect_alike(state=state, **dict(zip(GraphWeights._fields, weights, strict=True)))
    expect_dimensions("edge", weights.edge, "width", 5)
    features, width = state.shape[1] - 2, weights.edge.shape[0]
    expect_shape("receiver", weights.receiver, (width, features))
    expect_shape("sender", weights.sender, (width, features))
    expect_shape("message_bias", weights.message_bias, (width,))
    expect_shape("hidden", weights.hidden, (width, features + width))
    expect_shape("hidden_bias", weights.hidden_bias, (width,))
    expect_shape("output", weights.output, (features, width))
    expect_shape("output_bias", weights.output_bias, (features,))
    return width


def _with_spare_features(weights: GraphWeights, spare: int) -> GraphWeights:
    """The same field with more latent entries, which stay zero: the kernels take whole packs."""
    features = weights.output.shape[0]
    from_features, from_inbox = weights.hidden[:, :features], weights.hidden[:, features:]
    return GraphWeights(
        receiver=pad(weights.receiver, (0, spare)),
        sender=pad(weights.sender, (0, spare)),
        edge=weights.edge,
        message_bias=weights.message_bias,
        hidden=torch.cat([pad(from_features, (0, spare)), from_inbox], 1),
        hidden_bias=weights.hidden_bias,
        output=pad(weights.output, (0, 0, 0, spare)),
        output_bias=pad(weights.output_bias, (0, spare)),
    )
