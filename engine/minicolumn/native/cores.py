"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def core_count(root: Path = Path("/")) -> int:
    """Count the cores that the process may run on, up to its container's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Yield the limits, in whole cores, of the process's Linux control groups and of their ancestors."""
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = (
                ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            )  # version 1 or 2
            # A container often sees its own group as the top one, whatever the path says.
            for ancestor in (path := Path(group.lstrip("/")), *path.parents):
                folder = root / "sys/fs/cgroup" / controllers / ancestor
                with suppress(OSError, ValueError):  # no limit is written as "max" or -1
                    quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                    if quota > 0:
                        yield math.ceil(quota / period)
