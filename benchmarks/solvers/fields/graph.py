"""The graph field, its edge layer factored per agent, with or without a guide and the dodge."""

import math

import torch
from torch import Tensor

from solvers.fields.dodge import RIM, ROUNDS, dodge_in
from solvers.fields.pairs import Dense, Edges, Packing
from solvers.fields.problem import Array, Arrays, Field, Library, Problem, for_each_part
from solvers.workloads import Workload

# Room in a list of pairs for the solver's inner stages, which the known path does not show.
HEADROOM = 1.08


def graph(
    workload: Workload, parts: int, path: Tensor, dense: bool = False, fused_edge: bool = False
) -> Problem:
    """`path` is our result. `fused_edge` spells the edge layer out, in place of a thin product."""
    inputs, radius = workload.inputs, workload.options["radius"]
    state, heading, w = inputs["state"], inputs["heading"], inputs["weights"]
    kind = Dense if dense else Edges
    packing = Packing(workload.sizes.tolist(), parts, equal_scenes=dense)
    positions = torch.cat([state[None, :, :2], path[..., :2]]).detach().cpu()
    capacity = math.ceil(HEADROOM * kind.most(packing, packing.pack(positions, 1), radius)) + 8

    drive = None
    if (guide := inputs.get("guide")) is not None:
        ends = torch.stack([guide, torch.cat([guide[1:], guide[-1:]])], 1)
        drive = packing.pack(ends.transpose(2, 3), 3)
    features = w.output.shape[0]
    layers = (w.receiver.T, w.sender.T, w.edge.T, w.message_bias, w.hidden[:, :features].T)
    layers += (w.hidden[:, features:].T, w.hidden_bias, w.output.T, w.output_bias)
    packed = packing.pack(state)
    return Problem(
        (*packed[..., :4].unbind(2), packed[..., 4:]),
        drive,
        (packing.pack(heading.cos()), packing.pack(heading.sin()), *for_each_part(layers, parts)),
        tuple(index.to(state.device) for index in kind.indices(packing)),
        lambda library: _field(library, workload, kind, capacity, fused_edge),
        lambda paths: packing.unpack(torch.cat([torch.stack(list(paths[:4]), -1), paths[4]], -1)),
    )


def _field(
    library: Library, workload: Workload, kind: type[Edges | Dense], capacity: int, fused_edge: bool
) -> Field:
    xp, radius = library.xp, workload.options["radius"]
    avoidance = workload.options.get("avoidance")
    dodge = avoidance and dodge_in(library, avoidance, workload.solver.step)

    def ramp(x: Array) -> Array:
        slope = library.constant(xp.clip(x + 0.5, 0, 1))  # It is the whole derivative.
        return slope * (x + 0.5 - 0.5 * slope)

    def turn(x: Array, y: Array, cos: Array, sin: Array) -> Arrays:
        return cos * x + sin * y, cos * y - sin * x

    @library.rematerialised
    def inbox_of(found: Arrays, motion: Arrays, frame: Arrays, *terms: Array) -> Array:
        pairs, (receiver, sender, edge) = kind(library, found, both_ways=True), terms
        dx, dy, dvx, dvy = (pairs.other(column) - pairs.own(column) for column in motion)
        squared, frame = dx * dx + dy * dy, [pairs.own(column) for column in frame]
        seen = (*turn(dx, dy, *frame), *turn(dvx, dvy, *frame), xp.sqrt(squared + 1e-4))
        signal = pairs.own(receiver) + pairs.other(sender)
        if fused_edge:
            signal = sum((x[..., None] * edge[k] for k, x in enumerate(seen)), signal)
        else:
            signal = signal + xp.stack(seen, -1) @ edge
        weight = xp.where(pairs.is_real, library.relu(1 - squared * radius**-2) ** 2, 0.0)
        total = pairs.add(xp.zeros_like(receiver), weight[..., None] * ramp(signal))
        return total * (1 / pairs.add(xp.ones_like(motion[0]), weight))[:, None]

    def steered(found: Arrays, x: Array, y: Array, *velocity: Array) -> Arrays:
        pairs = kind(library, found, both_ways=False)
        dx, dy = pairs.own(x) - pairs.other(x), pairs.own(y) - pairs.other(y)
        fade = xp.clip(RIM * (1 - (dx * dx + dy * dy) * radius**-2), 0, 1)
        share = xp.where(pairs.is_real, 0.5 * fade, 0.0)

        def one_round(velocity: Arrays) -> Arrays:
            change = dodge(dx, dy, *(pairs.own(v) - pairs.other(v) for v in velocity), pairs.order)
            return tuple(pairs.add(v, share * c) for v, c in zip(velocity, change, strict=True))

        return library.repeat(one_round, velocity, ROUNDS)

    def field(state: Arrays, guide: Array, parameters: Arrays, indices: Arrays) -> Arrays:
        (x, y, vx, vy, latent), (cos, sin, receiver, sender, edge, bias, *w) = state, parameters
        if guide is not None:
            vx, vy = vx + guide[0], vy + guide[1]
        found = kind.search(library, *map(library.constant, (x, y)), indices, radius, capacity)
        own = xp.concatenate([xp.stack(turn(vx, vy, cos, sin), 1), latent], 1)
        terms = own @ receiver + bias, own @ sender, edge
        inbox = inbox_of(found, (x, y, vx, vy), (cos, sin), *terms)
        slope = ramp(own @ w[0] + inbox @ w[1] + w[2]) @ w[3] + w[4]
        velocity = steered(found, x, y, vx, vy) if dodge else (vx, vy)
        return *velocity, *turn(slope[:, 0], slope[:, 1], cos, -sin), slope[:, 2:]

    return field
