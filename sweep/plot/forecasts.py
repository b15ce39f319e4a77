"""A table's measured learning curve, beside its forecast."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sweep.analysis.tuning import least, mean_loo_error, tuned_axes
from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.plot.canvas import canvas, legend_below
from sweep.plot.labels import phrase, title
from sweep.plot.prepare import Request, resolved
from sweep.plot.slices import each, require, select, thinned
from sweep.plot.styles import hues, note_entry
from sweep.plot.ticks import Placement, log_y

_DRAWN = ["test_error", "constant_error", "forecast", "forecast_p10", "forecast_p90"]
_NEEDED = [*_DRAWN, "loo_error", "forecast_status"]


def forecast(
    ds: xr.Dataset, *, hue: str | None = "features", ax: Axes | None = None, **chosen: object
) -> Figure:
    """Draw a table's mean test error against n, with its forecast and that of predicting the mean.

    Parameters
    ----------
    ds
        A result of the `data` model, or a slice of one that still has n.
    hue
        The axis that gets a line for each value.
    ax
        Where to draw; by default on a new figure.
    **chosen
        A value for each other axis, or a list for `hue`. By default each line has the ridge and
        the bandwidth with the least `loo_error` at the largest n that was measured.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, sweep
    >>> x = np.random.default_rng(0).random((100, 2))
    >>> keys = dict(features="laplace", n=[20, 80, 320], ridge=1e-3, seeds=2, workers=1)
    >>> figure = sweep.plot.forecast(sweep.run(data=x, target=x.prod(axis=1), **keys))
    >>> figure.axes[0].get_ylabel()
    'mean squared error'
    """
    return draw_forecast(prepare_forecast(ds, Request(["test_error"], {}, hue, chosen)), ax)


@dataclass(frozen=True)
class _Line:
    """A line's label and colour, and its cells over n and the seeds."""

    text: str
    colour: str
    cells: xr.Dataset


@dataclass(frozen=True)
class Forecasts:
    """All that the panel shows. `pilot` is the number of rows that the forecasts are made from."""

    lines: list[_Line]
    pilot: int | None
    title: str


def prepare_forecast(ds: xr.Dataset, request: Request) -> Forecasts:
    request = resolved(ds, request)
    if not {*_NEEDED} <= ds.keys() or "n" not in ds.dims:
        raise InputError(
            "forecast needs a result of the data model that still has n and all its variables; "
            "draw one of version 0.1.0 with learning_curves"
        )
    hue, cells = request.hue, ds[_NEEDED]
    if hue is not None:
        require("hue", hue, [name for name in cells.coords if name not in ("n", "seed")])
    tuned = [axis for axis in tuned_axes(cells) if axis != hue and axis not in request.chosen]
    tuned = [axis for axis in tuned if cells.sizes[axis] > 1]
    cells = select(cells, request.chosen, ["n", "seed", *tuned, *filter(None, [hue])])
    cells = thinned(cells, hue, request.chosen).compute()
    cells = cells if "seed" in cells.dims else cells.expand_dims("seed")
    lines = []
    for (text, colour), own in zip(hues(cells, hue), each(cells, hue)):
        best = _at_best(own, tuned)
        words = [text, *(phrase(axis, best[axis].item()) for axis in tuned)]
        lines.append(_Line(", ".join(filter(None, words)) or "measured", colour, best))
    return Forecasts(lines, from_dataset.pilot_rows(ds), title(cells))


def _at_best(cells: xr.Dataset, axes: list[str]) -> xr.Dataset:
    """At the values of these axes with the least leave-one-out error at the largest measured n."""
    if not axes:
        return cells
    errors = mean_loo_error(cells).dropna("n", how="all")
    if not errors.size:
        return select(cells, {}, ["n", "seed"])
    return cells.isel(least(errors.isel(n=-1), axes))


def draw_forecast(forecasts: Forecasts, ax: Axes | None) -> Figure:
    figure, ((axes,),) = canvas(ax)
    first = forecasts.lines[0].cells
    n = first.n.values
    entries: dict[str, Artist] = {}
    for line in forecasts.lines:
        measured = _mean(line.cells.test_error)
        (entries[line.text],) = axes.plot(n, measured, "o-", color=line.colour, ms=3.5, lw=1.2)
        _draw_band(axes, line.cells, line.colour)
    if any(line.cells.forecast.notnull().any() for line in forecasts.lines):
        entries["forecast"] = Line2D([], [], color="0.3", linestyle="--", linewidth=1.0)
        entries["80% interval of one pilot"] = Patch(color="0.3", alpha=0.15, linewidth=0)
    # Past the table, the mean has long settled.
    constant = _mean(first.constant_error)
    if (known := np.isfinite(constant)).any():
        constant = np.interp(n, n[known], constant[known])
        (entries["predicting the mean"],) = axes.plot(n, constant, "k-.", linewidth=0.8)
    if forecasts.pilot:
        mark = axes.axvline(forecasts.pilot, color="0.5", linestyle=":", linewidth=1.0)
        entries[f"pilot, {forecasts.pilot:,} rows"] = mark
    entries[_remark(forecasts)] = note_entry()

    Placement.of("n", n, log=True).mark(axes, "x")
    log_y(axes)
    axes.set_ylabel("mean squared error")
    axes.set_title(forecasts.title, fontsize="medium")
    legend_below(axes, entries)
    return figure


def _draw_band(ax: Axes, cells: xr.Dataset, colour: str) -> None:
    n = cells.n.values
    low, centre, high = (_mean(cells[f"forecast{end}"]) for end in ("_p10", "", "_p90"))
    alone = np.isfinite(centre).sum() == 1
    ax.plot(n, centre, color=colour, linestyle="--", linewidth=1.0, marker="_" if alone else "")
    if alone:
        ax.vlines(n, low, high, colour, alpha=0.15, linewidth=6)
    else:
        ax.fill_between(n, low, high, color=colour, alpha=0.15, linewidth=0)


def _mean(cells: xr.DataArray) -> Array:
    return cells.mean("seed").values


def _remark(forecasts: Forecasts) -> str:
    statuses = [line.cells.forecast_status for line in forecasts.lines]
    failed = sum(int((each == Status.BACKTEST_FAILED).any("n").sum()) for each in statuses)
    pilots = sum(each.sizes["seed"] for each in statuses)
    return f"backtest failed in {failed} of {pilots} pilots" if failed else ""
