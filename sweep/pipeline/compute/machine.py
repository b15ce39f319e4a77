"""What this machine has: its speed, cores, memory and disk."""

import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from sweep.errors import InputError, RunError
from sweep.model.base import Cost

_CGROUPS = Path("/proc/self/cgroup")
_SYS = Path("/sys/fs/cgroup")
_JOB_SECONDS = 3e-4  # to hand over one job and store it


@cache
def _flops_per_second() -> float:
    from threadpoolctl import threadpool_limits

    def once() -> float:
        start = time.perf_counter()
        np.matmul(square, other)
        return time.perf_counter() - start

    square, other = np.ones((2, 256, 256))
    with threadpool_limits(1):
        return 2 * 256**3 / min(once() for _ in range(5))


def seconds(cost: Cost) -> float:
    """On one core."""
    return cost.flops / _flops_per_second() + cost.seconds + _JOB_SECONDS


def cores() -> int:
    from dask.system import CPU_COUNT

    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(CPU_COUNT, max(1, int(granted))) if granted.isdecimal() else CPU_COUNT


def size(count: float) -> str:
    """Bytes, for people."""
    power = min(5, max(1, int(math.log10(max(count, 1)) // 3)))
    amount = count / 1000**power
    return f"{amount:,.{1 if amount < 10 else 0}f} {'kMGTP'[power - 1]}B"


def free_memory() -> float:
    return min([float(psutil.virtual_memory().available), *_cgroup_limits()])


def _cgroup_limits() -> Iterator[float]:
    """Of this process's control group and those above it. A queue's job has its own, far down."""
    with suppress(OSError):
        for line in _CGROUPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            # Only version 1 of control groups names a controller.
            file = "memory.limit_in_bytes" if controller else "memory.max"
            group = _SYS / controller / path.lstrip("/")
            for limit in (folder / file for folder in [group, *group.parents]):
                if limit.is_file() and (text := limit.read_text().strip()).isdecimal():
                    yield float(text)


def before_pause(limit: float) -> float:
    """How much of its memory limit a Dask worker can use and still take tasks."""
    import dask
    import distributed  # noqa: F401  (it brings the setting)

    return limit * (dask.config.get("distributed.worker.memory.pause") or 1)


def require_memory(needed: float, free: float, what: str, where: str = "is free") -> None:
    if needed > free:
        raise InputError(f"{what} needs about {size(needed)} of memory, and {size(free)} {where}")


def require_disk(needed: float, path: Path) -> None:
    path = path.resolve()
    free = shutil.disk_usage(next(filter(Path.exists, [path, *path.parents]))).free
    if needed > free:
        raise RunError(
            f"the store needs about {size(needed)} of disk, and {size(free)} is free at {path}"
        )
