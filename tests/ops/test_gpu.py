"""How the ops behave on a GPU: streams, devices, waiting, CUDA graphs and repeats."""

import contextlib
import itertools
import math

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import assert_agree, seeded

pytestmark = [
    pytest.mark.skipif("cuda" not in ops.backends(), reason="the CUDA kernels cannot run here"),
    pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype"),
]

DEVICE = "cuda"
STALL_CYCLES = 400_000_000  # a fifth of a second or more, where a call takes milliseconds
MORE_THAN_ANY_CACHE = 300
# With walls for each scene, and with agents that are not free.
OWN = [cases.social_force, cases.social_force_rollout, cases.steered_rollout]
# The inputs that may be Python numbers.
NUMBERS = {
    cases.idm_acceleration: [3],
    cases.idm_rollout: [2, 3],
    cases.neural_platoon_rollout: [2],
    cases.driver_rollout: [2],
    cases.goal_force: [2],
    cases.pair_force: [1],
    cases.wall_force: [1],
    cases.social_force: [2],
    cases.social_force_rollout: [2],
    cases.formula_value: [1],
    cases.formula_platoon_rollout: [2, 3],
    cases.formula_crowd_rollout: [2, 3],
}
novelties = itertools.count(1)


@pytest.fixture(params=[cases.RAGGED, (600,)], ids=["ragged", "large"])
def sizes(request):
    return request.param


@pytest.fixture(
    params=[
        *(pytest.param((make, {}), id=make.__name__) for make in cases.ALL),
        *(pytest.param((make, {"own": True}), id=f"{make.__name__}-own") for make in OWN),
    ]
)
def build(request, sizes):
    """Makes a case. A `novel` one has sizes and times that no cache can hold yet."""
    make, options = request.param

    def build(seed=0, sizes=sizes, novel=False):
        timing = {}
        if novel:
            novelty = next(novelties)
            sizes = (*sizes, *(int(digit) for digit in str(novelty)))
            timing = {"times": (0.1, 0.3 + 1e-6 * novelty)} if make in cases.ROLLOUTS else {}
        return on_gpu(make, seed, sizes=sizes, **options, **timing)

    return build


def on_gpu(make, seed=0, **options):
    """Made there, since a case that moved its walls in the call would itself wait for the GPU."""
    with torch.device(DEVICE):
        case = seeded(make, seed, **options)
    torch.cuda.synchronize()
    return case


def run(call, inputs):
    """The result and the gradients. Leaves are new, as autograd ties each to its first stream."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = call(*leaves)
    cotangent = torch.arange(result.numel(), device=result.device).sin().view(result.shape)
    return [result.detach(), *torch.autograd.grad(result, leaves, cotangent)]


def assert_same_bits(results, references):
    for index, (result, reference) in enumerate(zip(results, references, strict=True)):
        assert torch.equal(result, reference), f"tensor {index} differs"


def overwrite(inputs, values):
    for tensor, value in zip(inputs, values, strict=True):
        tensor.copy_(value)


def stall():
    """Keeps the current stream busy, and returns the event at which that ends."""
    torch.cuda._sleep(STALL_CYCLES)
    return torch.cuda.current_stream().record_event()


@contextlib.contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_the_kernels_run_and_repeat_bit_for_bit(build):
    case = build()
    assert [route.backend for route in ops.explain(case)] == [DEVICE]
    expected = run(case.call, case.inputs)
    for _ in range(5):
        # The next call's scratch space is likely to be what is freed here.
        litter = [torch.full((2**power,), math.nan, device=DEVICE) for power in range(7, 25)]
        del litter
        assert_same_bits(run(case.call, case.inputs), expected)


def test_a_call_queues_on_the_current_stream_and_returns(build):
    case, inputs = build(), build(seed=1).inputs
    expected = run(case.call, case.inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # Loading a kernel and growing a stream's memory pool may wait, but only once.
        run(case.call, inputs)
        torch.cuda.synchronize()
        stalled = stall()
        # A kernel on any other stream would read the inputs before this.
        overwrite(inputs, case.inputs)
        results = run(case.call, inputs)
        # Unlike torch's debug mode, this also sees a wait in the compiled module.
        assert not stalled.query(), "the call waited for the GPU"
    torch.cuda.synchronize()
    assert_same_bits(results, expected)


def test_a_first_call_on_a_busy_stream_leaves_nothing_half_made_for_another(build):
    case = build(novel=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        stall()
        delayed = run(case.call, case.inputs)
    prompt = run(case.call, case.inputs)
    torch.cuda.synchronize()
    expected = run(case.call, case.inputs)
    assert_same_bits(delayed, expected)
    assert_same_bits(prompt, expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second GPU")
def test_a_call_runs_on_the_device_of_its_inputs(build):
    with torch.cuda.device(0):
        case = build()
        expected = run(case.call, case.inputs)
        results = run(case.call, case.to("cuda:1").inputs)
        assert torch.cuda.current_device() == 0
    assert {result.device.index for result in results} == {1}
    assert_agree(results, expected)


def test_the_debug_mode_sees_a_copy_from_the_host():
    """Otherwise the two tests below could not fail."""
    with no_waiting(), pytest.raises(RuntimeError, match="synchronizing"):
        torch.tensor([1.0], device=DEVICE)


def test_not_even_a_first_call_synchronises(build):
    case = build(novel=True)
    with no_waiting():
        first, second = run(case.call, case.inputs), run(case.call, case.inputs)
    assert_same_bits(first, second)


@pytest.mark.parametrize("make", NUMBERS)
def test_python_numbers_do_not_synchronise(make, sizes):
    case = on_gpu(make, sizes=sizes)
    tensors = [x for k, x in enumerate(case.inputs) if k not in NUMBERS[make]]
    rows = {k: case.inputs[k] for k in NUMBERS[make]}
    # One row for everyone, with values that no call has had.
    factor = 1 + 1e-5 * next(novelties)
    rows = {k: factor * (x[0] if x.dim() == 2 else x) for k, x in rows.items()}
    numbers = {k: x.tolist() for k, x in rows.items()}

    def given(fixed):
        def call(*others):
            rest = iter(others)
            return case.call(*(fixed[k] if k in fixed else next(rest) for k in places))

        return call

    places = range(len(case.inputs))
    with no_waiting():
        results = run(given(numbers), tensors)
    assert_same_bits(results, run(given(rows), tensors))


@pytest.mark.parametrize("other_calls", [0, MORE_THAN_ANY_CACHE])
def test_a_captured_call_replays_with_new_values(build, other_calls):
    case, graph, stream = build(novel=True), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Memory is reused within a stream, so only calls on this one could take what the graph needs.
    with torch.cuda.stream(stream):
        run(case.call, case.inputs)
        with torch.cuda.graph(graph, stream=stream):
            results = run(case.call, case.inputs)
        for size in range(other_calls):
            other = build(sizes=(size,), novel=True)
            run(other.call, other.inputs)
        for _ in range(2):
            overwrite(case.inputs, [x * (1 + 0.01 * torch.rand_like(x)) for x in case.inputs])
            graph.replay()
            replayed = [result.clone() for result in results]
            assert_same_bits(replayed, run(case.call, case.inputs))
