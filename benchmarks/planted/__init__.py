"""Known laws, and trajectories that follow them, made without the library's solvers."""
