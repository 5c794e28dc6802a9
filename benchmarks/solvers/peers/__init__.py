"""The libraries that are timed. Each module turns a workload and a form into a `Runner`."""
