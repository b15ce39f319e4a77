"""Which cells a run has to compute, as boxes of each sample's own axes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from sweep.cells import Array, Status, status_mask
from sweep.grid import sizes
from sweep.model.experiment import Experiment
from sweep.pipeline.jobs import Job, SeedRanges
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.status import Block, blocks

Box = tuple[Array, ...]  # positions along each own axis
_NOTHING, _EVERYTHING = 0, 1  # the first two patterns


class Missing:
    """Samples mostly lack the same cells, so each holds only an index into a list of patterns.

    redo: the statuses to compute. seeds: for each row, the range to compute; by default all.
    """

    def __init__(
        self,
        experiment: Experiment,
        store: Store | None,
        redo: Collection[Status],
        seeds: SeedRanges | None = None,
    ) -> None:
        self.experiment = experiment
        own = sizes(experiment.own_axes)
        self._patterns: list[list[Box]] = [[], [tuple(map(np.arange, own.values()))]]
        self._known: dict[bytes, int] = {}
        self._templates: dict[tuple[tuple[int, ...], int], list[Job]] = {}
        shape = list(sizes(experiment.sample_axes).values())
        self._pattern = np.full(shape, _EVERYTHING, dtype=np.int32)
        is_open = status_mask(redo)
        for block in blocks(store, experiment.axes, experiment.listed) if store else ():
            self._pattern[block.index][block.seeds] = self._classify(self._lacks(block, is_open))
        samples = self._pattern.size
        if seeds is not None:
            seed = np.arange(shape[-1])
            outside = (seed < seeds.start[..., None]) | (seed >= seeds.stop[..., None])
            self._pattern[outside] = _NOTHING
            samples = int((seeds.stop - seeds.start).sum())
        self.total_cells = samples * experiment.cells_per_sample(own)

    def _lacks(self, block: Block, is_open: Array) -> Array:
        """Over the own axes and the block's seeds: whether any variable needs that cell."""
        own = sizes(self.experiment.own_axes)
        lacking = np.zeros((*own.values(), len(block.seeds)), dtype=bool)
        for name, status in block.status.items():
            dims = self.experiment.variables[name].dims
            order = [dims.index(dim) for dim in own if dim in dims]
            shape = [size if dim in dims else 1 for dim, size in own.items()]
            lacking |= is_open[status].transpose(*order, -1).reshape(*shape, -1)
        return lacking

    def _classify(self, lacking: Array) -> Array:
        """The pattern of each seed."""
        flat = lacking.reshape(-1, lacking.shape[-1])
        patterns = np.where(flat.all(axis=0), _EVERYTHING, _NOTHING)
        for i in np.flatnonzero(flat.any(axis=0) & (patterns == _NOTHING)):
            if (key := np.packbits(flat[:, i]).tobytes()) not in self._known:
                self._known[key] = len(self._patterns)
                self._patterns.append(boxes(lacking[..., i]))
            patterns[i] = self._known[key]
        return patterns

    def _template(self, index: tuple[int, ...], pattern: int) -> list[Job]:
        """The jobs of a row and a pattern, without a seed."""
        if (index, pattern) not in self._templates:
            experiment, jobs = self.experiment, []
            row = {
                name: axis[i].item() for (name, axis), i in zip(experiment.row_axes.items(), index)
            }
            for box in self._patterns[pattern]:
                grid = {
                    name: axis[at] for (name, axis), at in zip(experiment.own_axes.items(), box)
                }
                cells = experiment.cells_per_sample(sizes(grid))
                jobs.append(Job(row, grid, cells, experiment.cost(row, sizes(grid))))
            self._templates[index, pattern] = jobs
        return self._templates[index, pattern]

    def kinds(self) -> Iterator[tuple[Job, int]]:
        """Each job that differs in more than its seed, and how many there are of it."""
        for index in np.ndindex(self._pattern.shape[:-1]):
            for pattern, count in zip(*np.unique(self._pattern[index], return_counts=True)):
                yield from ((job, int(count)) for job in self._template(index, pattern))

    def jobs(self) -> Iterator[Job]:
        """Seed by seed, so that an early stop leaves whole curves; in a seed, large n first."""
        n_axis = list(self.experiment.row_axes).index("n")
        for s, seed in enumerate(self.experiment.sample_axes["seed"].tolist()):
            rows = np.argwhere(self._pattern[..., s]).tolist()
            for index in sorted(map(tuple, rows), key=lambda index: -index[n_axis]):
                for job in self._template(index, self._pattern[index][s]):
                    yield replace(job, sample=job.sample | {"seed": seed})


def boxes(mask: Array) -> list[Box]:
    """Disjoint boxes that cover the true cells exactly. Rows with the same pattern share theirs."""
    if mask.ndim == 1:
        return [(np.flatnonzero(mask),)] if mask.any() else []
    rows: dict[bytes, list[int]] = {}
    for i, row in enumerate(mask):
        rows.setdefault(row.tobytes(), []).append(i)
    return [(np.array(same), *box) for same in rows.values() for box in boxes(mask[same[0]])]
