"""The `[cluster]` table: workers from Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from sweep.errors import InputError, RunError
from sweep.model.axes import choose, scalar, suggestion

_KINDS = ("slurm", "pbs", "sge", "lsf")
_GRACE = 10.0  # seconds without a worker, after having had one, before a job counts as ended


@dataclass(frozen=True)
class Queue:
    """options: passed on to dask-jobqueue. workers, memory: how many processes in all, and the bytes of each."""

    cluster_class: Any
    jobs: int
    options: dict[str, Any]
    workers: int
    memory: float

    @classmethod
    def of(cls, table: Any) -> Self:
        if not isinstance(table, Mapping):
            raise InputError("cluster: must be a table, under a heading [cluster]")
        try:
            import dask_jobqueue
            from dask.utils import parse_bytes
        except ImportError:
            raise InputError(
                "cluster: needs dask-jobqueue; run `pip install dask-jobqueue`"
            ) from None

        def get(key: str, parse: Callable[[Any], Any], default: Any = None) -> Any:
            try:
                if key not in table and default is None:
                    raise ValueError("is required")
                return parse(table.get(key, default))
            except (TypeError, ValueError) as error:
                raise InputError(f"cluster.{key}: {error}") from None

        kind = getattr(
            dask_jobqueue, get("kind", lambda word: choose(word, _KINDS)).upper() + "Cluster"
        )
        takers = (kind, kind.job_cls, dask_jobqueue.core.Job)
        known = {"kind", "jobs"}.union(*(inspect.signature(taker).parameters for taker in takers))
        for key in table:
            if key not in known:
                raise InputError(f"cluster.{key}: unknown key; {suggestion(key, sorted(known))}")
        whole = scalar(1, 10**5, whole=True)
        jobs, cores = get("jobs", whole, 1), get("cores", whole)
        processes = get(
            "processes", whole, cores
        )  # SciPy's LAPACK holds the GIL, so threads would take turns
        options = {key: value for key, value in table.items() if key not in ("kind", "jobs")}
        options |= {"cores": cores, "processes": processes}
        return cls(kind, jobs, options, jobs * processes, get("memory", parse_bytes) / processes)

    @contextmanager
    def start(self) -> Iterator[tuple[Any, Callable[[], None]]]:
        """The cluster, and a function to call now and then, which replaces the jobs that have ended."""
        scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False} | self.options.get(
            "scheduler_options", {}
        )
        try:
            cluster = self.cluster_class(**self.options | {"scheduler_options": scheduler})
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cluster: {error}") from None
        last_seen: dict[str, float] = {}

        async def submit() -> None:
            cluster.scale(jobs=self.jobs)
            await cluster

        def tend() -> None:
            names, now = (
                {str(worker.name) for worker in list(cluster.scheduler.workers.values())},
                time.monotonic(),
            )
            for job in list(cluster.worker_spec):
                if names & {job, f"{job}-0"} or any(name.startswith(f"{job}-") for name in names):
                    last_seen[job] = now
                elif now - last_seen.get(job, now) > _GRACE:
                    del last_seen[job]
                    cluster.sync(cluster.scale_down, [job])
            if len(cluster.worker_spec) < self.jobs:
                try:
                    cluster.sync(submit)
                except (OSError, RuntimeError) as error:
                    raise RunError(
                        f"the queue did not take a job: {' '.join(str(error).split())}"
                    ) from None

        try:
            tend()
            yield cluster, tend
        finally:
            with suppress(
                AssertionError
            ):  # raised, once all is closed, if a job was never accepted
                cluster.close()
