"""What the analysis reads from a dataset, which may be a slice of a result or built by hand."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.model.claims import Theory
from sweep.tiling import piece_shape, pieces


def curves_of(ds: xr.Dataset) -> dict[str, bool]:
    """The variables that are learning curves, each with whether its slope is against n rather than log n."""
    if not isinstance(ds, xr.Dataset):
        raise InputError(
            f"expected a Dataset, such as `sweep.run` returns, not {type(ds).__name__}"
        )
    declared = json.loads(ds.attrs.get("curves", "{}"))
    names = [str(name) for name, array in ds.data_vars.items() if array.dtype.kind == "f"]
    found = {
        name: declared.get(name) == "exponential"
        for name in names
        if name in declared or not declared
    }
    if not found or "n" not in ds.coords:
        raise InputError(
            "the dataset has no learning curve: a variable over a coordinate n, and over seed"
        )
    return found


def curve_dims(ds: xr.Dataset) -> list[str]:
    """The axes along which curves differ."""
    dims = dict.fromkeys(str(dim) for name in curves_of(ds) for dim in ds[name].dims)
    return [dim for dim in dims if dim not in ("n", "seed")]


def tiles(ds: xr.Dataset) -> Iterator[xr.Dataset]:
    """The dataset in loaded pieces of whole curves."""
    dims = curve_dims(ds)
    sizes = [ds.sizes[dim] for dim in dims]
    for piece in pieces(sizes, piece_shape(sizes, ds.n.size * ds.sizes.get("seed", 1))):
        yield ds.isel(dict(zip(dims, piece))).compute()


def flat(array: xr.DataArray, sizes: dict[str, int], *inner: str) -> Array:
    """The array broadcast to `sizes`, with those axes merged into one, before its `inner` ones."""
    full = sizes | {dim: array.sizes.get(dim, 1) for dim in inner}
    spread = array.variable.set_dims(full).values
    return spread.reshape(int(np.prod(list(sizes.values()))), *spread.shape[len(sizes) :])


def status_of(ds: xr.Dataset, name: str) -> xr.DataArray:
    return (
        ds[f"{name}_status"]
        if f"{name}_status" in ds
        else ds[name].notnull().astype(np.uint8) * Status.OK
    )


def theories(ds: xr.Dataset) -> dict[str, Theory]:
    """What the dataset's model says of each curve."""
    known = from_dataset.theories(ds)
    return {name: known.get(name, Theory()) for name in curves_of(ds)}


def within(ds: xr.Dataset, window: Any) -> xr.Dataset:
    """The sizes from window[0] to window[1], sorted."""
    curves_of(ds)
    ds = ds if "n" in ds.dims else ds.expand_dims("n")
    n = ds.n.values
    try:
        low, high = map(float, (0, np.inf) if window is None else window)
    except (TypeError, ValueError):
        raise InputError(
            f"window must be the least and the greatest n, as in (64, 256), not {window!r}"
        ) from None
    order = np.argsort(n)
    if not len(kept := order[(low <= n[order]) & (n[order] <= high)]):
        raise InputError(
            f"window: no n lies between {low:g} and {high:g}; the sizes are {n.tolist()}"
        )
    return ds if np.array_equal(kept, np.arange(len(n))) else ds.isel(n=kept)
