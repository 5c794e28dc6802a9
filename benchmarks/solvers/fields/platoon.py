"""IDM and the neural driver. Cars are the leading axis, so the car ahead is a contiguous row."""

from solvers.fields.problem import Array, Arrays, Columns, Field, Library, Problem, for_each_part
from solvers.workloads import CAR_LENGTH, Workload

MAX_BRAKING, CONTACT_GAP = 9.0, 1e-3


def platoon(workload: Workload, parts: int, layers: str = "rows") -> Problem:
    """`layers` puts a car's features in "rows" or "columns", or "fuses" the two thin products."""
    state, leader, *law = workload.tensors.values()
    columns = Columns(workload.sizes, parts)
    if workload.name == "idm":
        speed, headway, jam_gap, acceleration, braking = law[0]
        law = [1 / speed, headway, jam_gap, acceleration, 0.5 * (acceleration * braking).rsqrt()]

    def field_in(library: Library) -> Field:
        xp = library.xp

        def idm(gap: Array, speed: Array, closing: Array, *p: Array) -> Array:
            is_apart = gap > CONTACT_GAP
            margin = library.relu(speed * (p[1] + closing * p[4]))
            crowding = (p[2] + margin) / xp.where(is_apart, gap, CONTACT_GAP)
            haste = (speed * p[0]) * (speed * p[0])
            free = p[3] * (1 - haste * haste - crowding * crowding)
            return xp.where(is_apart & (free > -MAX_BRAKING), free, -MAX_BRAKING)

        def network(gap: Array, speed: Array, closing: Array, *w: Array) -> Array:
            seen = [x.reshape(-1) for x in (gap, speed, closing)]
            if layers == "rows":
                hidden = xp.tanh(xp.tanh(xp.stack(seen, 1) @ w[0].T + w[1]) @ w[2].T + w[3])
                return (hidden @ w[4][0] + w[5]).reshape(gap.shape)
            if layers == "columns":
                first = xp.tanh(w[0] @ xp.stack(seen) + w[1][:, None])
                hidden = xp.tanh(w[2] @ first + w[3][:, None])
                return (w[4][0] @ hidden + w[5]).reshape(gap.shape)
            first = sum((x[:, None] * w[0].T[k] for k, x in enumerate(seen)), w[1])
            hidden = xp.tanh(xp.tanh(first) @ w[2].T + w[3])
            return ((hidden * w[4]).sum(1) + w[5]).reshape(gap.shape)

        acceleration = idm if workload.name == "idm" else network

        def field(state: Arrays, head: Array, parameters: Arrays, _: Arrays) -> Arrays:
            x, v = state
            gap = xp.concatenate([head[:1], x[:-1]]) - x - CAR_LENGTH
            closing = v - xp.concatenate([head[1:], v[:-1]])
            return v, acceleration(gap, v, closing, *parameters)

        return library.rematerialised(field)

    heads = columns.by_part(leader[:-1].transpose(1, 2))
    parameters = for_each_part(law, parts)
    return Problem(columns.of(state), heads, parameters, (), field_in, columns.to_ours)
