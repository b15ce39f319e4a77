"""Least-squares slopes of learning curves, with intervals that allow for unequal seeds.

A slope is Σ w_n log(statistic_n). The weights are those of plain least squares, so that what is
estimated does not depend on the seeds. One seed may share its draws between sizes, so its
influences are added up before they are squared.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sweep.analysis.statistic import CurvePoint
from sweep.cells import Array

LEAST_POINTS = 3
_LARGEST_SHARE = 1 / 3  # of a mean that one of many seeds may have
_MATERIAL = 0.05  # a change of slope that could change a verdict
_ROUNDING = 1e-12  # an influence below this is no sign of randomness


@dataclass(frozen=True)
class Estimate:
    """A weighted sum over the sizes, for C curves.

    Attributes
    ----------
    value
        (C,) NaN where there is none.
    influence
        (C, S) Each seed's part in its error.
    error, freedom
        (C,) Its standard error, and the degrees of freedom of that.
    """

    value: Array
    influence: Array
    error: Array
    freedom: Array

    @property
    def half_width(self) -> Array:
        """Of the 95% interval."""
        return student(self.freedom) * self.error


@dataclass(frozen=True)
class Slopes:
    """What was measured of C curves over N sizes.

    Attributes
    ----------
    slope, drift
        The slope, and its change per unit of log n between the two halves of the sizes.
    logs, variances, seeds
        (C, N) The log of the statistic, the variance of that, and the seeds behind it.
    used, weights
        (C, N) The sizes in the fit, and their weights in the slope.
    hard
        (C,) Whether a size was left out for a cell that is unresolved or out of range.
    carried
        (C,) Whether a few seeds carry the mean, so that its interval cannot be trusted.
    random
        (C,) Whether the seeds differ. If not, the interval is from the scatter about the line.
    against_n
        (C,) Whether the slope is against n rather than log n.
    """

    slope: Estimate
    drift: Estimate
    logs: Array
    variances: Array
    seeds: Array
    used: Array
    weights: Array
    hard: Array
    carried: Array
    random: Array
    against_n: Array

    @property
    def scale(self) -> Array:
        """(C,) The unit in which two slopes count as close."""
        return _scale(self.slope.value, self.against_n)

    @property
    def least_seeds(self) -> Array:
        """(C,) At any size in the fit."""
        return np.where(self.used, self.seeds, self.seeds.max()).min(axis=1) * self.used.any(axis=1)

    def slope_of(self, logs: Array) -> Array:
        """(C,) The slope of other curves, (C, N), on the same sizes."""
        return _weighted(self.weights, self.used, logs)


def fit_slopes(points: Sequence[CurvePoint], n: Array, against_n: Array, sampled: Array) -> Slopes:
    """Fit the points at the sizes n (N,), against n where `against_n` (C,) and otherwise log n.

    A size with a hard cell is left out whole, since dropping only the hard seeds would bias the
    statistic. So is a size with one seed, if enough others have more.
    """
    hard = np.column_stack([point.hard for point in points])
    seeds = np.column_stack([point.ok.sum(axis=1) for point in points]) * ~hard
    several = (seeds > 1).sum(axis=1, keepdims=True) >= LEAST_POINTS
    used = seeds > np.where(several, 1, 0)
    logs = np.where(used, np.column_stack([point.log for point in points]), np.nan)
    variances = np.column_stack([(point.influence**2).sum(axis=1) for point in points]) * used
    widening = _widening(variances * seeds, seeds * used, n)
    variances *= widening**2
    single = (used & (seeds == 1)).any(axis=1)
    random = sampled & (single | (variances > _ROUNDING**2).any(axis=1))

    x = np.where(against_n[:, None], n, np.log(n))
    weights = slope_weights(x, used)
    weights[used.sum(axis=1) < LEAST_POINTS] = np.nan
    with np.errstate(all="ignore"):
        scatter = _scatter(x, logs, used, weights)

    def estimate(weights: Array) -> Estimate:
        value = _weighted(weights, used, logs)
        influence = _influence(points, np.nan_to_num(weights) * widening)
        freedom = _freedom(points, weights**2 * variances / np.maximum(seeds, 1))
        error = np.where(single, np.nan, np.linalg.norm(influence, axis=1))
        error = np.where(random, error, scatter * np.linalg.norm(weights, axis=1))
        freedom = np.where(random, freedom, used.sum(axis=1) - 2)
        return Estimate(value, influence, np.where(np.isnan(value), np.nan, error), freedom)

    slope = estimate(weights)
    shares = np.column_stack([point.share for point in points])
    return Slopes(
        slope=slope,
        drift=estimate(_drift_weights(x, np.log(n), used)),
        logs=logs,
        variances=variances,
        seeds=seeds * used,
        used=used,
        weights=weights,
        hard=np.asarray(hard.any(axis=1)),
        carried=random & _carried(shares, seeds, weights / _scale(slope.value, against_n)[:, None]),
        random=random,
        against_n=against_n,
    )


def student(freedom: Array) -> Array:
    """The multiple of a standard error that gives a 95% interval."""
    levels, which = np.unique(np.round(freedom, 1), return_inverse=True)  # stdtrit is slow
    return stdtrit(levels, 0.975)[which].reshape(np.shape(freedom))


def slope_weights(x: Array, used: Array) -> Array:
    """The w with Σ w y the least-squares slope through the used points, along the last axis."""
    with np.errstate(all="ignore"):
        centred = used * (x - _centre(x, used))
        return centred / (centred**2).sum(axis=-1, keepdims=True)


def _centre(x: Array, used: Array) -> Array:
    return np.where(used, x, 0).sum(axis=-1, keepdims=True) / used.sum(axis=-1, keepdims=True)


def _weighted(weights: Array, used: Array, logs: Array) -> Array:
    with np.errstate(invalid="ignore"):
        total = (weights * np.where(used, logs, 0.0)).sum(axis=1)
    return np.where(np.isfinite(total), total, np.nan)


def _drift_weights(x: Array, log_n: Array, used: Array) -> Array:
    """Of the later half's slope less the earlier's, over their distance in log n."""
    place, middle = used.cumsum(axis=1), (used.sum(axis=1, keepdims=True) + 1) / 2
    early, late = used & (place <= middle), used & (place >= middle)
    with np.errstate(all="ignore"):
        distance = _centre(log_n, late) - _centre(log_n, early)
        return (slope_weights(x, late) - slope_weights(x, early)) / distance


def _widening(spreads: Array, seeds: Array, n: Array) -> Array:
    """(C, N) The factor on each size's error, given the variance of one seed, `spreads`.

    Where rare samples matter, a size with few seeds has usually met none, and looks calmer than it
    is. A smaller size with more seeds has. What its spread has above 1 is taken to fall like 1/n,
    and a quarter of that is the least for the larger size: enough for the intervals of ridgeless
    sines to cover.
    """
    least = np.zeros_like(spreads)
    for size in np.flatnonzero((spreads > 1).any(axis=0)):
        informed = (n > n[size]) & (seeds < seeds[:, size, None])
        excess = (spreads[:, size, None] - 1) * n[size] / n
        least = np.maximum(least, informed * excess / 4)
    return np.sqrt(np.maximum(1, least / np.where(spreads > 0, spreads, np.inf)))


def _influence(points: Sequence[CurvePoint], weights: Array) -> Array:
    """(C, S) Of each seed, on a weighted sum over the sizes."""
    influence = np.zeros((len(weights), max(point.ok.shape[1] for point in points)))
    for size, point in enumerate(points):
        influence[:, : point.ok.shape[1]] += weights[:, size, None] * point.influence
    return influence


def _freedom(points: Sequence[CurvePoint], per_seed: Array) -> Array:
    """(C,) Welch's degrees of freedom, if each seed adds the variance `per_seed` (C, N) at a size.

    They are (Σ v)²/Σ v² − 1 over the seeds' totals v. That is S − 1 for equal seeds, and less where
    a size with few seeds dominates the error.
    """
    totals = np.zeros((len(per_seed), max(point.ok.shape[1] for point in points)))
    for size, point in enumerate(points):
        totals[:, : point.ok.shape[1]] += per_seed[:, size, None] * point.ok
    with np.errstate(invalid="ignore"):
        return totals.sum(axis=1) ** 2 / (totals**2).sum(axis=1) - 1


def _scatter(x: Array, logs: Array, used: Array, weights: Array) -> Array:
    """(C,) The standard deviation of the points about their line."""
    line = _centre(logs, used) + _weighted(weights, used, logs)[:, None] * (x - _centre(x, used))
    squares = np.where(used, logs - line, 0.0) ** 2
    return np.sqrt(squares.sum(axis=1) / (used.sum(axis=1) - 2))


def _scale(slope: Array, against_n: Array) -> Array:
    """A slope against n may be of any size, so a small one is judged relatively."""
    return np.where(against_n, np.clip(np.abs(slope), _ROUNDING, 1), 1.0)


def _carried(shares: Array, seeds: Array, weights: Array) -> Array:
    """(C,) Whether one seed has so much of a mean that it moves the slope.

    Among a few seeds even a light tail gives one a large share, so the limit is higher there.
    """
    with np.errstate(all="ignore"):
        large = shares > np.maximum(_LARGEST_SHARE, 1.5 / np.sqrt(seeds))
        moves = np.abs(weights * np.log1p(-np.minimum(shares, 1))) > _MATERIAL
    return np.asarray((large & moves).any(axis=1))
