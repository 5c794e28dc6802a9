import pytest

from pineugode import ops

FUSED = [*ops.instruction_sets(), "cuda"]


def use(target, monkeypatch):
    """Route float32 ops to one target, and return the device for their tensors."""
    backend = target if target in ("cuda", "torch") else "cpu"
    if backend not in ops.backends():
        pytest.skip(f"the {backend} kernels cannot run here")
    if target == "torch":
        monkeypatch.setenv("PINEUGODE_BACKEND", "torch")
    elif backend == "cpu":
        monkeypatch.setenv("PINEUGODE_SIMD", target)
    return "cuda" if target == "cuda" else "cpu"


@pytest.fixture(params=FUSED)
def fused_device(request, monkeypatch):
    """Each instruction set, and the GPU."""
    return use(request.param, monkeypatch)


@pytest.fixture(params=[*FUSED, "torch"])
def device(request, monkeypatch):
    """Each instruction set, the GPU, and the fallback."""
    return use(request.param, monkeypatch)


@pytest.fixture(params=["cpu", "cuda"])
def best_device(request):
    """Each kind of fused back end, once."""
    if request.param not in ops.backends():
        pytest.skip(f"the {request.param} kernels cannot run here")
    return request.param
