"""Reading statuses row by row, without holding a whole store's."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.cells import Array, Grid, Status
from sweep.grid import Point, points, sizes
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.store.arrays import Store

Sample = tuple[Any, ...]  # a value of each sample axis
_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Block:
    """Some seeds of one row of a grid. index, seeds: their positions in that grid.

    status: for each variable, over its own axes and then those seeds.
    """

    row: Point
    index: tuple[int, ...]
    seeds: Array
    status: dict[str, Array]


@dataclass(frozen=True)
class Tally:
    """Cells by variable and status, and the samples that failed, by reason."""

    cells: dict[str, dict[str, int]]
    failures: dict[str, list[Sample]]

    def total(self, *statuses: Status) -> int:
        names = [status.name.lower() for status in statuses]
        return sum(counts.get(name, 0) for counts in self.cells.values() for name in names)


def blocks(store: Store, grid: Grid, listed: Mapping[str, str]) -> Iterator[Block]:
    """The part of the grid's samples that the store has. Cells of theirs that it lacks are pending.

    listed: the grid's listed settings. A variable that is not over n comes with the first n only.
    """
    sample_axes = {*store.metadata.sample_axes, *listed} - {"seed"}
    rows = {name: values for name, values in grid.items() if name in sample_axes}
    places = store.places(grid)
    groups = _seed_groups(store, places["seed"])
    for index, row in zip(np.ndindex(*sizes(rows).values()), points(rows)):
        here = {axis: places[axis][[i]] for axis, i in zip(rows, index) if axis in places}
        if min(here.values()) < 0 or not store.has_settings(row, listed):
            continue
        first_n = row["n"] == grid["n"][0]
        names = [name for name in store.variables if first_n or "n" in store.dims(name)]
        for seeds in groups:
            at = places | here | {"seed": places["seed"][seeds]}
            status = {}
            for name in names:
                row_dims = sum(dim in here for dim in store.dims(name))
                status[name] = store.read(f"{name}_status", at)[(0,) * row_dims]
            yield Block(row, index, seeds, status)


def _seed_groups(store: Store, places: Array) -> list[Array]:
    """The seeds that the store has, in runs that are small enough to read together."""
    own = [len(store.axes[name]) for name in store.axes.keys() - store.metadata.sample_axes]
    stored, width = np.flatnonzero(places >= 0), max(1, _BLOCK_CELLS // math.prod(own))
    cuts = np.flatnonzero(np.diff(places[stored] // width)) + 1
    return np.split(stored, cuts) if len(stored) else []


def reasons(metadata: Metadata) -> dict[Sample, str]:
    return {tuple(sample): reason for reason, samples in metadata.failures for sample in samples}


def by_reason(failures: Mapping[Sample, str]) -> dict[str, list[Sample]]:
    grouped: dict[str, list[Sample]] = {}
    for sample, reason in failures.items():
        grouped.setdefault(reason, []).append(sample)
    return grouped


def tally(store: Store, grid: Grid) -> Tally:
    """For a grid that the store has whole. Samples that no run has asked for are not counted."""
    counts: dict[str, Counter[Status]] = {name: Counter() for name in store.variables}
    failed: dict[Sample, None] = {}
    asked = store.metadata.asked_counts(grid)
    for block in blocks(store, grid, store.metadata.listed):
        seeds = grid["seed"][block.seeds]
        unasked = seeds >= asked[block.index]
        for name, status in block.status.items():
            found = {kind: np.count_nonzero(status == kind.value) for kind in Status}
            found[Status.PENDING] -= np.count_nonzero(status[..., unasked] == Status.PENDING.value)
            counts[name].update(found)
            if found[Status.FAILED]:
                has_failed = (status == Status.FAILED.value).reshape(-1, len(seeds)).any(axis=0)
                failed |= {(*block.row.values(), seed): None for seed in seeds[has_failed].tolist()}
    known = reasons(store.metadata)
    # Few models have the statuses after `failed`.
    shown = [x for x in Status if x <= Status.FAILED or any(count[x] for count in counts.values())]
    cells = {
        name: {kind.name.lower(): int(count[kind]) for kind in shown}
        for name, count in counts.items()
    }
    failures = {sample: known.get(sample, "reason not recorded") for sample in failed}
    return Tally(cells, by_reason(failures))
