"""An exponent along one axis, with its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.analysis.difference import exponent_difference
from sweep.analysis.fit import Claims
from sweep.errors import InputError
from sweep.plot.canvas import canvas, legend_below
from sweep.plot.labels import exponent_label, phrase, title
from sweep.plot.prepare import (
    Request,
    curve_slice,
    exponents_of,
    fits_slice,
    is_fits,
    parts_of,
    resolved,
)
from sweep.plot.slices import axis_name, each, index_of, require, thinned
from sweep.plot.styles import EQUIVALENT, claim_guide, guide_entries, hues
from sweep.plot.ticks import Placement


def exponents(
    data: xr.Dataset,
    x: str,
    variable: str = "bias",
    *,
    hue: str | None = "features",
    minus: str | float | None = None,
    ax: Axes | None = None,
    window: Sequence[float] | None = None,
    noise: float | Sequence[float] | None = None,
    statistic: str | None = None,
    claims: Claims | None = None,
    **chosen: object,
) -> Figure:
    """Draw fitted exponents with 95% intervals along an axis, beside the claim and the equivalent.

    Parameters
    ----------
    data
        A result, or its fits along any axis.
    x
        The axis across.
    variable
        The curve whose exponent is drawn. "risk" needs a noise.
    hue
        The axis that gets a line for each value.
    minus
        A value of `hue` whose exponent is subtracted from the others'. The intervals are those of
        the difference, paired by seed. Fits have no seeds to pair, so theirs can be far wider.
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
    >>> keys = dict(features="gaussian", n=[8, 16, 32], a=1, seeds=4, workers=1)
    >>> ds = sweep.run(b=[1, 2], r=[1, 2], **keys)
    >>> figure = sweep.plot.exponents(ds, "r", hue="b", minus=2)
    >>> print(figure.axes[0].get_ylabel())
    exponent of the mean bias
    minus that for $b$ = 2
    """
    options = {"window": window, "noise": noise, "statistic": statistic, "claims": claims}
    request = Request([variable], {"x": x}, hue, chosen, options)
    return draw_exponents(prepare_exponents(data, request, minus), ax)


@dataclass(frozen=True)
class Exponents:
    """The parts of fits over x and the hue. For differences, these stand in `exponent`."""

    fits: xr.Dataset
    x: str
    hue: str | None
    y_label: str
    differences: bool = False


def prepare_exponents(data: xr.Dataset, request: Request, minus: str | float | None) -> Exponents:
    asked_hue, request = request.hue, resolved(data, request)
    variable, x = request.variables[0], request.axes["x"]
    if minus is None:
        fits = exponents_of(data, request)
        hue = request.hue if request.hue in fits.exponent.dims else None
        return Exponents(fits, x, hue, exponent_label(fits, variable))
    if asked_hue is None:
        raise InputError("minus: needs a hue, the axis on which that value lies")
    return _differences(data, request, axis_name(data, asked_hue), minus)


def _differences(data: xr.Dataset, request: Request, axis: str, minus: str | float) -> Exponents:
    variable = request.variables[0]
    part = None if is_fits(data) else curve_slice(data, request, thin=False)
    fits = parts_of(part.fits() if part else fits_slice(data, request, thin=False), variable)
    require("hue", axis, fits.exponent.dims)
    base = index_of("minus", fits[axis], minus)
    if fits.sizes[axis] == 1:
        raise InputError(f"minus: {axis} has no other value than {minus} to subtract it from")
    label = f"{exponent_label(fits, variable)}\nminus that for "
    label += phrase(axis, fits[axis].values[base])

    if part:
        options = {key: part.options.get(key) for key in ("window", "noise", "statistic")}
        paired = exponent_difference(part.cells, variable, axis, base, **options)
        difference, width = paired.difference.variable, (paired.high - paired.difference).variable
    else:
        slope, own_width = fits.exponent.variable, (fits.high - fits.exponent).variable
        difference = slope - slope.isel({axis: base})
        width = (own_width**2 + own_width.isel({axis: base}) ** 2) ** 0.5
        label += " (unpaired)"
    fits = fits.assign(exponent=difference, low=difference - width, high=difference + width)
    others = thinned(fits.drop_isel({axis: base}), request.hue, request.chosen)
    hue = request.hue if request.hue in others.exponent.dims else None
    return Exponents(others, request.axes["x"], hue, label, differences=True)


def draw_exponents(shown: Exponents, ax: Axes | None) -> Figure:
    figure, ((axes,),) = canvas(ax)
    fits = shown.fits
    place = Placement.of(shown.x, fits[shown.x].values)
    entries, guides = {}, []
    for (text, colour), line in zip(hues(fits, shown.hue), each(fits, shown.hue)):
        x, slope = place.points(line.exponent.values)
        width = place.points((line.high - line.exponent).values)[1]
        entries[text or "measured, with its 95% interval"] = axes.errorbar(
            x, slope, width, fmt="o-", color=colour, markersize=3.5, linewidth=1.1, capsize=2
        )
        if not shown.differences:
            guides += _guides(line, place, colour)
    for guide in guides:
        axes.add_line(guide)
    if shown.differences:
        axes.axhline(0, color="0.5", linewidth=0.8)
    place.mark(axes, "x")
    axes.autoscale_view()
    axes.set_ylabel(shown.y_label)
    axes.set_title(title(fits), fontsize="medium")
    legend_below(axes, entries | guide_entries(guides))
    return figure


def _guides(line: xr.Dataset, place: Placement, colour: str) -> list[Line2D]:
    """A line for each claim, where it applies, and for the equivalent."""
    guides = [claim_guide(*claim) for claim in zip(line.claim.values, line.label.values)]
    heights = {
        guide: np.where([other == guide for other in guides], line.theory.values, np.nan)
        for guide in dict.fromkeys(guides)
    }
    heights[EQUIVALENT] = line.predicted.values
    return [
        guide.line(*place.points(y), colour) for guide, y in heights.items() if np.isfinite(y).any()
    ]
