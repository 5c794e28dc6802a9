"""The workloads' functions as the array libraries compute them, written once for torch and JAX."""
