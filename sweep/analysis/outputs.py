"""The variables that a fit gives for one curve, such as `bias_exponent` and `bias_verdict`."""

from dataclasses import replace

import numpy as np
import xarray as xr

from sweep.analysis.dataset import flat
from sweep.analysis.measure import Measured
from sweep.analysis.options import FitOptions
from sweep.analysis.slopes import LEAST_POINTS
from sweep.analysis.verdicts import Expected, judge, settling_size
from sweep.cells import Array
from sweep.model.claims import Theory


def curve_outputs(
    name: str, measured: Measured, theory: Theory, axis: xr.DataArray, options: FitOptions
) -> dict[str, xr.Variable]:
    """Judge the curves of one variable, which were fitted along `axis`."""
    over, n = str(axis.name), axis.values.astype(float)
    slopes, sizes = measured.slopes, measured.sizes
    slope, width = slopes.slope.value, slopes.slope.half_width
    expected = _expected(measured, theory, over, options.tolerance)
    verdict, reason = judge(slopes, expected, over)
    claimed = np.isfinite(expected.claim)
    kind = np.full(len(slope), "", dtype=object)
    kind[claimed] = "O"
    kind[claimed & expected.tight] = "Theta"
    label = np.where(claimed, flat(theory.label.astype(object), sizes), "")
    fitted_n = np.where(slopes.used, n, np.nan)

    def curve(logs: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(np.broadcast_to(logs, slopes.logs.shape))

    local = np.full(slopes.logs.shape, np.nan)
    local[:, :-1] = _local_slopes(slopes.logs, n, slopes.against_n)
    parts = {
        "exponent": ("exponent", slope),
        "low": ("lower end of the exponent's 95% interval", slope - width),
        "high": ("upper end of the exponent's 95% interval", slope + width),
        "per_n": ("whether slopes are against n itself, not log n", slopes.against_n.copy()),
        "theory": ("claimed exponent", expected.claim),
        "claim": ("kind of claim, Theta or O", kind),
        "label": ("source of the claim", label),
        "predicted": ("slope of the equivalent on the same sizes", expected.predicted),
        "limit": ("limit of the equivalent's slope", _finite(flat(theory.limit, sizes))),
        "valid": ("whether the equivalent is expected to hold", expected.valid.copy()),
        "verdict": ("verdict", verdict),
        "reason": ("reason for the verdict", reason),
        "settles_at": ("n from which the equivalent's slope is the claim", expected.settles_at),
        "prior": ("earlier bound on the exponent", _finite(flat(theory.prior, sizes))),
        "statistic": ("statistic over seeds", np.full(len(slope), options.statistic, dtype=object)),
        f"{over}_min": (f"least {over} in the fit", np.fmin.reduce(fitted_n, axis=1)),
        f"{over}_max": (f"greatest {over} in the fit", np.fmax.reduce(fitted_n, axis=1)),
        "points": ("points in the fit", slopes.used.sum(axis=1)),
        "seeds": ("fewest seeds at any point in the fit", slopes.least_seeds),
        "missing": ("cells asked for that are not ok", measured.missing),
        "note": ("what was left out", _notes(measured, over)),
        "curve": (f"{options.statistic} over seeds", curve(slopes.logs)),
        "samples": ("seeds used", slopes.seeds),
        "local": (f"slope to the next {over}", local),
        "equivalent": ("deterministic equivalent", curve(flat(theory.predicted, sizes, over))),
        "reference": ("claimed curve", curve(flat(theory.reference, sizes, over))),
    }
    variables = {}
    for part, (description, values) in parts.items():
        variable = measured.on_axes(values, over) if values.ndim > 1 else measured.on_axes(values)
        variable.attrs["long_name"] = f"{name}: {description}"
        variables[f"{name}_{part}"] = variable
    return variables


def verdicts_of(fits: xr.Dataset) -> dict[str, xr.DataArray]:
    """By the name of the curve."""
    return {
        str(name).removesuffix("_verdict"): array
        for name, array in fits.data_vars.items()
        if str(name).endswith("_verdict")
    }


def _expected(measured: Measured, theory: Theory, over: str, tolerance: float) -> Expected:
    sizes, slopes = measured.sizes, measured.slopes
    reference = slopes.slope_of(flat(theory.reference, sizes, over))
    # A claimed curve is not about the limit, so the limit cannot miss it.
    is_curve = np.isfinite(flat(theory.reference, sizes, over)).any(axis=1)
    claim = _finite(np.where(is_curve, reference, flat(theory.claim, sizes)))
    expected = Expected(
        claim=claim,
        tight=flat(theory.tight, sizes).astype(bool),
        predicted=slopes.slope_of(flat(theory.predicted, sizes, over)),
        unbounded=slopes.slope_of(flat(theory.unbounded, sizes, over)),
        limit=np.where(is_curve, reference, flat(theory.limit, sizes)),
        valid=flat(theory.valid, sizes).astype(bool),
        exact=flat(theory.exact, sizes).astype(bool),
        truncated=flat(theory.truncated, sizes).astype(bool),
        tolerance=tolerance * slopes.scale,
        settles_at=np.full(len(claim), np.nan),
    )
    if theory.far.sizes.get("far", 0) < 2:
        return expected
    far_n = flat(theory.far_n, sizes, "far")
    far_slopes = _local_slopes(flat(theory.far, sizes, "far"), far_n, slopes.against_n)
    midpoints = np.sqrt(far_n[:, 1:] * far_n[:, :-1])
    found = settling_size(midpoints, expected.miss(far_slopes.T).T, expected.tolerance)
    reaches = ~is_curve & (expected.miss(expected.limit) <= expected.limit_tolerance)
    return replace(expected, settles_at=np.where(reaches, found, np.nan))


def _local_slopes(logs: Array, n: Array, against_n: Array) -> Array:
    """(C, N − 1) Between neighbours."""
    x = np.where(against_n[:, None], n, np.log(n))
    with np.errstate(all="ignore"):
        return _finite(np.diff(logs) / np.diff(x))


def _finite(values: Array) -> Array:
    """NaN for what is infinite, and 0 for −0."""
    return np.where(np.isfinite(values), values + 0.0, np.nan)


def _notes(measured: Measured, over: str) -> Array:
    slopes = measured.slopes
    few = slopes.used.sum(axis=1) < LEAST_POINTS
    remarks = {
        f"fewer than three values of {over}": few,
        "the value is zero or negative": ~few & np.isnan(slopes.slope.value),
        "sizes with unresolved or out-of-range cells left out": slopes.hard,
        "cells without a value left out": ~slopes.hard & (measured.missing > 0),
    }
    # Each combination of remarks is spelt once, and a curve's bits pick its own.
    codes = sum(applies * 2**bit for bit, applies in enumerate(remarks.values()))
    notes = [
        "; ".join(remark for bit, remark in enumerate(remarks) if code >> bit & 1)
        for code in range(2 ** len(remarks))
    ]
    return np.array(notes, dtype=object)[codes]
