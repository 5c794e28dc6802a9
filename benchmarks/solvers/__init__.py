"""The workloads of solver_speed.py, and the peers that run them."""
