"""Phase diagrams: an exponent over two axes, beside the paper's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import patheffects
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure

from sweep.model.from_dataset import decay_of, settings
from sweep.plot.canvas import canvas, plain, require, title
from sweep.plot.slices import fitted_slice
from sweep.plot.ticks import Placement

COLUMNS = {
    "measured": "Measured",
    "theory": "Table 1",
    "prior": "Prior bound",
    "difference": "Measured − Table 1",
}
_MARKS = {
    "within_bound": "v",
    "pre_asymptotic": ".",
    "truncated": "s",
    "undetermined": "d",
    "contradicts": "X",
}
_OUTLINE = [patheffects.withStroke(linewidth=2.2, foreground="white")]


def phase_diagram(
    data: xr.Dataset,
    x: str,
    y: str,
    variable: str = "bias",
    *,
    columns: Sequence[str] | None = None,
    ax: Any = None,
    window: Any = None,
    noise: float | None = None,
    **chosen: Any,
) -> Figure:
    """Heatmaps of an exponent over x and y, a row for each kind of features, with the phase boundaries.

    data: a result, or its fits. chosen: values of the other axes, which default to their middle ones.
    columns: any of "measured", "theory", "prior" and "difference", which also marks the verdicts.
    ax: one Axes, which gets the measured exponent, or an array with one for each panel.
    """
    fits = fitted_slice(data, variable, (x, y, "features"), chosen, window=window, noise=noise)
    dims = fits.exponent.dims
    require("x", x, dims)
    require("y", y, [dim for dim in dims if dim != x])
    if columns is None:
        compared = fits.theory.notnull().any() and (ax is None or np.size(ax) > 1)
        columns = ["measured", "theory", "difference"] if compared else ["measured"]
    for column in columns:
        require("columns", column, list(COLUMNS))
    fits = fits.assign(measured=fits.exponent, difference=fits.exponent - fits.theory)
    rows = (
        [fits.isel(features=i) for i in range(fits.features.size)]
        if "features" in {*dims} - {x, y}
        else [fits]
    )
    figure, axes = canvas(
        ax, len(rows), len(columns), (3.1 if len(columns) > 1 else 4.4, 2.5 if rows[1:] else 3.1)
    )
    across, up = Placement.of(x, fits[x].values), Placement.of(y, fits[y].values)
    scales, meshes = _scales(fits), {}
    marks: dict[str, Any] = {}
    for (i, j), panel in np.ndenumerate(axes):
        row, is_gap = rows[i].transpose(y, x, ...), columns[j] == "difference"
        # The hatching shows through where cells are missing.
        panel.patch.set(
            facecolor="0.93", hatch="////" * bool(row[columns[j]].isnull().any()), edgecolor="0.7"
        )
        colours = {
            "cmap": "RdBu_r" if is_gap else "viridis",
            "norm": scales[is_gap],
            "rasterized": True,
        }
        meshes[is_gap] = panel.pcolormesh(across.edges, up.edges, row[columns[j]].values, **colours)
        _boundaries(panel, row, across, up, labelled=j == 0)
        if is_gap:
            marks |= _verdicts(panel, row.verdict.values, across, up)
        across.mark(panel.xaxis, labelled=i == len(rows) - 1)
        up.mark(panel.yaxis, labelled=j == 0)
        if rows[1:] and j == 0:
            panel.set_ylabel(f"{plain(row.features.item())}\n{panel.get_ylabel()}")
        if i == 0:
            panel.set_title(
                COLUMNS[columns[j]] if axes.size > 1 else title(row), fontsize="medium", y=1.0
            )
    for is_gap, mesh in meshes.items():
        sharing = [(column == "difference") == is_gap for column in columns]
        shown = np.array(
            [fits[column].values for column, shares in zip(columns, sharing) if shares]
        )
        beyond = int((shown < mesh.norm.vmin).any()) + 2 * (shown > mesh.norm.vmax).any()
        style: dict[str, Any] = {
            "extend": ("neither", "min", "max", "both")[beyond],
            "aspect": 20 * len(rows),
        }
        text = "difference" if is_gap else f"{plain(variable)} exponent"
        figure.colorbar(mesh, ax=axes[:, sharing].ravel().tolist(), label=text, pad=0.02, **style)
    if ax is None and axes.size > 1:
        figure.suptitle(title(fits if rows[1:] else rows[0]))
    if ax is None and marks:
        heading = "Verdict (unmarked cells match)"
        figure.legend(
            marks.values(), marks, loc="outside lower center", ncols=5, frameon=False, title=heading
        )
    return figure


def _scales(fits: xr.Dataset) -> tuple[Normalize, Normalize]:
    """One scale for all exponents and one for differences. A loose upper bound runs off them rather than set them."""
    close = (fits.verdict != "within_bound").values
    exponents = np.append(fits.measured.values, fits.theory.values[close])
    exponents = exponents[np.isfinite(exponents)]
    low, high = (exponents.min(), exponents.max()) if len(exponents) else (-1, 0)
    gap = np.fmax.reduce(np.abs(fits.difference.values[close]), initial=0.25)
    return Normalize(low, max(high, low + 0.01)), CenteredNorm(halfrange=gap)


def _verdicts(ax: Any, verdicts: Any, across: Placement, up: Placement) -> dict[str, Any]:
    marks = {}
    for verdict, marker in _MARKS.items():
        if len(cells := np.argwhere(verdicts == verdict)):
            size = min(6.0, 60 / max(verdicts.shape))
            style = {
                "color": "0.15",
                "markerfacecolor": "white",
                "markeredgewidth": 0.5,
                "markersize": size,
            }
            marks[verdict] = ax.plot(
                across.centres[cells[:, 1]], up.centres[cells[:, 0]], marker, **style
            )[0]
    return marks


def _boundaries(
    ax: Any, fits: xr.Dataset, across: Placement, up: Placement, labelled: bool
) -> None:
    """Draw s = 1, s = 2 and the critical ridge, wherever they cross the diagram."""
    if not (decay := decay_of(fits)):
        return
    x, y = np.meshgrid(
        *(np.linspace(place.edges[0], place.edges[-1], 60) for place in (across, up))
    )
    axis = settings(fits)["ridge axis"]
    at = {name: fits[name].values if name in fits.coords else np.nan for name in ("a", "r", axis)}
    for place, mesh in (
        (across, x),
        (up, y),
    ):  # the cell of b = inf has no position that a boundary could cross
        at[place.name] = np.where(
            mesh <= place.edges[1:][place.regular].max(initial=-np.inf),
            mesh,
            np.nan if place.name == axis else mesh,
        )
    a = np.where(at["a"] > 0, at["a"], np.nan)
    s, critical = decay.source(a, at["r"]), "$b = a$" if decay.exponential else "$b = 1 + a$"
    excess = at[axis] - {"b": decay.critical(a), "b_ratio": 1, "ridge": np.nan}[axis]
    for text, level, style in (
        ("$s = 1$", s - 1, "dashed"),
        ("$s = 2$", s - 2, "dashed"),
        (critical, excess, "solid"),
    ):
        level = np.broadcast_to(level, x.shape)
        if (level < 0).any() and (level > 0).any():
            line = ax.contour(x, y, level, [0], colors="black", linewidths=0.9, linestyles=style)
            line.set_path_effects(_OUTLINE)
            if labelled and len(points := line.get_paths()[0].vertices):
                middle = points[
                    np.argsort(points[:, 0] + 1e-3 * points[:, 1])[
                        len(points) * (2 if style == "solid" else 1) // 3
                    ]
                ]
                ax.text(
                    *middle,
                    text,
                    fontsize="small",
                    ha="center",
                    va="center",
                    bbox={"fc": "white", "ec": "none", "pad": 1},
                )
