"""Label noise, applied after the sweep: risk = bias + σ² · variance."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of, has_risk, status_of
from sweep.analysis.options import FitOptions
from sweep.cells import Array, Status, log
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.model.claims import CONJECTURE, Theory
from sweep.model.parse import parse

# A bias that is out of range is too small, not too large, if it is predicted to be below this.
_SURELY_SMALL = math.log(1e-100)
# Beside a risk above this, a bias that has underflowed is less than rounding.
_LEAST_RISK = 1e-290
_OF_THE_RISK = ("risk", "risk_status", "noise")


def noise_levels(noise: float | Sequence[float]) -> xr.DataArray:
    """σ² as a coordinate: a scalar for a number, and the dimension `noise` for a list."""
    checked = parse(FitOptions, {"noise": noise}).noise
    if checked is None:
        raise InputError("noise: needs the variance of the labels' noise, such as 0.01")
    levels = np.array(checked, dtype=float)
    dims = ["noise"] if levels.ndim else []
    return xr.DataArray(levels, dims=dims, attrs={"long_name": "noise variance"})


def require_bias_and_variance(ds: xr.Dataset) -> None:
    if not {"bias", "variance"} <= set(curves_of(ds)):
        raise InputError("noise: needs a dataset with both bias and variance")


def with_risk(ds: xr.Dataset, noise: float | Sequence[float]) -> xr.Dataset:
    """The dataset with one more curve, `risk`, its `risk_status`, and the coordinate `noise`.

    This is the one place where the risk is made. It loads the bias and the variance.
    """
    require_bias_and_variance(ds)
    ds = ds.drop_vars(_OF_THE_RISK, errors="ignore")
    level = noise_levels(noise).variable
    bias_status = status_of(ds, "bias").variable.compute()
    variance_status = status_of(ds, "variance").variable.compute()

    with np.errstate(over="ignore"):
        noisy_part = (ds.variance.variable.compute() * level).where(level > 0, 0.0)
        negligible = _underflowed(ds, bias_status) & (noisy_part > _LEAST_RISK)
        risk = ds.bias.variable.compute().where(~negligible, 0.0) + noisy_part
    status = bias_status.where(~negligible, np.uint8(Status.OK))
    status = status.where((status != Status.OK) | (level == 0), variance_status)
    status = status.where(abs(risk) != np.inf, np.uint8(Status.OUT_OF_RANGE))
    risk = risk.where(status == Status.OK)

    risk.attrs, status.attrs = {"long_name": "excess risk"}, {"long_name": "status of the risk"}
    return ds.assign(risk=risk, risk_status=status).assign_coords(noise=level)


def without_risk(ds: xr.Dataset, options: FitOptions) -> xr.Dataset:
    """The dataset less a risk that the options' noise would add again."""
    if options.noise is None or not has_risk(ds):
        return ds
    return ds.drop_vars(_OF_THE_RISK, errors="ignore")


def _underflowed(ds: xr.Dataset, status: xr.Variable) -> xr.Variable:
    """A cell does not record on which side it left float64, so only a prediction can tell."""
    beyond = status == Status.OUT_OF_RANGE
    if not beyond.any():
        return beyond
    predicted = from_dataset.theories(ds).get("bias", Theory()).predicted
    return beyond & (predicted.variable < _SURELY_SMALL)


def risk_theory(bias: Theory, variance: Theory, level: xr.DataArray, exponential: bool) -> Theory:
    """The theory of the sum. Its exponent is the slower of the two, whatever the noise."""
    noisy = level > 0

    def total(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
        with np.errstate(invalid="ignore"):
            both = xr.apply_ufunc(np.logaddexp, first, second + xr.apply_ufunc(log, level))
        return both.where(noisy, first)

    def as_power(exponent: xr.DataArray) -> xr.DataArray:
        """An exponential is faster than any power if it falls, and slower if it grows."""
        return exponent.where(exponent == 0, exponent * np.inf) if exponential else exponent

    def slower(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
        return xr.apply_ufunc(np.maximum, as_power(first), second).where(noisy, first)

    lead = as_power(bias.claim) - variance.claim
    from_bias = ~noisy | (lead > 0) | ((lead == 0) & bias.tight)
    return Theory(
        claim=slower(bias.claim, variance.claim),
        tight=xr.where(from_bias, bias.tight, variance.tight),
        label=xr.where(
            from_bias & ~(noisy & (bias.label == CONJECTURE)), bias.label, variance.label
        ),
        reference=total(bias.reference, variance.reference),
        predicted=total(bias.predicted, variance.predicted),
        limit=slower(bias.limit, variance.limit),
        valid=bias.valid & variance.valid,
        exact=bias.exact & variance.exact,
        far=total(bias.far, variance.far),
        far_n=bias.far_n,
        unbounded=total(bias.unbounded, variance.unbounded),
        truncated=bias.truncated | variance.truncated,
        sampled=bias.sampled | variance.sampled,
    )


def crossover(
    n: Array, log_bias: xr.Variable, log_variance: xr.Variable, level: xr.Variable
) -> xr.Variable:
    """The n at which σ² · variance overtakes the bias (Cui et al. 2021).

    It is interpolated in log n, and NaN if that does not happen within the sizes.
    """
    with np.errstate(all="ignore"):
        gap = log_bias - log_variance - level.copy(data=log(level.values))
        gap = gap.set_dims({**gap.sizes, "n": len(n)}).transpose(..., "n")
        before, after = gap.values[..., :-1], gap.values[..., 1:]
        roots = n[:-1] * (n[1:] / n[:-1]) ** (before / (before - after))
    roots = np.where((before > 0) & (after <= 0), roots, np.nan)
    return xr.Variable(gap.dims[:-1], np.fmin.reduce(roots, axis=-1, initial=np.nan))


def claimed_crossover(bias: xr.Variable, variance: xr.Variable, level: xr.Variable) -> xr.Variable:
    """The n at which n^bias = σ² n^variance, for two exponents of which the bias is the faster."""
    gap = bias - variance
    with np.errstate(over="ignore"):
        return (level.where(level > 0) ** (1 / gap.where(gap < 0))).where(gap < 0)
