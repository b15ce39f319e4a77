"""Reading statuses sample by sample, without holding a whole store's."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sweep.cells import Array, Grid, Status
from sweep.pipeline.store.arrays import Store

Sample = tuple[str, int, int]  # features, n, seed


@dataclass(frozen=True)
class Slab:
    """Statuses (own axes of the variable..., seeds) for one (features, n) and some of a grid's seeds, by position."""

    features: int
    n: int
    seeds: Array
    status: dict[str, Array]


@dataclass(frozen=True)
class Tally:
    """Cells by variable and status, and the samples that failed, by reason."""

    cells: dict[str, dict[str, int]]
    failures: dict[str, list[Sample]]

    def total(self, status: Status) -> int:
        return sum(counts[status.name.lower()] for counts in self.cells.values())


def slabs(store: Store, grid: Grid, lost: frozenset[str] = frozenset()) -> Iterator[Slab]:
    """The part of the grid's samples that the store has. Cells that it lacks, or whose chunk is lost, are pending.

    A variable that is not over n appears only with the first n.
    """
    at = store.indices(grid)
    width = store.seeds_per_chunk
    stored = np.flatnonzero(at["seed"] >= 0)
    groups = (
        np.split(stored, np.flatnonzero(np.diff(at["seed"][stored] // width)) + 1)
        if len(stored)
        else []
    )
    for f in np.flatnonzero(at["features"] >= 0):
        for n in np.flatnonzero(at["n"] >= 0):
            for seeds in groups:
                here = at | {
                    "features": at["features"][[f]],
                    "n": at["n"][[n]],
                    "seed": at["seed"][seeds],
                }
                names = [name for name in store.variables if "n" in store.dims(name) or n == 0]
                yield Slab(
                    int(f), int(n), seeds, {name: _read(store, name, here, lost) for name in names}
                )


def _read(store: Store, name: str, at: Grid, lost: frozenset[str]) -> Array:
    dims = store.dims(name)
    box = tuple(slice(max(at[dim].min(), 0), max(at[dim].max(), 0) + 1) for dim in dims)
    status = np.zeros([cut.stop - cut.start for cut in box], dtype=np.uint8)
    if not any(
        _overlaps(store, key, box) for key in lost if key.split("/")[0] in (name, f"{name}_status")
    ):
        status = store.arrays[f"{name}_status"][box]
    for axis, (dim, cut) in enumerate(zip(dims, box)):
        if len(at[dim]) != cut.stop - cut.start or at[dim].min() < 0:
            status = status.take(np.maximum(at[dim] - cut.start, 0), axis=axis)
            np.moveaxis(status, axis, 0)[at[dim] < 0] = Status.PENDING
    return status[0, 0] if "n" in dims else status[0]


def _overlaps(store: Store, key: str, box: tuple[slice, ...]) -> bool:
    name, _, *position = key.split("/")
    widths = store.arrays[name].chunks
    return all(
        cut.start // width <= int(i) <= (cut.stop - 1) // width
        for i, width, cut in zip(position, widths, box)
    )


def reasons(store: Store) -> dict[Sample, str]:
    return {
        (f, n, seed): reason
        for reason, samples in json.loads(store.attrs["failures"])
        for f, n, seed in samples
    }


def by_reason(failures: Mapping[Sample, str]) -> dict[str, list[Sample]]:
    grouped: dict[str, list[Sample]] = {}
    for sample, reason in sorted(failures.items()):
        grouped.setdefault(reason, []).append(sample)
    return grouped


def tally(store: Store, grid: Grid, lost: frozenset[str] = frozenset()) -> Tally:
    """For a grid that the store has whole."""
    counts: dict[str, Counter[Status]] = {name: Counter() for name in store.variables}
    failed: set[Sample] = set()
    for slab in slabs(store, grid, lost):
        for name, status in slab.status.items():
            counts[name].update(
                {kind: int(np.count_nonzero(status == kind.value)) for kind in Status}
            )
            seeds = grid["seed"][
                slab.seeds[(status == Status.FAILED.value).reshape(-1, len(slab.seeds)).any(axis=0)]
            ]
            failed |= {
                (str(grid["features"][slab.features]), int(grid["n"][slab.n]), int(seed))
                for seed in seeds
            }
    known = reasons(store)
    return Tally(
        {
            name: {kind.name.lower(): count[kind] for kind in Status}
            for name, count in counts.items()
        },
        by_reason({sample: known.get(sample, "reason not recorded") for sample in failed}),
    )
