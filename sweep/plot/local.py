"""Local slopes: an exponent between each two neighbouring sizes, for a phase diagram over n."""

import numpy as np
import xarray as xr
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sweep.errors import InputError
from sweep.plot.ticks import Placement

_CROSSOVER = "noise overtakes the bias"
_OUTLINE = [patheffects.withStroke(linewidth=3, foreground="white")]


def local_parts(parts: xr.Dataset, against_n: bool) -> xr.Dataset:
    """The parts of some fits, with the slopes between neighbouring n in place of the exponents.

    Each stands at the geometric mean of its sizes. A claim is about the limit, so it has no verdict
    at any of them. against_n: whether slopes are against n itself, and not log n.
    """
    n = parts.n.values.astype(float)
    if len(n) < 2:
        raise InputError("n: a phase diagram over n needs at least two sizes")
    with np.errstate(all="ignore"):
        equivalent = parts.equivalent.variable.transpose(..., "n")
        steps = np.diff(np.log(equivalent.values)) / np.diff(n if against_n else np.log(n))
    local = parts.drop_dims("n").assign_coords(n=np.sqrt(n[1:] * n[:-1]))
    local["exponent"] = parts.local.variable.isel(n=slice(-1))
    local["predicted"] = equivalent.dims, np.where(np.isfinite(steps), steps, np.nan)
    spread = ("theory", "prior", "claim", "label")
    return local.assign({name: local[name].broadcast_like(local.exponent) for name in spread})


def draw_crossover(
    panels: list[Axes], crossover: xr.DataArray, across: Placement, up: Placement
) -> dict[str, Line2D]:
    """Draw the n at which σ² · variance overtakes the bias, and return its entry of the legend."""
    if crossover.isnull().all():
        return {}
    points = (
        (crossover.values, up.centres) if across.name == "n" else (across.centres, crossover.values)
    )
    for panel in panels:
        line = Line2D(*points, color="crimson", linewidth=1.3, path_effects=_OUTLINE)
        panel.add_artist(line)
    return {_CROSSOVER: Line2D([], [], color="crimson", linewidth=1.3)}
