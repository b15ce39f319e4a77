"""Keeping a number of jobs in a queue that may delay, refuse or lose any of them."""

import logging
import time
from collections import deque
from concurrent.futures import Future, wait
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from distributed import Scheduler, SchedulerPlugin

from sweep.errors import RunError
from sweep.pipeline.compute.queue_job import QueueJob

if TYPE_CHECKING:
    from dask_jobqueue import JobQueueCluster

log = logging.getLogger(__name__)
# Failures in a row, with no job left, that end a run: before any job has worked, and after.
_FIRST_ATTEMPTS, _LATER_ATTEMPTS = 3, 12
_MOST_PAUSE = 60.0


class _Arrivals(SchedulerPlugin):
    """A worker can come and go between two looks at the scheduler."""

    def __init__(self) -> None:
        self._names: deque[str] = deque()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._names.append(str(scheduler.workers[worker].name))

    def take(self) -> set[str]:
        """The names of those that have connected since the last call."""
        return {self._names.popleft() for _ in range(len(self._names))}


class QueueJobs:
    """Keeps `wanted` jobs in the queue. folder: one that the jobs can reach."""

    def __init__(self, cluster: "JobQueueCluster", wanted: int, folder: Path) -> None:
        self._cluster, self._wanted, self._folder = cluster, wanted, folder
        self._names = (f"sweep-{i}" for i in count())
        self._jobs: list[QueueJob] = []
        self._cancelled: list[Future[None]] = []
        self._failures, self._last_failure, self._resume_at = 0, "", 0.0
        self._attempts = _FIRST_ATTEMPTS
        self._arrivals = _Arrivals()
        cluster.scheduler.add_plugin(self._arrivals)

    def replace_ended(self) -> str:
        """What the run waits for, if it has no worker."""
        workers = {str(worker.name) for worker in list(self._cluster.scheduler.workers.values())}
        seen = workers | self._arrivals.take()
        for job in list(self._jobs):
            had_worked = job.has_worked
            if reason := job.end(seen):
                self._retire(job, reason)
            elif job.has_worked and not had_worked:
                self._failures, self._attempts = 0, _LATER_ATTEMPTS
        if self._failures >= self._attempts and not self._jobs:
            raise RunError(self._last_failure)
        if time.monotonic() >= self._resume_at:
            self._submit()
        return "" if workers else self._waiting_for()

    def _retire(self, job: QueueJob, reason: str) -> None:
        self._jobs.remove(job)
        self._cancelled.append(job.cancel())
        if job.has_worked:
            return
        if reason != self._last_failure:
            log.info(f"{reason[0].upper()}{reason[1:]}. Trying again")
        if time.monotonic() >= self._resume_at:  # jobs that fail together count once
            self._failures += 1
        pause = min(2.0**self._failures, _MOST_PAUSE)
        self._last_failure, self._resume_at = reason, time.monotonic() + pause

    def _submit(self) -> None:
        while len(self._jobs) < self._wanted:
            self._jobs.append(QueueJob(self._cluster, next(self._names), self._folder))

    def _waiting_for(self) -> str:
        if starting := sum(job.is_running for job in self._jobs):
            return f"the workers of {starting} running job(s)"
        return f"{len(self._jobs)} job(s) in the queue" if self._jobs else "the queue to take a job"

    def close(self) -> None:
        wait([*self._cancelled, *(job.cancel() for job in self._jobs)])
