"""Formulas: read from text, compiled for the kernels, trained and exported."""

from pineugode.formulas.formula import CAR_VARIABLES, PAIR_VARIABLES, Formula

__all__ = ["CAR_VARIABLES", "PAIR_VARIABLES", "Formula"]
