"""The recordings in a form that scores a formula in a millisecond: linear in its values."""

from collections.abc import Callable
from dataclasses import dataclass, field

import sympy
import torch
from sympy import Expr, Symbol
from torch import Tensor

from pineugode import ops
from pineugode.calibration.cars import COMPARISONS, CarStretches
from pineugode.calibration.crowds import TAU, CrowdStretches
from pineugode.calibration.shooting import errors_of, fading, robust_weights
from pineugode.calibration.stretches import Constants, Fit, Stretches
from pineugode.data.tracks import spread
from pineugode.formulas.compiling import compiled
from pineugode.formulas.expressions import Larger, Smaller
from pineugode.ops._platoon import MAX_BRAKING
from pineugode.ops._social_force import CUTOFF

_USUAL_STRETCHES, _RARE_STRETCHES = 700, 400
# However much data there is, a wrong law gains a little: for cars from noise in the smoothed
# states, and for crowds from the linearisation.
_MOST_INDEPENDENT = (800, 4000)
_NODES_PER_STRETCH = 11
# How quickly a follower makes up for an error in speed, in 1/s. It only weights the evidence.
_RECOVERY = 0.6
_SLOWEST = 0.3  # m/s
_DISTANCE_KNOTS, _CLOSING_KNOTS = 18, 7
_BUMP = 0.02  # m/s²
# In m. The smoother takes exact but sharp swerves for noise up to this.
_FAINTEST_NOISE = 0.005


@dataclass(frozen=True)
class Evidence:
    """A formula's error is ``rest + |project(its values at the points) - target|²``, in m².

    Attributes:
        points: [points, variables].
        project: From [..., points] to [..., rows].
        noise: Up to what error the recordings' noise accounts for.
        independent: How many independent observations that noise has.
        others: From a formula's values to the constants outside it that suit it best.
    """

    variables: tuple[Symbol, ...]
    points: Tensor
    project: Callable[[Tensor], Tensor]
    target: Tensor
    noise: float
    independent: float
    signal: float
    rest: float = 0.0
    others: Callable[[Tensor], Constants] = field(default=lambda _: {})


def values_at(
    points: Tensor, variables: tuple[Symbol, ...], template: Expr, constants: Constants
) -> Tensor:
    program = compiled(template, variables, tuple(constants))
    return ops.formula_value(points, program, list(constants.values()))


def evidence_of(stretches: Stretches, reference: Fit) -> Evidence:
    """It is most exact for formulas near `reference`."""
    if isinstance(stretches, CarStretches):
        return _of_cars(stretches, reference)
    assert isinstance(stretches, CrowdStretches)
    return _of_crowds(stretches, reference)


def _of_cars(stretches: CarStretches, reference: Fit) -> Evidence:
    """The error in acceleration along the smoothed tracks, integrated twice."""
    states, acceleration = stretches.states()
    # At rest, in contact and at the limit of the brakes, a car does not do what its law says.
    is_free = (states[..., 1] > _SLOWEST) & (states[..., 0] > 0.2)
    usable = (
        is_free.all(1) & (acceleration.unfold(1, 3, 1).mean(-1) > 1 - MAX_BRAKING).all(1)
    ).nonzero()[:, 0]
    if len(usable) < 5:
        raise ValueError("too few cars move and keep a gap for 5 s on end to find a law")
    # The rare states say most about a law beyond the data.
    seen = torch.cat([states[usable, :, :1].log(), states[usable, :, 1:]], -1)
    chosen = usable[_usual_and_rare(seen)]
    states, acceleration, steps = states[chosen], acceleration[chosen], states.shape[1]
    nodes = torch.from_numpy(spread(steps, _NODES_PER_STRETCH))

    def response(at: Tensor) -> Tensor:
        """[at, comparisons]: the trapezoid rule for the way that an acceleration adds."""
        since = stretches.dt * (stretches.every * torch.arange(1, COMPARISONS + 1) - at[:, None])
        span = stretches.dt * (at.diff(prepend=at[:1]) + at.diff(append=at[-1:])) / 2
        way = -torch.expm1(-_RECOVERY * since.clamp(min=0)) / _RECOVERY
        return span[:, None] * way / (len(chosen) * COMPARISONS) ** 0.5

    # The coarse rule's error then falls only on a formula's difference from the reference.
    known = values_at(states.flatten(0, 1), stretches.VARIABLES, *reference[:2])
    known, coarse = known.clamp(min=-MAX_BRAKING).view(-1, steps), response(nodes)
    target = known[:, nodes] @ coarse + (acceleration - known) @ response(torch.arange(steps))
    return Evidence(
        stretches.VARIABLES,
        states[:, nodes].flatten(0, 1),
        lambda values: (values.unflatten(-1, (len(chosen), -1)) @ coarse).flatten(-2),
        target.flatten(),
        noise=0.3 * stretches.noise**2,
        independent=min(_MOST_INDEPENDENT[0], len(chosen), stretches.apart),
        signal=float(target.square().sum()),
    )


def _usual_and_rare(states: Tensor) -> Tensor:
    """Of [stretches, steps, variables]: evenly spread ones, and those furthest from the mean."""
    centred = states - states.mean((0, 1))
    precision = torch.linalg.pinv(centred.flatten(0, 1).T.cov())
    rarity = ((centred @ precision) * centred).sum(-1).mean(1)
    rare = rarity.topk(min(_RARE_STRETCHES, len(states))).indices
    return torch.cat([torch.from_numpy(spread(len(states), _USUAL_STRETCHES)), rare]).unique()


def _of_crowds(stretches: CrowdStretches, reference: Fit) -> Evidence:
    """The reference's rollouts, linearised in a bump at each knot of a grid."""
    distance, closing = stretches.visited().T
    if len(distance) < 20:
        raise ValueError(f"too few walkers come within {CUTOFF:g} m of each other to find a law")
    nearest, fastest = distance.min().clamp(0.1, 1), closing.abs().max().clamp(0.1, 10)
    distances = nearest * (CUTOFF / nearest) ** torch.linspace(0, 1, _DISTANCE_KNOTS)
    spacing = torch.linspace(-1, 1, _CLOSING_KNOTS)
    closings = fastest * spacing * spacing.abs().sqrt()
    points = torch.cartesian_prod(distances, closings)

    height, *slopes = shape = sympy.symbols("bump:9")
    hats = [
        Larger(0, Smaller(1, Smaller(a * x + b, c * x + d)))
        for x, (a, b, c, d) in zip(stretches.VARIABLES, (slopes[:4], slopes[4:]), strict=True)
    ]
    bumped = reference.template + height * hats[0] * hats[1]
    groups = stretches.blocks(bumped, (*reference.constants, *shape))
    bumps = [[_BUMP, *one, *other] for one in _hats(distances) for other in _hats(closings)]
    constants = torch.tensor([[*reference.constants.values(), *bump] for bump in bumps])
    flat = constants[0] * (torch.arange(constants.shape[1]) != len(reference.constants))
    grams, tau = [], torch.tensor([list(reference.constants).index(TAU)])
    for group, fitted in zip(groups, reference.groups, strict=True):
        group.own = fitted.own
        linear = group.linearised(flat, tau)
        changes = torch.cat([group.misses(row) for row in constants]) - linear.misses
        grams.append(linear.gram(changes / _BUMP))
    sums, counts = errors_of(groups, flat)
    # Nor must a rollout on a knife's edge, whose huge slopes hold for no real change.
    stacked = torch.cat(grams)
    sensitivity = stacked.diagonal(0, 1, 2)[:, 1:-1].sum(1).abs() / counts
    usual = sensitivity[sensitivity >= 1e-3 * sensitivity.quantile(0.9)]
    weights = robust_weights(sums / counts) * fading(sensitivity, 8 * usual.median() + 1e-12)
    gram = torch.einsum("b,bij->ij", weights, stacked) / (weights @ counts.double())

    # Tau, which comes first, adapts to each formula.
    follows = -gram[0, 1:] / gram[0, 0]
    gram = gram[1:, 1:] + torch.outer(gram[0, 1:], follows)
    strengths, directions = torch.linalg.eigh(gram[:-1, :-1])
    kept = strengths > 1e-10 * strengths[-1]
    root = directions[:, kept] * strengths[kept].sqrt()
    misses = gram[-1, :-1] @ directions[:, kept] / strengths[kept].sqrt()
    known = values_at(points, stretches.VARIABLES, *reference[:2]).double()

    def others(values: Tensor) -> Constants:
        move = follows[:-1] @ (values.double() - known) + follows[-1]
        return {TAU: reference.constants[TAU] * float(move.clamp(-1, 1).exp())}

    return Evidence(
        stretches.VARIABLES,
        points,
        lambda values: values @ root.float(),
        (known @ root - misses).float(),
        noise=stretches.noise**2 * (stretches.noise > _FAINTEST_NOISE),
        independent=min(_MOST_INDEPENDENT[1], 0.6 * float(counts.sum())),
        signal=float((known @ root).square().sum()),
        rest=max(0, float(gram[-1, -1] - misses @ misses)),
        others=others,
    )


def _hats(knots: Tensor) -> list[list[float]]:
    """Each knot's rising and falling line, as slope and offset. The two ends stay level."""
    at, widths = knots.tolist(), knots.diff().tolist()
    rising = [[0, 1]] + [[1 / width, -x / width] for x, width in zip(at, widths, strict=False)]
    falling = [[-1 / width, x / width] for x, width in zip(at[1:], widths, strict=True)] + [[0, 1]]
    return [one + other for one, other in zip(rising, falling, strict=True)]
