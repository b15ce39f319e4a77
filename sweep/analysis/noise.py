"""Label noise, applied after the sweep: risk = bias + σ² · variance."""

import json
import math

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of, status_of
from sweep.cells import Array, Status
from sweep.errors import InputError
from sweep.model.claims import Theory


def with_risk(ds: xr.Dataset, noise: float) -> xr.Dataset:
    """The dataset with `risk`, the excess risk for noise of variance `noise`, as one more curve."""
    curves = curves_of(ds)
    if not {"bias", "variance"} <= set(curves):
        raise InputError("noise: needs a dataset with both bias and variance")
    if not 0 <= noise < math.inf:
        raise InputError(f"noise: must be a variance, at least 0, not {noise}")
    risk, status = ds.bias, status_of(ds, "bias")
    if noise:
        tiny = status == Status.OUT_OF_RANGE  # such a bias adds nothing to the variance
        risk = risk.where(~tiny, 0.0) + noise * ds.variance
        status = status.where((status != Status.OK) & ~tiny, status_of(ds, "variance"))
    curves["risk"] = curves["bias"] and not noise
    declared = json.dumps(
        {name: "exponential" if exponential else "power" for name, exponential in curves.items()}
    )
    return ds.assign(
        risk=risk.assign_attrs(long_name="excess risk"), risk_status=status
    ).assign_attrs(curves=declared)


def risk_theory(bias: Theory, variance: Theory, noise: float, exponential: bool) -> Theory:
    """The slower of the two claims holds for the sum; an exponential bias is faster than any power."""
    if not noise:
        return bias

    def total(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
        with np.errstate(invalid="ignore"):
            return xr.apply_ufunc(np.logaddexp, first, second + math.log(noise))

    power = bias.claim.where(~(bias.claim < 0), -np.inf) if exponential else bias.claim
    return Theory(
        claim=xr.apply_ufunc(np.maximum, power, variance.claim),
        tight=xr.where(power > variance.claim, bias.tight, variance.tight),
        reference=total(bias.reference, variance.reference),
        predicted=total(bias.predicted, variance.predicted),
        valid=bias.valid,
        ladder=total(bias.ladder, variance.ladder),
        ladder_n=bias.ladder_n,
        truncated=bias.truncated,
    )


def crossover(
    n: Array, log_bias: xr.DataArray, log_variance: xr.DataArray, noise: float
) -> xr.DataArray:
    """The n at which σ² · variance overtakes the bias, and the noiseless rate gives way to the noisy one.

    Interpolated in log n; NaN if that does not happen within the sizes (Cui et al. 2021).
    """

    def first_root(gap: Array) -> Array:
        with np.errstate(all="ignore"):
            before, after = gap[..., :-1], gap[..., 1:]
            roots = n[:-1] * (n[1:] / n[:-1]) ** (before / (before - after))
        return np.fmin.reduce(
            np.where((before > 0) & (after <= 0), roots, np.nan), axis=-1, initial=np.nan
        )

    gap = log_bias - log_variance - (math.log(noise) if noise else -math.inf)
    return (
        xr.apply_ufunc(first_root, gap, input_core_dims=[["n"]])
        if "n" in gap.dims
        else gap * np.nan
    )
