"""How much memory this process and its children may use."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath


def usable_memory(proc: str = "/proc", cgroups: str = "/sys/fs/cgroup") -> int:
    """The machine's bytes, or the lowest limit of a container or batch job that we run in."""
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _limit_files(proc, cgroups):
        # A group without a limit says `max`.
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            limits.append(int(file.read()))
    return min(limits)


def _limit_files(proc: str, cgroups: str) -> Iterator[str]:
    """Those of our control group and of all above it, in version 2 and in version 1."""
    with contextlib.suppress(OSError), open(f"{proc}/self/cgroup", "rb") as file:
        for line in os.fsdecode(file.read()).splitlines():
            _, controllers, own = line.split(":", 2)
            for group in (own, *PurePosixPath(own).parents):
                if not controllers:
                    yield f"{cgroups}{group}/memory.max"
                elif "memory" in controllers.split(","):
                    yield f"{cgroups}/memory{group}/memory.limit_in_bytes"
