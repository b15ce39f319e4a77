"""Kernel ridge regression from kernel matrices, with the risk averaged over test points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import arb

from sweep.cells import EPS, Array, Cells, Status
from sweep.solver import ball
from sweep.solver.estimate import FIRST_ORDER, SMALLEST, Estimate
from sweep.solver.products import dot, probes, times
from sweep.solver.shifted import factorise, groups, probe_residual

_ROUNDOFF = 8 * EPS  # of a kernel's or a target's value
_SAFETY = 4.0


@dataclass(frozen=True)
class Matrices:
    """gram (n, n), cross (m, n), labels (T, n) and truth (T, m), in floats or in balls.

    covered: whether every test point is known to be one of the sample's.
    """

    gram: Array
    cross: Array
    labels: Array
    truth: Array
    covered: bool = False


@dataclass(frozen=True)
class MeanSquares:
    """Means over the test points: (B, T) for the targets, and one more column for a variance.

    shares: (B, ·, batches), the mean of each batch over that of all.
    """

    means: Cells
    shares: Array

    def standard_errors(self) -> Cells:
        """Of the means, if the batches are independent."""
        spread = self.shares.std(axis=-1, ddof=1) / np.sqrt(self.shares.shape[-1])
        known = self.means.status == Status.OK
        return Cells(np.where(known, spread * self.means.values, np.nan), self.means.status)


def mean_squares(
    matrices: Callable[[bool], Matrices],
    log_shifts: Array,
    batches: int,
    budget: float,
    *,
    variance: bool,
) -> MeanSquares:
    """The squared error of each target, then if asked the variance, over batches of test points.

    matrices: gives the problem, in balls if its argument is true. log_shifts: log nλ, (B,).
    """
    floats = matrices(False)
    (m, n), columns = floats.cross.shape, len(floats.labels) + variance
    # Along the last axis: the mean of all test points, then each batch's share, with one error.
    result = Estimate.unknown(len(log_shifts), columns, 1 + batches)
    if variance and not floats.cross.any():  # the kernel reaches no test point, nor does the noise
        result.logs[:, -1], result.errors[:, -1] = -np.inf, 0.0
    together = groups(len(log_shifts), n, columns, share_from=3 if variance else 10)
    with np.errstate(all="ignore"):
        shifts = np.exp(log_shifts)
        for group in together:
            result[group].improve(_in_floats(floats, shifts[group], batches, variance))
        if len(together) < len(shifts):
            for j in result.doubtful():
                result[j].improve(_in_floats(floats, shifts[j : j + 1], batches, variance)[0])
    ball.refine(
        result,
        lambda: [matrices(True)],
        lambda problem, j: _in_balls(problem, log_shifts[j], batches, variance),
        ball.precisions(256, n * n * (n + m), budget),
    )
    return MeanSquares(result[:, :, 0].cells(), np.exp(result.logs[..., 1:]))


def _estimate(log_means: Array, errors: Array, log_shares: Array) -> Estimate:
    logs = np.concatenate([log_means[..., None], log_shares], axis=-1)
    return Estimate(logs, np.broadcast_to(errors[..., None], logs.shape))


def _in_floats(problem: Matrices, shifts: Array, batches: int, variance: bool) -> Estimate:
    """The means in float64, with first-order errors.

    With α = A⁻¹y and h = A⁻¹k(x), errors δ in the entries of K and k, and δy in the labels, move
    the prediction k(x)ᵀα by δkᵀα + hᵀ(δy − δK α), which is about (δ‖α‖ + δy)(1 + ‖h‖). They move
    h by δ‖A⁻¹‖(1 + ‖h‖). Random probes g give ‖A⁻¹‖ ≈ ‖A⁻¹g‖ and ‖h‖ ≈ |k(x)ᵀA⁻¹g|, and their
    residuals show if the solves have added to δ.
    """
    gram, count = problem.gram.T, len(problem.labels)
    factors = factorise(gram, shifts)
    right = factors.rotate(np.vstack([problem.labels, probes(len(gram))]))
    solved = factors.restore(factors.solve(right))
    predictions = times(problem.cross.T, solved, transposed=True)
    squares = (predictions[:, :count] - problem.truth) ** 2

    norms = np.sqrt(dot(solved, solved))
    inverse_norm = np.sqrt(np.mean(norms[:, count:] ** 2, axis=1, keepdims=True))
    hat_norm = np.sqrt(np.mean(predictions[:, count:] ** 2, axis=(1, 2)))[:, None]
    residual = probe_residual(gram, shifts, solved[:, count:])[:, None]
    backward = residual / inverse_norm / np.sqrt(len(gram))
    delta = _SAFETY * np.maximum(_ROUNDOFF * gram.diagonal().max(), backward)
    delta_y = _ROUNDOFF * np.abs(problem.labels).max(axis=1)
    errors = 2 * (delta * norms[:, :count] + delta_y) * (1 + hat_norm)
    errors /= np.sqrt(squares.mean(axis=-1))
    if variance:
        hats = factors.squared_norms(factors.rotate(problem.cross))[:, None]
        squares = np.concatenate([squares, hats], axis=1)
        errors = np.hstack([errors, delta * inverse_norm * (1 + hats.mean(axis=-1) ** -0.5)])

    by_batch = squares.reshape(*squares.shape[:2], batches, -1).mean(axis=-1)
    means = by_batch.mean(axis=-1)
    sound = (delta * inverse_norm < FIRST_ORDER) & (means > SMALLEST) & (means < np.inf)
    log_shares = np.log(by_batch / means[..., None])
    return _estimate(np.log(means), np.where(sound, errors, np.inf), log_shares)


def _in_balls(problem: Matrices, log_shift: float, batches: int, variance: bool) -> Estimate:
    """The same for one shift, in ball arithmetic."""
    gain = ball.inverse(ball.shifted(ball.matrix(problem.gram), log_shift))
    cross = ball.matrix(problem.cross)
    miss = ball.entries(cross * (gain * ball.matrix(problem.labels.T))).T - problem.truth
    squares = miss * miss
    if variance:
        hat = ball.entries(cross * gain)
        squares = np.vstack([squares, (hat * hat).sum(axis=1)])
    by_batch = squares.reshape(len(squares), batches, -1).sum(axis=-1)
    by_batch /= len(problem.cross) // batches
    means = by_batch.sum(axis=1) / batches
    if problem.covered and log_shift == -np.inf:  # an interpolant returns its labels
        means[[mean.contains(0) and mean.upper() < 1e-308 for mean in means]] = arb(0)
    log_means, errors = np.array([ball.log_and_error(mean) for mean in means]).T
    shares = (by_batch / means[:, None]).astype(float)
    return _estimate(log_means, errors, np.log(np.fmax(shares, SMALLEST)))
