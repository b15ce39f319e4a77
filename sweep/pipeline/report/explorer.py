"""From a result folder to the text of its explore.html."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep import __version__
from sweep.analysis.dataset import curve_dims, curves_of
from sweep.analysis.fit import fit_whole
from sweep.analysis.options import FitOptions
from sweep.analysis.outputs import verdicts_of
from sweep.cells import Array, Status
from sweep.explorer.content import content
from sweep.explorer.page import html
from sweep.explorer.selection import Selection
from sweep.explorer.words import axis_words
from sweep.grid import spell
from sweep.model.axes import listed
from sweep.model.restore import class_of
from sweep.pipeline.report.figures import figures_for
from sweep.pipeline.result import Result
from sweep.pipeline.workflow.figures import PhaseSpec, axis_for
from sweep.pipeline.workflow.schema import Report
from sweep.plot.slices import nearest

log = logging.getLogger(__name__)
# The columns of exponents.csv that need the model's theory.
_JUDGED_NUMBERS = ("theory", "predicted")
_JUDGED_WORDS = ("claim", "label", "verdict", "reason")
_MOST_LISTED = 8  # values of an axis


def explorer(
    result: Result, report: Report, chosen: Mapping[str, Any], exponents: Path | None
) -> str:
    """exponents: the CSV, if it is of this very result and report."""
    whole, metadata = result.dataset(), result.store.metadata
    selection = Selection.of(whole, report.fit_options(), chosen)
    ds, options = selection.cells, selection.options
    fits = fit_whole(ds, options)
    warnings = _unfinished(result, ds)
    if metadata.has_theory and not class_of(metadata):
        lacking = "that model's claims are left out"
        if exponents:
            log.info(f"Its claims and verdicts are taken from {exponents.name}")
            fits = _judged_as_in(exponents, fits, _table_axes(whole, report.fit_options()))
            lacking = "any curves that its theory predicts are not drawn"
        warnings.append(f"This page was made without the code of {metadata.model}: {lacking}.")
    texts = {
        "name": metadata.name,
        "description": report.description,
        "warnings": warnings,
        "state": _state(result, ds),
        "about": _about(result, chosen),
    }
    return html(content(ds, fits, options) | texts | {"first": _first_view(ds, fits, report)})


def _unfinished(result: Result, ds: xr.Dataset) -> list[str]:
    """One line for all curves. It leaves out cells that never have a value, as past a table."""
    missing = result.missing(but=("ok", "absent"))
    counts = [f"{name} ({missing[name]})" for name in curves_of(ds) if name in missing]
    return [f"Missing cells: {', '.join(counts)}."] if counts else []


def _state(result: Result, ds: xr.Dataset) -> str:
    """What the page was made from, which stays true when the folder moves on."""
    axes = [_listing(dim, ds[dim].values) for dim in ("n", *curve_dims(ds))]
    return (
        f"Written on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC, from a result with "
        f"{result.counts.total(Status.OK):,} finished cells. This page holds {'; '.join(axes)}."
    )


def _listing(name: str, values: Array) -> str:
    words = axis_words(name, values)
    labels = words["labels"]
    if len(labels) > _MOST_LISTED:
        labels = [*labels[:2], "…", f"{labels[-1]} ({len(labels):,} values)"]
    return f"{words['symbol']} = {', '.join(labels)}"


def _about(result: Result, chosen: Mapping[str, Any]) -> list[str]:
    metadata = result.store.metadata
    lines = [f"Its model is {metadata.model}.", *metadata.notes]
    if chosen:
        values = {axis: ", ".join(map(spell, listed(wanted))) for axis, wanted in chosen.items()}
        parts = "; ".join(f"{axis} = {text}" for axis, text in values.items())
        lines.append(f"This page holds only {parts}.")
    return [*lines, f"Written by sweep {__version__}."]


def _table_axes(ds: xr.Dataset, options: FitOptions) -> dict[str, Any]:
    """The axes over which the rows of exponents.csv run, in order."""
    axes: dict[str, Any] = {dim: ds[dim].values for dim in curve_dims(ds)}
    return axes | ({"noise": list(options.noise)} if isinstance(options.noise, tuple) else {})


def _judged_as_in(exponents: Path, fits: xr.Dataset, axes: Mapping[str, Any]) -> xr.Dataset:
    """Only a run has the code of a user's model, so the claims and verdicts are those it wrote."""
    table = pd.read_csv(exponents, dtype=str, keep_default_na=False)
    shape = [len(values) for values in axes.values()]
    rows = xr.DataArray(np.arange(len(table)).reshape(shape), axes, list(axes))
    rows = rows.sel({dim: fits[dim].values for dim in axes})
    judged: dict[str, Any] = {}
    for name in verdicts_of(fits):
        dims = fits[f"{name}_verdict"].dims
        own = rows.isel({dim: 0 for dim in axes if dim not in dims}).transpose(*dims).values
        columns = {part: table[f"{name}_{part}"] for part in _JUDGED_WORDS}
        columns |= {part: pd.to_numeric(table[f"{name}_{part}"]) for part in _JUDGED_NUMBERS}
        columns["valid"] = table[f"{name}_valid"] == "True"
        judged |= {f"{name}_{part}": (dims, x.to_numpy()[own]) for part, x in columns.items()}
    return fits.assign(judged)


def _first_view(ds: xr.Dataset, fits: xr.Dataset, report: Report) -> dict[str, Any]:
    """That of the workflow's first phase diagram, or else of its default one."""
    specs = [*(report.figures or []), *figures_for(ds, None, report.fit_options())]
    phases = (spec for spec in specs if isinstance(spec, PhaseSpec) and "n" not in (spec.x, spec.y))
    grid = {str(dim): fits[dim].values for dim in fits.dims if dim != "n"}
    at = {dim: 0 if dim == "features" else len(values) // 2 for dim, values in grid.items()}
    spec = next((spec for spec in phases if f"{spec.variable[0]}_verdict" in fits), None)
    if spec is None:
        variable = next(iter(curves_of(ds)))
        varied = [dim for dim in grid if dim in ds[variable].dims and len(grid[dim]) > 1]
        x, y, *_ = [*reversed(varied), "", ""]
        return {"variable": variable, "x": x, "y": y, "at": at}
    for name, wanted in spec.select.items():
        dim = axis_for(name, grid)
        if dim in grid and (index := nearest(grid[dim], listed(wanted)[0])) is not None:
            at[dim] = index
    x, y = (axis_for(name, grid) for name in (spec.x, spec.y))
    return {"variable": spec.variable[0], "x": x, "y": y, "at": at}
