"""The one writer of a store. Values go first and their status last, so a kill loses no truth."""

import time
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from sweep.cells import Array, Cells, Grid, Status, status_mask
from sweep.pipeline.jobs import Failure, Finished, Job, Outcome
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.status import by_reason, reasons

_MOST_BYTES = 2**26
_LEAST_WAIT, _MOST_WAIT = 0.5, 4.0  # seconds
_WAIT_PER_SECOND_WRITING = 30  # so that writing takes a thirtieth of a run
_FAILED = Cells(np.array(np.nan), np.array(Status.FAILED.value))
Placed = list[tuple[Grid, Outcome]]  # outcomes, each with its positions along every axis


class Writer:
    """Rewriting a chunk for each short job would cost more than the job, so outcomes gather first.

    writable: the statuses that may be replaced. A store in memory is no safer than what waits for
    it, so there outcomes count as stored at once, and wait as long as they may.
    """

    def __init__(self, store: Store, writable: Collection[Status]) -> None:
        self._store, self._writable = store, status_mask(writable)
        self._waiting: Finished = []
        self._least_wait = _LEAST_WAIT if store.path else _MOST_WAIT
        self._bytes, self._due = 0, time.monotonic() + self._least_wait

    def add(self, finished: Finished) -> Finished:
        """Take outcomes; return those that this call has stored."""
        self._waiting += finished
        for _, outcome in finished:
            if not isinstance(outcome, Failure):
                self._bytes += sum(cells.values.nbytes for cells in outcome.values())
        is_due = self._bytes > _MOST_BYTES or time.monotonic() > self._due
        stored = self.flush() if self._waiting and is_due else []
        return stored if self._store.path else finished

    def flush(self) -> Finished:
        start = time.monotonic()
        self._store.require_mine()
        self._record_failures()
        for placed in self._by_row():
            for name in self._store.variables:
                width, by_chunk = self._store.arrays[name].chunks[-1], defaultdict(list)
                for at, outcome in placed:
                    by_chunk[at["seed"][0] // width].append((at, outcome))
                for group in by_chunk.values():
                    self._write(name, group)
        stored, self._waiting, self._bytes = self._waiting, [], 0
        spent = time.monotonic() - start
        self._due = time.monotonic() + min(
            _MOST_WAIT, max(self._least_wait, _WAIT_PER_SECOND_WRITING * spent)
        )
        return stored if self._store.path else []

    def _record_failures(self) -> None:
        failed = {
            tuple(job.sample.values()): outcome.reason
            for job, outcome in self._waiting
            if isinstance(outcome, Failure)
        }
        if failed:
            metadata = self._store.metadata
            failures = by_reason(reasons(metadata) | failed)
            self._store.update(metadata.changed(failures=list(failures.items())))

    def _by_row(self) -> list[Placed]:
        rows: dict[tuple[Any, ...], Placed] = defaultdict(list)
        known: dict[int, Grid] = {}  # jobs that differ only in their seed share their grid
        for job, outcome in self._waiting:
            if id(job.grid) not in known:
                known[id(job.grid)] = self._places(job)
            *row, seed = job.sample.values()
            at = known[id(job.grid)] | {"seed": np.searchsorted(self._store.axes["seed"], [seed])}
            rows[tuple(row)].append((at, outcome))
        return list(rows.values())

    def _places(self, job: Job) -> Grid:
        sample = {axis: np.array([value]) for axis, value in job.sample.items()}
        return self._store.places(job.grid | sample)

    def _write(self, name: str, group: Placed) -> None:
        dims, arrays = self._store.dims(name), self._store.arrays
        spans = [np.concatenate([at[dim] for at, _ in group]) for dim in dims]
        box = tuple(slice(span.min(), span.max() + 1) for span in spans)
        status = arrays[f"{name}_status"][box]
        values = arrays[name][box] if status.any() else np.full(status.shape, np.nan)
        for at, outcome in group:
            cells = _FAILED if isinstance(outcome, Failure) else outcome[name]
            index = _index([at[dim] - cut.start for dim, cut in zip(dims, box)])
            replaced = self._writable[status[index]]
            values[index] = np.where(replaced, cells.values[..., None], values[index])
            status[index] = np.where(replaced, cells.status[..., None], status[index])
        arrays[name][box] = values
        arrays[f"{name}_status"][box] = status


def _index(places: list[Array]) -> tuple[slice | Array, ...]:
    """Slices where the positions are consecutive, since they are far quicker."""
    if all(len(at) == 1 or (np.diff(at) == 1).all() for at in places):
        return tuple(slice(at[0], at[-1] + 1) for at in places)
    return np.ix_(*places)
