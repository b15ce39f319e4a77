"""From a workflow's `[[figures]]`, or none, to files."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from sweep.analysis.dataset import curve_dims, curves_of
from sweep.analysis.options import FitOptions
from sweep.analysis.verdicts import in_order
from sweep.cells import Array
from sweep.grid import spell
from sweep.model.axes import listed, suggestion
from sweep.model.ridge import RIDGE_AXES
from sweep.pipeline.workflow.figures import (
    CurvesSpec,
    ExponentsSpec,
    FigureSpec,
    ForecastSpec,
    Panel,
    PhaseSpec,
    RidgeSpec,
    axis_for,
)
from sweep.plot.canvas import canvas, file_sheet
from sweep.plot.curves import draw_curves, prepare_curves
from sweep.plot.forecasts import draw_forecast, prepare_forecast
from sweep.plot.intervals import draw_exponents, prepare_exponents
from sweep.plot.phase import draw_phases, prepare_phases
from sweep.plot.prepare import Request, with_noise_level
from sweep.plot.ridges import draw_ridges, prepare_ridges
from sweep.plot.slices import find, is_numeric, nearest

logger = logging.getLogger(__name__)

# The axes that a default phase diagram spans, if they vary: the first of them, and the last.
_PHASE_AXES = ("a", *RIDGE_AXES, "r", "s", "target")
_NO_RIDGE = {"b": math.inf, "b_ratio": math.inf, "ridge": 0.0}
# Editable text, and the same bytes each time.
_STYLE: Any = {"pdf.fonttype": 42, "svg.hashsalt": "sweep"}
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def figures_for(
    ds: xr.Dataset, specs: Sequence[FigureSpec] | None, options: FitOptions
) -> list[FigureSpec]:
    """A workflow's figures on the values that the grid has, or the default ones if it has none."""
    grid = {str(dim): ds[dim].values for dim in ds.dims}
    if options.noise is not None:
        grid["noise"] = np.atleast_1d(options.noise)
    if specs is None:
        return _defaults(ds, grid)
    return [_snapped(spec, grid) for spec in specs]


def _defaults(ds: xr.Dataset, grid: Mapping[str, Array]) -> list[FigureSpec]:
    """The figures of each curve, and of each quantity that runs along an axis of its own."""
    if "forecast_p10" in ds:
        return [ForecastSpec(name="forecast")]
    curves = {name: list(map(str, ds[name].dims)) for name in curves_of(ds)}
    if "noise" in grid:
        curves["risk"] = [*curves["bias"], "noise"]
    specs = [spec for name, dims in curves.items() for spec in _of_curve(name, dims, grid)]
    shared = {"n", "seed", *curve_dims(ds)}
    for name, array in ds.data_vars.items():
        own = [str(dim) for dim in array.dims if dim not in shared]
        if array.dtype.kind == "f" and "n" not in array.dims and own:
            specs.append(CurvesSpec(name=_file_name(name), variable=(str(name),), x=own[0]))
    return specs


def _of_curve(name: str, dims: Sequence[str], grid: Mapping[str, Array]) -> list[FigureSpec]:
    """Its exponent over the axes that vary, its curves, and those for each listed setting."""
    varied = [dim for dim in dims if dim not in ("features", "n", "seed") and len(grid[dim]) > 1]
    spanned = [axis for axis in _PHASE_AXES if axis in varied] or varied
    variable = (name,)
    specs: list[FigureSpec] = []
    if len(spanned) > 1 and len(grid["n"]) >= 3:
        file = _file_name(name, "phase")
        specs.append(PhaseSpec(name=file, variable=variable, x=spanned[0], y=spanned[-1]))
    elif spanned and len(grid["n"]) >= 3:
        file = _file_name(name, "exponents")
        specs.append(ExponentsSpec(name=file, variable=variable, x=spanned[0]))
    return specs + _curves(name, varied, spanned, grid)


def _curves(
    name: str, varied: Sequence[str], spanned: Sequence[str], grid: Mapping[str, Array]
) -> list[FigureSpec]:
    """They run along n, or with a single n along an axis that varies, at best the ridge."""
    x = "n"
    if len(grid["n"]) == 1 and spanned:
        x = next((axis for axis in RIDGE_AXES if axis in spanned), spanned[0])
    others = [axis for axis in spanned if axis != x]
    hue = others[0] if others and len(grid.get("features", [])) < 2 else "features"
    files = {hue: _file_name(name, "curves")}
    for axis in varied:
        if axis not in (*_PHASE_AXES, hue, x):
            files[axis] = _file_name(name, "curves-by", axis)
    return [CurvesSpec(name=file, variable=(name,), x=x, hue=axis) for axis, file in files.items()]


def _snapped(spec: FigureSpec, grid: Mapping[str, Array]) -> FigureSpec:
    """The figure on the nearest values, so that overriding an axis never breaks it.

    Its caption may then be about another slice, so each change is added to it.
    """
    notes: list[str] = []
    changes: dict[str, Any] = {
        key: axis_for(getattr(spec, key), grid) for key in (*spec.axis_keys, "hue")
    }
    changes["select"] = _snapped_selection(spec.select, grid, notes)
    changes["panels"] = [_snapped_selection(panel, grid, notes) for panel in spec.panels]
    if isinstance(spec, ExponentsSpec) and spec.minus is not None:
        changes["minus"] = _snapped_value(spec.hue, spec.minus, grid, notes)
        if changes["minus"] is None or len(grid[changes["hue"]]) == 1:
            changes["minus"] = None
            notes.append(f"These are the exponents themselves, not less that for {spec.minus}.")
    notes = list(dict.fromkeys(notes))
    if notes:
        logger.warning("figures: %s: %s", spec.name, " ".join(notes))
    return spec.model_copy(update=changes | {"caption": " ".join([spec.caption, *notes]).strip()})


def _snapped_selection(
    select: Mapping[str, Any], grid: Mapping[str, Array], notes: list[str]
) -> dict[str, Any]:
    snapped = {}
    for name, wanted in select.items():
        if name == "variable":
            snapped[name] = wanted
            continue
        values = [_snapped_value(name, one, grid, notes) for one in listed(wanted)]
        if found := [value for value in values if value is not None]:
            snapped[axis_for(name, grid)] = found
    return snapped


def _snapped_value(
    name: str, wanted: object, grid: Mapping[str, Array], notes: list[str]
) -> str | float | None:
    """The grid's nearest value, or None. Notes say where that is not the wanted one."""
    axis = axis_for(name, grid)
    lacking = f"The grid has no {name} = {spell(wanted)}"
    if axis != name and name in _NO_RIDGE:
        # Having no ridge is the one value that all ridge axes share.
        if find(np.array([_NO_RIDGE[name]]), wanted) is None:
            notes.append(f"{lacking}, since its ridge axis is {axis}.")
            return None
        wanted = _NO_RIDGE[axis]
    values = grid.get(axis, np.array([], dtype=str))
    index = nearest(values, wanted)
    if index is None:
        names = len(values) and not is_numeric(values)
        advice = f"; {suggestion(wanted, values.tolist())}" if names else ""
        notes.append(lacking + advice + ("" if advice.endswith("?") else "."))
        return None
    value = values.tolist()[index]
    if find(values, wanted) is None:
        notes.append(f"{lacking}, so this shows {axis} = {spell(value)}.")
    return value


def ad_hoc(
    ds: xr.Dataset, x: str | None, y: str | None, select: Mapping[str, Any], variable: str | None
) -> FigureSpec:
    """The one figure that options of `sweep plot` ask for; by default learning curves."""
    curves = curves_of(ds)
    variable, x = variable or next(iter(curves)), x or "n"
    chosen = [f"{axis}_{value}" for axis, value in select.items()]
    keys: dict[str, Any] = {
        "name": _file_name(variable, x, y or "", *chosen),
        "variable": variable,
        "select": select,
        "x": x,
    }
    if y:
        return PhaseSpec(y=y, **keys)
    if x == "n" or (variable in ds and variable not in curves):
        return CurvesSpec(**keys)
    return ExponentsSpec(**keys)


def _file_name(*parts: object) -> str:
    name = re.sub(r"[^\w.-]", "", "-".join(str(part) for part in parts if part))
    return name.lstrip(".-")[:100] or "figure"


def draw(
    ds: xr.Dataset,
    spec: FigureSpec,
    options: FitOptions,
    path: Path,
    suffix: str,
    fits: xr.Dataset | None = None,
) -> dict[str, int]:
    """Save a figure to the path in the format `suffix`, and count its curves by verdict."""
    figure, shown = figure_of(ds, spec, options, fits)
    figure.set_dpi(150 if suffix == "png" else 300)
    with matplotlib.rc_context(_STYLE):
        # Laid out here, since `savefig` would draw everything once more to do it.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(path, format=suffix, dpi=figure.dpi, metadata=_METADATA[suffix])
    counts: Counter[str] = Counter()
    for parts in shown:
        counts.update(parts.verdict.values[parts.theory.notnull().values].tolist())
    return in_order(counts)


def figure_of(
    ds: xr.Dataset, spec: FigureSpec, options: FitOptions, fits: xr.Dataset | None = None
) -> tuple[Figure, list[xr.Dataset]]:
    """The figure, and the fits that it shows. fits: of the whole result, if they are at hand."""
    panels = spec.each_panel()
    if isinstance(spec, PhaseSpec):
        request = _request(spec, panels[0], options)
        if fits is not None:
            ds, request = with_noise_level(fits, options.noise), replace(request, options={})
        phases = prepare_phases(ds, request)
        return draw_phases(phases, spec.columns, None, file_sheet()), [phases.curves]
    columns = min(len(panels), 2)  # more would be too small to read on a page
    figure, axes = canvas(None, math.ceil(len(panels) / columns), columns, sheet=file_sheet())
    shown = []
    for panel, ax in zip(panels, axes.flat):
        shown += _draw_panel(ds, spec, _request(spec, panel, options), ax)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    return figure, shown


def _request(spec: FigureSpec, panel: Panel, options: FitOptions) -> Request:
    axes = {key: getattr(spec, key) for key in spec.axis_keys}
    keywords = {key: getattr(options, key) for key in FitOptions.model_fields}
    if isinstance(spec, CurvesSpec) and spec.x != "n":
        del keywords["window"], keywords["claims"]  # both are about n
    variables = ("risk",) if isinstance(spec, RidgeSpec) else panel.variables
    return Request(variables, axes, spec.hue, panel.select, keywords)


def _draw_panel(ds: xr.Dataset, spec: FigureSpec, request: Request, ax: Axes) -> list[xr.Dataset]:
    if isinstance(spec, CurvesSpec):
        curves = prepare_curves(ds, request)
        draw_curves(curves, ax)
        return curves.fits
    if isinstance(spec, ExponentsSpec):
        exponents = prepare_exponents(ds, request, spec.minus)
        draw_exponents(exponents, ax)
        return [exponents.fits]
    if isinstance(spec, ForecastSpec):
        draw_forecast(prepare_forecast(ds, request), ax)
        return []
    draw_ridges(*prepare_ridges(ds, request), ax)
    return []
