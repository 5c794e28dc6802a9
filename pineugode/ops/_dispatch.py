"""Which back end a call takes, and why."""

import os
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pineugode.ops import _native

NOT_BUILT = "the kernels were not built; install a C++ compiler and reinstall pineugode"
WIDTH_STEP, MAX_WIDTH = 32, 256


class Route(NamedTuple):
    """The path that one call of an op took."""

    op: str
    backend: str
    reason: str


_routes: ContextVar[list[Route] | None] = ContextVar("routes", default=None)


def backends() -> list[str]:
    """The back ends that are usable here, best first, among "cuda", "cpu" and "torch"."""
    if not _native.BUILT or _fallback_forced():
        return ["torch"]
    return ["cpu", "torch"] if _native.cuda_problem() else ["cuda", "cpu", "torch"]


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Route]:
    """Call an op, or anything that uses ops, and return the route that each of them took."""
    routes: list[Route] = []
    token = _routes.set(routes)
    try:
        function(*args, **kwargs)
    finally:
        _routes.reset(token)
    return routes


def width_obstacle(width: int) -> str | None:
    if width % WIDTH_STEP or not 0 < width <= MAX_WIDTH:
        return f"a width of {width} is not a multiple of {WIDTH_STEP} up to {MAX_WIDTH}"
    return None


def runs_fused(op: str, tensors: tuple[Tensor, ...], obstacle: str | None = None) -> bool:
    """Decide a call's route. `obstacle` is the op's own reason against the kernels, if any."""
    reason = _machine_obstacle(tensors[0]) or obstacle or _transform_obstacle(tensors)
    if not torch.compiler.is_compiling():
        if reason == NOT_BUILT:
            warnings.warn(f"using the slower PyTorch fallback: {NOT_BUILT}", stacklevel=1)
        if (routes := _routes.get()) is not None:
            backend = "torch" if reason else tensors[0].device.type
            routes.append(Route(op, backend, reason or "the fused kernels cover this call"))
    return reason is None


def _fallback_forced() -> bool:
    value = os.environ.get("PINEUGODE_BACKEND", "")
    if value not in ("", "torch"):
        raise ValueError(f"PINEUGODE_BACKEND must be 'torch' or unset, not {value!r}")
    return bool(value)


def _machine_obstacle(tensor: Tensor) -> str | None:
    if _fallback_forced():
        return "PINEUGODE_BACKEND=torch is set"
    if not _native.BUILT:
        return NOT_BUILT
    if tensor.dtype != torch.float32:
        return f"the kernels compute in float32, not {tensor.dtype}"
    if tensor.is_cuda:
        return _native.cuda_problem() or None
    return None if tensor.is_cpu else f"there are no kernels for {tensor.device.type} devices"


def _transform_obstacle(tensors: Iterable[Tensor]) -> str | None:
    # Through a custom op, forward-mode derivatives would silently be zero.
    if torch._C._are_functorch_transforms_active():
        return "torch.func transforms need the PyTorch implementation"
    for tensor in tensors:
        if forward_ad.unpack_dual(tensor).tangent is not None:
            return "forward-mode derivatives need the PyTorch implementation"
    return None
