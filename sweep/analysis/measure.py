"""From a tile of cells to the slopes of its curves.

Cells are read one size at a time, and only up to the last seed that has been computed there. So a
store in which small n has a thousand seeds and large n has eight costs only what it holds.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of, flat, status_of
from sweep.analysis.noise import noise_levels, with_risk
from sweep.analysis.options import FitOptions
from sweep.analysis.slopes import Slopes, fit_slopes
from sweep.analysis.statistic import CurvePoint, summarise
from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.model.claims import Theory


@dataclass(frozen=True)
class Measured:
    """One variable of a tile, with its C curves in one row.

    Attributes
    ----------
    sizes
        The axes that were merged into C.
    missing
        (C,) The cells that were asked for and are not `ok`.
    slopes
        The fits.
    """

    sizes: dict[str, int]
    missing: Array
    slopes: Slopes

    def on_axes(self, values: Array, *inner: str) -> xr.Variable:
        """An array (C, ...) with its axes again."""
        shape = *self.sizes.values(), *values.shape[1:]
        return xr.Variable((*self.sizes, *inner), values.reshape(shape))


def measure(
    tile: xr.Dataset,
    options: FitOptions,
    over: str = "n",
    theories: dict[str, Theory] | None = None,
    only: xr.DataArray | None = None,
) -> dict[str, Measured]:
    """Fit each curve that runs along `over`, and the risk if there is noise.

    `theories` say which curves are not random. `only` marks the samples to use; by default all.
    """
    asked = from_dataset.asked(tile)
    asked_sizes = {dim: size for dim, size in asked.sizes.items() if dim != over}
    asked_sizes["seed"] = tile.sizes["seed"]
    points: dict[str, list[CurvePoint]] = {}
    missing: dict[str, Array] = {}
    for index in range(tile.sizes[over]):
        at = {over: index}
        cells = _load(tile, at, only)
        cells = cells if options.noise is None else with_risk(cells, options.noise)
        asked_here = asked.variable.isel(at, missing_dims="ignore").set_dims(asked_sizes)
        for name in _along(over, tile, cells):
            sizes = _curve_sizes(cells[name])
            status = flat(status_of(cells, name), sizes, "seed")
            point = summarise(flat(cells[name], sizes, "seed"), status, options.statistic)
            points.setdefault(name, []).append(point)
            missing[name] = missing.get(name, 0) + _missing(point, status, asked_here, sizes)

    measured = {}
    for name in points:
        sizes = _curve_sizes(cells[name])
        against_n = flat(_against_n(tile, name, options) & (over == "n"), sizes)
        sampled = flat((theories or {}).get(name, Theory()).sampled, sizes)
        slopes = fit_slopes(points[name], tile[over].values.astype(float), against_n, sampled)
        measured[name] = Measured(sizes, missing[name], slopes)
    return measured


def coordinates(tile: xr.Dataset, dims: set[str], options: FitOptions) -> dict[str, xr.Variable]:
    """Those of the tile that lie within `dims`, loaded, and the dimension of a list of noises."""
    coords = {
        str(name): array.variable.compute()
        for name, array in tile.coords.items()
        if set(array.dims) <= dims
    }
    if isinstance(options.noise, tuple):
        coords["noise"] = noise_levels(options.noise).variable
    return coords


def _along(over: str, tile: xr.Dataset, cells: xr.Dataset) -> list[str]:
    names = [name for name in curves_of(cells) if name not in tile or over in tile[name].dims]
    if not names:
        raise InputError(f"over: no curve runs along {over}")
    return names


def _curve_sizes(cells: xr.DataArray) -> dict[str, int]:
    return {str(dim): size for dim, size in cells.sizes.items() if dim != "seed"}


def _load(tile: xr.Dataset, at: dict[str, int], only: xr.DataArray | None) -> xr.Dataset:
    """The cells of one size, up to the last seed that is not pending."""
    lazy = tile.isel(at)
    statuses = {name: status_of(lazy, name).variable.compute() for name in curves_of(tile)}
    if only is not None:
        wanted = only.variable.isel(at, missing_dims="ignore")
        statuses = {name: status * wanted for name, status in statuses.items()}  # 0 is pending
    end = 1
    for status in statuses.values():
        begun = status.any([dim for dim in status.dims if dim != "seed"]).values
        end = max(end, np.flatnonzero(begun).max(initial=0) + 1)
    kept = {"seed": slice(end)}
    variables = {}
    for name, status in statuses.items():
        variables[name] = lazy.variables[name].isel(kept, missing_dims="ignore").compute()
        variables[f"{name}_status"] = status.isel(kept, missing_dims="ignore")
    return lazy.isel(kept).assign(variables)


def _missing(point: CurvePoint, status: Array, asked: xr.Variable, sizes: dict[str, int]) -> Array:
    """(C,) The cells that were asked for or begun, less those that are `ok` or `absent`."""
    loaded = status.shape[1]
    wanted = flat(asked.isel(seed=slice(loaded)), sizes, "seed") | (status != Status.PENDING)
    later = flat(asked.isel(seed=slice(loaded, None)).sum("seed"), sizes)
    return (wanted & ~point.ok & (status != Status.ABSENT)).sum(axis=1) + later


def _against_n(tile: xr.Dataset, name: str, options: FitOptions) -> xr.Variable:
    """Any noise makes the risk a power law, however fast the bias falls."""
    kinds = curves_of(tile)
    if name == "risk" and options.noise is not None:
        return (noise_levels(options.noise).variable == 0) & kinds["bias"]
    return xr.Variable((), kinds[name])
