"""Where jobs run: in this process, in local ones, on a queue's workers, or on the user's own cluster."""

import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from sweep.errors import InputError
from sweep.model.base import Model
from sweep.pipeline.compute import clusters as cluster
from sweep.pipeline.compute import dispatch, task
from sweep.pipeline.compute.dispatch import Finished
from sweep.pipeline.compute.missing import Job
from sweep.pipeline.compute.plan import START_SECONDS, Plan, seconds
from sweep.pipeline.workflow.queue import Queue


@dataclass(frozen=True)
class Venue:
    """As the user said it. With nothing said: the workflow's cluster, or else this machine."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None

    def __post_init__(self) -> None:
        if len(given := [name for name, value in vars(self).items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} both say where to compute; give one")
        if self.workers is not None and not (
            hasattr(self.workers, "__index__") and self.workers >= 1
        ):
            raise InputError(f"workers: must be a whole number, at least 1, not {self.workers!r}")
        if self.client is not None and not hasattr(self.client, "submit"):
            raise InputError("client: must be a distributed.Client; give an address as scheduler=")

    @property
    def remote(self) -> bool:
        return bool(self.scheduler or self.client)

    def _connect(self, queue: Queue | None, plan: Plan) -> AbstractContextManager[cluster.Cluster]:
        if self.client:
            return nullcontext(cluster.Cluster(self.client))
        if self.scheduler:
            return cluster.at_address(self.scheduler)
        return (
            cluster.from_queue(queue)
            if queue and not self.workers
            else cluster.local(plan.workers, plan.threads)
        )

    @contextmanager
    def outcomes(
        self, model: Model, queue: Queue | None, jobs: Iterator[Job], plan: Plan
    ) -> Iterator[Iterator[Finished]]:
        """Connect and check the workers. Nothing is computed until the stream is read."""
        if not plan.workers:
            with closing(_in_process(model, jobs, plan)) as stream:
                yield stream
            return
        with self._connect(queue, plan) as connected:
            if self.remote:
                dispatch.check_workers(connected, plan)
            with closing(
                dispatch.on_cluster(connected, jobs, plan, dispatch.pickled(model))
            ) as stream:
                yield stream


def _in_process(model: Model, jobs: Iterator[Job], plan: Plan) -> Generator[Finished]:
    """No plan foresees ball arithmetic, so a sweep that proves long after all moves on to local workers."""
    start, done, spare = time.monotonic(), 0.0, plan.spare_workers
    for job in jobs:
        yield [(job, task.compute(model, [job.call], plan.threads)[0])]
        done, elapsed = done + seconds(job), time.monotonic() - start
        if (
            spare > 1
            and elapsed > START_SECONDS
            and elapsed * (plan.work_seconds / done - 1) > 4 * START_SECONDS
        ):
            try:
                payload = dispatch.pickled(model)
            except InputError:
                spare = 0
                continue
            with cluster.local(spare, 1) as connected:
                yield from dispatch.on_cluster(
                    connected, jobs, replace(plan, workers=spare, threads=1), payload
                )
