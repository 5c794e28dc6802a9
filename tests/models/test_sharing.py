"""One model in a busy process: several threads, and little memory."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pineugode


def test_threads_that_share_a_model_get_what_each_would_alone():
    crowd, platoon = pineugode.load("crowd"), pineugode.load("platoon")

    def forecast(seed):
        random = np.random.default_rng(seed)
        if seed % 4 == 0:
            paths = np.arange(61.0) - random.uniform(10, 30, (2 + seed, 1)).cumsum(0)
            return platoon.forecast(paths[:, :11], leader=paths[0, 11:]).positions
        history = random.uniform(0, 9, (seed, 1, 2)) + random.normal(0, 0.3, (seed, 8, 2)).cumsum(1)
        if seed % 4 == 1:  # Gradients are on in this thread, while others have them off.
            history = torch.tensor(history, requires_grad=True)
            return torch.autograd.grad(crowd.forecast(history).positions.sum(), history)[0]
        return crowd.forecast(history, samples=seed % 4 * 9, joint=seed % 8 > 3).positions

    alone = [forecast(seed) for seed in range(40)]
    with ThreadPoolExecutor(6) as pool:
        for together, expected in zip(pool.map(forecast, range(40)), alone, strict=True):
            np.testing.assert_array_equal(together, expected)


CAPPED = """
import resource, numpy as np, pineugode
model, history = pineugode.load("crowd"), np.random.default_rng(0).uniform(0, 99, (400, 8, 2))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**9, resource.RLIM_INFINITY))
try:
    model.forecast(history, samples=10_000)
except ValueError as error:
    print(error)
print(model.forecast(history, samples=20).positions.shape)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how much memory is left")
def test_a_forecast_beyond_a_memory_cap_is_refused_and_a_smaller_one_is_made():
    result = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert "the forecast needs 4.6 GB of memory" in result.stdout, result.stderr
    assert "(20, 400, 12, 2)" in result.stdout, result.stderr
