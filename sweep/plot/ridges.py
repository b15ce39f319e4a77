"""The risk along the ridge axis."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.analysis.dataset import options_of
from sweep.analysis.noise import with_risk
from sweep.analysis.optimum import best_ridge
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.plot.canvas import canvas, legend_below
from sweep.plot.labels import estimate_text, range_phrase, title
from sweep.plot.prepare import Request, resolved, slice_of
from sweep.plot.slices import each, thinned
from sweep.plot.styles import hues, mark_unfitted, note_entry
from sweep.plot.ticks import Placement, log_y


def ridge_curves(
    ds: xr.Dataset,
    noise: float | Sequence[float] | None = None,
    *,
    hue: str | None = "n",
    ax: Axes | None = None,
    window: Sequence[float] | None = None,
    **chosen: object,
) -> Figure:
    """Draw the mean risk against λ, with the best ridges marked.

    Parameters
    ----------
    ds
        A result, or a slice of one that still has its ridge axis.
    noise
        The label variance σ², or a list of them; by default that of the run.
    hue
        The axis that gets a line for each value. Along n, the legend gives the least risk's rate.
    ax
        Where to draw; by default on a new figure.
    window
        The least and the greatest n for that rate; by default that of the run.
    **chosen
        A value for each other axis, by default its middle one, or a list for `hue` or the ridge.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import sweep
    >>> ridges = [1e-3, 1e-2, 1e-1, 1]
    >>> ds = sweep.run(features="gaussian", n=16, a=1, ridge=ridges, r=1, seeds=4, workers=1)
    >>> figure = sweep.plot.ridge_curves(ds, noise=0.1)
    >>> figure.axes[0].get_ylabel()
    'excess risk (mean)'
    """
    request = Request(["risk"], {}, hue, chosen, {"noise": noise, "window": window})
    return draw_ridges(*prepare_ridges(ds, request), ax)


def prepare_ridges(ds: xr.Dataset, request: Request) -> tuple[xr.Dataset, xr.Dataset]:
    """The mean `risk` at each `penalty` λ, over the dimension `ridges` and the hue; the best."""
    request = resolved(ds, request)
    axis = from_dataset.ridge_axis(ds)
    if axis is None or axis not in ds.dims:
        raise InputError("ridge_curves needs a result of `sweep.run` that still has its ridge axis")
    part = slice_of(ds, request, [axis, "seed"], thin=False)
    noise = part.options["noise"]
    window = options_of(part.cells, window=part.options.get("window")).window
    best = best_ridge(part.cells, noise, window=window)
    low, high = window or (0, np.inf)
    if "n" in best.dims:
        best["in_window"] = (low <= best.n) & (best.n <= high)

    cells = thinned(with_risk(part.cells, noise), request.hue, request.chosen)
    risk = cells.risk.variable.set_dims({"seed": 1, **cells.risk.sizes})
    seeds = risk.count("seed")
    # As for the best ridge, a mean that lacks a seed which others have is not comparable.
    mean = risk.sum("seed") / seeds.where((seeds > 0) & (seeds == seeds.max(axis)))
    penalty = from_dataset.ridge_of(cells).variable.set_dims(mean.sizes)
    lines = cells.drop_vars(list(cells.data_vars)).assign(risk=mean, penalty=penalty)
    return lines.drop_vars([*part.idle, axis], errors="ignore").rename_dims({axis: "ridges"}), best


def draw_ridges(lines: xr.Dataset, best: xr.Dataset, ax: Axes | None) -> Figure:
    figure, ((axes,),) = canvas(ax)
    hue = next((str(dim) for dim in lines.risk.dims if dim != "ridges"), None)
    found = best.risk.notnull().values.ravel()
    best_penalty, best_risk = best.ridge.values.ravel()[found], best.risk.values.ravel()[found]
    place = Placement.of("ridge", np.unique(np.append(lines.penalty, best_penalty)), log=True)

    entries: dict[str, Line2D] = {}
    for (text, colour), line in zip(hues(lines, hue), each(lines, hue)):
        at = np.searchsorted(place.values, line.penalty.values)
        (entries[text],) = axes.plot(*place.points(line.risk.values, at), ".-", color=colour, ms=3)
    at = np.searchsorted(place.values, best_penalty)
    style = "ko-" if "n" in best.dims else "ko"
    (entries["best ridge"],) = axes.plot(*place.points(best_risk, at), style, ms=4, linewidth=0.8)
    entries |= _remarks(axes, place, best)

    place.mark(axes, "x")
    log_y(axes)
    axes.set_ylabel("excess risk (mean)")
    axes.set_title(title(lines), fontsize="medium")
    legend_below(axes, entries)
    return figure


def _remarks(ax: Axes, place: Placement, best: xr.Dataset) -> dict[str, Line2D]:
    """The exponent along n of the least risk, beside the paper's. The ridge's has no interval."""
    if best.on_edge.any():
        return {"some best ridges may lie further out": note_entry()}
    if "risk_exponent" not in best or best.risk_exponent.isnull().any():
        return {}
    slope = best.risk_exponent.item()
    text = f"its risk: slope {estimate_text(slope, best.risk_high.item() - slope)}"
    if "risk_theory" in best:
        text += f" (paper {estimate_text(best.risk_theory.item())})"
    entries = {text: note_entry()}
    outside = best.sel(n=~best.in_window & best.risk.notnull())
    at = np.searchsorted(place.values, outside.ridge.values)
    if marked := mark_unfitted(ax, place.centres[at], outside.risk.values):
        fitted = range_phrase("n", best.n[best.in_window].values.tolist())
        entries |= marked | {f"fitted on {fitted}": note_entry()}
    return entries
