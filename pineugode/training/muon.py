"""Muon (Jordan et al., 2024): momentum, orthogonalised before each step of a matrix.

torch's own does this in bfloat16, which is 30 times slower on CPUs that lack it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# A polynomial that takes all singular values to about 1 in five rounds.
_ROUNDS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315
# Matrices are padded to multiples of this shape, so that few stacks hold them all.
_ROWS, _COLUMNS = 32, 64
_LEAST_ROWS_FOR_ONEDNN = 128


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to the size of AdamW's, so that both take one learning rate."""

    def __init__(self, matrices: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        alike = defaultdict(list)
        for matrix in matrices:
            rows, columns = sorted(matrix.shape)
            shape = _ROWS * math.ceil(rows / _ROWS), _COLUMNS * math.ceil(columns / _COLUMNS)
            alike[shape].append(matrix)
        self._stacks = [_Stack(own, shape) for shape, own in alike.items()]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for stack in self._stacks:
            # Under one of the stack's matrices, where `state_dict` finds it.
            state = self.state[stack.matrices[0]]
            if not state:
                state["mean"] = torch.zeros_like(stack.work)
            stack.step(state["mean"], group["lr"], group["weight_decay"])


class _Stack:
    """Matrices that are orthogonalised at once. Rows and columns of zeros change nothing."""

    def __init__(self, matrices: list[Tensor], shape: tuple[int, int]) -> None:
        self.matrices = matrices
        self.work = matrices[0].new_zeros(len(matrices), *shape)
        self._sizes = self.work.new_tensor([[[0.2 * max(m.shape) ** 0.5]] for m in matrices])
        self._slots = [
            (slot.T if len(m) > m.shape[1] else slot)[: len(m), : m.shape[1]]
            for slot, m in zip(self.work, matrices, strict=True)
        ]

    def step(self, mean: Tensor, rate: float, decay: float) -> None:
        work, gradients = self.work, [matrix.grad for matrix in self.matrices]
        torch._foreach_copy_(self._slots, gradients)  # type: ignore[arg-type]
        work.lerp_(mean.lerp_(work, 1 - _MOMENTUM), _MOMENTUM)
        work /= torch.linalg.vector_norm(work, dim=(1, 2), keepdim=True).clamp(min=1e-7)
        torch.mul(_orthogonalised(work), self._sizes, out=work)
        torch._foreach_mul_(self.matrices, 1 - rate * decay)
        torch._foreach_sub_(self.matrices, self._slots, alpha=rate)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if _suits_onednn(matrices):
        return torch.stack([_orthogonalised_by_onednn(matrix) for matrix in matrices])
    for _ in range(_ROUNDS):
        gram = matrices.bmm(matrices.mT)
        odd = gram.baddbmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrices = matrices.baddbmm(odd, matrices, beta=_LINEAR)
    return matrices


def _suits_onednn(matrices: Tensor) -> bool:
    """torch's usual products leave AVX-512 unused on AMD's processors, and oneDNN's do not."""
    return (
        matrices.is_cpu
        and matrices.dtype == torch.float32
        and matrices.shape[1] >= _LEAST_ROWS_FOR_ONEDNN
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def _orthogonalised_by_onednn(matrix: Tensor) -> Tensor:
    def times_transposed(left: Tensor, right: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(left, right, None, "none", [], "")

    for _ in range(_ROUNDS):
        gram = times_transposed(matrix, matrix)
        odd = times_transposed(gram, gram).add_(gram, alpha=_CUBIC / _QUINTIC)
        matrix = times_transposed(odd, matrix.T).mul_(_QUINTIC).add_(matrix, alpha=_LINEAR)
    return matrix
