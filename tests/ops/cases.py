"""Seeded calls of every op, as a function and its differentiable inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from pineugode import ops

IDM = [30.0, 0.75, 2.15, 2.0, 4.0]
SOCIAL_FORCE = [1.3, 0.5, 3.3, 0.4, 10.0, 0.3]
RAGGED = (3, 0, 1, 37, 6)
EULER, RK4 = ops.Solver("euler", 0.1), ops.Solver("rk4", 0.2)
TIMES = (0.0, 0.15, 0.4)
# So slow that some cars meet each of its limits.
SLOW_GUARD = ops.Guard(0.6, 2, 1)


@dataclass
class Case:
    call: Callable
    inputs: list
    agent_axis: int

    def to(self, *args):
        return replace(self, inputs=[x.detach().to(*args).requires_grad_() for x in self.inputs])

    def __call__(self):
        return self.call(*self.inputs)

    def result_and_grads(self):
        result = self()
        cotangent = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
        return [result, *torch.autograd.grad(result, self.inputs, cotangent.to(result))]


def varied(values, rows):
    """The values with up to 20% of spread: one row for each agent, or one shared row."""
    return torch.tensor(values) * (0.8 + 0.4 * torch.rand(*rows, len(values)))


def weight(*shape):
    return torch.randn(shape) / shape[-1] ** 0.5


def platoons(sizes, duration):
    rank = torch.cat([torch.arange(1.0, size + 1) for size in sizes])
    cars = len(rank)
    state = torch.stack([-16 * rank + 6 * torch.rand(cars), 7 * torch.rand(cars) ** 2], 1)
    speed = 6 * torch.rand(round(duration / 0.25) + 2, len(sizes))
    return state, torch.stack([0.25 * speed.cumsum(0), speed], -1)


def crowd(sizes):
    agents = sum(sizes)
    return torch.cat([7 * torch.rand(agents, 2), torch.randn(agents, 2)], 1)


def program(variables, constants, *steps):
    """From (result, operation, left, right) in names, where a number is its own left."""
    slots = [*variables.split(), *constants.split(), *(step[0] for step in steps)]
    instructions = [
        (name, left, 0) if name == "number" else (name, slots.index(left), slots.index(right))
        for _, name, left, right in steps
    ]
    return ops.Program(len(variables.split()), len(constants.split()), instructions)


CAR_CONSTANTS = [0.5, 0.3, 1.2]
# Every operation, with some that run only once.
CAR_PROGRAM = program(
    "s v dv",
    "a b c",
    ("two", "number", 2.0, 0),
    ("ab", "multiply", "a", "b"),
    ("root", "sqrt", "s", "s"),
    ("brisk", "add", "v", "two"),
    ("wanted", "power", "brisk", "a"),
    ("spare", "subtract", "root", "wanted"),
    ("urge", "tanh", "spare", "spare"),
    ("closing", "multiply", "ab", "dv"),
    ("alarm", "exp", "closing", "closing"),
    ("capped", "min", "alarm", "two"),
    ("floored", "max", "capped", "b"),
    ("caution", "log", "floored", "floored"),
    ("net", "subtract", "urge", "caution"),
    ("value", "divide", "net", "c"),
)
PAIR_CONSTANTS = [3.3, -2.5, 0.2]
PAIR_PROGRAM = program(
    "d dv",
    "a b c",
    ("bd", "multiply", "b", "d"),
    ("cdv", "multiply", "c", "dv"),
    ("sum", "add", "bd", "cdv"),
    ("decay", "exp", "sum", "sum"),
    ("value", "multiply", "a", "decay"),
)


def formula_value(sizes=RAGGED, own=False):
    rows = sum(sizes)
    variables = torch.rand(rows, 3) * torch.tensor([30, 20, 16]) + torch.tensor([1, 0, -10])
    inputs = [variables, varied(CAR_CONSTANTS, (rows,) if own else ())]
    return Case(lambda x, constants: ops.formula_value(x, CAR_PROGRAM, constants), inputs, 0)


def formula_platoon_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES):
    rows = (sum(sizes),) if own else ()

    def call(state, leader, length, constants):
        settings = {"leader_step": 0.25, "sizes": sizes, "length": length, "solver": solver}
        return ops.formula_platoon_rollout(state, leader, CAR_PROGRAM, constants, times, **settings)

    inputs = [*platoons(sizes, times[-1]), 4 + torch.rand(rows), varied(CAR_CONSTANTS, rows)]
    return Case(call, inputs, 1)


def formula_crowd_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES):
    walls = torch.tensor([[[-0.9, 0.0], [-1.0, 7.0]]])

    def call(state, goal, parameters, constants):
        settings = {"sizes": sizes, "walls": walls.to(state), "solver": solver}
        arguments = (state, goal, parameters, PAIR_PROGRAM, constants, times)
        return ops.formula_crowd_rollout(*arguments, **settings)

    agents = sum(sizes)
    parameters = varied([1.3, 0.5, 10.0, 0.3], (agents,) if own else ())
    inputs = [crowd(sizes), 7 * torch.rand(agents, 2), parameters, varied(PAIR_CONSTANTS, ())]
    return Case(call, inputs, 1)


def idm_acceleration(sizes=RAGGED, own=False):
    shape = (sum(sizes), 12)
    inputs = [40 * torch.rand(shape) - 2, 25 * torch.rand(shape), 4 * torch.randn(shape)]
    return Case(ops.idm_acceleration, [*inputs, varied(IDM, shape if own else ())], 0)


def idm_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES):
    rows = (sum(sizes),) if own else ()

    def call(state, leader, length, parameters):
        settings = {"leader_step": 0.25, "sizes": sizes, "length": length, "solver": solver}
        return ops.idm_rollout(state, leader, parameters, times, **settings)

    return Case(call, [*platoons(sizes, times[-1]), 4 + torch.rand(rows), varied(IDM, rows)], 1)


def neural_platoon_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES, width=32):
    rows = (sum(sizes),) if own else ()
    weights = [0.1 * weight(width, 3), weight(*rows, width), weight(width, width), weight(width)]
    weights += [3 * weight(1, width), weight(*rows, 1)]

    def call(state, leader, length, *weights):
        settings = {"leader_step": 0.25, "sizes": sizes, "length": length, "solver": solver}
        network = ops.DriverWeights(*weights)
        return ops.neural_platoon_rollout(state, leader, network, times, **settings)

    return Case(call, [*platoons(sizes, times[-1]), 4 + torch.rand(rows), *weights], 1)


def driver_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES, guard=SLOW_GUARD):
    state, leader, length, _, *layers = neural_platoon_rollout(sizes, own, times=times).inputs
    state = torch.cat([state, 2 * torch.rand(len(state), 6)], 1)

    def call(state, leader, length, *weights):
        settings = {"leader_step": 0.25, "sizes": sizes, "length": length, "solver": solver}
        network = ops.DriverWeights(*weights)
        return ops.driver_rollout(state, leader, network, times, guard=guard, **settings)

    return Case(call, [state, leader, length + 7, 0.3 * weight(32, 9), *layers], 1)


def goal_force(sizes=RAGGED):
    state = crowd(sizes)
    goal = state[:, :2] + torch.randn(len(state), 2)
    return Case(ops.goal_force, [state, goal, varied(SOCIAL_FORCE[:2], (len(state),))], 0)


def pair_force(sizes=RAGGED):
    def call(position, parameters):
        return ops.pair_force(position, parameters, sizes=sizes, cutoff=2.0)

    return Case(call, [crowd(sizes)[:, :2], varied([3.0, 1.0], ())], 0)


def wall_force(sizes=RAGGED):
    walls = 7 * torch.rand(40, 2, 2)
    walls[5:35] += 100

    def call(position, parameters):
        return ops.wall_force(position, walls.to(position), parameters, cutoff=2.0)

    return Case(call, [crowd(sizes)[:, :2], varied([3.0, 1.0], ())], 0)


def social_force(sizes=RAGGED, own=False, solver=None, times=TIMES):
    wall_sizes = [(scene + 2) % 3 for scene in range(len(sizes))] if own else None
    walls = 7 * torch.rand(sum(wall_sizes) if own else 2, 2, 2)
    # Outside the crowd: an agent that crosses a wall's line makes any solver ill-conditioned.
    walls[:, :, 0] = -0.8 - 0.1 * walls[:, :, 0]

    def call(state, goal, parameters):
        settings = {"sizes": sizes, "walls": walls.to(state), "wall_sizes": wall_sizes}
        if solver is None:
            return ops.social_force(state, goal, parameters, **settings)
        return ops.social_force_rollout(state, goal, parameters, times, solver=solver, **settings)

    agents = sum(sizes)
    parameters = varied(SOCIAL_FORCE, (agents,) if own else ())
    return Case(call, [crowd(sizes), 7 * torch.rand(agents, 2), parameters], int(bool(solver)))


def social_force_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES):
    return social_force(sizes, own, solver, times)


def message_passing(sizes=RAGGED, width=32):
    agents = sum(sizes)
    inputs = [
        crowd(sizes),
        6 * torch.rand(agents),
        *torch.randn(2, agents, width),
        weight(width, 5),
    ]
    return Case(lambda *x: ops.message_passing(*x, radius=2.5, sizes=sizes), inputs, 0)


def graph_weights(width, latent):
    features = 2 + latent
    shapes = [(width, features), (width, features), (width, 5), (width,)]
    shapes += [(width, features + width), (width,), (features, width), (features,)]
    return ops.GraphWeights(*(weight(*shape) for shape in shapes))


def graph_rollout(sizes=RAGGED, solver=RK4, times=TIMES, width=32, latent=30):
    state = torch.cat([crowd(sizes), torch.randn(sum(sizes), latent)], 1)

    def call(state, heading, *weights):
        settings = {"radius": 2.5, "sizes": sizes, "solver": solver}
        return ops.graph_rollout(state, heading, ops.GraphWeights(*weights), times, **settings)

    return Case(call, [state, 6 * torch.rand(len(state)), *graph_weights(width, latent)], 1)


def steered_rollout(sizes=RAGGED, own=False, solver=RK4, times=TIMES, latent=30, avoids=True):
    """A crowd dense enough to dodge, among walls. With `own`, some agents are prescribed."""
    state, *graph = graph_rollout(sizes, latent=latent).inputs
    agents = len(state)
    state[:, :2] *= torch.tensor([size**0.5 / 6 for size in sizes for _ in range(size)])[:, None]
    # Around the crowd: an agent that starts on a wall's line is ill-conditioned.
    corners = torch.tensor([[-0.2, 3], [-0.1, -0.1], [1.5, -0.2], [4, -0.1]])
    walls = torch.cat([100 + torch.rand(35, 2, 2), torch.stack([corners[:-1], corners[1:]], 1)])
    free, no_dodging = torch.arange(agents) % 4 != 1, ops.Avoidance(distance=0)

    def call(state, guide, heading, *weights):
        settings = {"guide_step": 0.125, "radius": 2.5, "sizes": sizes, "solver": solver}
        settings["free"] = free.to(state.device) if own else None
        settings |= {"walls": walls.to(state)} if avoids else {"avoidance": no_dodging}
        weights = ops.GraphWeights(*weights)
        return ops.steered_rollout(state, heading, weights, guide, times, **settings)

    return Case(call, [state, 0.3 * torch.randn(3, agents, 2), *graph], 1)


def seeded(make, seed=0, **options):
    torch.manual_seed(seed)
    return make(**options)


TERMS = [idm_acceleration, goal_force, pair_force, wall_force, social_force, message_passing]
ROLLOUTS = [idm_rollout, neural_platoon_rollout, social_force_rollout, graph_rollout]
TERMS += [formula_value]
ROLLOUTS += [formula_platoon_rollout, formula_crowd_rollout, steered_rollout, driver_rollout]
ALL = TERMS + ROLLOUTS


def assert_agree(results, references, tolerance=1e-4):
    for index, (result, reference) in enumerate(zip(results, references, strict=True)):
        assert result.shape == reference.shape
        error = (result.detach().cpu().double() - reference.detach().cpu()).norm()
        # A shared number's gradient is a sum over agents, whose terms may cancel.
        scale = reference.norm() if reference.dim() else reference.abs().clamp(min=1)
        assert error <= tolerance * scale, f"tensor {index} is off by {error:.2e}"
