import os
import subprocess
import sys
from pathlib import Path

import pytest

from pineugode import memory, ops

GB = 10**9
UNLIMITED = {"proc/self/cgroup": "0::/"}
VERSION_2 = {
    "proc/self/cgroup": "0::/job/step",
    "groups/job/step/memory.max": "max",
    "groups/job/memory.max": 4 * GB,
    "groups/job/memory.current": 3 * GB,
    "groups/job/memory.stat": f"anon 5\nactive_file {GB}\ninactive_file {GB // 2}",
}
# Docker names a group that the container sees as the root.
VERSION_1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/",
    "groups/memory/memory.limit_in_bytes": GB,
    "groups/memory/memory.usage_in_bytes": GB // 2,
    "groups/memory/memory.stat": f"total_inactive_file {GB // 10}",
}


@pytest.mark.parametrize(
    ("files", "room"), [(UNLIMITED, "8.2 GB"), (VERSION_2, "2.5 GB"), (VERSION_1, "600 MB")]
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, files, room):
    machine = {"proc/meminfo": "MemAvailable: 8000000 kB", "proc/self/status": "VmSize: 1 kB"}
    for name, text in (machine | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path / "groups")
    memory.expect_room(GB / 2, "a path")
    with pytest.raises(ValueError, match=f"a path needs 9.0 GB of memory, and {room} is available"):
        memory.expect_room(9 * GB, "a path")


@pytest.mark.skipif("cpu" not in ops.backends(), reason="it asks the kernels for too much")
def test_too_much_is_refused_under_a_cap(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.memory_cap", tmp_path],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        text=True,
    )
    assert [line.partition(" needs ")[0] for line in printed.splitlines()] == [
        "the rollout",
        "the rollout",
        "the PyTorch fallback's list of pairs",
        "the PyTorch fallback's message passing",
        "the kernel's workspace",
        "the weights' gradient",
        "the simulation",
        "smoothing the tracks",
        str(tmp_path / "model.safetensors"),
        "[10, 100, 4]",
    ]
