"""Keeping a number of jobs in Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import time
from contextlib import suppress

from sweep.errors import InputError, RunError
from sweep.pipeline.workflow.queue import Queue

_GRACE = 10.0  # seconds without a worker, after having had one, before a job counts as ended
_SCHEDULER = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


class QueueJobs:
    def __init__(self, queue: Queue) -> None:
        options = queue.options()
        options["scheduler_options"] = _SCHEDULER | options.get("scheduler_options", {})
        try:
            self.cluster = queue.cluster_class()(**options)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cluster: {error}") from None
        self._wanted = queue.jobs
        self._last_seen: dict[str, float] = {}

    def replace_ended(self) -> None:
        cluster, now = self.cluster, time.monotonic()
        names = {str(worker.name) for worker in list(cluster.scheduler.workers.values())}
        for job in list(cluster.worker_spec):
            if any(name == job or name.startswith(f"{job}-") for name in names):
                self._last_seen[job] = now
            elif now - self._last_seen.get(job, now) > _GRACE:
                del self._last_seen[job]
                cluster.sync(cluster.scale_down, [job])
        if len(cluster.worker_spec) < self._wanted:
            try:
                cluster.sync(self._submit)
            except (OSError, RuntimeError) as error:
                reason = " ".join(str(error).split())
                raise RunError(f"the queue did not take a job: {reason}") from None

    async def _submit(self) -> None:
        self.cluster.scale(jobs=self._wanted)
        await self.cluster

    def close(self) -> None:
        with suppress(AssertionError):  # raised, once all is closed, if a job was never accepted
            self.cluster.close()
