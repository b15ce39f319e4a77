"""The master inequalities of one sample against its exact risk."""

from typing import Any

from matplotlib.figure import Figure

from sweep.cells import Risk
from sweep.plot.canvas import canvas
from sweep.theory.bounds import Bounds


def master_bounds(bounds: Bounds, exact: Risk, *, ax: Any = None) -> Figure:
    """Both bounds against the split k, with the exact values as dashed lines and the best k marked."""
    figure, ((axes,),) = canvas(ax)
    for name, colour in ("bias", "C0"), ("variance", "C1"):
        bound = getattr(bounds, name)
        axes.plot(
            bounds.k, bound, "o-", color=colour, markevery=[bound.argmin()], label=f"{name} bound"
        )
        axes.axhline(getattr(exact, name), color=colour, linestyle="--", label=f"exact {name}")
    axes.set(xscale="log", yscale="log", xlabel="$k$")
    axes.legend(fontsize="x-small")
    return figure
