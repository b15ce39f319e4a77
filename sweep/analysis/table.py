"""Exponents as CSV."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.dataset import curve_dims, flat
from sweep.analysis.fit import fit_tiles
from sweep.analysis.options import FitOptions
from sweep.analysis.outputs import verdicts_of
from sweep.analysis.verdicts import in_order
from sweep.cells import Array


def write_table(
    ds: xr.Dataset, options: FitOptions, path: Path, whole: xr.Dataset | None = None
) -> dict[str, dict[str, int]]:
    """Write a row for each combination of the curves' axes, less what varies with n.

    Returns how many curves of each variable have each verdict, in the order of `VERDICTS` and
    without zeros. A variance is counted once, although it stands in the row of every target.
    whole: the fits of all the curves, if they have been made already.
    """
    counts: dict[str, Counter[str]] = {}
    with path.open("w", encoding="utf-8", newline="") as file:
        for index, fits in enumerate(fit_tiles(ds, options) if whole is None else [whole]):
            sizes = {dim: fits.sizes[dim] for dim in [*curve_dims(ds), "noise"] if dim in fits.dims}
            columns = _columns(fits, sizes)
            if index == 0:
                first = fits
                file.write(",".join(_cell(name, "") for name in columns) + "\n")
            file.writelines(",".join(cells) + "\n" for cells in zip(*columns.values()))
            for name, verdicts in _new_verdicts(fits, first, sizes).items():
                counts.setdefault(name, Counter()).update(verdicts.ravel().tolist())
    return {name: in_order(found) for name, found in counts.items()}


def _new_verdicts(fits: xr.Dataset, first: xr.Dataset, sizes: dict[str, int]) -> dict[str, Array]:
    """A variable is repeated in the tiles that differ from the first along an axis it lacks."""
    moved = {dim for dim in sizes if not fits[dim].variable.equals(first[dim].variable)}
    return {
        name: array.values for name, array in verdicts_of(fits).items() if moved <= set(array.dims)
    }


def _columns(fits: xr.Dataset, sizes: dict[str, int]) -> dict[str, list[str]]:
    """Most columns repeat a few values, so each is spelt once. `to_csv` would spell every cell."""
    derived = [name for name in fits.coords if name not in sizes and fits[name].dtype.kind == "f"]
    columns = {}
    for name in (*sizes, *derived, *fits.data_vars):
        if "n" not in fits[name].dims:
            digits = ".12g" if name in fits.coords else ".6g"
            codes, values = pd.factorize(flat(fits[name], sizes))
            spelt = [*(_cell(value, digits) for value in values.tolist()), ""]  # NaN has code −1
            columns[str(name)] = np.array(spelt, dtype=object)[codes].tolist()
    return columns


def _cell(value: object, digits: str) -> str:
    if not isinstance(value, str):
        return format(value, digits) if isinstance(value, float) else str(value)
    if value.startswith(tuple("=+-@\t\r")):  # a spreadsheet would run it as a formula
        value = "'" + value
    if any(mark in value for mark in ',"\r\n'):
        return '"' + value.replace('"', '""') + '"'
    return value
