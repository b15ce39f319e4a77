"""Running jobs: in this process, in local ones, on a queue's workers, or on the user's cluster."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from sweep.errors import InputError
from sweep.model.experiment import Experiment
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.compute import clusters, dispatch, machine, task
from sweep.pipeline.compute.pickling import pickled
from sweep.pipeline.compute.place import Place
from sweep.pipeline.compute.plan import START_SECONDS, Plan
from sweep.pipeline.jobs import Finished, Job


class Executor:
    """Connects when a plan first needs workers, and keeps them until `resources` is closed."""

    def __init__(
        self, experiment: Experiment, metadata: Metadata, place: Place, resources: ExitStack
    ) -> None:
        self._experiment, self._place, self._resources = experiment, place, resources
        self._draws = {label: recipe.draws for label, recipe in metadata.recipes.items()}
        self._cluster: clusters.Cluster | None = None
        self._payload = b""

    def connect(self, plan: Plan) -> None:
        """Start or check the workers that the plan needs, if any."""
        if plan.workers and not self._cluster:
            self._payload = pickled((self._experiment, self._draws))
            self._cluster = self._resources.enter_context(self._new_cluster(plan))
            if self._place.users_cluster:
                dispatch.check_workers(self._cluster, plan)

    def _new_cluster(self, plan: Plan) -> AbstractContextManager[clusters.Cluster]:
        if self._place.client:
            return nullcontext(clusters.Cluster(self._place.client))
        if self._place.scheduler:
            return clusters.at_address(self._place.scheduler)
        if self._place.queue:
            return clusters.from_queue(self._place.queue)
        return clusters.local(plan.workers, plan.threads)

    def outcomes(
        self, jobs: Iterator[Job], plan: Plan, waiting: Callable[[str], None]
    ) -> Generator[Finished]:
        """waiting: is told what the run waits for, if it has no worker."""
        if not self._cluster:
            yield from self._in_process(jobs, plan)
        if self._cluster:  # from the start, or for the jobs that this process has left
            threads = plan.threads if plan.workers else 1
            yield from dispatch.on_cluster(
                self._cluster, jobs, replace(plan, threads=threads), self._payload, waiting
            )

    def _in_process(self, jobs: Iterator[Job], plan: Plan) -> Iterator[Finished]:
        """No plan foresees ball arithmetic, so a sweep that proves long moves on to workers."""
        start, planned, may_move = time.monotonic(), 0.0, plan.spare_workers > 1
        for job in jobs:
            yield [(job, task.compute(self._experiment, [job], plan.threads)[0])]
            planned += machine.seconds(job.cost)
            elapsed = time.monotonic() - start
            left = elapsed * (plan.work_seconds / planned - 1)
            if may_move and elapsed > START_SECONDS and left > 4 * START_SECONDS:
                try:
                    self.connect(replace(plan, workers=plan.spare_workers, threads=1))
                    return
                except InputError:  # the user's code cannot be sent
                    may_move = False
