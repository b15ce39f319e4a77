"""The one writer of a store. Values go first and their status last, so a kill leaves no cell falsely done."""

import json
import time
from collections import defaultdict

import numpy as np

from sweep.cells import Cells, Grid, Status
from sweep.pipeline.compute.dispatch import Finished
from sweep.pipeline.compute.task import Outcome
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.status import by_reason, reasons

_MOST_BYTES = 2**26


class Writer:
    """Rewriting a chunk for each short job would cost more than the job, so outcomes gather for 0.5 to 4 seconds.

    writable: the statuses that may be replaced.
    """

    def __init__(self, store: Store, writable: list[Status]) -> None:
        self.store, self.writable = store, np.isin(np.arange(256), writable)
        self.failures = reasons(store)
        self.waiting: Finished = []
        self.bytes, self.due = 0, time.monotonic() + 0.5

    def add(self, finished: Finished) -> Finished:
        """Take outcomes; return those that this call has stored."""
        self.waiting += finished
        self.bytes += sum(
            cells.values.nbytes
            for _, outcome in finished
            if not isinstance(outcome, str)
            for cells in outcome.values()
        )
        return (
            self.flush()
            if self.waiting and (self.bytes > _MOST_BYTES or time.monotonic() > self.due)
            else []
        )

    def flush(self) -> Finished:
        start, store = time.monotonic(), self.store
        if failed := {
            (job.features, job.n, job.seed): outcome
            for job, outcome in self.waiting
            if isinstance(outcome, str)
        }:
            self.failures |= failed
            store.update({"failures": json.dumps(list(by_reason(self.failures).items()))})
        width = store.seeds_per_chunk
        groups: dict[tuple[str, int, int], list[tuple[Grid, Outcome]]] = defaultdict(list)
        places: dict[int, Grid] = {}  # jobs that differ only in their seed share their grid
        for job, outcome in self.waiting:
            if id(job.grid) not in places:
                places[id(job.grid)] = store.indices(
                    job.grid | {"features": np.array([job.features]), "n": np.array([job.n])}
                )
            seed = np.searchsorted(store.axes["seed"], [job.seed])
            groups[job.features, job.n, seed[0] // width].append(
                (places[id(job.grid)] | {"seed": seed}, outcome)
            )
        for group in groups.values():
            for name in store.variables:
                self._write(name, group)
        stored, self.waiting, self.bytes = self.waiting, [], 0
        self.due = time.monotonic() + min(4.0, max(0.5, 30 * (time.monotonic() - start)))
        return stored

    def _write(self, name: str, group: list[tuple[Grid, Outcome]]) -> None:
        dims, arrays = self.store.dims(name), self.store.arrays
        box = tuple(
            slice(min(at[dim][0] for at, _ in group), max(at[dim][-1] for at, _ in group) + 1)
            for dim in dims
        )
        status = arrays[f"{name}_status"][box]
        values = arrays[name][box] if status.any() else np.full(status.shape, np.nan)
        for at, outcome in group:
            cells = (
                Cells(np.array(np.nan), np.array(Status.FAILED))
                if isinstance(outcome, str)
                else outcome[name]
            )
            places = [at[dim] - cut.start for dim, cut in zip(dims, box)]
            solid = all(place[-1] - place[0] < len(place) for place in places)
            index = (
                tuple(slice(place[0], place[-1] + 1) for place in places)
                if solid
                else np.ix_(*places)
            )
            open_cells = self.writable[status[index]]
            values[index] = np.where(open_cells, cells.values[..., None], values[index])
            status[index] = np.where(open_cells, cells.status[..., None], status[index])
        arrays[name][box] = values
        arrays[f"{name}_status"][box] = status
