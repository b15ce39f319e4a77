"""How many processes and threads the missing cells get, and how long they will take."""

from dataclasses import dataclass

from sweep.pipeline.compute import machine
from sweep.pipeline.compute.missing import Missing
from sweep.pipeline.compute.place import Place

# Measured with benchmarks/commands.py, which also sets plans beside real runs.
PROCESS_BYTES = 1.5e8  # an idle process with its imports
START_SECONDS = 2.0  # of a local cluster
_THREADED_FROM = 500  # the n from which a second BLAS thread helps
_THREAD_GAIN = 0.6  # what it then adds to the speed


@dataclass(frozen=True)
class Plan:
    """How the missing cells will be computed.

    work_seconds: on one core. seconds: of computing, on the clock. memory: one process's peak.
    workers: processes to start, or 0 to compute in this one. threads: of BLAS, in each.
    spare_workers: how many could take over from this process.
    """

    cells: int
    new_cells: int = 0
    work_seconds: float = 0.0
    seconds: float = 0.0
    memory: float = PROCESS_BYTES
    workers: int = 0
    threads: int = 1
    spare_workers: int = 0


def plan(missing: Missing, place: Place) -> Plan:
    """Refuses a sample that cannot fit in memory."""
    if not (kinds := list(missing.kinds())):
        return Plan(missing.total_cells)
    largest = max((job for job, _ in kinds), key=lambda job: (job.cost.memory, job.sample["n"]))
    memory, n = PROCESS_BYTES + largest.cost.memory, largest.sample["n"]
    work = sum(machine.seconds(job.cost) * count for job, count in kinds)
    processes = _processes(place, sum(count for _, count in kinds), memory, n)
    alone = _stays_in_process(place, processes, work)
    working = 1 if alone else processes
    threads = _threads(place, working, n)
    cores = working if place.queue else min(working, machine.cores())
    longest = max(work / cores, machine.seconds(largest.cost))
    return Plan(
        cells=missing.total_cells,
        new_cells=sum(job.cells * count for job, count in kinds),
        work_seconds=work,
        seconds=longest / (1 + _THREAD_GAIN * (threads - 1)) + (0 if alone else START_SECONDS),
        memory=memory,
        workers=0 if alone else processes,
        threads=threads,
        spare_workers=processes if alone else 0,
    )


def _processes(place: Place, jobs: int, memory: float, n: int) -> int:
    """As many as the cores, the jobs and the memory allow."""
    what = f"n: one sample at n = {n:,}"
    if place.queue:
        each = "is what cluster.memory gives each process before Dask pauses it"
        machine.require_memory(memory, machine.before_pause(place.queue.worker_memory), what, each)
        return min(place.queue.workers, jobs)
    processes = min(place.workers or machine.cores(), jobs)
    if place.users_cluster:  # whose workers are checked on connecting
        return processes
    machine.require_memory(memory, free := machine.free_memory(), what)
    return min(processes, int(free // memory))


def _stays_in_process(place: Place, processes: int, work: float) -> bool:
    if place == Place():
        return work * (1 - 1 / processes) < START_SECONDS
    return place.workers == 1


def _threads(place: Place, processes: int, n: int) -> int:
    """With fewer large samples than cores, BLAS gets the others."""
    if not place.is_local or n < _THREADED_FROM:
        return 1
    return max(1, min(place.workers or machine.cores(), machine.cores()) // processes)
