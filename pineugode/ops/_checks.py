"""Argument checks that every op runs, on every back end."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pineugode.memory import SMALL, expect_room

Sizes = Sequence[int] | Tensor
Numbers = Tensor | Sequence[float] | float

FEW_NUMBERS = 32
# Of a setting, so that it and the inverse of its square are finite in float32.
LEAST, MOST = 1e-12, 1e38


def expect_alike(**tensors: Tensor) -> None:
    """Require floating-point tensors of one dtype on one device."""
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
        if tensor.dtype != first.dtype:
            raise TypeError(f"{name} is {tensor.dtype} but {first_name} is {first.dtype}")
        if tensor.device != first.device:
            raise ValueError(f"{name} is on {tensor.device} but {first_name} is on {first.device}")
    if not first.is_floating_point():
        raise TypeError(f"{first_name} must be floating-point, not {first.dtype}")


def expect_dimensions(name: str, tensor: Tensor, *dimensions: str | int) -> None:
    """Require a shape in which a name stands for any length."""
    expect_alike(**{name: tensor})
    if tensor.dim() == len(dimensions):
        for wanted, length in zip(dimensions, tensor.shape, strict=True):
            if not isinstance(wanted, str) and wanted != length:
                break
        else:
            return
    wanted_shape = ", ".join(str(dimension) for dimension in dimensions)
    raise ValueError(f"{name} must have shape [{wanted_shape}], not {list(tensor.shape)}")


def expect_shape(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    for shape in shapes:
        if tensor.shape == shape:
            return
    wanted = " or ".join(str(list(shape)) for shape in shapes)
    raise ValueError(f"{name} must have shape {wanted}, not {list(tensor.shape)}")


def expect_positive(name: str, value: float) -> None:
    if isinstance(value, Tensor) or not (LEAST <= value <= MOST or value == math.inf):
        raise ValueError(
            f"{name} must be a positive Python number, from {LEAST:g} to {MOST:g} or math.inf, "
            f"not {value!r}"
        )


def expect_memory(n_bytes: int, what: str, like: Tensor) -> None:
    """A GPU's allocator raises by itself, but Linux grants memory that it may not have."""
    if not torch.compiler.is_compiling() and n_bytes > SMALL and like.is_cpu:
        expect_room(n_bytes, what)


def tensor_like(value: Numbers, like: Tensor) -> Tensor:
    """Convert plain numbers; a tensor is left alone, so that a wrong dtype is still reported."""
    if isinstance(value, Tensor):
        return value
    # Copying to a GPU would wait for it, and could not be captured in a CUDA graph.
    if not like.is_cpu and isinstance(value, int | float):
        return like.new_full((), value)
    if not like.is_cpu and isinstance(value, list | tuple) and 0 < len(value) <= FEW_NUMBERS:
        return torch.stack([tensor_like(number, like) for number in value])
    return torch.tensor(value, dtype=like.dtype, device=like.device)


def checked_sizes(sizes: Sizes, total: int, name: str = "sizes") -> list[int]:
    values = sizes.tolist() if hasattr(sizes, "tolist") else list(sizes)
    if not isinstance(values, list) or not all(hasattr(size, "__index__") for size in values):
        raise TypeError(f"{name} must be a flat sequence of integers")
    if any(size < 0 for size in values):
        raise ValueError(f"{name} must not be negative")
    if sum(values) != total:
        raise ValueError(f"{name} add up to {sum(values)}, but there are {total} rows")
    return values


def in_chunks(rows: int, chunk: int) -> list[int]:
    """Sizes for a term whose rows do not interact."""
    return [chunk] * (rows // chunk) + [rows % chunk]
