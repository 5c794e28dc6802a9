"""The parts of solver_speed.py. docs/speed.md describes the method."""
