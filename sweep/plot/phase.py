"""Phase diagrams: an exponent over two axes, beside the paper's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import patheffects
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure

from sweep.analysis.dataset import curves_of
from sweep.analysis.fit import fit
from sweep.model.claims import decay_of, settings
from sweep.plot.canvas import canvas, plain, require, select, title
from sweep.plot.ticks import Placement

COLUMNS = {"measured": "Measured", "theory": "Table 1", "prior": "Prior bound", "difference": "Measured − Table 1"}
_MARKS = {"within_bound": "v", "pre_asymptotic": ".", "truncated": "s", "undetermined": "_", "contradicts": "x"}
_OUTLINE = [patheffects.withStroke(linewidth=2.2, foreground="white")]


def fitted_slice(
    data: xr.Dataset, variable: str, free: Sequence[str], chosen: dict[str, Any], **options: Any
) -> xr.Dataset:
    """The fits of one slice, from fits or from a result, which is fitted only where it is needed."""
    if fitted := any(str(name).endswith("_exponent") for name in data):
        require("variable", variable, [str(name)[:-9] for name in data if str(name).endswith("_exponent")])
    else:
        require("variable", variable, [*curves_of(data), *(["risk"] if options.get("noise") is not None else [])])
    dims = [dim for dim in data.dims if dim not in ("n", "seed", "mode")]
    data = select(data, chosen, free, dims)
    return data if fitted else fit(data, **options)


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
    measured = fits[f"{variable}_exponent"]
    for key, name in ("x", x), ("y", y):
        require(key, name, [dim for dim in measured.dims if key == "x" or dim != x])
    theory = fits[f"{variable}_theory"]
    if columns is None:
        columns = (
            ["measured", "theory", "difference"]
            if theory.notnull().any() and np.size(ax) > (ax is not None)
            else ["measured"]
        )
    for column in columns:
        require("columns", column, list(COLUMNS))
    rows = (
        [{"features": i} for i in range(measured.sizes["features"])]
        if "features" in {*measured.dims} - {x, y}
        else [{}]
    )
    figure, axes = canvas(ax, len(rows), len(columns), (3.3 if len(columns) > 1 else 4.4, 2.9))

    maps = {"measured": measured, "theory": theory, "prior": fits[f"{variable}_prior"], "difference": measured - theory}
    exponents = np.concatenate([maps[column].values.ravel() for column in columns if column != "difference"] or [[]])
    exponents, gaps = exponents[np.isfinite(exponents)], np.abs(maps["difference"].values)
    scale = Normalize(*((exponents.min(), exponents.max()) if len(exponents) else (-1, 0)))
    gap_scale = CenteredNorm(halfrange=max(0.1, np.fmax.reduce(gaps, axis=None, initial=0)))
    across, up = Placement.of(x, fits[x].values), Placement.of(y, fits[y].values)
    meshes, marks = {}, {}
    for (i, j), panel in np.ndenumerate(axes):
        is_gap = columns[j] == "difference"
        values = maps[columns[j]].isel(rows[i]).transpose(y, x)
        panel.patch.set(facecolor="0.93", hatch="////", edgecolor="0.7", linewidth=0)  # shows where cells are missing
        colours = {"cmap": "RdBu_r", "norm": gap_scale} if is_gap else {"cmap": "viridis", "norm": scale}
        meshes[is_gap] = panel.pcolormesh(across.edges, up.edges, values.values, rasterized=True, **colours)
        _boundaries(panel, fits.isel(rows[i]), across, up, labelled=j == 0)
        if is_gap:
            marks |= _verdicts(panel, fits[f"{variable}_verdict"].isel(rows[i]).transpose(y, x).values, across, up)
        across.mark(panel.xaxis)
        up.mark(panel.yaxis)
        if axes.size > 1:
            panel.set_title(
                f"{COLUMNS[columns[j]]}: {plain(values.features.item())}" if rows[i] else COLUMNS[columns[j]],
                fontsize="medium",
            )
    for is_gap, mesh in meshes.items():
        beside = axes[:, [(column == "difference") == is_gap for column in columns]]
        text = "difference" if is_gap else f"{plain(variable)} exponent"
        figure.colorbar(mesh, ax=beside.ravel().tolist(), label=text, aspect=20 * len(rows), pad=0.02)
    heading = title(measured.squeeze("features") if len(rows) == 1 and rows[0] else measured)
    if axes.size == 1:
        axes[0, 0].set_title(heading, fontsize="medium")
    elif ax is None:
        figure.suptitle(heading)
    if marks and ax is None:
        heading = "Verdict (unmarked cells match)"
        figure.legend(marks.values(), marks, loc="outside lower center", ncols=5, frameon=False, title=heading)
    return figure


def _verdicts(ax: Any, verdicts: Any, across: Placement, up: Placement) -> dict[str, Any]:
    marks = {}
    for verdict, marker in _MARKS.items():
        if len(cells := np.argwhere(verdicts == verdict)):
            size = min(6.0, 70 / max(verdicts.shape))
            style = {"color": "0.15", "markerfacecolor": "none", "markeredgewidth": 0.7, "markersize": size}
            marks[verdict] = ax.plot(across.centres[cells[:, 1]], up.centres[cells[:, 0]], marker, **style)[0]
    return marks


def _boundaries(ax: Any, fits: xr.Dataset, across: Placement, up: Placement, labelled: bool) -> None:
    """Draw s = 1, s = 2 and the critical ridge, wherever they cross the diagram."""
    if not (decay := decay_of(fits)):
        return
    x, y = np.meshgrid(*(np.linspace(*place.edges[[0, -1]], 60) for place in (across, up)))
    axis = settings(fits)["ridge axis"]
    at = {name: fits[name].values if name in fits.coords else np.nan for name in ("a", "r", axis)}
    for place, mesh in (across, x), (up, y):  # the cell of b = inf has no position that a boundary could cross
        at[place.name] = np.where(
            mesh <= place.edges[1:][place.regular].max(initial=-np.inf), mesh, np.nan if place.name == axis else mesh
        )
    a = np.where(at["a"] > 0, at["a"], np.nan)
    s, critical = decay.source(a, at["r"]), "$b = a$" if decay.exponential else "$b = 1 + a$"
    excess = at[axis] - {"b": decay.critical(a), "b_ratio": 1, "ridge": np.nan}[axis]
    for text, level, style in ("$s = 1$", s - 1, "dashed"), ("$s = 2$", s - 2, "dashed"), (critical, excess, "solid"):
        level = np.broadcast_to(level, x.shape)
        if (level < 0).any() and (level > 0).any():
            line = ax.contour(x, y, level, [0], colors="black", linewidths=0.9, linestyles=style)
            line.set_path_effects(_OUTLINE)
            if labelled and len(points := line.get_paths()[0].vertices):
                middle = points[len(points) // 2]
                ax.text(
                    *middle,
                    text,
                    fontsize="small",
                    ha="center",
                    va="center",
                    bbox={"fc": "white", "ec": "none", "pad": 1},
                )
