"""Reading the coordinates of a dataset, which may be a slice of a result or a join of several."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from sweep.cells import Grid
from sweep.errors import InputError
from sweep.model.base import Coordinate

if TYPE_CHECKING:
    import xarray as xr


def values_of(ds: "xr.Dataset", *names: str) -> Grid:
    """The values of some axes, whether or not a selection has made them scalars."""
    return {name: np.atleast_1d(ds[name].values) for name in names}


def joined_runs(evidence: str) -> InputError:
    return InputError(
        f"the dataset seems to join runs with different settings ({evidence}), and its attributes "
        "describe only the first; give the setting as a list in one run, or fit each run and join "
        "the fits, or take `ds.drop_attrs()` for exponents without theory"
    )


def require_coordinates(ds: "xr.Dataset", expected: Mapping[str, Coordinate]) -> None:
    """Require that those of the derived coordinates which the dataset has are the model's."""
    for name, coordinate in expected.items():
        if name not in ds.coords:
            continue
        found = ds[name].variable
        found = found.squeeze([dim for dim in found.dims if found.sizes[dim] == 1])
        if not set(found.dims) <= set(coordinate.dims):
            raise joined_runs(f"{name} varies along {', '.join(map(str, found.dims))}")
        if not np.allclose(found.set_dims(coordinate.dims), coordinate.values, rtol=1e-9, atol=0):
            raise joined_runs(f"{name} is not what they imply")
