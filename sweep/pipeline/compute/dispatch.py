"""Running jobs on a cluster, as a stream of outcomes."""

import pickle
import sys
import sysconfig
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

from sweep.errors import InputError, RunError
from sweep.model.base import Model
from sweep.pipeline.compute import task
from sweep.pipeline.compute.clusters import Cluster
from sweep.pipeline.compute.missing import Job
from sweep.pipeline.compute.plan import Plan, require_memory, seconds

Finished = list[tuple[Job, task.Outcome]]
_LONE_ATTEMPTS = 3


def _batches(jobs: Iterator[Job], length: float) -> Iterator[list[Job]]:
    """A Dask task costs milliseconds, so short jobs travel together."""
    batch: list[Job] = []
    total = 0.0
    for job in jobs:
        if batch and total + seconds(job) > length:
            yield batch
            batch, total = [], 0.0
        batch.append(job)
        total += seconds(job)
    if batch:
        yield batch


def _entry_point() -> Callable[..., Any]:
    """A closure travels by value, so it runs even where sweep is missing, and can say so."""
    build = task.build()

    def sweep_task(*arguments: Any) -> Any:
        import sys

        try:
            from sweep.pipeline.compute import task

            found = task.build()
        except Exception as error:
            return f"cannot import sweep in {sys.executable} ({error}); install sweep {build} there"
        if found != build:
            return f"has sweep {found} in {sys.executable}, not {build}; install the same on both sides"
        return task.compute_pickled(*arguments) if arguments else None

    return sweep_task


def check_workers(cluster: Cluster, plan: Plan) -> None:
    """Refuse workers that are already there and cannot do the work. Later ones are checked by their first task."""
    if cluster.client.status != "running":
        raise InputError("client: is closed")
    for address, problem in cluster.client.run(_entry_point(), on_error="return").items():
        if isinstance(problem, str):
            raise InputError(f"the worker at {address} {problem}")
    limits = [
        worker["memory_limit"] or float("inf")
        for worker in cluster.client.scheduler_info(n_workers=-1)["workers"].values()
    ]
    require_memory(
        plan.memory,
        max(limits, default=float("inf")),
        "n: the largest sample",
        "is the most that a worker has",
    )


def pickled(model: Model) -> bytes:
    """Code from the user's own modules goes by value: workers need not share a disk with them."""
    import cloudpickle

    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    own = [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0]
        not in ("sweep", "__main__", *cloudpickle.list_registry_pickle_by_value())
        and str(file := getattr(module, "__dict__", {}).get("__file__")).endswith(".py")
        and not str(file).startswith(installed)
        and not any(part in str(file) for part in ("site-packages", "dist-packages"))
        and module.__name__ == name
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(model)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"features: the function cannot be sent to workers ({error}); use workers=1"
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def on_cluster(
    cluster: Cluster, jobs: Iterator[Job], plan: Plan, payload: Any
) -> Generator[Finished]:
    """Keeps a bounded number of tasks in flight, and yields at least every second. payload: the pickled model.

    A dying worker takes the blame for all its tasks. Those are tried again at the end, one at a time, so that only
    a job that kills workers on its own is called failed.
    """
    from distributed import as_completed

    client, entry, prefix = cluster.client, _entry_point(), uuid.uuid4().hex
    if len(payload) > 2**17:  # a table: the scheduler keeps it, and hands it to each worker once
        with warnings.catch_warnings(action="ignore"):
            payload = client.submit(bytes, payload, key=f"sweep-model-{prefix}")
    batches = _batches(jobs, min(0.4, plan.work_seconds / (8 * max(plan.workers, 1))))
    suspects: deque[tuple[Job, int]] = deque()
    flying: dict[Any, tuple[list[Job], int, int]] = {}
    completed = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    submitted, window, tended = 0, 0, 0.0

    def submit(batch: list[Job], attempt: int, priority: int) -> None:
        nonlocal submitted
        submitted, calls = submitted + 1, [job.call for job in batch]
        future = client.submit(
            entry,
            payload,
            calls,
            plan.threads,
            key=f"sweep-{prefix}{submitted:x}",
            priority=priority,
        )
        flying[future] = batch, attempt, priority
        completed.add(future)

    try:
        while True:
            if time.monotonic() - tended > 0.5:
                cluster.tend()
                window, tended = 2 * max(_threads(client), plan.workers) + 1, time.monotonic()
            while len(flying) < window and (batch := next(batches, None)):
                submit(batch, 0, -submitted)
            if not flying:
                if not suspects:
                    return
                job, attempt = suspects.popleft()
                submit([job], attempt + 1, 0)
            finished: Finished = []
            for future, result in completed.next_batch(block=False):
                batch, attempt, priority = flying.pop(future)
                if isinstance(result, str):
                    raise InputError(f"a worker {result}")
                if isinstance(result, bytes):
                    finished += zip(batch, outcomes := pickle.loads(result))
                    if rest := batch[len(outcomes) :]:
                        submit(rest, 0, priority)
                elif attempt < _LONE_ATTEMPTS:
                    suspects.extend((job, attempt) for job in batch)
                else:
                    finished.append((batch[0], _reason(result)))
            if not finished:
                time.sleep(0.02)
            yield finished
    finally:
        if flying and client.status == "running":
            client.cancel(list(flying))


def _threads(client: Any) -> int:
    try:
        if client.status == "running":
            return sum(client.nthreads().values())
    except OSError:
        pass
    raise RunError("the connection to the scheduler was lost")


def _reason(result: Any) -> str:
    error = result[1] if isinstance(result, tuple) else result
    if type(error).__name__ == "KilledWorker":
        return "its worker died each time, perhaps for lack of memory"
    return f"{type(error).__name__}: {error}"[:500]
