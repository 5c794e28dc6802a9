"""Refusing work that would not fit in memory, before it is allocated."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Asking the system takes about 0.5 ms, which a need of this size hides.
SMALL = 2**26

_PROC, _GROUPS = Path("/proc"), Path("/sys/fs/cgroup")
# By the controller's name, for control groups of versions 2 and 1: the limit's file, the use's
# file, and the entries of memory.stat for the cache of files, which the kernel gives back.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "active_file", "inactive_file"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_active_file",
        "total_inactive_file",
    ),
}


def expect_room(
    n_bytes: float, what: str, remedy: str = "ask for less at once, or allow more memory"
) -> None:
    """Raise a ValueError unless the host has `n_bytes` to spare for `what`, such as "the path"."""
    if n_bytes > SMALL and n_bytes > (room := available()):
        raise ValueError(
            f"{what} needs {_in_words(n_bytes)} of memory, and {_in_words(room)} is available; "
            f"{remedy}"
        )


def available() -> float:
    """The bytes that this process may still take, without swap. Only Linux tells."""
    if sys.platform != "linux":
        return math.inf
    import resource

    rooms = [1024 * _entries(_PROC / "meminfo")["MemAvailable"], *_rooms_in_groups()]
    used = _entries(_PROC / "self/status")
    for kind, name in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - 1024 * used[name])
    return max(0, min(rooms))


def _rooms_in_groups() -> Iterator[int]:
    for line in (_PROC / "self/cgroup").read_text().splitlines():
        _, controller, own = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit, use, *caches = _GROUP_FILES[controller]
        for group in (Path(own), *Path(own).parents):
            folder = _GROUPS / controller / group.relative_to("/")
            # A container sees only part of the tree, and a group without a limit says "max".
            with suppress(OSError, ValueError):
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = _entries(folder / "memory.stat")
                yield room + sum(counts.get(cache, 0) for cache in caches)


def _entries(path: Path) -> dict[str, int]:
    rows = (line.replace(":", " ").split() for line in path.read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}


def _in_words(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"
