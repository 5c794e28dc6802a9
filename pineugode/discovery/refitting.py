"""Fitting all of a candidate's constants to the evidence at once."""

import numpy as np
import torch
from scipy.optimize import leastsq
from torch import Tensor

from pineugode import ops
from pineugode.data.tracks import Floats
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import Evidence
from pineugode.formulas.compiling import compiled

# So many evaluations must bring a candidate within this factor of its rival.
_STAGES = ((8, 10.0), (40, 2.0))
_LOST = 1e6


def value_and_slopes(
    evidence: Evidence, program: ops.Program, values: Tensor
) -> tuple[Tensor, Tensor]:
    """At each point, as [points] and [constants, points]."""
    rows = values.expand(len(evidence.points), -1).clone().requires_grad_()
    with torch.enable_grad():
        result = ops.formula_value(evidence.points, program, rows)
    return result.detach(), torch.autograd.grad(result, rows, torch.ones_like(result))[0].T


def refitted(candidate: Candidate, evidence: Evidence, rival: float) -> Candidate | None:
    """None if it has no value at some point, or stays far above the error `rival`."""
    template, constants = candidate.parts
    program = compiled(template, evidence.variables, tuple(constants))

    def misses(values: Floats) -> Floats:
        result = ops.formula_value(evidence.points, program, torch.from_numpy(values).float())
        return (evidence.project(result) - evidence.target).nan_to_num(_LOST).double().numpy()

    def slopes(values: Floats) -> Floats:
        at_points = value_and_slopes(evidence, program, torch.from_numpy(values).float())[1]
        return evidence.project(at_points).nan_to_num(0, 0, 0).double().numpy()

    values = np.array(list(constants.values()), float)
    if not np.abs(misses(values)).max() < _LOST or len(values) > len(evidence.target):
        return None
    for evaluations, allowance in _STAGES:
        if len(values):
            settings = {"ftol": 2e-4, "xtol": 1e-6, "maxfev": evaluations, "col_deriv": True}
            values = leastsq(misses, values, Dfun=slopes, full_output=True, **settings)[0]
        error = float(np.square(misses(values)).sum())
        if not error <= allowance * (rival - evidence.rest):
            return None
    fitted = dict(zip(constants, values.tolist(), strict=True))
    return candidate.with_constants(fitted, evidence.rest + error)
