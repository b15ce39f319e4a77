"""The steps of a run: one for equal seeds, and with `half_width` one for each round of seeds."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sweep.grid import sizes
from sweep.hashing import short_hash
from sweep.pipeline.compute.parts import Part
from sweep.pipeline.compute.place import Place
from sweep.pipeline.jobs import SeedRanges
from sweep.pipeline.step import Step, row_seconds
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.extend import Extension
from sweep.pipeline.workflow.schema import Workflow

if TYPE_CHECKING:
    import xarray as xr

    from sweep.analysis.allocation import Round

log = logging.getLogger(__name__)


@dataclass
class Rounds:
    """Makes the steps of one run, each from what the store holds after the last.

    part: if given, there is one step: that share of the seeds that the forecast expects.
    remark: on how far the intervals have come, for the progress line.
    """

    workflow: Workflow
    place: Place
    recompute: bool = False
    part: Part | None = None
    remark: str = ""

    def __post_init__(self) -> None:
        if not self.part:  # a part is itself a job
            self.place = self.place.or_else(self.workflow.queue)

    def first(self, store: Store | None) -> Step:
        return self.forecast(store) if self.part else self._opening(store)

    def _opening(self, store: Store | None) -> Step:
        """It keeps the seeds of earlier runs, so if the same run has finished, this is all."""
        workflow = self.workflow
        if not workflow.seeding:
            return self._step(store, None)
        extension = Extension.of(store, workflow.experiment, workflow.metadata)
        rows, least = extension.experiment.row_axes, len(workflow.experiment.sample_axes["seed"])
        counts = np.full(list(sizes(rows).values()), least)
        if store and not self.part:
            seeds = store.axes["seed"]
            without_gap = int(np.count_nonzero(seeds == np.arange(len(seeds))))
            most = min(without_gap, workflow.seeding.max_seeds)
            asked = extension.asking(counts).metadata.asked_counts(rows)
            counts = np.maximum(counts, np.minimum(asked, most))
        return self._step(store, SeedRanges.up_to(counts))

    def after(self, step: Step, store: Store) -> Step | None:
        """The next step, once the store has the cells of this one."""
        seeding = self.workflow.seeding
        if self.part or not seeding or (self._settled(step, store) and not step.plan.new_cells):
            return None
        from sweep.analysis.allocation import next_round

        counts, cost = self._labelled(step)
        ds, options = store.dataset(step.experiment.axes), self.workflow.report.fit_options()
        found = next_round(ds, counts, cost, seeding.half_width, seeding.max_seeds, options)
        self.remark = f", widest interval ±{found.widest:.3f}" if not np.isnan(found.widest) else ""
        log.info(
            f"With {counts.min().item():,} to {counts.max().item():,} seeds, {found.reached:,} of "
            f"{found.curves:,} exponents are within ±{seeding.half_width:g}{self.remark}"
        )
        if found.counts.equals(counts):
            _explain_the_rest(found, seeding.max_seeds)
            chosen = {self._key: counts.values.ravel().tolist()}
            store.update(store.metadata.changed(seeds_chosen=chosen))
            return None
        store.update(store.metadata.changed(seeds_chosen={}))
        return self._step(store, SeedRanges(counts.values, found.counts.values))

    def forecast(self, store: Store | None) -> Step:
        """All the rounds as one step."""
        step, seeding = self._opening(store), self.workflow.seeding
        if not seeding or self._settled(step, store):
            return step
        from sweep.analysis.allocation import forecast_counts

        options = self.workflow.report.fit_options()
        counts = forecast_counts(
            *self._labelled(step), seeding.half_width, seeding.max_seeds, options
        )
        return self._step(store, SeedRanges.up_to(counts.values))

    def _step(self, store: Store | None, seeds: SeedRanges | None) -> Step:
        experiment = self.workflow.experiment
        if seeds:
            experiment = experiment.with_seeds(seeds.stop.max())
        return Step.of(
            store,
            experiment,
            self.workflow.metadata,
            self.place,
            recompute=self.recompute,
            seeds=seeds,
            part=self.part,
        )

    @cached_property
    def _key(self) -> str:
        """All that the choice of seeds depends on, within one store."""
        workflow = self.workflow
        grid = {name: values.tolist() for name, values in workflow.experiment.axes.items()}
        settings = [workflow.metadata.settings_at({"features": name}) for name in grid["features"]]
        budget, options = workflow.metadata.precision_budget, workflow.report.fit_options()
        return short_hash(repr((grid, settings, budget, workflow.seeding, options)))

    def _settled(self, step: Step, store: Store | None) -> bool:
        """Whether the same run finished with this step's counts, and was the last to choose any."""
        if not (store and step.seeds) or self.part:
            return False
        return store.metadata.seeds_chosen.get(self._key) == step.seeds.stop.ravel().tolist()

    def _labelled(self, step: Step) -> "tuple[xr.DataArray, xr.DataArray]":
        """For each row, the seeds that the step leads to, and the seconds that one takes."""
        import xarray as xr

        assert step.seeds
        experiment, counts = step.experiment, step.seeds.stop
        rows = experiment.row_axes
        labelled = xr.DataArray(counts, coords=rows, dims=list(rows))
        return labelled, labelled.copy(data=row_seconds(experiment))


def _explain_the_rest(last: "Round", max_seeds: int) -> None:
    if not last.curves:
        log.info(
            "half_width added no seeds: no curve has three sizes with values that vary by seed"
        )
    if last.carried:
        log.info(f"{last.carried:,} are means that a few seeds carry; fit their median")
    if wider := last.curves - last.reached - last.carried:
        log.info(f"{wider:,} stay wider, since they need more than max_seeds = {max_seeds:,}")
