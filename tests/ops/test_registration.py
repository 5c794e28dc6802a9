"""The ops as torch sees them: schemas, fakes, compilation and other kinds of derivative."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

from tests.ops import cases
from tests.ops.cases import assert_agree, seeded

SMALL = {"sizes": (2, 3)}


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "pineugode":
            self.calls.append((op, args))
        return op(*args, **(kwargs or {}))


def detached(args, keep_grad):
    return tuple(
        x.detach().requires_grad_(keep_grad and x.requires_grad) if torch.is_tensor(x) else x
        for x in args
    )


@pytest.mark.parametrize("make", cases.ALL)
def test_opcheck(best_device, make):
    case = seeded(make, **SMALL).to(best_device)
    with Recorder() as recorder:
        case.result_and_grads()
    (forward, forward_args), (backward, backward_args) = recorder.calls
    assert set(torch.library.opcheck(forward, detached(forward_args, True)).values()) == {"SUCCESS"}
    assert set(torch.library.opcheck(backward, detached(backward_args, False)).values()) == {
        "SUCCESS"
    }


@pytest.mark.parametrize("make", cases.ALL)
def test_compiles_as_one_graph(best_device, make):
    torch.compiler.reset()
    case = seeded(make, **SMALL).to(best_device)
    expected = case.result_and_grads()
    case.call = torch.compile(case.call, fullgraph=True)
    assert_agree(case.result_and_grads(), expected, 1e-6)


@pytest.mark.parametrize("make", cases.ALL)
def test_the_fallback_compiles_as_one_graph(make):
    torch.compiler.reset()
    options = {"solver": cases.EULER, "times": (0.2,)} if make in cases.ROLLOUTS else {}
    case = seeded(make, **SMALL, **options).to(torch.float64)
    compiled = torch.compile(case.call, fullgraph=True, backend="eager")
    assert_agree([compiled(*case.inputs)], [case()], 1e-12)


@pytest.mark.parametrize("make", cases.ROLLOUTS)
def test_compiled_code_takes_other_batches(best_device, make):
    torch.compiler.reset()
    for sizes in [(2, 3), (4, 1), (3, 3, 2), (5, 2, 2, 4)]:
        case = seeded(make, sizes=sizes).to(best_device)
        compiled = torch.compile(case.call, fullgraph=True, backend="aot_eager")
        assert torch.equal(compiled(*case.inputs), case())


@pytest.mark.parametrize("make", cases.ALL)
def test_forward_mode_derivatives_are_right(best_device, make):
    case = seeded(make, **SMALL).to(best_device)
    tangents = tuple(torch.randn_like(x) for x in case.inputs)
    cotangent = torch.randn_like(case())
    grads = torch.autograd.grad(case(), case.inputs, cotangent)
    expected = sum((grad * tangent).sum() for grad, tangent in zip(grads, tangents, strict=True))

    by_transform = torch.func.jvp(case.call, tuple(case.inputs), tangents)[1]
    with forward_ad.dual_level():
        duals = map(forward_ad.make_dual, case.inputs, tangents)
        by_duals = forward_ad.unpack_dual(case.call(*duals)).tangent
    assert_agree([(x * cotangent).sum() for x in (by_transform, by_duals)], [expected] * 2)


@pytest.mark.parametrize("make", cases.ALL)
def test_second_derivatives_are_refused(best_device, make):
    case = seeded(make, **SMALL).to(best_device)
    (grad,) = torch.autograd.grad(case().sum(), case.inputs[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        grad.square().sum().backward()


@pytest.mark.parametrize("make", cases.ALL)
def test_inference_mode_then_gradients(best_device, make):
    case = seeded(make, sizes=(7, 2)).to(best_device)
    with torch.inference_mode():
        inferred = case()
    assert torch.equal(case.result_and_grads()[0], inferred)
