"""What this machine has: its speed, cores, memory and disk."""

import math
import shutil
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from sweep.errors import InputError, RunError
from sweep.model.base import Cost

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

    return CPU_COUNT


def size(count: float) -> str:
    """Bytes, for people."""
    power = min(5, max(1, int(math.log10(max(count, 1)) // 3)))
    amount = count / 1000**power
    return f"{amount:,.{1 if amount < 10 else 0}f} {'kMGTP'[power - 1]}B"


def free_memory(needed: float) -> float:
    free = float(psutil.virtual_memory().available)
    if needed < 1e9:  # small enough for any container, so spare the import
        return free
    from distributed.system import MEMORY_LIMIT

    return min(free, MEMORY_LIMIT)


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
