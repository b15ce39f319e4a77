"""The slice of a result that a figure shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of
from sweep.analysis.fit import fit
from sweep.errors import InputError
from sweep.model.axes import number
from sweep.plot.canvas import require

_PARTS = ("exponent", "high", "theory", "prior", "verdict")


def fitted_slice(
    data: xr.Dataset, variable: str, free: Sequence[str], chosen: Mapping[str, Any], **options: Any
) -> xr.Dataset:
    """One curve's exponent, high, theory, prior and verdict. A result is fitted only on the slice."""
    if fitted := [
        str(name).removesuffix("_exponent") for name in data if str(name).endswith("_exponent")
    ]:
        require("variable", variable, fitted)
    elif "exponent" in data:
        return data
    else:
        require(
            "variable", variable, [*curves_of(data), *["risk"] * (options.get("noise") is not None)]
        )
    name = f"{variable}_exponent" if fitted else variable
    for axis in set(free) - {"features"}:
        require(
            "axis",
            axis,
            [dim for dim in data.get(name, data).dims if dim not in ("n", "seed", "mode")],
        )
    idle = unused(data, name)
    data = select(data, chosen, (*free, "n", "seed"))
    if not fitted and variable == "risk":
        data = fit(data, **options)
    elif not fitted:
        data = fit(only(data, [variable]), window=options.get("window"))
    names = {f"{variable}_{part}": part for part in _PARTS}
    return data[list(names)].rename(names).drop_vars(idle, errors="ignore")


def unused(ds: xr.Dataset, name: str) -> list[Any]:
    """The coordinates that run along an axis which the variable lacks, and so say nothing of it."""
    dims = set(ds.get(name, ds).dims)
    return [key for key, array in ds.coords.items() if not set(array.dims) <= dims]


def only(ds: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Without the other variables, whose fits would be wasted."""
    return ds.drop_vars([name for name in ds if str(name).removesuffix("_status") not in names])


def select(data: xr.Dataset, chosen: Mapping[str, Any], free: Sequence[str]) -> xr.Dataset:
    """Take the chosen values, and the middle one of each other axis that is not free."""
    for name, wanted in chosen.items():
        require("select", name, list(data.dims))
        found = [
            _index(data[name].values, name, value)
            for value in np.atleast_1d(np.array(wanted, dtype=object))
        ]
        if len(found) > 1 and name not in free:
            raise InputError(f"select: this figure shows one value of {name}, not {len(found)}")
        data = data.isel({name: sorted(found) if name in free else found[0]})
    return data.isel({dim: data.sizes[dim] // 2 for dim in data.dims if dim not in (*free, "mode")})


def _index(values: Any, name: str, wanted: Any) -> int:
    try:
        if values.dtype.kind in "iuf":
            return int(np.flatnonzero(np.isclose(values, number(wanted), rtol=1e-4, atol=0))[0])
        return [str(value).lower() for value in values].index(str(wanted).lower())
    except (IndexError, ValueError):
        listing = ", ".join(
            f"{value:.6g}" if values.dtype.kind in "iuf" else str(value) for value in values[:40]
        )
        raise InputError(f"select: {name} has no value {wanted}; it has {listing}") from None
