"""Learning curves."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.analysis.dataset import curves_of, is_ok, options_of, status_of
from sweep.analysis.fit import Claims
from sweep.analysis.noise import with_risk
from sweep.cells import Status
from sweep.model import from_dataset
from sweep.plot.canvas import canvas, legend_below
from sweep.plot.labels import plain, range_phrase, title, words, wrapped
from sweep.plot.prepare import Request, Slice, parts_of, resolved, slice_of
from sweep.plot.slices import each, is_numeric
from sweep.plot.styles import EQUIVALENT, guide_entries, hues, mark_unfitted, note_entry
from sweep.plot.summary import Curve, curve_of, is_exponential, with_fit
from sweep.plot.ticks import Placement, log_y

_MARKERS = "os^d"  # one for each variable
_MOST_MARKERS = 40  # along one line
_LABEL_WIDTH = 32  # characters, which fit beside one panel
_ENTRY_WIDTH = 50  # characters of a legend, which fit under it
_PARTIAL = "without its unresolved seeds"


def learning_curves(
    ds: xr.Dataset,
    variable: str | Sequence[str] = "bias",
    *,
    hue: str | None = "features",
    x: str = "n",
    ax: Axes | None = None,
    window: Sequence[float] | None = None,
    noise: float | Sequence[float] | None = None,
    statistic: str | None = None,
    claims: Claims | None = None,
    **chosen: object,
) -> Figure:
    """Draw a variable along an axis, with the seeds' 10 to 90% band, the claim and the equivalent.

    The legend gives the slope of each curve that is straight within its error.

    Parameters
    ----------
    ds
        A result, or a slice of one.
    variable
        What to draw, or several variables to overlay. "risk" needs a noise.
    hue
        The axis that gets a line for each value.
    x
        The axis that the curves run along, and on which they are fitted.
    ax
        Where to draw; by default on a new figure.
    window, noise, statistic, claims
        As in `sweep.fit`; by default those of the run.
    **chosen
        A value for each other axis, by default its middle one, or a list for `hue` or `x`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import sweep
    >>> ds = sweep.run(features="gaussian", n=[8, 16, 32], a=1, b=[1, 2], r=1, seeds=4, workers=1)
    >>> figure = sweep.plot.learning_curves(ds, "variance", hue="b")
    >>> figure.axes[0].get_ylabel()
    'variance per unit noise (mean)'
    """
    names = [variable] if isinstance(variable, str) else list(variable)
    options = {"window": window, "noise": noise, "statistic": statistic, "claims": claims}
    return draw_curves(prepare_curves(ds, Request(names, {"x": x}, hue, chosen, options)), ax)


@dataclass(frozen=True)
class Line:
    """A curve with its label, colour and marker."""

    curve: Curve
    text: str
    colour: str
    marker: str


@dataclass(frozen=True)
class Curves:
    """All that one panel shows. `fits` has the parts of each fitted variable's fits."""

    place: Placement
    lines: list[Line]
    fits: list[xr.Dataset]
    title: str
    y_label: str
    missing: str


def prepare_curves(ds: xr.Dataset, request: Request) -> Curves:
    request = resolved(ds, request)
    names, x = request.variables, request.axes["x"]
    part = slice_of(ds, request, ["seed"])
    cells = part.cells
    if "risk" in names and part.options.get("noise") is not None:
        cells = with_risk(cells, part.options["noise"])
    statistic = options_of(cells, statistic=part.options.get("statistic")).statistic
    fits = _fits(part, [name for name in names if name in curves_of(cells)], x)

    lines = []
    for index, (name, marker) in enumerate(zip(names, cycle(_MARKERS))):
        hue = request.hue if request.hue in cells[name].dims else None
        suffix = _long_name(cells, name) if len(names) > 1 else ""
        line_cells = each(cells, hue)
        line_fits = each(fits[name], hue) if name in fits else [None] * len(line_cells)
        for (text, colour), own, fit in zip(hues(cells, hue), line_cells, line_fits):
            curve = curve_of(own, name, x, statistic)
            curve = curve if fit is None else with_fit(curve, own, name, x, fit)
            text = wrapped([text, suffix, curve.slope], _ENTRY_WIDTH)
            lines.append(Line(curve, text, colour if hue else f"C{index}", marker))

    values = cells[x].values
    linear = is_exponential(cells, names[0], x) or (is_numeric(values) and values[0] < 0)
    return Curves(
        place=Placement.of(x, values, log=not linear),
        lines=lines,
        fits=list(fits.values()),
        title=title(cells.drop_vars(part.idle, errors="ignore")),
        y_label=_y_label(cells, names, statistic),
        missing=_missing_text(cells, names),
    )


def _fits(part: Slice, names: Sequence[str], x: str) -> dict[str, xr.Dataset]:
    """The fits of the curves, if x is an axis of the sweep that has a logarithm."""
    if not names or x == "noise":
        return {}
    values = part.cells[x].values
    if not is_numeric(values) or not ((values > 0) & (values < np.inf)).any():
        return {}
    fits = part.fits(over=x)
    return {name: parts_of(fits, name) for name in names}


def _long_name(cells: xr.Dataset, name: str) -> str:
    return plain(cells[name].attrs.get("long_name", "")) or words(name)


def _y_label(cells: xr.Dataset, names: Sequence[str], statistic: str) -> str:
    label = ", ".join(_long_name(cells, name) for name in names)
    if cells.sizes.get("seed", 1) > 1:
        label += f" ({statistic})"
    return textwrap.fill(label, _LABEL_WIDTH)


def _missing_text(cells: xr.Dataset, names: Sequence[str]) -> str:
    """A sample that no run asked for is not missing."""
    asked = from_dataset.asked(cells).variable
    missing = total = 0
    for name in names:
        status = status_of(cells, name).variable
        asked_here = asked.any([dim for dim in asked.dims if dim not in status.dims])
        wanted = (status != Status.PENDING) | asked_here
        total += int(wanted.sum())
        missing += int((wanted & ~is_ok(cells, name).variable).sum())
    return f"{missing:,} of {total:,} cells missing" if missing else ""


def draw_curves(curves: Curves, ax: Axes | None) -> Figure:
    figure, ((axes,),) = canvas(ax)
    entries = {line.text: _draw_measured(axes, curves.place, line) for line in curves.lines}
    curves.place.mark(axes, "x")
    log_y(axes)
    guides = [
        guide.line(*curves.place.points(y), line.colour)
        for line in curves.lines
        for guide, y in line.curve.guides.items()
    ]
    for guide_line in guides:
        # Only `add_line` stretches the axes, which a loose bound must not do.
        add = axes.add_line if guide_line.get_label() == EQUIVALENT.text else axes.add_artist
        add(guide_line)
    axes.autoscale_view()
    entries |= guide_entries(guides)
    if any((line.curve.partial & (line.curve.centre > 0)).any() for line in curves.lines):
        entries[_PARTIAL] = Line2D([], [], color="0.3", marker="o", fillstyle="none", linestyle="")
    entries |= _draw_window(axes, curves)
    entries[curves.missing] = note_entry()
    axes.set_ylabel(curves.y_label)
    axes.set_title(curves.title, fontsize="medium")
    legend_below(axes, entries)
    return figure


def _draw_window(ax: Axes, curves: Curves) -> dict[str, Line2D]:
    """If the slopes cover only some of the points, say which, and mark the others."""
    place = curves.place
    entries: dict[str, Line2D] = {}
    for curve in (line.curve for line in curves.lines if line.curve.window):
        outside = ~np.isin(place.values, curve.window)
        if marked := mark_unfitted(ax, place.centres[outside], curve.centre[outside]):
            entries |= marked | {
                f"fitted on {range_phrase(place.name, curve.window)}": note_entry()
            }
    return entries


def _draw_measured(ax: Axes, place: Placement, line: Line) -> Line2D:
    curve, colour = line.curve, line.colour
    x, low = place.points(curve.low)
    ax.fill_between(x, low, place.points(curve.high)[1], color=colour, alpha=0.15, linewidth=0)
    if not place.regular.all():
        apart = ~place.regular
        ax.vlines(
            place.centres[apart], curve.low[apart], curve.high[apart], colour, alpha=0.15, lw=6
        )
    marker = line.marker if len(curve.centre) < _MOST_MARKERS else ""
    (drawn,) = ax.plot(
        *place.points(curve.centre), color=colour, marker=marker, markersize=3.5, linewidth=1.2
    )
    if curve.partial.any():
        partial = place.centres[curve.partial], curve.centre[curve.partial]
        ax.plot(*partial, "o", color=colour, markerfacecolor="white", markersize=5)
    return drawn
