"""A table's ridge and bandwidth, chosen by the leave-one-out error and so by no test row."""

import xarray as xr

from sweep.analysis.dataset import is_ok
from sweep.errors import InputError
from sweep.model import from_dataset

_ERRORS = ("loo_error", "test_error", "error_rate")


def tuned_axes(ds: xr.Dataset) -> list[str]:
    """Those of the dataset's dimensions that are chosen."""
    return [axis for axis in (from_dataset.ridge_axis(ds), "bandwidth") if axis and axis in ds.dims]


def mean_loo_error(ds: xr.Dataset) -> xr.DataArray:
    """Over the seeds. NaN for a setting that lacks a seed which others have."""
    seeds = is_ok(ds, "loo_error").sum("seed")
    complete = (seeds > 0) & (seeds == seeds.max(tuned_axes(ds)))
    return ds.loo_error.sum("seed") / seeds.where(complete)


def least(errors: xr.DataArray, axes: list[str]) -> dict[str, xr.Variable]:
    """Where along the axes the errors are least, passing over NaN."""
    places = errors.variable.fillna(float("inf")).argmin(axes)
    return {str(axis): place for axis, place in places.items()}  # type: ignore[union-attr]


def tuned(ds: xr.Dataset, ridge_axis: str) -> xr.Dataset:
    """What `best_ridge` gives on a table."""
    if "loo_error" not in ds:
        raise InputError(
            "best_ridge needs a table's loo_error, which version 0.1.0 did not store; "
            "keep it in the slice, or run the sweep again"
        )
    axes, names = tuned_axes(ds), [name for name in _ERRORS if name in ds]
    ds = ds[names].sortby(axes).compute()
    ds = ds if "seed" in ds.dims else ds.expand_dims("seed")
    mean = mean_loo_error(ds)
    exists, places = mean.notnull().any(axes).variable, least(mean, axes)

    def at(array: xr.DataArray, places: dict[str, xr.Variable]) -> xr.Variable:
        spread = array.variable.set_dims({**mean.sizes, **array.sizes})
        along = {dim: xr.Variable(dim, range(size)) for dim, size in spread.sizes.items()}
        return spread.isel(along | places)

    found = {axis: (at(ds[axis], places), f"best {axis}") for axis in axes}
    found["ridge"] = at(from_dataset.ridge_of(ds), places), "best ridge"
    found["nearest"] = at(ds[ridge_axis], places), "best value on the grid of the ridge axis"
    for name in names:
        found[name] = at(ds[name], places).mean("seed"), f"mean {name} there"
    if "test_error" in ds:
        # One seed's test rows are another's training rows, so only this choice has seen none.
        own = at(ds.test_error, least(ds.loo_error, axes))
        own = own.where(ds.loo_error.notnull().any(axes).variable)
        found["tuned_error"] = own.mean("seed"), "mean test error at each seed's own best"

    best = xr.Dataset(attrs=ds.attrs)
    for name, (values, long_name) in found.items():
        best[name] = values.where(exists)
        best[name].attrs = {"long_name": long_name}
    on_edge = xr.zeros_like(exists)
    for axis, place in places.items():
        on_edge |= exists & ((place == 0) | (place == ds.sizes[axis] - 1))
    best["on_edge"] = on_edge
    best.on_edge.attrs = {"long_name": "whether the best is at an end of the grid"}
    coords = {
        name: coordinate.variable
        for name, coordinate in mean.coords.items()
        if set(axes).isdisjoint(coordinate.dims) and name not in best
    }
    return best.assign_coords(coords)
