"""What the analysis reads from a dataset, which may be a slice of a result or built by hand."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import xarray as xr

from sweep.analysis.options import FitOptions
from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.model.axes import suggestion
from sweep.model.parse import parse
from sweep.tiling import piece_shape, pieces

# A curve's fits and theory take as much memory as this many of its cells.
_CELLS_PER_FIT = 256


def require_dataset(ds: object) -> None:
    if not isinstance(ds, xr.Dataset):
        raise InputError(
            f"expected a Dataset, such as `sweep.run` returns, not {type(ds).__name__}"
        )
    for dim, size in ds.sizes.items():
        if not size:
            raise InputError(f"the dataset has no cells, since a selection has left no {dim}")


def curves_of(ds: xr.Dataset) -> dict[str, bool]:
    """The variables that are learning curves, each with whether its slope is against n."""
    require_dataset(ds)
    names = [str(name) for name, array in ds.data_vars.items() if array.dtype.kind == "f"]
    kinds = from_dataset.curve_kinds(ds) or dict.fromkeys(names, False)
    if has_risk(ds):
        kinds = kinds | {"risk": kinds.get("bias", False) and not ds.noise.values.any()}
    found = {name: kinds[name] for name in names if name in kinds}
    if not found:
        raise InputError(
            "the dataset has no learning curve: a variable over a coordinate n, and over seed"
        )
    return found


def has_risk(ds: xr.Dataset) -> bool:
    """Whether `with_risk` has been applied."""
    return "risk" in ds and "noise" in ds.coords


def status_of(ds: xr.Dataset, name: str) -> xr.DataArray:
    """The status of a variable's cells. If it has none, NaN is pending and all else `ok`."""
    if f"{name}_status" in ds:
        return ds[f"{name}_status"]
    return ds[name].notnull().astype(np.uint8)


def is_ok(ds: xr.Dataset, name: str) -> xr.DataArray:
    """The cells that count."""
    return (status_of(ds, name) == Status.OK) & ds[name].notnull()


def options_of(ds: xr.Dataset, over: str = "n", **given: object) -> FitOptions:
    """The options of the run that made the dataset, overridden by those given, unless None.

    A slice inherits only what applies to it. The run's window and claims are about n.
    """
    curves = set(curves_of(ds))
    keys = from_dataset.run_keys(ds)
    inherited = {key: keys[key] for key in FitOptions.model_fields if keys.get(key) is not None}
    if has_risk(ds):
        inherited["noise"] = ds.noise.values.tolist()
    if not {"bias", "variance"} <= curves:
        inherited.pop("noise", None)
    if over != "n":
        inherited.pop("window", None)
        inherited.pop("claims", None)
    given = {key: value for key, value in given.items() if value is not None}
    options = parse(FitOptions, inherited | given)
    if "claims" in given:
        return options
    if options.noise is not None:
        curves.add("risk")
    kept = tuple(claim for claim in options.claims if claim.variable in curves)
    return options.model_copy(update={"claims": kept})


def within(ds: xr.Dataset, window: tuple[float, float] | None, over: str = "n") -> xr.Dataset:
    """The dataset with `over` and `seed` as dimensions, and `over` sorted and cut to the window.

    Only positive, finite values are kept, since they need a logarithm.
    """
    axes = [str(name) for name, array in ds.coords.items() if array.dims in ((), (name,))]
    numeric = [name for name in axes if ds[name].dtype.kind in "iuf" and name != "seed"]
    if over not in numeric:
        remedy = suggestion(over, numeric) if numeric else "give it a coordinate n"
        raise InputError(f"over: the dataset has no numeric axis {over!r}; {remedy}")
    for dim in (over, "seed"):
        ds = ds if dim in ds.dims else ds.expand_dims(dim)
    # A curve without seeds, beside one that has them, is the same for all.
    ds = ds.assign(
        {
            name: array.expand_dims(seed=ds.sizes["seed"])
            for name, array in ds.data_vars.items()
            if "seed" not in array.dims
        }
    )
    low, high = window or (0, math.inf)
    order = np.argsort(ds[over].values)
    values = ds[over].values[order]
    kept = order[(low <= values) & (values <= high) & (values > 0) & np.isfinite(values)]
    if not len(kept):
        raise InputError(
            f"window: no {over} lies between {low:g} and {high:g}; it has {values.tolist()}"
        )
    return ds if np.array_equal(kept, np.arange(len(order))) else ds.isel({over: kept})


def curve_dims(ds: xr.Dataset, over: str = "n") -> list[str]:
    """The axes along which curves differ."""
    dims = dict.fromkeys(str(dim) for name in curves_of(ds) for dim in ds[name].dims)
    return [dim for dim in dims if dim not in (over, "seed")]


def tiles(ds: xr.Dataset, dims: Collection[str], copies: int = 1) -> Iterator[xr.Dataset]:
    """The dataset, still lazy, cut along `dims` in row-major order.

    A tile is small enough to be fitted `copies` times at once, as for several levels of noise.
    """
    others = {dim for name in curves_of(ds) for dim in ds[name].dims} - set(dims)
    cells = max(math.prod(ds.sizes[dim] for dim in others), _CELLS_PER_FIT)
    sizes = [ds.sizes[dim] for dim in dims]
    for piece in pieces(sizes, piece_shape(sizes, cells * copies)):
        yield ds.isel(dict(zip(dims, piece)))


def joined(parts: Iterable[xr.Dataset], sizes: Mapping[str, int]) -> xr.Dataset:
    """The results of `tiles` as one dataset again. `sizes` has the dimensions that were cut."""
    found = list(parts)
    counts = {dim: math.ceil(size / found[0].sizes[dim]) for dim, size in sizes.items()}
    cut = {dim: count for dim, count in counts.items() if count > 1}
    if not cut:
        return found[0]
    nested: list = found
    _, *inner_counts = cut.values()
    for count in reversed(inner_counts):  # one level of lists for each dimension that was cut
        nested = [nested[start : start + count] for start in range(0, len(nested), count)]
    return xr.combine_nested(
        nested,
        list(cut),
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="exact",
        combine_attrs="override",
    )


def flat(array: xr.DataArray | xr.Variable, sizes: Mapping[str, int], *inner: str) -> Array:
    """The array broadcast to `sizes`, with those axes merged into one, before its `inner` ones."""
    variable = array.variable if isinstance(array, xr.DataArray) else array
    full = {**sizes, **{dim: array.sizes.get(dim, 1) for dim in inner}}
    spread = variable.set_dims(full).values
    return spread.reshape(math.prod(sizes.values()), *spread.shape[len(sizes) :])
