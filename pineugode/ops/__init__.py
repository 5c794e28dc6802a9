"""Differentiable torch ops for interacting agents, fused on CPU and CUDA.

Scenes lie back to back along the agent axis, and `sizes` says how many agents each has. Units are
metres and seconds. docs/ops.md gives the conventions in full.
"""

from pineugode.ops._avoidance import Avoidance
from pineugode.ops._dispatch import Route, backends, explain
from pineugode.ops._drivers import Guard, driver_rollout
from pineugode.ops._fallback.graph import into_frame, ramp
from pineugode.ops._formula import formula_crowd_rollout, formula_platoon_rollout, formula_value
from pineugode.ops._graph import GraphWeights, field_rollout, graph_rollout, message_passing
from pineugode.ops._native import instruction_sets
from pineugode.ops._platoon import (
    DriverWeights,
    idm_acceleration,
    idm_rollout,
    neural_platoon_rollout,
)
from pineugode.ops._program import Program
from pineugode.ops._social_force import (
    goal_force,
    pair_force,
    social_force,
    social_force_rollout,
    wall_force,
)
from pineugode.ops._solver import Solver
from pineugode.ops._steered import steered_rollout

__all__ = [
    "Avoidance",
    "DriverWeights",
    "GraphWeights",
    "Guard",
    "Program",
    "Route",
    "Solver",
    "backends",
    "driver_rollout",
    "explain",
    "field_rollout",
    "formula_crowd_rollout",
    "formula_platoon_rollout",
    "formula_value",
    "goal_force",
    "graph_rollout",
    "idm_acceleration",
    "idm_rollout",
    "instruction_sets",
    "into_frame",
    "message_passing",
    "neural_platoon_rollout",
    "pair_force",
    "ramp",
    "social_force",
    "social_force_rollout",
    "steered_rollout",
    "wall_force",
]
