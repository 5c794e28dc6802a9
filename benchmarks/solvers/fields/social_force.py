"""The social force in small scenes, over all pairs."""

from collections.abc import Callable

from solvers.fields.problem import Array, Arrays, Columns, Field, Library, Problem, for_each_part
from solvers.workloads import CUTOFF, Workload

CONTACT, ARRIVAL = 0.01, 0.5


def repulsion(library: Library, dx: Array, dy: Array, decay: Array) -> Array:
    """exp(-distance / range) / distance within the cutoff, where `decay` is -1 / range."""
    xp, squared = library.xp, dx * dx + dy * dy
    floored = xp.where(squared > CONTACT**2, squared, CONTACT**2)
    inverse = library.rsqrt(floored)
    # An agent's own entry would add and subtract a large number in the gradient.
    acts = (squared <= CUTOFF**2) & (squared > 0)
    return xp.where(acts, xp.exp(floored * inverse * decay) * inverse, 0.0)


def goal_force(library: Library, state: Arrays, goal: Arrays, parameters: Array) -> Arrays:
    (x, y, vx, vy), rate = state, 1 / parameters[1]
    dx, dy = goal[0] - x, goal[1] - y
    squared = dx * dx + dy * dy
    floored = library.xp.where(squared > ARRIVAL**2, squared, ARRIVAL**2)
    pull = parameters[0] * library.rsqrt(floored)
    return (pull * dx - vx) * rate, (pull * dy - vy) * rate


def _dense(library: Library, position: Arrays, decay: Array) -> Arrays:
    dx, dy = (x[None] - x[:, None] for x in position)  # [sender, receiver, scene]
    push = repulsion(library, dx, dy, decay)
    return (push * dx).sum(0), (push * dy).sum(0)


def social_force(workload: Workload, parts: int, pushes: Callable[..., Arrays] = _dense) -> Problem:
    """`pushes` sums each agent's `repulsion` times its offset from the others of its scene."""
    state, goal, parameters = workload.tensors.values()
    columns = Columns(workload.sizes, parts)

    def field_in(library: Library) -> Field:
        def field(state: Arrays, _: None, parameters: Arrays, __: Arrays) -> Arrays:
            *goal, p = parameters
            ax, ay = goal_force(library, state, goal, p)
            push_x, push_y = pushes(library, state[:2], -1 / p[3])
            return *state[2:], ax + p[2] * push_x, ay + p[2] * push_y

        return library.rematerialised(field)

    inputs = (*columns.of(goal), *for_each_part([parameters], parts))
    return Problem(columns.of(state), None, inputs, (), field_in, columns.to_ours)
