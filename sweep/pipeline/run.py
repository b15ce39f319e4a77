"""A run: load the workflow, fill the store, and report."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from sweep.errors import RunError
from sweep.pipeline.compute import machine
from sweep.pipeline.compute.parts import Part
from sweep.pipeline.compute.place import Place
from sweep.pipeline.fill import filled
from sweep.pipeline.report.write import Outputs, import_ahead
from sweep.pipeline.result import Result, loaded, require_room_to_load
from sweep.pipeline.rounds import Rounds
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.reader import reading
from sweep.pipeline.terminal import interruption, notices_as_warnings
from sweep.pipeline.workflow.schema import load

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

log = logging.getLogger(__name__)


def run(
    workflow: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    plots: bool = True,
    recompute: bool = False,
    part: str | None = None,
    **keys: Any,
) -> "xr.Dataset":
    """Compute a sweep's missing cells, and return its grid.

    Parameters
    ----------
    workflow : str or path, optional
        A TOML file, or the name of a bundled workflow.
    out : str or path, optional
        The result folder. Without it, nothing is written.
    workers : int, optional
        Local processes; by default one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, in place of `workers`.
    client : distributed.Client, optional
        A Dask client, in place of either.
    plots : bool
        Whether `out` gets figures as well as exponents.
    recompute : bool
        Whether to compute the grid's cells again even if `out` has them.
    part : str, optional
        As in "3/16": compute only that share of the samples, to join by `sweep.merge`.
    **keys
        Workflow keys, which override the file's; None removes one. A list for a setting of one
        value, such as `p` or `bandwidth`, makes it an axis. docs/workflows.md describes them.

        - Every model: `model`, `features`, `n`, `seeds`, `half_width`, `max_seeds`,
          `precision_budget`, `cluster`.
        - The ridge: one of `b`, `b_ratio` and `ridge`; `ridge_scale`.
        - "spectral", the default, and "bounds": `a`, `r` or `s`, `decay`, `p`, `signs`; and for the
          first `width`, `estimator`, `test_a`.
        - "arrays": `eigenvalues`, `target`, `signs`, `width`, `estimator`, `test_eigenvalues`.
        - "random-features": `dimension`, `p`, `r`, `signs`, `width`, `estimator`.
        - "kernel": `domain`, `test_domain`, `dimension`, `bandwidth`, `target`, `test_points`,
          `estimator`.
        - "spectrum": `domain`, `dimension`, `bandwidth`.
        - "data": `data`, `target`, `ignore`, `categorical`, `missing`, `groups`, `test`,
          `test_rows`, `standardize`, `bandwidth`, `pilot`.
        - Fits and figures: `window`, `noise`, `statistic`, `tolerance`, `claims`, `figures`,
          `description`.

    Returns
    -------
    xarray.Dataset
        Loaded, with a `*_status` beside each variable.

    Examples
    --------
    >>> import sweep
    >>> ds = sweep.run(features="gaussian", n=[8, 16], a=1, b=[1, 2], r=1, seeds=4)
    >>> ds.bias.dims
    ('features', 'n', 'a', 'b', 'r', 'seed')
    """
    place = Place(workers, scheduler, client)
    checked = load(workflow, keys)
    require_room_to_load(checked.experiment, copies=1 if out else 2)
    folder = None if out is None else Folder(out)
    rounds = Rounds(checked, place, recompute, None if part is None else Part.of(part))
    try:
        with (
            notices_as_warnings() as notices,
            completed(rounds, folder, plots=plots) as result,
        ):
            for reason, samples in result.counts.failures.items():
                notices.append(f"{len(samples)} sample(s) failed and hold NaN: {reason}")
            return loaded(result.dataset(), "the result, unlike `sweep run`,")
    except KeyboardInterrupt:
        raise interruption(_what_is_kept(folder, recompute)) from None


def _what_is_kept(folder: Folder | None, recompute: bool) -> str:
    if folder is None:
        return "Nothing is kept, since the run had no folder. With out=, finished cells are kept."
    if not folder.current():
        return f"No cell was finished, so {folder.path} has none."
    sequel = (
        "with recompute=True the same call starts anew" if recompute else "the same call carries on"
    )
    return f"Finished cells are kept in {folder.path}; {sequel}."


@contextmanager
def completed(rounds: Rounds, folder: Folder | None, *, plots: bool) -> Iterator[Result]:
    """Do the run, then hold the folder's lock while the caller reads the result."""
    workflow = rounds.workflow
    for note in workflow.metadata.notes:
        log.info(note)
    if folder:
        _refuse_early(rounds, folder)
    try:
        with folder.claimed() if folder else nullcontext():
            meanwhile = partial(import_ahead, plots=plots and folder is not None)
            store, step = filled(rounds, folder, meanwhile)
            result = Result.of(store, step.experiment.axes, listed=workflow.experiment.listed)
            store.require_mine()
            if folder:
                outputs = Outputs(folder, result, workflow.report)
                if rounds.part:  # whose exponents would mean little
                    outputs.write_page()
                else:
                    outputs.write_all(plots=plots)
            yield result
            store.require_mine()
    except OSError as error:
        raise RunError(f"{error}. Finished cells are kept; the same command carries on") from error


def _refuse_early(rounds: Rounds, folder: Folder) -> None:
    """Before the folder is made or touched: one that is not ours, or a sweep that cannot fit."""
    folder.require_ours()
    if folder.current():
        reading(folder, lambda store: None)  # opening refuses a store that is not ours
    else:
        machine.require_disk(rounds.first(None).store_bytes, folder.store)
