"""From a workflow's `[[figures]]`, or none, to files."""

from collections import Counter
from typing import Any

import matplotlib
import numpy as np
import xarray as xr

from sweep import plot
from sweep.analysis.dataset import curves_of
from sweep.analysis.verdicts import VERDICTS
from sweep.model.axes import listed, number
from sweep.model.base import RIDGE_AXES
from sweep.pipeline.report.page import Drawn
from sweep.pipeline.store.folder import Folder, replacing
from sweep.pipeline.workflow.figures import FigureSpec, Report
from sweep.plot.canvas import canvas
from sweep.plot.slices import fitted_slice

# Editable text, and the same bytes each time.
_STYLE: Any = {"pdf.fonttype": 42, "svg.hashsalt": "sweep"}
_METADATA: dict[str, Any] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def default_figures(ds: xr.Dataset, report: Report) -> list[FigureSpec]:
    """Each curve, its exponent over the axes that vary, and each quantity that runs along an axis other than n."""
    specs: list[dict[str, Any]] = []
    for name in [*curves_of(ds), *["risk"] * (report.noise is not None)]:
        varied = [
            str(dim)
            for dim in ds["bias" if name == "risk" else name].dims[2:-1]
            if ds.sizes[dim] > 1
        ]
        hue = varied[0] if varied and ds.sizes["features"] == 1 else "features"
        if varied and ds.sizes["n"] >= 3:
            axes = {"kind": "phase", "y": varied[-1]} if varied[1:] else {"kind": "exponents"}
            specs.append(
                {"name": f"{name}-{axes['kind']}", "variable": name, "x": varied[0], **axes}
            )
        specs.append({"name": f"{name}-curves", "kind": "curves", "variable": name, "hue": hue})
    for key, array in ds.data_vars.items():
        if array.dtype.kind == "f" and "n" not in array.dims and array.ndim == 3:
            specs.append({"name": key, "kind": "curves", "variable": key, "x": array.dims[1]})
    return [FigureSpec(**spec) for spec in specs]


def snapped(spec: FigureSpec, ds: xr.Dataset) -> FigureSpec:
    """The figure on the nearest values that the grid has, so that overriding an axis never breaks it."""

    def axis(name: Any) -> Any:
        return (
            next((other for other in RIDGE_AXES if other in ds.dims), name)
            if name in RIDGE_AXES
            else name
        )

    def nearest(values: Any, wanted: Any) -> list[Any]:
        if values.dtype.kind not in "iuf":
            return [value for value in values.tolist() if value.lower() == str(wanted).lower()]
        try:
            return [
                values[np.abs(np.minimum(values, 1e9) - min(number(wanted), 1e9)).argmin()].item()
            ]
        except ValueError:
            return []

    def snap(chosen: dict[str, Any]) -> dict[str, Any]:
        found = {
            name: {x for one in listed(wanted) for x in nearest(ds[name].values, one)}
            for name, wanted in chosen.items()
            if name in ds.dims
        }
        return {name: sorted(values) for name, values in found.items() if values} | {
            key: chosen[key] for key in chosen.keys() & {"variable"}
        }

    hue = axis(spec.hue)
    minus = (
        next(iter(nearest(ds[hue].values, spec.minus)), None)
        if spec.minus and ds.sizes[hue] > 1
        else None
    )
    changes = {
        "x": axis(spec.x),
        "y": axis(spec.y),
        "hue": hue,
        "minus": minus,
        "select": snap(spec.select),
    }
    return spec.model_copy(update=changes | {"panels": [snap(panel) for panel in spec.panels]})


def draw(folder: Folder, ds: xr.Dataset, spec: FigureSpec, report: Report, suffix: str) -> Drawn:
    options: dict[str, Any] = {"window": report.window, "noise": report.noise}
    views, verdicts = spec.views(), Counter[str]()
    columns = len(views) if len(views) <= 3 else 2 if len(views) == 4 else 3
    axes: Any
    figure, axes = (
        (None, [None]) if spec.kind == "phase" else canvas(None, -(-len(views) // columns), columns)
    )
    for (names, chosen), ax in zip(views, np.ravel(axes)):
        x, y = spec.x or "n", spec.y or ""
        free = {"phase": (x, y, "features"), "exponents": (x, spec.hue), "curves": (spec.hue,)}.get(
            spec.kind
        )
        if free and (names[0] == "risk" or names[0] in curves_of(ds)):
            fits = fitted_slice(ds, names[0], free, chosen, **options)
            verdicts.update(fits.verdict.values[fits.theory.notnull().values].tolist())
        if spec.kind == "phase":
            figure = plot.phase_diagram(fits, x, y, names[0], columns=spec.columns)
        elif spec.kind == "exponents":
            plot.exponents(fits, x, names[0], hue=spec.hue, minus=spec.minus, ax=ax)
        elif spec.kind == "curves":
            plot.learning_curves(ds, names, hue=spec.hue, x=x, ax=ax, **options, **chosen)
        else:
            plot.ridge_curves(ds, report.noise, ax=ax, **chosen)
    for ax in np.ravel(axes)[len(views) :]:
        ax.remove()
    assert figure
    file = f"{spec.name}.{suffix}"
    with replacing(folder.path / "figures" / file) as path, matplotlib.rc_context(_STYLE):
        figure.savefig(
            path, format=suffix, dpi=150 if suffix == "png" else 300, metadata=_METADATA[suffix]
        )
    return Drawn(
        spec.name,
        file,
        spec.caption,
        {verdict: verdicts[verdict] for verdict in VERDICTS if verdicts[verdict]},
    )
