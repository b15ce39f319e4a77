"""The master inequalities of one sample against its exact risk."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.cells import Risk
from sweep.plot.canvas import canvas, legend_below
from sweep.plot.ticks import Placement, log_y
from sweep.theory.bounds import Bounds


def master_bounds(bounds: Bounds, exact: Risk, *, ax: Axes | None = None) -> Figure:
    """Draw both bounds against the split k, with the best k marked, above the exact values.

    Parameters
    ----------
    bounds
        From `sweep.bounds`.
    exact
        From `sweep.risk`, for the same arrays.
    ax
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> import sweep
    >>> arrays = sweep.design("gaussian", 10, 40, 0), np.arange(1.0, 41) ** -2, np.ones(40), 0.01
    >>> figure = sweep.plot.master_bounds(sweep.bounds(*arrays), sweep.risk(*arrays))
    >>> figure.axes[0].get_xlabel()
    '$k$'
    """
    figure, ((axes,),) = canvas(ax)
    order = bounds.k.argsort()
    place = Placement.of("k", bounds.k[order], log=True)
    entries = {}
    for name, colour in ("bias", "C0"), ("variance", "C1"):
        bound = getattr(bounds, name)[order]
        (entries[f"{name} bound"],) = axes.plot(*place.points(bound), ".-", color=colour, ms=3)
        entries[f"exact {name}"] = axes.axhline(getattr(exact, name), color=colour, linestyle="--")
        axes.plot(place.centres[bound.argmin()], bound.min(), "o", color=colour)
    place.mark(axes, "x")
    log_y(axes)
    axes.set_ylabel("bias, variance per unit noise")
    legend_below(axes, entries)
    return figure
