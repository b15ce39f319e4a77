"""What a run will take, and how many processes and threads it gets."""

import math
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import psutil

from sweep.errors import InputError
from sweep.pipeline.compute.missing import Job, Work
from sweep.pipeline.workflow.queue import Queue

PROCESS_BYTES = 1.5e8  # an idle process with its imports
START_SECONDS = 2.0  # of a local cluster
_JOB_SECONDS = 3e-4


@dataclass(frozen=True)
class Plan:
    """work_seconds: on one core. seconds: of computing, on the clock. memory: the peak of one process.

    workers: processes to start, or 0 to compute in this one. threads: of BLAS, in each.
    spare_workers: how many could take over from this process.
    """

    cells: int
    new_cells: int
    jobs: int
    work_seconds: float
    seconds: float
    memory: float
    disk: float
    workers: int
    threads: int
    spare_workers: int = 0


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


def seconds(job: Job) -> float:
    return job.cost.flops / _flops_per_second() + job.cost.seconds + _JOB_SECONDS


def size(count: float) -> str:
    """Bytes, for people."""
    power = min(5, max(1, int(math.log10(max(count, 1)) // 3)))
    return f"{count / 1000**power:,.{int(count < 10 * 1000**power)}f} {' kMGTP'[power]}B"


def free_memory(needed: float) -> float:
    free = float(psutil.virtual_memory().available)
    if needed < 1e9:  # small enough for any container, so spare the import
        return free
    from distributed.system import MEMORY_LIMIT

    return min(free, MEMORY_LIMIT)


def require_memory(needed: float, free: float, what: str, where: str = "is free") -> None:
    if needed > free:
        raise InputError(f"{what} needs about {size(needed)} of memory, and {size(free)} {where}")


def best_plan(
    work: Work, workers: int | None, *, queue: Queue | None, remote: bool
) -> tuple[Work, Plan]:
    """With fewer samples than cores, either their BLAS gets more threads or they are cut into parts."""
    whole = plan(work, workers, queue=queue, remote=remote)
    if (
        not (whole.jobs and work.own)
        or remote
        or (parts := _cores(workers, queue) // whole.jobs) < 2
    ):
        return work, whole
    cut = work.split(parts)
    return min(
        (work, whole), (cut, plan(cut, workers, queue=queue)), key=lambda option: option[1].seconds
    )


def _cores(workers: int | None, queue: Queue | None) -> int:
    from dask.system import CPU_COUNT

    return queue.workers if queue else workers or CPU_COUNT


def plan(
    work: Work, workers: int | None, *, queue: Queue | None = None, remote: bool = False
) -> Plan:
    """workers: the cores to use, by default all. Refuses a sample that cannot fit in memory."""
    kinds, model = list(work.kinds()), work.model
    sizes = {name: len(values) for name, values in work.axes.items()}
    disk = sum(
        8.1 * math.prod(sizes[dim] for dim in variable.all_dims)
        for variable in model.variables().values()
    )
    if not kinds:
        return Plan(work.total_cells, 0, 0, 0.0, 0.0, PROCESS_BYTES, disk, 0, 1)
    largest = max((job for job, _ in kinds), key=lambda job: job.cost.memory)
    memory, what = PROCESS_BYTES + largest.cost.memory, f"n: one sample at n = {largest.n:,}"
    jobs, total = (
        sum(count for _, count in kinds),
        sum(seconds(job) * count for job, count in kinds),
    )
    cores, here = _cores(workers, queue), _cores(None, None)
    processes = min(cores, jobs)
    if queue:
        require_memory(memory, queue.memory, what, "is what cluster.memory gives each process")
    elif not remote:
        require_memory(memory, free := free_memory(memory * processes), what)
        processes = min(processes, int(free // memory))
    alone = processes == 1 or total * (1 - 1 / processes) < START_SECONDS
    alone = (alone if workers is None else workers == 1) and not (queue or remote)
    threads = (
        1
        if queue or remote or largest.n < 500
        else max(1, min(cores, here) // (1 if alone else processes))
    )
    speed = (1 if alone else processes if queue else min(processes, here)) * (
        1 + 0.6 * (threads - 1)
    )
    clock = max(total / speed, seconds(largest) / (1 + 0.6 * (threads - 1))) + START_SECONDS * (
        not alone
    )
    new = sum(job.cells * count for job, count in kinds)
    layout = (0, threads, processes) if alone else (processes, threads, 0)
    return Plan(work.total_cells, new, jobs, total, clock, memory, disk, *layout)
