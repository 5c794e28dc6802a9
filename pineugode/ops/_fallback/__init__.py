"""The ops in plain PyTorch: the reference for the kernels, and the route for all they leave out."""
