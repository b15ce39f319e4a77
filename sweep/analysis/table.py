"""Exponents as CSV."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.dataset import curve_dims, flat
from sweep.analysis.fit import fit_tiles


def rows(ds: xr.Dataset, **options: Any) -> Iterator[str]:
    """The header, then a line for each combination of the curves' axes. What varies with n is left out."""
    for index, fits in enumerate(fit_tiles(ds, **options)):
        sizes = {dim: fits.sizes[dim] for dim in curve_dims(ds)}
        derived = [
            name for name in fits.coords if name not in sizes and fits[name].dtype.kind == "f"
        ]
        names = [name for name in (*sizes, *derived, *fits.data_vars) if "n" not in fits[name].dims]
        if index == 0:
            yield ",".join(_cell(str(name), "") for name in names) + "\n"
        columns = [
            _column(fits[name], sizes, ".12g" if name in fits.coords else ".6g") for name in names
        ]
        yield "".join(",".join(cells) + "\n" for cells in zip(*columns))


def _column(array: xr.DataArray, sizes: dict[str, int], digits: str) -> list[str]:
    """Most columns repeat a few values, so each is spelt once."""
    codes, values = pd.factorize(flat(array, sizes))
    return np.array([*(_cell(value, digits) for value in values.tolist()), ""], dtype=object)[
        codes
    ].tolist()


def _cell(value: Any, digits: str) -> str:
    if not isinstance(value, str):
        return format(value, digits) if isinstance(value, float) else str(value)
    value = (
        "'" * value.startswith(tuple("=+-@\t\r")) + value
    )  # a spreadsheet would run it as a formula
    return (
        '"' + value.replace('"', '""') + '"' if any(mark in value for mark in ',"\r\n') else value
    )
