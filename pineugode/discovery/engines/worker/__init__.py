"""What runs in the worker process.

This may be another Python, with NumPy 1 and without pineugode, so imports here are relative.
"""
