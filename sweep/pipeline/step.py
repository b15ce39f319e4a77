"""What a workflow means for a store: how it grows, which cells are computed, and at what cost."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array, Status
from sweep.grid import points, sizes
from sweep.model.experiment import Experiment
from sweep.model.identity.metadata import Metadata
from sweep.pipeline.compute.missing import Missing
from sweep.pipeline.compute.parts import Part
from sweep.pipeline.compute.place import Place
from sweep.pipeline.compute.plan import Plan, plan
from sweep.pipeline.jobs import SeedRanges
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.extend import Extension
from sweep.pipeline.workflow.limits import check_size

_FLOPS_PER_SECOND = 4e10  # fixed, so that seeds and parts do not depend on the machine
_CELL_BYTES = 8.1  # a value, and its status compressed
_COPIED_BYTES_PER_SECOND = 1e8  # as measured by benchmarks/scale.py


@dataclass(frozen=True)
class Step:
    """One pass over a store: it grows, and then the missing cells are computed.

    redo: the statuses whose cells are computed. seeds: those of the whole step, of which a part
    computes only its share; None for all.
    """

    extension: Extension
    redo: frozenset[Status]
    seeds: SeedRanges | None
    missing: Missing
    plan: Plan

    @classmethod
    def of(
        cls,
        store: Store | None,
        experiment: Experiment,
        wanted: Metadata,
        place: Place,
        *,
        recompute: bool = False,
        seeds: SeedRanges | None = None,
        part: Part | None = None,
    ) -> Self:
        """Writes nothing, and refuses what cannot be done."""
        extension = Extension.of(store, experiment, wanted).asking(seeds.stop if seeds else None)
        if extension.grows:
            what = "with what the store holds, the grid"
            metadata = extension.metadata
            check_size(experiment.variables, metadata.sample_axes, sizes(metadata.axes), what)
        redo = set(Status) if recompute else {Status.PENDING, Status.FAILED}
        if wanted.precision_budget > extension.metadata.precision_budget:
            redo.add(Status.UNRESOLVED)
        computed = _share(part, extension.experiment, seeds) if part else seeds
        missing = Missing(extension.experiment, store, redo, computed)
        return cls(extension, frozenset(redo), seeds, missing, plan(missing, place))

    @property
    def experiment(self) -> Experiment:
        return self.extension.experiment

    @property
    def store_cells(self) -> int:
        """Of the union of the workflow's and the store's grids."""
        size = sizes(self.extension.metadata.axes)
        samples = math.prod(size[axis] for axis in self.experiment.sample_axes)
        return samples * self.experiment.cells_per_sample(size)

    @property
    def store_bytes(self) -> float:
        """Once all of that union is computed, as far as seeds were asked for."""
        metadata = self.extension.metadata
        seeds = np.searchsorted(metadata.axes["seed"], metadata.asked_counts(metadata.axes)).mean()
        values_per_seed = self.experiment.stored_values(sizes(metadata.axes) | {"seed": 1})
        return _CELL_BYTES * seeds * values_per_seed

    def stored_bytes(self) -> int:
        return self.extension.old.stored_bytes() if self.extension.old else 0

    def free_bytes_needed(self) -> float:
        """A store that is rebuilt stands twice on the disk for a while."""
        if self.extension.rebuilds:
            return self.store_bytes
        return self.store_bytes * self.plan.new_cells / self.store_cells

    def copy_seconds(self) -> float:
        return self.stored_bytes() / _COPIED_BYTES_PER_SECOND if self.extension.rebuilds else 0.0


def row_seconds(experiment: Experiment) -> Array:
    """The declared cost of a sample in each row. It is the same on every machine."""
    rows, own = experiment.row_axes, sizes(experiment.own_axes)
    costs = [experiment.cost(row, own) for row in points(rows)]
    seconds = [cost.flops / _FLOPS_PER_SECOND + cost.seconds for cost in costs]
    return np.reshape(seconds, list(sizes(rows).values()))


def _share(part: Part, experiment: Experiment, seeds: SeedRanges | None) -> SeedRanges:
    seconds = row_seconds(experiment)
    every = np.full(seconds.shape, len(experiment.sample_axes["seed"]))
    return part.share(seeds.stop if seeds else every, seconds)
