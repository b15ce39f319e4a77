"""The difference of two exponents that were measured on the same seeds."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, joined, options_of, tiles, within
from sweep.analysis.measure import Measured, coordinates, measure
from sweep.analysis.noise import without_risk
from sweep.analysis.slopes import student
from sweep.errors import InputError
from sweep.model.axes import suggestion


def exponent_difference(
    ds: xr.Dataset,
    variable: str,
    dim: str,
    index: int,
    *,
    window: Sequence[float] | None = None,
    noise: float | Sequence[float] | None = None,
    statistic: str | None = None,
) -> xr.Dataset:
    """Each exponent of `variable`, less that of the curve at position `index` along `dim`.

    The result has `difference`, and `low` and `high` for its 95% interval. Curves that share
    their samples err together, so this is often far narrower than either's own interval. The
    options are those of `fit`.
    """
    options = options_of(ds, window=window, noise=noise, statistic=statistic)
    ds = within(without_risk(ds, options), options.window)
    dims = [other for other in curve_dims(ds) if other != dim]

    def of_tile(tile: xr.Dataset) -> xr.Dataset:
        measured = measure(tile, options)
        if variable not in measured:
            raise InputError(f"there is no curve {variable!r}; {suggestion(variable, measured)}")
        if dim not in measured[variable].sizes:
            raise InputError(f"{variable} has no axis {dim!r} to take a difference along")
        coords = coordinates(tile, {dim, *dims}, options)
        return xr.Dataset(_paired(measured[variable], dim, index), coords, tile.attrs)

    return joined(map(of_tile, tiles(ds, dims)), {other: ds.sizes[other] for other in dims})


def _paired(measured: Measured, dim: str, index: int) -> dict[str, xr.Variable]:
    slope = measured.slopes.slope
    curves = measured.on_axes(np.arange(len(slope.value)))
    other = curves.isel({dim: index}).set_dims(measured.sizes).values.ravel()
    difference = slope.value - slope.value[other]
    paired = np.linalg.norm(slope.influence - slope.influence[other], axis=1)
    apart = np.hypot(slope.error, slope.error[other])
    # Curves that are not random have no seeds to pair; with a single seed there is no error.
    error = np.where(measured.slopes.random & np.isfinite(apart), paired, apart)
    width = student(np.minimum(slope.freedom, slope.freedom[other])) * error
    parts = {
        "difference": ("difference of exponents", difference),
        "low": ("lower end of the difference's 95% interval", difference - width),
        "high": ("upper end of the difference's 95% interval", difference + width),
    }
    variables = {}
    for name, (description, values) in parts.items():
        variables[name] = measured.on_axes(values)
        variables[name].attrs["long_name"] = description
    return variables
