"""The points of all learning curves at once: the statistic over seeds, and the seeds' band."""

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, curves_of, flat, joined, status_of, tiles
from sweep.analysis.noise import with_risk
from sweep.analysis.options import FitOptions
from sweep.analysis.statistic import summarise
from sweep.cells import Array
from sweep.plot.summary import log_half_width, seed_band


def points_of(ds: xr.Dataset, options: FitOptions) -> xr.Dataset:
    """For each curve, such as `bias`, `bias_centre` and the other parts of `_at_one_size`.

    They run over every n, also outside the window of the fit. The dataset may be lazy.
    """
    dims = curve_dims(ds)
    parts = (_of_tile(tile, options) for tile in tiles(ds, dims, options.noise_count))
    return joined(parts, {dim: ds.sizes[dim] for dim in dims})


def _of_tile(tile: xr.Dataset, options: FitOptions) -> xr.Dataset:
    by_size = []
    for index in range(tile.sizes["n"]):
        cells = _begun(tile.isel(n=index))
        cells = cells if options.noise is None else with_risk(cells, options.noise)
        variables = {}
        for name in curves_of(cells):
            sizes = {str(dim): size for dim, size in cells[name].sizes.items() if dim != "seed"}
            status = flat(status_of(cells, name), sizes, "seed")
            parts = _at_one_size(flat(cells[name], sizes, "seed"), status, options.statistic)
            for part, values in parts.items():
                variables[f"{name}_{part}"] = list(sizes), values.reshape(tuple(sizes.values()))
        by_size.append(xr.Dataset(variables))
    return xr.concat(by_size, "n", data_vars="all")


def _begun(cells: xr.Dataset) -> xr.Dataset:
    """Loaded up to the last seed that is not pending, since large n has few of a store's seeds."""
    statuses = {f"{name}_status": status_of(cells, name).compute() for name in curves_of(cells)}
    last = max(np.nonzero(status.values)[-1].max(initial=0) for status in statuses.values())
    return cells.assign(statuses).isel(seed=slice(last + 1))


def _at_one_size(values: Array, status: Array, statistic: str) -> dict[str, Array]:
    """From cells (C, S) to arrays (C,), as in a figure's `Curve`, but with values as logarithms."""
    point = summarise(values, status, statistic)
    with np.errstate(divide="ignore", invalid="ignore"):
        bottom, top = np.log(seed_band(values, point))
    return {
        "centre": point.log,
        "bottom": bottom,
        "top": top,
        "uncertainty": log_half_width(point),
        "partial": point.hard,
        "count": point.ok.sum(axis=1),
    }
