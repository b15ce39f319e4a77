"""The mean or the median over seeds at one size, and how far each seed moves it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from sweep.cells import EPS, Array, Status


@dataclass(frozen=True)
class CurvePoint:
    """One size of C curves, from S seeds.

    Attributes
    ----------
    log
        (C,) The logarithm of the statistic.
    influence
        (C, S) Each seed's part in the error of `log`, whose variance is the sum of their squares.
    ok
        (C, S) The seeds that were used.
    hard
        (C,) Whether some cell is unresolved or out of range.
    share
        (C,) The part of the mean that its largest seed carries; 0 for the median.
    """

    log: Array
    influence: Array
    ok: Array
    hard: Array
    share: Array


def summarise(values: Array, status: Array, statistic: str) -> CurvePoint:
    """From values and their status, (C, S).

    The mean is taken before the logarithm: a mean of logarithms has another slope where the risk
    is skewed.
    """
    ok = (status == Status.OK) & np.isfinite(values)
    hard = ((status == Status.UNRESOLVED) | (status == Status.OUT_OF_RANGE)).any(axis=1)
    with np.errstate(all="ignore"):
        log, influence, share = (_mean if statistic == "mean" else _median)(values, ok)
    varies = np.isfinite(log) & (ok.sum(axis=1) > 1)
    return CurvePoint(log, np.where(ok & varies[:, None], influence, 0.0), ok, hard, share)


def _mean(values: Array, ok: Array) -> tuple[Array, Array, Array]:
    """The jackknife: a seed's influence is the change in log mean when it is left out."""
    count = ok.sum(axis=1, keepdims=True)
    values = np.where(ok, values, 0.0)
    top = np.abs(values).max(axis=1, keepdims=True)
    values /= np.where(top > 0, top, 1.0)  # so that the sum cannot overflow
    total = values.sum(axis=1, keepdims=True)
    without = np.maximum(1 - values / total, EPS) * (count / (count - 1))
    influence = -np.log(without) * np.sqrt((count - 1) / count)
    return (np.log(total / count) + np.log(top))[:, 0], influence, 1 / total[:, 0]


def _median(values: Array, ok: Array) -> tuple[Array, Array, Array]:
    """The jackknife fails for a median, so its error is that of the exact bootstrap.

    The median of a resample is the i-th smallest value with a chance that the beta distribution
    gives (Maritz and Jarrett 1978). A seed moves the median only by the side that it is on.
    """
    count = ok.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(ok, values, np.nan), axis=1)
    lower = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, axis=1)
    upper = np.take_along_axis(ordered, count // 2, axis=1)
    median = lower + (upper - lower) / 2

    counts, which = np.unique(count, return_inverse=True)
    ranks = np.minimum(np.arange(ok.shape[1] + 1) / counts[:, None], 1)
    middle = (counts[:, None] + 1) / 2
    chance = np.diff(betainc(middle, middle, ranks))[which.ravel()]
    gaps = np.nan_to_num(np.log(np.maximum(ordered / median, EPS)))
    variance = (chance * gaps**2).sum(axis=1, keepdims=True)

    side = np.where(ok, np.sign(values - median), 0.0)
    influence = side * np.sqrt(variance / np.maximum((side**2).sum(axis=1, keepdims=True), 1))
    return np.log(median[:, 0]), influence, np.zeros(len(values))
