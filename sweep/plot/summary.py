"""One learning curve as a figure shows it: summed up over seeds, beside its fit and its theory."""

from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of, flat, status_of
from sweep.analysis.slopes import slope_weights, student
from sweep.analysis.statistic import CurvePoint, summarise
from sweep.cells import Array
from sweep.plot.labels import estimate_text
from sweep.plot.styles import EQUIVALENT, Guide, claim_guide

# A point may be this far from the fitted line, in logs, beyond twice its 95% interval. Over four
# doublings of n that lets the local slope drift by about 0.2, which the eye takes for straight.
_BEND = 0.05
_VISIBLE_SHARE = 0.03  # of a curve's height; over many decades a smaller bend does not show


@dataclass(frozen=True)
class Curve:
    """Each array is over x, and NaN where there is nothing positive to show.

    Attributes
    ----------
    centre, low, high
        The statistic over the seeds that are `ok`, and their 10% and 90% quantiles.
    uncertainty
        The half-width of the 95% interval of log(centre).
    partial
        Where some seeds are unresolved or out of range, which biases the centre.
    slope
        The slope and its interval in words, or why there is none.
    guides
        The lines that theory adds.
    window
        The values of x that the fit could use; none if there is no fit.
    """

    centre: Array
    low: Array
    high: Array
    uncertainty: Array
    partial: Array
    slope: str = ""
    guides: dict[Guide, Array] = field(default_factory=dict)
    window: tuple[float, ...] = ()


def curve_of(cells: xr.Dataset, name: str, x: str, statistic: str) -> Curve:
    """From cells in which the variable spans only x and the seeds."""
    sizes = {x: cells.sizes[x]}
    values = flat(cells[name], sizes, "seed")
    point = summarise(values, flat(status_of(cells, name), sizes, "seed"), statistic)
    low, high = positive(seed_band(values, point))
    return Curve(positive(np.exp(point.log)), low, high, log_half_width(point), point.hard)


def seed_band(values: Array, point: CurvePoint) -> Array:
    """The 10% and 90% quantiles, (2, C), of the seeds in values (C, S) that the point used."""
    counts = point.ok.sum(axis=1)
    band = np.full((2, len(values)), np.nan)
    for count in np.unique(counts[counts > 0]):  # `nanquantile` would go row by row
        alike = counts == count
        kept = values[alike][point.ok[alike]].reshape(-1, count)
        band[:, alike] = np.quantile(kept, [0.1, 0.9], axis=1)
    return band


def log_half_width(point: CurvePoint) -> Array:
    """The half-width of the 95% interval of the statistic's logarithm, (C,)."""
    freedom = np.maximum(point.ok.sum(axis=1) - 1, 1)
    return student(freedom) * np.linalg.norm(point.influence, axis=1)


def with_fit(curve: Curve, cells: xr.Dataset, name: str, x: str, fit: xr.Dataset) -> Curve:
    """Add the slope and the guides, from the parts of this one curve's fit."""
    values = cells[x].values.astype(float)
    fitted = np.isin(values, fit[x].values)

    def over_x(part: str) -> Array:
        spread = np.full(len(values), np.nan)
        spread[fitted] = fit[part].values
        return positive(spread)

    exponential = is_exponential(cells, name, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        abscissa = values if exponential else np.log(values)
    logs = np.log(over_x("curve"))
    claimed = over_x("reference")
    if np.isnan(claimed).all():
        claimed = line_from_first_point(abscissa, logs, claimed_slope(fit).values)
        with np.errstate(over="ignore"):
            claimed = positive(np.exp(claimed))
    guides = {
        claim_guide(fit.claim.item(), fit.label.item()): claimed,
        EQUIVALENT: over_x("equivalent"),
    }
    bent = bool(is_bent(abscissa, logs, curve.uncertainty, np.log(guides[EQUIVALENT])))
    return replace(
        curve,
        slope=_slope_text(fit, bent, " per $n$" if exponential else ""),
        guides={guide: y for guide, y in guides.items() if np.isfinite(y).any()},
        window=tuple(values[fitted]) if fit.exponent.notnull() else (),
    )


def claimed_slope(fit: xr.Dataset) -> xr.DataArray:
    """NaN where nothing is fitted: a line that starts on a lone point would seem to agree."""
    return fit.theory.where(fit.exponent.notnull())


def is_exponential(cells: xr.Dataset, name: str, x: str) -> bool:
    """Whether the curve is straight against x itself, rather than against log x."""
    return x == "n" and curves_of(cells).get(name, False)


def line_from_first_point(abscissa: Array, logs: Array, slope: Array) -> Array:
    """A claimed exponent has no constant, so its line starts at the first fitted point.

    In logarithms, for curves along the last axis.
    """
    used = np.isfinite(logs)
    first = used.argmax(axis=-1, keepdims=True)
    x, y = (np.take_along_axis(values, first, axis=-1) for values in (abscissa, logs))
    return np.where(used, y + slope[..., None] * (abscissa - x), np.nan)


def is_bent(abscissa: Array, logs: Array, uncertainty: Array, equivalent: Array) -> Array:
    """Whether each curve, in logarithms along the last axis, is not straight.

    Noise can hide a bend that the equivalent shows.
    """
    expected = np.where(np.isfinite(logs), equivalent, np.nan)
    span = np.fmax.reduce(expected, axis=-1) - np.fmin.reduce(expected, axis=-1)
    visible = np.fmax(2 * _BEND, _VISIBLE_SHARE * span)[..., None]
    return _strays(abscissa, logs, _BEND + 2 * uncertainty) | _strays(abscissa, expected, visible)


def _strays(abscissa: Array, logs: Array, allowed: Array) -> Array:
    """Whether some point is further than allowed from the line of least squares."""
    used = np.isfinite(logs)
    x = np.where(used, abscissa, 0.0)
    slope = np.nansum(slope_weights(x, used) * logs, axis=-1, keepdims=True)
    residuals = logs - slope * x
    count = np.maximum(used.sum(axis=-1, keepdims=True), 1)
    centre = np.nansum(residuals, axis=-1, keepdims=True) / count
    return np.asarray((np.abs(residuals - centre) > allowed).any(axis=-1))


def _slope_text(fit: xr.Dataset, bent: bool, unit: str) -> str:
    slope = fit.exponent.item()
    if np.isnan(slope):
        return ""
    if bent:
        return "not straight"
    return f"slope {estimate_text(slope, fit.high.item() - slope)}{unit}"


def positive(values: Array) -> Array:
    """With NaN for each value that a logarithmic axis cannot show."""
    return np.where((values > 0) & (values < np.inf), values, np.nan)
