"""Symbolic regression in a worker process: arrays in, a Pareto front of expressions out."""

from pineugode.discovery.engines.engine import Engine, open_engine
from pineugode.discovery.engines.problem import Problem, SearchFailed

__all__ = ["Engine", "Problem", "SearchFailed", "open_engine"]
