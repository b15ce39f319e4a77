"""Running jobs on a cluster, as a stream of outcomes."""

import math
import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweep.errors import InputError, RunError
from sweep.pipeline.compute import machine, task
from sweep.pipeline.compute.clusters import Cluster
from sweep.pipeline.compute.plan import Plan
from sweep.pipeline.jobs import Failure, Finished, Job

if TYPE_CHECKING:
    from distributed import Client, Future

_DEATHS = 3  # of workers, the last of them by the job alone, before a job counts as failed
_BATCH_SECONDS = 0.4
_LEAST_BATCHES = 8  # for each worker, so that they all finish at about the same time
_SHARED_FROM = 2**17  # bytes of a payload, such as a table, that each worker should get only once


# A task is `eval` of this text. Sent by name, a function would fail with no message where sweep is
# missing; sent by value, it would crash a worker or a scheduler that has another Python.
_TASK = "__import__('importlib').import_module('sweep.pipeline.compute.task').entry(*arguments)"


def _refusal(error: object, worker: str) -> InputError | None:
    """The error for a worker that can do no job at all."""
    if isinstance(error, InputError):
        return InputError(str(error))
    if isinstance(error, ImportError | AttributeError) and "sweep" in str(error):
        return InputError(f"{worker} cannot import sweep ({error}); install {task.build()} there")
    return None


def check_workers(cluster: Cluster, plan: Plan) -> None:
    """Refuse present workers that cannot do the work. Later ones are checked by their task."""
    if cluster.client.status != "running":
        raise InputError("client: is closed")
    answers = cluster.client.run(eval, _TASK, {"arguments": [task.build()]}, on_error="return")
    for address, answer in answers.items():
        if refusal := _refusal(answer, f"the worker at {address}"):
            raise refusal
    workers = cluster.client.scheduler_info(n_workers=-1)["workers"].values()
    most = max((each["memory_limit"] or math.inf for each in workers), default=math.inf)
    where = "is the most that a worker has before Dask pauses it"
    machine.require_memory(plan.memory, machine.before_pause(most), "n: the largest sample", where)


def _batches(jobs: Iterator[Job], length: float) -> Iterator[list[Job]]:
    """A Dask task costs milliseconds, so short jobs travel together."""
    batch: list[Job] = []
    total = 0.0
    for job in jobs:
        if batch and total + machine.seconds(job.cost) > length:
            yield batch
            batch, total = [], 0.0
        batch.append(job)
        total += machine.seconds(job.cost)
    if batch:
        yield batch


@dataclass(frozen=True)
class _Batch:
    """The jobs of one Dask task.

    deaths: of workers, with these jobs on them. alone: whether nothing else runs meanwhile.
    """

    jobs: list[Job]
    priority: int
    deaths: int = 0
    alone: bool = False


class _Tasks:
    """The batches on a cluster.

    A dying worker takes the blame for all its tasks. Their jobs are tried again, each as a task
    of its own. Those that are there at another death become suspects, to be tried one at a time at
    the end, so that only a job that kills a worker on its own is called failed.
    """

    def __init__(self, client: "Client", payload: bytes, threads: int) -> None:
        self.running: dict[Future, _Batch] = {}
        self.suspects: deque[_Batch] = deque()
        self._client, self._threads = client, threads
        self._completed: deque[tuple[Future, bytes | Exception]] = deque()
        self._payload: bytes | Future = payload
        if len(payload) > _SHARED_FROM:
            with warnings.catch_warnings(action="ignore"):  # of a large graph
                self._payload = client.submit(bytes, payload, key=f"sweep-model-{uuid.uuid4().hex}")

    def submit(self, batch: _Batch) -> None:
        arguments = [task.build(), self._payload, pickle.dumps(batch.jobs), self._threads]
        key, names = f"sweep-{uuid.uuid4().hex}", {"arguments": arguments}
        future = self._client.submit(eval, _TASK, names, key=key, priority=batch.priority)
        self.running[future] = batch
        assert self._client.loop
        self._client.loop.add_callback(self._fetch, future)

    async def _fetch(self, future: "Future") -> None:
        """Dask's `as_completed` forgets a task whose result is lost with its worker on the way."""
        try:
            result = await future
        except Exception as error:
            result = error
        self._completed.append((future, result))

    def collect(self) -> Finished:
        finished: Finished = []
        while self._completed:
            future, result = self._completed.popleft()
            finished += self._settle(self.running.pop(future), result)
        return finished

    def _settle(self, batch: _Batch, result: bytes | Exception) -> Finished:
        if isinstance(result, bytes):
            outcomes = pickle.loads(result)
            if rest := batch.jobs[len(outcomes) :]:
                self.submit(_Batch(rest, batch.priority))
            return list(zip(batch.jobs, outcomes))
        if refusal := _refusal(result, "a worker"):
            raise refusal
        # A scheduler of the user's tries a task again by itself, before it tells us.
        deaths = batch.deaths + 1 + getattr(result, "allowed_failures", 0)
        if batch.alone:
            return [(batch.jobs[0], _failure(result))]
        for job in batch.jobs:
            if deaths < _DEATHS - 1:
                self.submit(_Batch([job], batch.priority, deaths))
            else:
                self.suspects.append(_Batch([job], 0, deaths, alone=True))
        return []

    def cancel(self) -> None:
        if self.running and self._client.status == "running":
            self._client.cancel(list(self.running))


def _failure(error: Exception) -> Failure:
    if type(error).__name__ == "KilledWorker":
        return Failure("its worker died each time, perhaps for lack of memory")
    return Failure.of(error)


def on_cluster(
    cluster: Cluster,
    jobs: Iterator[Job],
    plan: Plan,
    payload: bytes,
    waiting: Callable[[str], None],
) -> Generator[Finished]:
    """Keeps a bounded number of tasks on the cluster, and yields at least every second.

    waiting: is told what the run waits for, or "" if it has workers.
    """
    tasks = _Tasks(cluster.client, payload, plan.threads)
    length = min(_BATCH_SECONDS, plan.work_seconds / (_LEAST_BATCHES * max(plan.workers, 1)))
    batches = (_Batch(batch, -i) for i, batch in enumerate(_batches(jobs, length)))
    most_running, checked = 0, -1.0
    try:
        while True:
            if time.monotonic() - checked > 0.5:
                awaited, threads = cluster.replace_lost_workers(), _thread_count(cluster.client)
                waiting(awaited or ("" if threads else "a worker to join the scheduler"))
                most_running = 2 * max(threads, plan.workers) + 1
                checked = time.monotonic()
            while len(tasks.running) < most_running and (batch := next(batches, None)):
                tasks.submit(batch)
            if not tasks.running:
                if not tasks.suspects:
                    return
                tasks.submit(tasks.suspects.popleft())
            if not (finished := tasks.collect()):
                time.sleep(0.02)
            yield finished
    finally:
        tasks.cancel()


def _thread_count(client: "Client") -> int:
    try:
        if client.status == "running":
            return sum(client.nthreads().values())
    except OSError:
        pass
    raise RunError("the connection to the scheduler was lost")
