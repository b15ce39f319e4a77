"""Running jobs on a cluster, as a stream of outcomes."""

import pickle
import sys
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from sweep.errors import InputError, RunError
from sweep.model.identity.walk import is_users_file
from sweep.pipeline.compute import machine, task
from sweep.pipeline.compute.clusters import Cluster
from sweep.pipeline.compute.plan import Plan
from sweep.pipeline.jobs import Failure, Finished, Job

_LONE_ATTEMPTS = 3
_BATCH_SECONDS = 0.4
_SHARED_FROM = 2**17  # bytes of a payload, such as a table, that each worker should get only once


def _entry_point() -> Callable[..., Any]:
    """A closure travels by value, so it runs even where sweep is missing, and can say so."""
    build = task.build()

    def sweep_task(*arguments: Any) -> Any:
        import importlib
        import sys

        try:
            task = importlib.import_module("sweep.pipeline.compute.task")
            found = task.build()
        except Exception as error:
            return f"cannot import sweep in {sys.executable} ({error}); install sweep {build} there"
        if found != build:
            return f"has sweep {found} in {sys.executable}, not {build}; install the same on both"
        return task.compute_pickled(*arguments) if arguments else None

    return sweep_task


def check_workers(cluster: Cluster, plan: Plan) -> None:
    """Refuse present workers that cannot do the work. Later ones are checked by their task."""
    if cluster.client.status != "running":
        raise InputError("client: is closed")
    for address, problem in cluster.client.run(_entry_point(), on_error="return").items():
        if isinstance(problem, str):
            raise InputError(f"the worker at {address} {problem}")
    workers = cluster.client.scheduler_info(n_workers=-1)["workers"].values()
    most = max((each["memory_limit"] or float("inf") for each in workers), default=float("inf"))
    machine.require_memory(
        plan.memory, most, "n: the largest sample", "is the most that a worker has"
    )


def pickled(payload: Any) -> bytes:
    """Code from the user's own modules goes by value: workers need not share a disk with them."""
    import cloudpickle

    registered = ("__main__", *cloudpickle.list_registry_pickle_by_value())
    own = [
        module
        for name, module in list(sys.modules.items())
        if _is_users_module(name, module) and name.partition(".")[0] not in registered
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(payload)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"your code cannot be sent to workers ({error}); use workers=1") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users_module(name: str, module: Any) -> bool:
    file = str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""
    return file.endswith(".py") and is_users_file(file) and module.__name__ == name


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
    """attempt: 0 among others, and from 1 on alone."""

    jobs: list[Job]
    priority: int
    attempt: int = 0


class _Tasks:
    """The batches on a cluster.

    A dying worker takes the blame for all its tasks. Their jobs become suspects, to be tried one
    at a time at the end, so that only a job that kills workers on its own is called failed.
    """

    def __init__(self, client: Any, payload: bytes, threads: int) -> None:
        from distributed import as_completed

        self.running: dict[Any, _Batch] = {}
        self.suspects: deque[_Batch] = deque()
        self._client, self._threads, self._entry = client, threads, _entry_point()
        self._completed = as_completed(loop=client.loop, with_results=True, raise_errors=False)
        self._payload: Any = payload
        if len(payload) > _SHARED_FROM:
            with warnings.catch_warnings(action="ignore"):  # of a large graph
                self._payload = client.submit(bytes, payload, key=f"sweep-model-{uuid.uuid4().hex}")

    def submit(self, batch: _Batch) -> None:
        arguments = self._payload, pickle.dumps(batch.jobs), self._threads
        key = f"sweep-{uuid.uuid4().hex}"
        future = self._client.submit(self._entry, *arguments, key=key, priority=batch.priority)
        self.running[future] = batch
        self._completed.add(future)

    def collect(self) -> Finished:
        finished: Finished = []
        for future, result in self._completed.next_batch(block=False):
            finished += self._settle(self.running.pop(future), result)
        return finished

    def _settle(self, batch: _Batch, result: Any) -> Finished:
        if isinstance(result, bytes):
            outcomes = pickle.loads(result)
            if rest := batch.jobs[len(outcomes) :]:
                self.submit(_Batch(rest, batch.priority))
            return list(zip(batch.jobs, outcomes))
        if isinstance(result, str):
            raise InputError(f"a worker {result}")
        error = result[1] if isinstance(result, tuple) else result
        if isinstance(error, InputError):
            raise InputError(str(error))
        if batch.attempt < _LONE_ATTEMPTS:
            self.suspects.extend(_Batch([job], 0, batch.attempt + 1) for job in batch.jobs)
            return []
        if type(error).__name__ == "KilledWorker":
            return [
                (batch.jobs[0], Failure("its worker died each time, perhaps for lack of memory"))
            ]
        return [(batch.jobs[0], Failure(f"{type(error).__name__}: {error}"[:500]))]

    def cancel(self) -> None:
        if self.running and self._client.status == "running":
            self._client.cancel(list(self.running))


def on_cluster(
    cluster: Cluster, jobs: Iterator[Job], plan: Plan, payload: bytes
) -> Generator[Finished]:
    """Keeps a bounded number of tasks on the cluster, and yields at least every second."""
    tasks = _Tasks(cluster.client, payload, plan.threads)
    length = min(_BATCH_SECONDS, plan.work_seconds / (8 * max(plan.workers, 1)))
    batches = (_Batch(batch, -i) for i, batch in enumerate(_batches(jobs, length)))
    most_running, checked = 0, -1.0
    try:
        while True:
            if time.monotonic() - checked > 0.5:
                cluster.replace_lost_workers()
                most_running = 2 * max(_thread_count(cluster.client), plan.workers) + 1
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


def _thread_count(client: Any) -> int:
    try:
        if client.status == "running":
            return sum(client.nthreads().values())
    except OSError:
        pass
    raise RunError("the connection to the scheduler was lost")
