"""An exponent along one axis, with its intervals."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.plot.canvas import canvas, legend, lines, plain, require, title
from sweep.plot.slices import fitted_slice, select
from sweep.plot.ticks import Placement


def exponents(
    data: xr.Dataset,
    x: str,
    variable: str = "bias",
    *,
    hue: str | None = "features",
    minus: str | None = None,
    ax: Any = None,
    window: Any = None,
    noise: float | None = None,
    **chosen: Any,
) -> Figure:
    """Fitted exponents with 95% intervals against x, beside the theory's.

    data: a result, or its fits. minus: a value of the hue axis whose exponent is subtracted from the others'.
    """
    hue = None if hue == x else hue
    fits = fitted_slice(data, variable, (x, hue or x), chosen, window=window, noise=noise)
    require("x", x, fits.exponent.dims)
    table = xr.Dataset(
        {"slope": fits.exponent, "width": fits.high - fits.exponent, "theory": fits.theory}
    )
    if minus is not None:
        base = select(table, {hue or "features": minus}, (x,)).reset_coords(drop=True)
        others = table.drop_sel({hue: minus}, errors="ignore")
        # Kinds of features are drawn independently, so their errors add in squares.
        width = (others.width**2 + base.width**2) ** 0.5
        table = others.assign(
            slope=others.slope - base.slope, width=width, theory=others.theory * np.nan
        )
    figure, ((axes,),) = canvas(ax)
    place, entries = Placement.of(x, fits[x].values), {}
    joined = "-" if place.regular.any() else ""
    for part, text, colour in lines(table, hue):
        style = {"color": colour, "markersize": 3.5, "linewidth": 1.1, "capsize": 2}
        entries[text or "measured"] = axes.errorbar(
            place.centres, part.slope, part.width, fmt=f"o{joined}", **style
        )
        guide: dict[str, Any] = (
            {"linestyle": "--", "linewidth": 1.0}
            if joined
            else {"linestyle": "", "marker": "_", "markersize": 18}
        )
        axes.plot(place.centres, part.theory, color=colour, **guide)
    if table.theory.notnull().any():
        entries["theory"] = Line2D([], [], color="0.3", **guide)
    if minus is not None:
        axes.axhline(0, color="0.5", linewidth=0.8)
    place.mark(axes.xaxis)
    if not joined:
        axes.tick_params(axis="x", labelrotation=30)
    axes.set_ylabel(f"{plain(variable)} exponent" + (f" minus {plain(minus)}" if minus else ""))
    axes.set_title(title(fits), fontsize="medium")
    legend(axes, entries)
    return figure
