"""Which cells a run has to compute, as boxes of each sample's own axes."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweep.cells import Array, Grid, Status
from sweep.model.base import Cost, Model
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.status import slabs

Box = tuple[Array, ...]  # positions along each own axis


@dataclass(frozen=True)
class Job:
    """One call of a model's `compute`."""

    features: str
    n: int
    seed: int
    grid: Grid
    cells: int
    cost: Cost

    @property
    def call(self) -> tuple[str, int, int, Grid]:
        return self.features, self.n, self.seed, self.grid


class Work:
    """The missing cells of a model's grid. Samples mostly lack the same ones, so each holds an index into patterns."""

    def __init__(
        self,
        model: Model,
        store: Store | None,
        redo: list[Status],
        lost: frozenset[str] = frozenset(),
    ) -> None:
        self.model, self.axes, self.own = model, model.axes(), model.own_axes()
        shape = [len(values) for values in self.own.values()]
        self.patterns: list[list[Box]] = [[], [tuple(map(np.arange, shape))]]
        self.pattern = np.ones(
            [len(self.axes[name]) for name in ("features", "n", "seed")], dtype=np.int32
        )
        self._templates: dict[tuple[int, int, int], list[Job]] = {}
        variables, known = model.variables(), {}
        wanted = np.isin(np.arange(256), redo)
        for slab in slabs(store, self.axes, lost) if store else ():
            missing = np.zeros((*shape, len(slab.seeds)), dtype=bool)
            for name, status in slab.status.items():
                spread = [
                    size if dim in variables[name].dims else 1 for dim, size in zip(self.own, shape)
                ]
                missing |= wanted[status].reshape(*spread, -1)
            flat = missing.reshape(-1, len(slab.seeds))
            indices = np.array(flat.all(axis=0), dtype=np.int32)
            for i in np.flatnonzero(flat.any(axis=0) & (indices == 0)):
                if (key := np.packbits(flat[:, i]).tobytes()) not in known:
                    known[key] = len(self.patterns)
                    self.patterns.append(boxes(missing[..., i]))
                indices[i] = known[key]
            self.pattern[slab.features, slab.n, slab.seeds] = indices

    def cells_in(self, sizes: dict[str, int]) -> int:
        """Counted on the largest learning curve."""
        variables = self.model.variables().values()
        return max(
            (math.prod(sizes[dim] for dim in v.dims) for v in variables if v.curve), default=1
        )

    @property
    def total_cells(self) -> int:
        return self.pattern.size * self.cells_in(
            {name: len(values) for name, values in self.own.items()}
        )

    def split(self, parts: int) -> "Work":
        """The same cells, with each box cut along its first axis. The parts repeat the work that a sample shares."""
        other = copy.copy(self)
        other._templates = {}
        other.patterns = [
            [
                (part, *box[1:])
                for box in pattern
                for part in np.array_split(box[0], min(parts, len(box[0])))
            ]
            for pattern in self.patterns
        ]
        return other

    def _template(self, f: int, n: int, pattern: int) -> list[Job]:
        if (f, n, pattern) not in self._templates:
            features, size = str(self.axes["features"][f]), int(self.axes["n"][n])
            jobs = self._templates[f, n, pattern] = []
            for box in self.patterns[pattern]:
                grid = {name: values[at] for (name, values), at in zip(self.own.items(), box)}
                sizes = {name: len(values) for name, values in grid.items()}
                jobs.append(
                    Job(
                        features,
                        size,
                        0,
                        grid,
                        self.cells_in(sizes),
                        self.model.cost(features, size, sizes),
                    )
                )
        return self._templates[f, n, pattern]

    def kinds(self) -> Iterator[tuple[Job, int]]:
        """Each job that differs in more than its seed, and how many there are of it."""
        for f, n in np.ndindex(self.pattern.shape[:2]):
            for pattern, count in zip(*np.unique(self.pattern[f, n], return_counts=True)):
                yield from ((job, int(count)) for job in self._template(f, n, pattern))

    def jobs(self) -> Iterator[Job]:
        """Seed by seed, so that a run stopped early leaves whole learning curves; within a seed, long jobs first."""
        for s in np.flatnonzero(self.pattern.any(axis=(0, 1))):
            for n, f in np.argwhere(self.pattern[:, :, s].T)[::-1].tolist():
                for job in self._template(f, n, self.pattern[f, n, s]):
                    yield Job(
                        job.features,
                        job.n,
                        int(self.axes["seed"][s]),
                        job.grid,
                        job.cells,
                        job.cost,
                    )


def boxes(mask: Array) -> list[Box]:
    """Disjoint boxes that cover the true cells exactly. Rows with the same pattern share theirs."""
    if mask.ndim == 1:
        return [(np.flatnonzero(mask),)] if mask.any() else []
    rows: dict[bytes, list[int]] = {}
    for i, row in enumerate(mask):
        rows.setdefault(row.tobytes(), []).append(i)
    return [(np.array(same), *box) for same in rows.values() for box in boxes(mask[same[0]])]
