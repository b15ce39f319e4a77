"""The phase boundaries of a decay law: s = 1, s = 2 and the critical ridge."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from contourpy import contour_generator
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from sweep.cells import Array
from sweep.model import from_dataset
from sweep.plot.ticks import Placement

_MESH = 40  # points along each side; between them a boundary is taken for straight
_OUTLINE = [patheffects.withStroke(linewidth=2.2, foreground="white")]


@dataclass(frozen=True)
class _Boundary:
    """The line on which `level`, over the mesh, is zero."""

    text: str
    linestyle: str
    level: Array


def draw_boundaries(
    panels: list[Axes], fits: xr.Dataset, across: Placement, up: Placement
) -> dict[str, Line2D]:
    """Draw those that cross these panels of one slice, and return their entries of the legend."""
    x, y = np.meshgrid(_mesh(across), _mesh(up))
    mesh = {across.name: _values(across, x), up.name: _values(up, y)}
    entries = {}
    for boundary in _boundaries(fits, mesh):
        level = np.broadcast_to(boundary.level, x.shape)
        if not ((level < 0).any() and (level > 0).any()):
            continue
        contours = contour_generator(x, y, level, line_type="Separate")
        segments = [np.asarray(segment) for segment in contours.lines(0)]
        for panel in panels:
            lines = LineCollection(
                segments,
                colors="black",
                linewidths=0.9,
                linestyles=boundary.linestyle,
                path_effects=_OUTLINE,
                label=boundary.text,
            )
            panel.add_collection(lines, autolim=False)
        entries[boundary.text] = Line2D([], [], color="black", lw=0.9, ls=boundary.linestyle)
    return entries


def _mesh(place: Placement) -> Array:
    spaced = np.geomspace if place.log else np.linspace
    return spaced(place.edges[0], place.edges[-1], _MESH)


def _values(place: Placement, mesh: Array) -> Array:
    """The cells of b = inf and of names have no position that a boundary could cross."""
    cell = np.searchsorted(place.edges[1:-1], mesh)
    return np.where(place.regular[cell], mesh, np.nan)


def _boundaries(fits: xr.Dataset, mesh: dict[str, Array]) -> list[_Boundary]:
    decay = from_dataset.decay_of(fits)
    if decay is None:
        return []

    def at(name: str) -> Array:
        fixed = name in fits.coords and fits[name].ndim == 0
        return mesh.get(name, fits[name].values if fixed else np.array(np.nan))

    a = np.where(at("a") > 0, at("a"), np.nan)
    s = np.where(np.isnan(at("s")), decay.source(a, at("r")), at("s"))
    excess = at("b") - decay.critical(a)
    if from_dataset.ridge_axis(fits) == "b_ratio":
        excess = at("b_ratio") - 1
    return [
        _Boundary("$s = 1$", "dotted", s - 1),
        _Boundary("$s = 2$", "dashed", s - 2),
        _Boundary("$b = a$" if decay.exponential else "$b = 1 + a$", "solid", excess),
    ]
