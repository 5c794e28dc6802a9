"""The dodge of docs/ops.md, on x and y as separate arrays."""

from collections.abc import Callable

from pineugode import ops
from solvers.fields.problem import Array, Arrays, Library

ROUNDS = 6
SLOW, KEEP_RIGHT, UNDECIDED, SETTLED, RIM = 0.2, 0.15, 0.1, 1e-5, 5.0


def dodge_in(library: Library, avoidance: ops.Avoidance, step: float) -> Callable[..., Arrays]:
    xp, rsqrt = library.xp, library.rsqrt
    distance, response = avoidance.distance, max(avoidance.response, step)

    def at_least(value: Array, least: Array) -> Array:
        return xp.where(value > least, value, least)

    def at_most(value: Array, most: Array) -> Array:
        return xp.where(value < most, value, most)

    def to_clear(x: Array, y: Array, clearance: Array, side_x: Array, side_y: Array) -> Arrays:
        depth = clearance - xp.sqrt(at_least(x * x + y * y, 1e-12))
        way_x, way_y = x + KEEP_RIGHT * depth * side_x, y + KEEP_RIGHT * depth * side_y
        squared = at_least(way_x * way_x + way_y * way_y, (UNDECIDED * clearance) ** 2)
        scale, acts = clearance * rsqrt(squared), depth > SETTLED
        return xp.where(acts, way_x * scale - x, 0.0), xp.where(acts, way_y * scale - y, 0.0)

    def dodge(x: Array, y: Array, vx: Array, vy: Array, order: Array) -> Arrays:
        """The change to the relative velocity, before it fades at the rim."""
        squared, fast = x * x + y * y, vx * vx + vy * vy
        slowness = rsqrt(at_least(fast, SLOW**2))
        right_x, right_y = vy * slowness, -vx * slowness
        closest = library.relu(-(x * vx + y * vy) * (slowness * slowness))
        time = at_most(closest, avoidance.look_ahead)
        clearance = at_most(xp.sqrt(at_least(squared, 1e-12)), distance)
        swerve_x, swerve_y = to_clear(x + time * vx, y + time * vy, clearance, right_x, right_y)
        rate = 1 / at_least(time, response)
        swerve_x, swerve_y = swerve_x * rate, swerve_y * rate

        apart = (squared + fast * response**2) * (UNDECIDED * distance) ** -2
        side_x = right_x + order * library.relu(1 - apart)
        miss_x, miss_y = x + response * (vx + swerve_x), y + response * (vy + swerve_y)
        part_x, part_y = to_clear(miss_x, miss_y, distance, side_x, right_y)
        return swerve_x + part_x * (1 / response), swerve_y + part_y * (1 / response)

    return dodge
