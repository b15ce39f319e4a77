"""A learning curve continued past a pilot of m rows, as a power law plus a constant.

The law is fitted to errors measured inside the pilot. Two backtests fit it up to m/4 and m/2, and
compare it with the error at m. The logarithm of the forecast at n is taken to have the variance

    v (1 + m/t) + (drift · log₂(n/m))²,

where v is its variance when the pilot's rows are resampled, t rows are held out to measure the
outcome, and the drift is the backtests' root mean square miss for each doubling.
"""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array

_HALVINGS = 4  # from the whole pilot to its smallest part
_FITTED_SIZES = 4  # the largest ones
_EXPONENTS = np.linspace(0.05, 2, 40)
_RESAMPLES = 64
_WORST_MISS = np.log(2)
# Standard deviations that hold 80% of the misses on real tables, with a little to spare.
# A normal law has 1.28.
_DEVIATIONS = 1.5


@dataclass(frozen=True)
class Law:
    """error(n) = height · (n/size)^(−exponent) + floor, for curves in any shape."""

    size: int
    height: Array
    exponent: Array
    floor: Array

    def log_error(self, n: int) -> Array:
        return np.log(self.height * (n / self.size) ** -self.exponent + self.floor)


def fit_law(sizes: Array, errors: Array) -> Law:
    """The least squared relative misses, with no negative term. errors: (..., sizes).

    For each exponent on a grid, that is a linear problem: minimise ‖height · u + floor · w − 1‖²,
    where u (`falling`) is the power and w (`flat`) the constant, each over the errors.
    """
    sizes, errors = sizes[-_FITTED_SIZES:], errors[..., -_FITTED_SIZES:]
    last = errors[..., -1]
    flat = (last[..., None] / errors)[..., None, :]
    falling = flat * (sizes / sizes[-1]) ** -_EXPONENTS[:, None]
    uu, uw, ww = np.vecdot(falling, falling), np.vecdot(falling, flat), np.vecdot(flat, flat)
    u, w = falling.sum(axis=-1), flat.sum(axis=-1)
    height = np.clip((u * ww - w * uw) / (uu * ww - uw * uw), 0, u / uu)
    floor = np.maximum((w - height * uw) / ww, 0)
    # At each such minimum, the sum of squared misses is the number of sizes less this.
    best = (height * u + floor * w).argmax(axis=-1)[..., None]
    height, floor = (np.take_along_axis(x, best, axis=-1)[..., 0] * last for x in (height, floor))
    return Law(sizes[-1], height, _EXPONENTS[best[..., 0]], floor)


@dataclass(frozen=True)
class Forecast:
    """The forecasts of B curves, one for each ridge.

    law: fitted to the pilot, (B,). resampled: to its resampled rows, (resamples, B).
    misses: of the two backtests, in logarithms, (2, B).
    """

    law: Law
    resampled: Law
    misses: Array
    test_rows: int

    @property
    def passed(self) -> Array:
        """Whether both backtests came within a factor of two."""
        return (np.abs(self.misses) < _WORST_MISS).all(axis=0)

    def log_quantiles(self, n: int) -> Array:
        """The 10%, 50% and 90% points of the test error at n ≥ m; shape (3, B)."""
        m = self.law.size
        sampling = self.resampled.log_error(n).var(axis=0) * (1 + m / self.test_rows)
        doublings = [[1], [2]]  # that each backtest spans
        drift_squared = np.mean((self.misses / doublings) ** 2, axis=0)
        deviation = np.sqrt(sampling + drift_squared * np.log2(n / m) ** 2)
        return self.law.log_error(n) + _DEVIATIONS * deviation * [[-1], [0], [1]]


def sizes_within(pilot: int) -> Array:
    """The sizes at which the pilot's own curve is measured, rising to all of it."""
    return pilot // 2 ** np.arange(_HALVINGS, -1, -1)


def forecast(
    sizes: Array, errors: Array, groups: Array, test_rows: int, rng: np.random.Generator
) -> Forecast:
    """errors: (sizes, B, m), each row's squared error, or NaN. groups: (m,), numbered from 0.

    Every size is scored on the same rows, so the curve's shape is less noisy than its level.
    """
    errors = errors.transpose(1, 0, 2)
    known = np.isfinite(errors)
    # The Bayesian bootstrap, of whole groups. The first weights are the pilot's own.
    drawn = rng.exponential(size=(groups.max() + 1, _RESAMPLES))[groups]
    weights = np.column_stack([np.ones(len(groups)), drawn])
    with np.errstate(all="ignore"):  # a curve that is zero or unknown fails its backtests
        means = np.moveaxis(np.where(known, errors, 0) @ weights / (known @ weights), -1, 0)
        curves = means[0]
        backtests = [fit_law(sizes[:-cut], curves[:, :-cut]).log_error(sizes[-1]) for cut in (1, 2)]
        misses = np.array(backtests) - np.log(curves[:, -1])
        return Forecast(fit_law(sizes, curves), fit_law(sizes, means[1:]), misses, test_rows)
