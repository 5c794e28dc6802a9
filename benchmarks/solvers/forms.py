"""The forms in which each peer runs each workload. The fastest counts.

On a CPU these are the winners of a wider search, which docs/speed.md lists.
"""

import importlib.util
import os
import shutil
from typing import Any, NamedTuple

from solvers.workloads import Workload

OURS = "pineugode"
# The closest rival runs right after us, while the machine is in the same state.
PEERS = ("jax", "torch.compile", "torchdiffeq", "warp", "jupedsim")
# It computes another model, so it does not count in the lead.
REFERENCE_ONLY = "jupedsim"

XLA_FLAGS = {
    "wide": "--xla_cpu_prefer_vector_width=512",
    # Compiles a loop as one kernel, where XLA would dispatch each operation of each turn. Calls
    # into its library of reductions would prevent that.
    "whole loops": "--xla_cpu_prefer_vector_width=512 --xla_cpu_experimental_ynn_fusion_type= "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000",
    "CUDA graphs": "--xla_gpu_graph_min_graph_size=1 "
    "--xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CONDITIONAL,WHILE",
}


class Form(NamedTuple):
    function: str  # in solvers.peers; it makes a `Runner` from a task and the options
    options: dict[str, Any]

    def __str__(self) -> str:
        names = {flags: name for name, flags in XLA_FLAGS.items()}
        return ", ".join(f"{k}={names.get(str(v), v)}" for k, v in self.options.items())


def forms(library: str, workload: Workload, device: str, gradients: bool) -> list[Form]:
    """Empty where the library does not run the workload."""
    is_large, on_gpu = workload.name == "large-crowd", device == "cuda"
    if library == OURS:
        return [Form("ours.runner", {})]
    if library == "jupedsim":
        return [Form("with_jupedsim.runner", {})] * (is_large and not gradients and not on_gpu)
    if library == "warp":
        return [
            Form("with_warp.runner", {"cell": cell}) for cell in (5.0, 2.5)[: 1 + on_gpu]
        ] * is_large
    if is_large:
        on_cpu = [Form("jax_strips.runner", {"flags": XLA_FLAGS["whole loops"]})]
        listed = [Form("jax_sorted.runner", x) for x in ({}, {"flags": XLA_FLAGS["CUDA graphs"]})]
        return (listed if on_gpu else on_cpu) * (library == "jax")
    function, choose = {
        "torchdiffeq": ("with_torch.torchdiffeq", _torchdiffeq),
        "torch.compile": ("with_torch.compiled", _compiled),
        "jax": ("with_jax.runner", _jax_on_gpu if on_gpu else _jax_on_cpu),
    }[library]
    return [Form(function, options) for options in choose(workload, on_gpu, gradients)]


def _torchdiffeq(workload: Workload, on_gpu: bool, gradients: bool) -> list[dict[str, Any]]:
    if on_gpu:
        return [{}, {"dense": True}] if workload.name.startswith("graph") else [{}]
    if workload.name == "neural-platoon" and gradients:
        return [{"layers": "columns"}]
    return [{"block": 128}] if workload.name == "social-force" and gradients else [{}]


def _compiled(workload: Workload, on_gpu: bool, gradients: bool) -> list[dict[str, Any]]:
    if workload.name == "idm":
        return [{"steps": 10, "options": {} if on_gpu else {"cpp_wrapper": True}}]
    if workload.name == "neural-platoon":
        # Long graphs spare Python's overhead, which only a small batch on a CPU notices.
        is_small = len(workload.sizes) <= 128 and not on_gpu
        return [{"steps": 5} if is_small else {"steps": 1, "layers": "fuses"}]
    if workload.name == "social-force":
        return [{"steps": 1} if on_gpu else {"steps": 1, "block": 64}]
    if on_gpu:
        return [{"steps": 0, "fused_edge": True, "dense": dense} for dense in (False, True)]
    # Threads would make its sums over edges atomic, which doubles the time.
    return [{"steps": 0, "fused_edge": not gradients, "options": {"cpp.threads": 1}}]


def _jax_on_cpu(workload: Workload, on_gpu: bool, gradients: bool) -> list[dict[str, Any]]:
    wide, whole = {"flags": XLA_FLAGS["wide"]}, {"flags": XLA_FLAGS["whole loops"]}
    scenes, remat = len(workload.sizes), {"remat": ["field"]} if gradients else {}
    if workload.name == "idm":
        found = [whole | remat] + [whole | remat | {"block": 64}] * (scenes > 128)
    elif workload.name == "neural-platoon":
        found = [wide | remat | {"layers": "columns", "block": 32}]
        found += [] if gradients else [wide | {"block": 256}]
    elif workload.name == "social-force":
        found = [whole | {"ring": True, "block": 16}]
    else:
        found = [wide | ({"remat": ["round", "step"]} if gradients else {"fused_edge": True})]
    # Waking a second device can cost more than it saves.
    return found + [found[0] | {"shard": False}] * (1 < scenes < 16)


def _jax_on_gpu(workload: Workload, on_gpu: bool, gradients: bool) -> list[dict[str, Any]]:
    remats = [{}, {"remat": ["field", "round"]}] if gradients else [{}]
    graphs = {"flags": XLA_FLAGS["CUDA graphs"]}
    if workload.name.startswith("graph"):
        layouts = [{"fused_edge": True, "dense": dense} for dense in (False, True)]
        layouts += [layout | graphs for layout in layouts]
    else:
        unrolled = {"unroll": workload.steps_per_output}
        layouts = [unrolled, graphs, unrolled | graphs]
    return [layout | remat for layout in layouts for remat in remats]


def why_missing(peer: str, device: str) -> str | None:
    if peer == "torch.compile":
        if device == "cuda":
            return None if importlib.util.find_spec("triton") else "it needs Triton"
        return None if shutil.which(os.environ.get("CXX", "g++")) else "it needs a C++ compiler"
    if importlib.util.find_spec(peer) is None:
        return 'it is not installed; pip install ".[bench]"'
    if peer == "jax" and device == "cuda" and importlib.util.find_spec("jax_plugins") is None:
        return "this JAX has no CUDA support"
    return None
