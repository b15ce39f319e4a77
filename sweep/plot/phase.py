"""Phase diagrams: an exponent over two axes, beside the claim."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sweep.analysis.fit import Claims
from sweep.cells import Array
from sweep.model import from_dataset
from sweep.model.axes import listed
from sweep.plot.boundaries import draw_boundaries
from sweep.plot.canvas import AxesLike, Sheet, canvas, figure_legend, legend_below
from sweep.plot.columns import COLUMNS, Column
from sweep.plot.labels import exponent_label, plain, title
from sweep.plot.local import draw_crossover, local_parts
from sweep.plot.prepare import Request, fits_of, parts_of, resolved
from sweep.plot.slices import each, require
from sweep.plot.styles import KIND_SYMBOLS, claim_markers, hues, note_entry
from sweep.plot.ticks import Placement

# The name in the legend and the marker of each verdict but `matches`.
_MARKS = {
    "within_bound": ("within the bound", "v"),
    "pre_asymptotic": ("pre-asymptotic", "o"),
    "truncated": ("truncated", "s"),
    "undetermined": ("undetermined", "d"),
    "contradicts": ("contradicts", "X"),
}
# At the ends of a colour bar, by whether some value is below it and whether some is above.
_ARROWS = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
_LONGEST_LABEL = 12  # characters of a claim's label that fit into a heading
_LEAST_DIFFERENCE = 0.25  # at the end of the colour scale, so that mere noise stays pale


def phase_diagram(
    data: xr.Dataset,
    x: str,
    y: str,
    variable: str = "bias",
    *,
    hue: str | None = "features",
    columns: Sequence[str] | None = None,
    ax: AxesLike | None = None,
    window: Sequence[float] | None = None,
    noise: float | Sequence[float] | None = None,
    statistic: str | None = None,
    tolerance: float | None = None,
    claims: Claims | None = None,
    **chosen: object,
) -> Figure:
    """Draw heatmaps of an exponent over two axes, with the phase boundaries and the verdicts.

    Parameters
    ----------
    data
        A result, or its fits along any axis.
    x, y
        The axes across and up. If one is n, the heatmaps show local slopes, between neighbouring
        sizes, and for the risk the n at which the noise takes over.
    variable
        The curve whose exponent is drawn. "risk" needs a noise.
    hue
        The axis that gets a row of heatmaps for each value.
    columns
        Any of "measured"; "theory", the claim; "prior", the bound that it improves on;
        "difference", measured minus the claim; "equivalent"; and "residual", measured minus the
        equivalent. By default the most useful that have values, and that `ax` has room for.
    ax
        Where to draw: one Axes, or an array with one for each panel. By default a new figure.
    window, noise, statistic, tolerance, claims
        As in `sweep.fit`; by default those of the run.
    **chosen
        A value for each other axis, by default its middle one, or a list for `x`, `y` or `hue`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import sweep
    >>> keys = dict(features="gaussian", n=[8, 16, 32], b=1, seeds=4, workers=1)
    >>> ds = sweep.run(a=[1, 2], r=[1, 2], **keys)
    >>> figure = sweep.plot.phase_diagram(ds, "a", "r", columns=["measured", "difference"])
    >>> figure.axes[1].get_title()
    'Measured − Table 1'
    """
    options = {
        "window": window,
        "noise": noise,
        "statistic": statistic,
        "tolerance": tolerance,
        "claims": claims,
    }
    request = Request([variable], {"x": x, "y": y}, hue, chosen, options)
    return draw_phases(prepare_phases(data, request), columns, ax)


@dataclass(frozen=True)
class Phases:
    """The parts of one variable's fits, over the hue, y and x.

    If x or y is n, `fits` has local slopes. `curves` always has the fits of the whole curves.
    """

    fits: xr.Dataset
    curves: xr.Dataset
    variable: str
    hue: str | None
    across: Placement
    up: Placement

    @property
    def is_local(self) -> bool:
        return "n" in self.fits.exponent.dims and "n" not in self.curves.exponent.dims


@dataclass(frozen=True)
class _Scale:
    """How values become colours, and the ticks of an uneven colour bar."""

    norm: Normalize
    cmap: str
    ticks: tuple[float, ...] | None = None


def prepare_phases(data: xr.Dataset, request: Request) -> Phases:
    request = resolved(data, request)
    x, y = request.axes["x"], request.axes["y"]
    variable, whole = request.variables[0], request.axes
    is_local = "n" in (x, y) and "n" not in data.get(f"{variable}_exponent", xr.DataArray()).dims
    if is_local:
        whole = {role: axis for role, axis in whole.items() if axis != "n"}
    found = fits_of(data, replace(request, axes=whole))
    fits = curves = parts_of(found, variable)
    if is_local:
        kinds = from_dataset.curve_kinds(data)
        fits = local_parts(curves, against_n=kinds.get(variable, False))
        if variable == "risk" and "crossover" in found:
            fits["crossover"] = found.crossover
    fits = fits.transpose(..., y, x)
    hue = request.hue if request.hue in fits.exponent.dims else None
    across, up = (Placement.of(axis, fits[axis].values) for axis in (x, y))
    return Phases(fits, curves, variable, hue, across, up)


def draw_phases(
    phases: Phases, names: Sequence[str] | None, ax: AxesLike | None, sheet: Sheet | None = None
) -> Figure:
    fits = phases.fits
    rows = each(fits, phases.hue)
    room = None if ax is None else np.array(ax, dtype=object).size // len(rows)
    columns = _columns(phases, names, room)
    inches = (3.7, 3.0) if len(columns) == 1 else (1.85, 1.6)
    margins = (0.9, 1.0) if len(columns) == 1 else (0.9, 1.6)
    figure, axes = canvas(ax, len(rows), len(columns), inches, margins, sheet)
    scales = _scales(fits, columns)

    entries: dict[str, Line2D] = {}
    for row, panels in zip(rows, axes):
        for column, panel in zip(columns, panels):
            _heatmap(panel, phases, _values(row, column), scales[column])
        entries |= draw_boundaries(list(panels), row, phases.across, phases.up)
        if "crossover" in row:
            entries |= draw_crossover(list(panels), row.crossover, phases.across, phases.up)
    entries |= _claims(axes, phases, columns) | _verdicts(axes, phases, columns)
    if any(np.isnan(_values(fits, column)).any() for column in columns):
        entries["hatched: no value"] = note_entry()

    _label_panels(axes, phases, columns, own_figure=ax is None)
    if axes.size == 1:
        legend_below(axes[0, 0], entries)
    else:
        figure_legend(figure, entries)
        if ax is None:
            figure.suptitle(title(phases.curves, panels=(len(columns) + 1) // 2), fontsize="medium")
    _colour_bars(figure, axes, phases, columns, scales)
    return figure


def _columns(phases: Phases, names: Sequence[str] | None, room: int | None) -> list[Column]:
    if names is None:
        beside = ["equivalent"] if phases.is_local else ["theory", "difference"]
        useful = [name for name in (*beside, "residual") if _has(phases.fits, COLUMNS[name])]
        names = ["measured", *useful][: None if room is None else max(room, 1)]
    for name in listed(names):
        require("columns", name, COLUMNS)
    return [COLUMNS[name] for name in listed(names)]


def _has(fits: xr.Dataset, column: Column) -> bool:
    return bool(fits[column.minus or column.part].notnull().any())


def _values(fits: xr.Dataset, column: Column) -> Array:
    values = fits[column.part].values
    return values - fits[column.minus].values if column.minus else values


def _scales(fits: xr.Dataset, columns: list[Column]) -> dict[Column, _Scale]:
    """One scale for all exponents, and one for all differences.

    A loose upper bound runs off the second, since it would leave every other difference white.
    """
    loose = (fits.claim.values == "O") & (fits.exponent.values < fits.theory.values)
    exponents = np.array([_values(fits, column) for column in columns if not column.minus])
    close = np.append(fits.exponent.values, fits.theory.values[~loose])
    gaps = np.array([_values(fits, column)[~loose] for column in columns if column.minus])
    widest = np.fmax.reduce(np.abs(gaps).ravel(), initial=_LEAST_DIFFERENCE)
    sequential = _exponent_scale(exponents[np.isfinite(exponents)], close[np.isfinite(close)])
    diverging = _Scale(CenteredNorm(halfrange=widest), "RdBu_r")
    return {column: diverging if column.minus else sequential for column in columns}


def _exponent_scale(shown: Array, close: Array) -> _Scale:
    """It clips nothing. Bounds far above the `close` exponents get only half of the colours."""
    if not len(shown):
        return _Scale(Normalize(-1, 0), "viridis")
    low, high = shown.min(), max(shown.max(), shown.min() + 0.01)
    knee = close.max(initial=low)
    if not low + 0.1 < knee < (low + high) / 2:
        return _Scale(Normalize(low, high), "viridis")
    halves = (MaxNLocator(3).tick_values(*ends)[1:-1] for ends in ((low, knee), (knee, high)))
    return _Scale(TwoSlopeNorm(knee, low, high), "viridis", tuple(np.concatenate([*halves])))


def _heatmap(panel: Axes, phases: Phases, values: Array, scale: _Scale) -> None:
    if np.isnan(values).any():  # the background shows through
        panel.patch.set(facecolor="0.93", hatch="////", edgecolor="0.7")
    edges = phases.across.edges, phases.up.edges
    panel.pcolormesh(*edges, values, norm=scale.norm, cmap=scale.cmap, rasterized=True)


def _verdicts(axes: Array, phases: Phases, columns: list[Column]) -> dict[str, Line2D]:
    """Mark them on the difference from the claim, or else on the measurement."""
    hosts = [COLUMNS[name] for name in ("difference", "measured") if COLUMNS[name] in columns]
    if not hosts or phases.is_local or phases.fits.theory.isnull().all():
        return {}
    marked = _mark_cells(axes[:, columns.index(hosts[0])], phases, "verdict", _MARKS)
    return {"unmarked: matches": note_entry()} | marked


def _claims(axes: Array, phases: Phases, columns: list[Column]) -> dict[str, Line2D]:
    """Say whose the claims are, unless the headings do. Of several, mark the cells of each."""
    labels = _claim_labels(phases.fits)
    if not labels or _claim_heading(phases.fits) != "claim" or labels == ["claim"]:
        return {}
    if not _shows_claims(phases, columns):
        return {}
    if len(labels) == 1:
        return {f"claim: {plain(labels[0])}": note_entry()}
    if COLUMNS["theory"] not in columns:
        return {f"claims: {'; '.join(map(plain, labels))}": note_entry()}
    marks = {
        label: (f"claim: {plain(label)}", marker) for label, marker in claim_markers(labels).items()
    }
    marked = _mark_cells(axes[:, columns.index(COLUMNS["theory"])], phases, "label", marks)
    return {f"unmarked claim: {plain(labels[0])}": note_entry()} | marked


def _shows_claims(phases: Phases, columns: list[Column]) -> bool:
    """Whether a column has their values, or the verdicts on them."""
    has_verdicts = COLUMNS["measured"] in columns and not phases.is_local
    return has_verdicts or any("theory" in (column.part, column.minus) for column in columns)


def _mark_cells(
    panels: Array, phases: Phases, part: str, marks: dict[str, tuple[str, str]]
) -> dict[str, Line2D]:
    """marks: for some values of that part of the fits, an entry of the legend and a marker."""
    entries = {}
    for row, panel in zip(each(phases.fits, phases.hue), panels):
        for value, (text, marker) in marks.items():
            up, across = np.nonzero(row[part].values == value)
            if len(up):
                (entries[text],) = panel.plot(
                    phases.across.centres[across],
                    phases.up.centres[up],
                    marker,
                    color="0.15",
                    markerfacecolor="white",
                    markeredgewidth=0.5,
                    markersize=min(6.0, 55 / max(row[part].shape)),
                )
    return entries


def _label_panels(axes: Array, phases: Phases, columns: list[Column], own_figure: bool) -> None:
    for (i, j), panel in np.ndenumerate(axes):
        phases.across.mark(panel, "x", labelled=i == len(axes) - 1)
        phases.up.mark(panel, "y", labelled=j == 0)
    if phases.hue:
        for panel, (text, _) in zip(axes[:, 0], hues(phases.fits, phases.hue)):
            panel.set_ylabel(f"{text}\n{panel.get_ylabel()}")
    headings = [_heading(column, phases.fits) for column in columns]
    if axes.size == 1 and columns[0] == COLUMNS["measured"]:
        headings = [title(phases.curves)]
    elif axes.size == 1 or not own_figure:
        headings[0] = f"{title(phases.curves)}\n{headings[0]}"
    for panel, heading in zip(axes[0], headings):
        panel.set_title(heading, fontsize="medium", y=1.0)  # a given y saves a slow search


def _heading(column: Column, fits: xr.Dataset) -> str:
    claim = _claim_heading(fits)
    kinds = [symbol for kind, symbol in KIND_SYMBOLS.items() if (fits.claim.values == kind).any()]
    if column == COLUMNS["theory"] and kinds:
        claim = f"{'Claim' if claim == 'claim' else claim} ({' or '.join(kinds)})"
    return column.heading.format(claim=claim)


def _claim_labels(fits: xr.Dataset) -> list[str]:
    """The one that covers most cells comes first."""
    return [label for label, _ in Counter(fits.label.values.flat).most_common() if label]


def _claim_heading(fits: xr.Dataset) -> str:
    labels = _claim_labels(fits)
    return plain(labels[0]) if len(labels) == 1 and len(labels[0]) <= _LONGEST_LABEL else "claim"


def _colour_bars(
    figure: Figure,
    axes: Array,
    phases: Phases,
    columns: list[Column],
    scales: dict[Column, _Scale],
) -> None:
    """Under the columns that share it, a bar's label cannot be read as a neighbour's."""
    below = len(columns) > 1
    for scale, run in groupby(enumerate(columns), key=lambda item: scales[item[1]]):
        places, sharing = zip(*run)
        values = np.array([_values(phases.fits, column) for column in sharing])
        clipped = bool((values < scale.norm.vmin).any()), bool((values > scale.norm.vmax).any())
        label = exponent_label(phases.fits, phases.variable)
        label = f"local {label}" if phases.is_local else label
        most_ticks = 3 if below and len(places) == 1 else 6
        figure.colorbar(
            ScalarMappable(scale.norm, scale.cmap),
            ax=axes[:, list(places)].ravel().tolist(),
            location="bottom" if below else "right",
            label="difference of exponents" if sharing[0].minus else label,
            ticks=scale.ticks or MaxNLocator(most_ticks, steps=[1, 2, 5, 10]),
            shrink=0.92 if below else 1.0,  # keeps neighbours apart
            extend=_ARROWS[clipped],
            aspect=18 * (len(places) if below else len(axes)),
            pad=0.15 if below and not figure.get_layout_engine() else 0.02,
        )
