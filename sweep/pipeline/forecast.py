"""What `sweep plan` says: a whole run's cells, time, memory and disk."""

import math
from collections.abc import Iterator

from sweep.grid import sizes
from sweep.pipeline.compute.machine import size
from sweep.pipeline.compute.progress import duration
from sweep.pipeline.step import Step
from sweep.pipeline.workflow.schema import Workflow

# Measured with benchmarks/commands.py and benchmarks/scale.py.
_START_SECONDS = 2.0
_FIGURE_SECONDS = 1.0
_DEFAULT_FIGURES = 4
_FIT_SECONDS_PER_CELL, _FIT_SECONDS_PER_CURVE = 2e-7, 1e-4
_FITS_FOR_SEEDS = 4  # rounds of `half_width`, each of which fits all that there is so far
_FIT_BYTES_LEAST, _FIT_BYTES_MOST = 2e8, 4.5e8  # with the imports; a fit goes tile by tile
_FIT_BYTES_PER_CELL, _FIT_BYTES_PER_CURVE = 100, 1e4


def forecast_lines(step: Step, workflow: Workflow) -> Iterator[str]:
    plan = step.plan
    yield f"cells    {plan.cells:,}: {plan.new_cells:,} new, {plan.cells - plan.new_cells:,} reused"
    if step.seeds:
        counts = step.seeds.stop
        yield f"seeds    about {counts.min():,} to {counts.max():,} a size, to be found by the run"
    elif step.store_cells > plan.cells:
        yield f"store    {step.store_cells:,} cells, with the grids that it holds already"
    yield f"workers  {plan.workers or 'none, in this process'}, with {plan.threads} thread(s) each"
    yield f"time     {duration(_seconds(step, workflow))}, and more if cells need ball arithmetic"
    yield f"memory   {size(max(plan.memory, _fit_bytes(step)))} a process at the peak"
    disk = f"disk     {size(step.store_bytes)}"
    if step.extension.old and step.extension.rebuilds:
        disk += f", and {size(step.stored_bytes())} more while it grows"
    yield disk


def _curves(step: Step) -> int:
    axes = sizes(step.experiment.axes)
    rows = math.prod(axes[name] for name in step.experiment.row_axes if name != "n")
    return rows * step.experiment.cells_per_sample(axes)


def _seconds(step: Step, workflow: Workflow) -> float:
    fit = _FIT_SECONDS_PER_CELL * step.plan.cells + _FIT_SECONDS_PER_CURVE * _curves(step)
    fits = 1 + _FITS_FOR_SEEDS if step.seeds else 1
    figures = _DEFAULT_FIGURES if workflow.report.figures is None else len(workflow.report.figures)
    reporting = fits * fit + figures * _FIGURE_SECONDS
    return _START_SECONDS + step.copy_seconds() + step.plan.seconds + reporting


def _fit_bytes(step: Step) -> float:
    needed = _FIT_BYTES_PER_CELL * step.plan.cells + _FIT_BYTES_PER_CURVE * _curves(step)
    return min(_FIT_BYTES_LEAST + needed, _FIT_BYTES_MOST)
