"""A run: from a checked workflow to a full store, its exponents and its figures."""

import json
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.cells import Status
from sweep.errors import RunError
from sweep.pipeline.compute.execute import Venue
from sweep.pipeline.compute.missing import Work
from sweep.pipeline.compute.plan import Plan, best_plan, free_memory, require_memory, size
from sweep.pipeline.compute.progress import progress
from sweep.pipeline.report import write as outputs
from sweep.pipeline.store import extend as grow
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.reader import reading
from sweep.pipeline.store.status import Tally, tally
from sweep.pipeline.store.writer import Writer
from sweep.pipeline.workflow.schema import Workflow, load

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Survey:
    """A workflow against what its folder holds. redo: the statuses to compute."""

    store: Store | None
    damaged: list[str]
    redo: list[Status]
    work: Work
    plan: Plan


def run(
    workflow: str | Path | None = None,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    plots: bool = True,
    **keys: Any,
) -> "xr.Dataset":
    """Compute a sweep's missing cells, and return its grid as a loaded dataset.

    workflow: a TOML file or the name of a bundled one. `keys` override its keys, or stand alone; None removes one.
    out: the result folder, which also gets exponents and, if `plots`, figures. Without it, nothing is written.
    workers, scheduler, client: at most one of a number of local processes, an address, and a Dask client.
    """
    checked, venue = load(workflow, keys), Venue(workers, scheduler, client)
    returned = 9 * Work(checked.model, None, []).total_cells * (1 if out else 2)
    require_memory(returned, free_memory(returned), "the returned dataset, unlike `sweep run`,")
    with completed(
        checked, None if out is None else Folder(out), venue, plots, _warn_of_damage
    ) as (store, counts):
        for reason, samples in counts.failures.items():
            warnings.warn(
                f"{len(samples)} sample(s) failed and hold NaN: {reason}",
                RuntimeWarning,
                stacklevel=2,
            )
        return store.dataset(checked.model.axes()).load()


def _warn_of_damage(line: str) -> None:
    if line.startswith("Damaged"):
        warnings.warn(line, RuntimeWarning, stacklevel=6)


def survey(
    workflow: Workflow, folder: Folder | None, venue: Venue, *, repair: bool = False
) -> Survey:
    """Reads only, unless asked to repair."""
    place = folder.current() if folder else None
    store = Store(place) if place else None
    grow.merged_settings(store, workflow)
    damaged = store.damage() if store else []
    if store and repair:
        grow.repair(store, damaged)
    raised = store and workflow.model.precision_budget > store.attrs["precision_budget"]
    redo = [Status.PENDING, Status.FAILED, *([Status.UNRESOLVED] if raised else [])]
    work = Work(workflow.model, store, redo, frozenset([] if repair else damaged))
    queue = workflow.queue if venue == Venue() else None
    return Survey(
        store, damaged, redo, *best_plan(work, venue.workers, queue=queue, remote=venue.remote)
    )


@contextmanager
def completed(
    workflow: Workflow, folder: Folder | None, venue: Venue, plots: bool, say: Callable[[str], None]
) -> Iterator[tuple[Store, Tally]]:
    """Do the run, then hold the folder's lock while the caller reads the store."""
    if folder:
        folder.require_ours()
        if folder.current():  # refuse a store that is not ours before touching its folder
            reading(folder, lambda store: grow.merged_settings(store, workflow))
        else:  # and a sweep that cannot fit before making one
            _require_disk(survey(workflow, None, venue), folder)
    try:
        with folder.claimed() if folder else nullcontext():
            found = survey(workflow, folder, venue, repair=True)
            for key in found.damaged:
                say(f"Damaged chunk {key}: computing it again")
            store = _compute(workflow, folder, venue, found, say)
            counts = _settle(store, workflow, found)
            if folder:
                outputs.write(
                    folder,
                    store,
                    workflow.model.axes(),
                    counts,
                    plots=plots,
                    fresh=not found.plan.jobs,
                    say=say,
                )
            yield store, counts
    except OSError as error:
        raise RunError(f"{error}. Finished cells are kept; the same command carries on") from error


def _require_disk(found: Survey, folder: Folder) -> None:
    path = folder.path.resolve()
    free = shutil.disk_usage(next(filter(Path.exists, [path, *path.parents]))).free
    if found.plan.disk > free:
        raise RunError(
            f"the store needs about {size(found.plan.disk)} of disk, and {size(free)} is free at {path}"
        )


def _compute(
    workflow: Workflow,
    folder: Folder | None,
    venue: Venue,
    found: Survey,
    say: Callable[[str], None],
) -> Store:
    plan, model = found.plan, workflow.model
    say(
        f"{plan.cells:,} cells: {plan.cells - plan.new_cells:,} reused, {plan.new_cells:,} to compute"
    )
    with venue.outcomes(model, workflow.queue, found.work.jobs(), plan) as stream:
        store = grow.prepared(folder, found.store, workflow, found.damaged)
        if not plan.jobs:
            return store
        # The attribute is the least budget under which any cell may have been left unresolved.
        store.update(
            {"precision_budget": min(model.precision_budget, store.attrs["precision_budget"])}
        )
        if folder:
            outputs.forget(folder)
        writer = Writer(store, found.redo)
        with progress(plan) as advance:
            try:
                for finished in stream:
                    advance([job for job, _ in writer.add(finished)])
            finally:
                writer.flush()
    return store


def _settle(store: Store, workflow: Workflow, found: Survey) -> Tally:
    """Count the workflow's cells, and drop from the attributes what no longer holds."""
    counts, raised = tally(store, workflow.model.axes()), Status.UNRESOLVED in found.redo
    if raised or store.attrs["failures"] != "[]":
        whole = tally(store, store.axes)
        store.update({"failures": json.dumps(list(whole.failures.items()))})
        if raised and whole.total(Status.UNRESOLVED) == counts.total(Status.UNRESOLVED):
            store.update({"precision_budget": workflow.model.precision_budget})
    return counts
