"""The slice of a result that a figure shows."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import xarray as xr

from sweep.cells import Array
from sweep.errors import InputError
from sweep.grid import spell
from sweep.model.axes import dimension_of, listed, number, suggestion

_MOST_LINES = 8
_SAME = 1e-4  # relative; lets a value be typed with five digits


def is_numeric(values: Array) -> bool:
    return values.dtype.kind in "iuf"


def require(what: str, name: object, known: Iterable[object]) -> None:
    names = [str(other) for other in known]
    if name not in names:
        raise InputError(f"{what}: there is no {name!r} here; {suggestion(name, names)}")


def nearest(values: Array, wanted: object) -> int | None:
    """The index of the nearest number, or of the same name in any case. None if there is none."""
    if not is_numeric(values):
        names, name = [str(value) for value in values], spell(wanted)
        if name not in names:
            names, name = [other.lower() for other in names], name.lower()
        return names.index(name) if name in names else None
    try:
        target = number(wanted)
    except ValueError:
        return None
    if np.isinf(target):
        return int(np.argmax(np.sign(target) * values))
    return int(np.argmin(np.abs(values - target)))


def find(values: Array, wanted: object) -> int | None:
    """The index of the nearest value, if that is the wanted one."""
    index = nearest(values, wanted)
    if index is None or not is_numeric(values):
        return index
    return index if np.isclose(values[index], number(wanted), rtol=_SAME, atol=0) else None


def index_of(what: str, axis: xr.DataArray, wanted: object) -> int:
    """As `find`, but a value that the axis lacks is the user's mistake."""
    values = np.atleast_1d(axis.values)
    index = find(values, wanted)
    if index is None:
        listing = ", ".join(f"{x:.6g}" if is_numeric(values) else str(x) for x in values[:40])
        raise InputError(f"{what}: {axis.name} has no value {wanted}; it has {listing}")
    return index


def axis_name(data: xr.Dataset, name: str) -> str:
    return dimension_of(name, data.coords)


def select(data: xr.Dataset, chosen: Mapping[str, object], free: Collection[str]) -> xr.Dataset:
    """Take the chosen values, and the middle one of each other axis that is not free."""
    for key, wanted in chosen.items():
        name = axis_name(data, key)
        require("select", name, [*data.dims, *(c for c in data.coords if data[c].ndim == 0)])
        found = sorted({index_of("select", data[name], value) for value in _several(key, wanted)})
        if len(found) > 1 and name not in free:
            raise InputError(f"select: this figure shows one value of {key}, not {len(found)}")
        if name in data.dims:
            data = data.isel({name: found if name in free else found[0]})
    data = data.isel({dim: size // 2 for dim, size in data.sizes.items() if dim not in free})
    unsorted = [dim for dim in data.dims if _is_unsorted(data[dim].values)]
    return data.sortby(unsorted) if unsorted else data


def _several(name: str, wanted: object) -> list[object]:
    try:
        return listed(wanted)
    except ValueError as error:
        raise InputError(f"select: {name} {error}") from None


def _is_unsorted(values: Array) -> bool:
    return is_numeric(values) and bool((values[1:] < values[:-1]).any())


def thinned(data: xr.Dataset, hue: str | None, chosen: Mapping[str, object]) -> xr.Dataset:
    """With at most eight numbers, spread along the hue axis, unless the user chose more.

    A lone value is held fixed, so that the title names it.
    """
    if hue is None or hue not in data.dims:
        return data
    if data.sizes[hue] == 1:
        return data.isel({hue: 0})
    if not is_numeric(data[hue].values) or hue in [axis_name(data, key) for key in chosen]:
        return data
    picks = np.linspace(0, data.sizes[hue] - 1, _MOST_LINES).round().astype(int)
    return data.isel({hue: np.unique(picks)})


def each(data: xr.Dataset, hue: str | None) -> list[xr.Dataset]:
    """The data at each value of the hue axis, or all of it if it has no such axis."""
    if hue not in data.dims:
        return [data]
    return [data.isel({hue: index}) for index in range(data.sizes[hue])]
