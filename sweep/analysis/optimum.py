"""The ridge that minimises the risk for a given noise."""

from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.fit import fit
from sweep.analysis.noise import with_risk
from sweep.errors import InputError
from sweep.model.claims import decay_of, ridge_of, settings
from sweep.theory.rates import best_b


def best_ridge(ds: xr.Dataset, noise: float, *, window: Any = None) -> xr.Dataset:
    """For each n, the grid's ridge with the least mean risk, and the rates of both.

    `ridge` (λ), `risk`, and the ridge axis' own value; `on_edge` says that the grid should be widened.
    `risk_exponent` with `risk_low` and `risk_high`, and `ridge_exponent`; under polynomial decay also the paper's
    `risk_theory` and `ridge_theory`. Ridges that lack a seed which others have are passed over.
    """
    noisy, axis = with_risk(ds, noise), settings(ds).get("ridge axis")
    if axis not in ds.dims:
        raise InputError("best_ridge needs a result of `sweep.run` that still has its ridge axis")
    risk = noisy.risk.where(noisy.risk_status == 1).reset_coords(drop=True).compute()
    risk = risk if "seed" in risk.dims else risk.expand_dims("seed")
    count = risk.count("seed")
    mean = (risk.sum("seed") / count.where((count > 0) & (count == count.max(axis)))).fillna(np.inf)
    best = mean.argmin(axis).variable  # type: ignore[union-attr]
    found = np.isfinite(mean.min(axis))

    def at_best(array: xr.DataArray) -> xr.DataArray:
        return array.broadcast_like(mean).isel({axis: best}).reset_coords(drop=True).where(found)

    out = xr.Dataset(
        {axis: at_best(ds[axis]), "ridge": at_best(ridge_of(ds)), "risk": at_best(mean)},
        attrs=ds.attrs,
    )
    out["on_edge"] = (
        out.risk.dims,
        ((best == 0) | (best == ds.sizes[axis] - 1)).transpose(*out.risk.dims).values,
    )
    if "n" in out.dims:
        rates = fit(xr.Dataset({"risk": at_best(risk), "ridge": out.ridge}), window=window)
        out = out.assign(rates[["risk_exponent", "risk_low", "risk_high", "ridge_exponent"]])
    if (decay := decay_of(ds)) and not decay.exponential:
        b = best_b(ds.a, ds.r).reset_coords(drop=True)
        out = out.assign(ridge_theory=-b, risk_theory=b / (1 + ds.a.reset_coords(drop=True)) - 1)
    return out.assign_coords(
        {
            name: array.variable
            for name, array in ds.coords.items()
            if not array.dims and name not in out
        }
    )
