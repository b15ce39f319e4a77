"""The part of a result that goes into the page, and how large that may be."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, curves_of
from sweep.analysis.noise import noise_levels
from sweep.analysis.options import FitOptions
from sweep.errors import InputError
from sweep.grid import spell
from sweep.plot.slices import axis_name, require, select

MOST_CURVES = 50_000
MOST_POINTS = 500_000


@dataclass(frozen=True)
class Selection:
    """The cells that an explorer holds, still lazy, and the options with its levels of noise."""

    cells: xr.Dataset
    options: FitOptions

    @classmethod
    def of(cls, ds: xr.Dataset, options: FitOptions, chosen: Mapping[str, object]) -> Self:
        """Refuses one that is too large, without reading a cell."""
        whole = set(ds.dims) - set(curve_dims(ds))
        if name := next((key for key in chosen if key in whole), None):
            raise InputError(
                f"select: the explorer shows whole curves, so it takes every {name}; "
                "`sweep fit --window` narrows the fits"
            )
        if isinstance(options.noise, tuple):
            ds = ds.assign_coords(noise=noise_levels(options.noise))
        fixed = [name for name, array in ds.coords.items() if array.ndim == 0]
        usable = [*(dim for dim in ds.dims if dim not in whole), *fixed]
        for key in chosen:
            require("select", axis_name(ds, key), usable)
        ds = select(ds, chosen, free=[str(dim) for dim in ds.dims])
        if isinstance(options.noise, tuple):
            options = options.model_copy(update={"noise": tuple(ds.noise.values.tolist())})
            ds = ds.drop_vars("noise")
        selection = cls(ds, options)
        selection._require_small()
        return selection

    def _require_small(self) -> None:
        ds, noise = self.cells, self.options.noise
        dims = curve_dims(ds)
        counts = {
            name: math.prod(ds.sizes[dim] for dim in dims if dim in ds[name].dims)
            for name in curves_of(ds)
        }
        curves = sum(counts.values()) + (0 if noise is None else counts["bias"] * np.size(noise))
        if curves > MOST_CURVES or curves * ds.sizes["n"] > MOST_POINTS:
            longest = max(dims, key=ds.sizes.__getitem__)
            raise InputError(
                f"{curves:,} curves of {ds.sizes['n']:,} sizes are too many for one page, which "
                f"holds {MOST_CURVES:,} curves and {MOST_POINTS:,} points; choose some with "
                f"--select, as in --select {longest}={spell(ds[longest].values.tolist()[0])}"
            )
