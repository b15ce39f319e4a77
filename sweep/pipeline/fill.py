"""Bringing a store to where a workflow wants it."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing

from sweep.cells import Status
from sweep.model.identity.compare import with_versions
from sweep.model.identity.describe import codes, function_recipes
from sweep.pipeline.compute import machine
from sweep.pipeline.compute.execute import Executor
from sweep.pipeline.compute.progress import Progress
from sweep.pipeline.jobs import Failure, Finished
from sweep.pipeline.report.write import mark_unfinished
from sweep.pipeline.rounds import Rounds
from sweep.pipeline.step import Step
from sweep.pipeline.store import integrity
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.status import tally
from sweep.pipeline.store.writer import Writer
from sweep.pipeline.workflow.schema import Workflow

log = logging.getLogger(__name__)


def filled(
    rounds: Rounds, folder: Folder | None, meanwhile: Callable[[], None]
) -> tuple[Store, Step]:
    """The store with every cell that the workflow asks for, and the last step on the way.

    The caller holds the folder's lock. meanwhile: is called now and then while workers compute.
    """
    workflow = rounds.workflow
    path = folder.current() if folder else None
    old = Store.open(path) if path else None
    damaged = integrity.hide_damage(old) if old else []
    step = rounds.first(old)
    with ExitStack() as resources, Progress() as progress:
        executor = Executor(step.experiment, workflow.metadata, rounds.place, resources)
        _prepare(step, folder, executor)
        if old:
            old.take_over()
            integrity.repair(old, damaged, step.extension.stored_coordinates)
        while True:
            store = step.extension.carry_out(folder)
            try:
                _compute(store, step, executor, rounds, progress, meanwhile)
            finally:
                _forget_changing_values(store, step, workflow)
            if not (following := rounds.after(step, store)):
                break
            step = following
            _prepare(step, folder, executor)
    _drop_stale_metadata(store, step, workflow)
    if part := rounds.part:
        finished = {*store.metadata.parts, (part.number, part.count)}
        store.update(store.metadata.changed(parts=sorted(finished)))
    return store, step


def _prepare(step: Step, folder: Folder | None, executor: Executor) -> None:
    """What may still refuse the step comes before anything is written."""
    if folder:
        machine.require_disk(step.free_bytes_needed(), folder.store)
    executor.connect(step.plan)
    if folder and (step.plan.new_cells or step.extension.rebuilds):
        mark_unfinished(folder, step.extension.metadata.name)


def _compute(
    store: Store,
    step: Step,
    executor: Executor,
    rounds: Rounds,
    progress: Progress,
    meanwhile: Callable[[], None],
) -> None:
    plan, workflow = step.plan, rounds.workflow
    reused = plan.cells - plan.new_cells
    log.info(f"{plan.cells:,} cells: {reused:,} reused, {plan.new_cells:,} to compute")
    if not plan.new_cells:
        return
    budget = min(workflow.metadata.precision_budget, store.metadata.precision_budget)
    metadata = with_versions(store.metadata, workflow.metadata.versions)
    store.update(metadata.changed(precision_budget=budget))
    writer, shown = Writer(store, step.redo), set[str]()
    progress.begin_round(plan, rounds.remark)
    with closing(executor.outcomes(step.missing.jobs(), plan, progress.wait_for)) as outcomes:
        try:
            for finished in outcomes:
                _show_bugs(finished, shown)
                progress.advance([job for job, _ in writer.add(finished)])
                if plan.workers and finished:
                    meanwhile()
        finally:
            progress.advance([job for job, _ in writer.flush()])


def _show_bugs(finished: Finished, shown: set[str]) -> None:
    """The traceback of the first sample that fails at each place in the code."""
    for job, outcome in finished:
        if isinstance(outcome, Failure) and outcome.traceback:
            lines = outcome.traceback.splitlines()
            place = "".join(line for line in lines if line.startswith("  File "))
            if place not in shown:
                shown.add(place)
                sample = ", ".join(f"{axis} = {value}" for axis, value in job.sample.items())
                log.error(f"The sample {sample} failed:\n{outcome.traceback.rstrip()}")


def _forget_changing_values(store: Store, step: Step, workflow: Workflow) -> None:
    """What the user's code has changed while it ran, such as a counter, is no setting."""
    before, after, metadata = workflow.metadata, codes(step.experiment), store.metadata
    recipes = dict(metadata.recipes)
    for label, recipe in before.recipes.items():
        code = recipes[label].code.without_state(recipe.code, after[label])
        recipes[label] = recipes[label].model_copy(update={"code": code})
    code = metadata.code.without_state(before.code, after[None])
    functions = dict(metadata.functions)
    for place, now in function_recipes(step.experiment.models.values()).items():
        kept = functions[place].code.without_state(before.functions[place].code, now.code)
        functions[place] = functions[place].model_copy(update={"code": kept})
    store.update(metadata.changed(code=code, recipes=recipes, functions=functions))


def _drop_stale_metadata(store: Store, step: Step, workflow: Workflow) -> None:
    """Failures that have been mended, and a budget under which no cell is left unresolved."""
    budget = workflow.metadata.precision_budget
    raised = budget > store.metadata.precision_budget
    if not (raised or store.metadata.failures):
        return
    whole = tally(store, store.axes)
    store.update(store.metadata.changed(failures=list(whole.failures.items())))
    tried_again = tally(store, step.experiment.axes).total(Status.UNRESOLVED)
    if raised and whole.total(Status.UNRESOLVED) == tried_again:
        store.update(store.metadata.changed(precision_budget=budget))
