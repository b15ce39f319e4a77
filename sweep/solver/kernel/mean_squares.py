"""Kernel ridge regression from kernel matrices, with its squared errors summed over test points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from flint import arb, arb_mat

from sweep.cells import EPS, Array, Cells, Status
from sweep.solver import ball
from sweep.solver.estimate import FIRST_ORDER, SMALLEST, TOLERANCE, Estimate
from sweep.solver.filters.estimator import RIDGE, Estimator
from sweep.solver.filters.in_balls import work_in_balls
from sweep.solver.kernel.duals import Gains, ball_gain, gains
from sweep.solver.products import dot, times
from sweep.solver.shifted import groups, probe_residual

_ROUNDOFF = 8 * EPS  # of a kernel's or a target's value
_SAFETY = 4.0
BLOCK = 2**22  # entries of the cross matrix that are worked on at a time


class Rows(Protocol):
    """An array, or something that computes its rows when they are sliced."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True)
class Moments:
    """A part of the integral in closed form: bias = power − 2αᵀcross + αᵀMα, variance = Tr(GMG).

    second: M, (n, n). cross: (T, n). power: (T,).
    second_left_out, cross_left_out (T,): the norms of what a truncated series has not put in them.
    """

    second: Array
    cross: Array
    power: Array
    second_left_out: float | arb
    cross_left_out: Array


@dataclass(frozen=True)
class Matrices:
    """gram (n, n), cross (m, n), labels (T, n) and truth (T, m), in floats or in balls.

    covered: whether every test point is known to be one of the sample's.
    recovered: for each target, whether its bias is known to vanish with no ridge.
    weights: of the test points, (m,); 1/m if not given.
    rest: what the test points leave of the integral. It counts towards the first batch.
    rounding: of the kernel's floats relative to the largest, if it is more than their last bits.
    """

    gram: Array
    cross: Rows
    labels: Array
    truth: Array
    covered: bool = False
    recovered: Array | bool = False
    weights: Array | None = None
    rest: Moments | None = None
    rounding: float = 0.0

    def row_weights(self) -> Array:
        m = len(self.cross)
        return np.ones(m) / m if self.weights is None else self.weights


@dataclass(frozen=True)
class MeanSquares:
    """Weighted sums over the test points: (B, T) for the targets, and a column for a variance.

    shares: (B, ·, batches), the part of the sum that each batch holds.
    """

    means: Cells
    shares: Array

    def standard_errors(self) -> Cells:
        """Of the means, if the batches are independent and alike."""
        spread = self.shares.std(axis=-1, ddof=1) * np.sqrt(self.shares.shape[-1])
        known = self.means.status == Status.OK
        return Cells(np.where(known, spread * self.means.values, np.nan), self.means.status)

    def parts(self) -> Array:
        """The sum of each batch; NaN where the whole is not `ok`."""
        return self.shares * self.means.values[..., None]


def mean_squares(
    matrices: Callable[[bool], Matrices],
    log_shifts: Array,
    batches: int | Array,
    budget: float,
    *,
    variance: bool,
    tolerance: float = TOLERANCE,
    most_bits: float = np.inf,
    estimator: Estimator = RIDGE,
) -> MeanSquares:
    """The squared error of each target, then if asked the variance, over batches of test points.

    matrices: gives the problem, in balls if its argument is true. log_shifts: log nλ, (B,).
    batches: how many there are, of equal size; or that of each test point, rising from 0.
    tolerance: the estimated relative error up to which floats are believed.
    """
    floats = matrices(False)
    m, n, columns = len(floats.cross), len(floats.gram), len(floats.labels) + variance
    batch = np.arange(m) * batches // max(m, 1) if isinstance(batches, int) else batches
    # Along the last axis: the whole sum, then each batch's share, with one error.
    result = Estimate.unknown(len(log_shifts), columns, 2 + batch.max(initial=0))
    if variance and _reaches_nothing(floats):
        result.logs[:, -1], result.errors[:, -1] = -np.inf, 0.0

    def try_floats(group: slice) -> None:
        found = _in_floats(floats, log_shifts[group], batch, variance, estimator)
        result[group].improve(Estimate(found.logs, found.errors * (TOLERANCE / tolerance)))

    is_ridge = estimator == RIDGE
    # A variance makes each Cholesky factor dear, so that an eigendecomposition pays sooner.
    share_ridges_from = 3 if variance else 16
    together = groups(len(log_shifts), n, columns, share_from=share_ridges_from if is_ridge else 1)
    with np.errstate(all="ignore"):
        for group in together:
            try_floats(group)
        for j in result.doubtful() if len(together) < len(log_shifts) else ():
            if is_ridge or log_shifts[j] == -np.inf:  # only these have another factorisation
                try_floats(slice(j, j + 1))
    work = n * n * (2 * n if floats.rest else n + m) + n**3 * (work_in_balls(estimator) - 1)
    ball.refine(
        result,
        lambda: [matrices(True)],
        lambda problem, j: _in_balls(problem, log_shifts[j], batch, variance, estimator),
        ball.precisions(256, work, min(budget, work * most_bits)),
    )
    return MeanSquares(result[:, :, 0].cells(), np.exp(result.logs[..., 1:]))


def _reaches_nothing(problem: Matrices) -> bool:
    """Whether the kernel vanishes at every test point, so that no noise gets there either."""
    blocks = slice(1), *_blocks(problem)
    return problem.rest is None and not any(problem.cross[rows].any() for rows in blocks)


def _blocks(problem: Matrices) -> list[slice]:
    step = max(256, BLOCK // len(problem.gram))
    return [slice(start, start + step) for start in range(0, len(problem.cross), step)]


def _add_by_batch(sums: Array, terms: Array, batch: Array) -> None:
    starts = np.flatnonzero(np.diff(batch, prepend=-1))
    sums[..., batch[starts]] += np.add.reduceat(terms, starts, axis=-1)


def _estimate(log_means: Array, errors: Array, shares: Array) -> Estimate:
    logs = np.concatenate([log_means[..., None], np.log(np.fmax(shares, SMALLEST))], axis=-1)
    return Estimate(logs, np.broadcast_to(errors[..., None], logs.shape))


def _in_floats(
    problem: Matrices, log_shifts: Array, batch: Array, variance: bool, estimator: Estimator
) -> Estimate:
    """The sums in float64, with first-order errors.

    With α = Gy and h = Gk(x), errors δ in the entries of K and k, and δy in the labels, move the
    prediction k(x)ᵀα by δkᵀα + hᵀ(δy − δK α), which is about (δ‖α‖ + δy)(1 + ‖h‖). They move h by
    δ‖G‖(1 + ‖h‖). Random probes g give ‖G‖ ≈ ‖Gg‖ and ‖h‖ ≈ |k(x)ᵀGg|, and their residuals show if
    the solves have added to δ. Another estimator moves up to twice as far as a ridge at its cutoff.
    """
    gram, count = problem.gram.T, len(problem.labels)
    shifts = np.exp(estimator.log_cutoffs(log_shifts))
    gain = gains(gram, shifts, estimator)
    solved = gain.solve(problem.labels)
    sums = _float_sums(problem, gain, solved, batch, variance)
    of_probes = slice(count, solved.shape[1])
    hat_norm = np.sqrt(np.abs(sums[:, of_probes].sum(axis=-1).mean(axis=1)))[:, None]
    sums = np.delete(sums, of_probes, axis=1)
    means = sums.sum(axis=-1)

    norms = np.sqrt(dot(solved, solved))
    weight_norms = norms[:, :count]
    gain_norm = np.sqrt(np.mean(norms[:, count:] ** 2, axis=1, keepdims=True))
    residual = probe_residual(gram, shifts, solved[:, count:])[:, None]
    backward = residual / gain_norm / np.sqrt(len(gram))
    entries = max(_ROUNDOFF, problem.rounding) * gram.diagonal().max()
    delta = _SAFETY * np.maximum(entries, backward) * (1 if estimator == RIDGE else 2)
    delta_y = _ROUNDOFF * np.abs(problem.labels).max(axis=1)
    moves = np.hstack([2 * (delta * weight_norms + delta_y), delta * gain_norm]) * (1 + hat_norm)
    errors = moves[:, : count + variance] / np.sqrt(means)
    if problem.rest:
        rounding = _SAFETY * _ROUNDOFF
        of_rest = _errors_of_rest(problem.rest, weight_norms, gain_norm, rounding)
        errors += of_rest[:, : count + variance] / means

    regular = delta * gain_norm < FIRST_ORDER
    errors[~(regular & (means > SMALLEST) & (means < np.inf))] = np.inf
    logs = np.log(means)
    vanishes = np.zeros(means.shape, dtype=bool)
    vanishes[:, :count] = regular & (log_shifts[:, None] == -np.inf) & problem.recovered
    logs[vanishes], errors[vanishes] = -np.inf, 0.0
    return _estimate(logs, errors, sums / means[..., None])


def _float_sums(
    problem: Matrices, gain: Gains, solved: Array, batch: Array, variance: bool
) -> Array:
    """Of each solution's squared error, then if asked of ‖h‖²; shape (B, ·, batches).

    solved: (B, C, n). Those after the targets' are to predict zero.
    """
    count, columns = len(problem.labels), solved.shape[1]
    sums = np.zeros((len(solved), columns + variance, 1 + batch.max(initial=0)))
    weights = problem.row_weights()
    for rows in _blocks(problem):
        cross = problem.cross[rows]
        misses = times(cross.T, solved, transposed=True)
        misses[:, :count] -= problem.truth[:, rows]
        _add_by_batch(sums[:, :columns], misses**2 * weights[rows], batch[rows])
        if variance:
            _add_by_batch(sums[:, -1], gain.squared_norms(cross) * weights[rows], batch[rows])
    if rest := problem.rest:
        sums[:, :columns, 0] += dot(solved, times(rest.second.T, solved))
        sums[:, :count, 0] += rest.power - 2 * dot(solved[:, :count], rest.cross)
        if variance:
            sums[:, -1, 0] += gain.trace(rest.second)
    return sums


def _errors_of_rest(rest: Moments, weight_norms: Array, gain_norm: Array, rounding: float) -> Array:
    """What truncation and rounding of the moments add to each bias, and last to the variance.

    Their terms cancel, so errors count at the size of the terms, and not at that of their sum.
    """
    second = rest.second_left_out + rounding * rest.second.diagonal().max()
    cross = rest.cross_left_out + rounding * np.abs(rest.cross).max(axis=1)
    bias = weight_norms**2 * second + 2 * weight_norms * cross + rounding * rest.power
    return np.concatenate([bias, gain_norm**2 * second], axis=-1)


def _in_balls(
    problem: Matrices, log_shift: float, batch: Array, variance: bool, estimator: Estimator
) -> Estimate:
    """The same for one shift, in ball arithmetic."""
    gain, count = ball_gain(problem.gram, log_shift, estimator), len(problem.labels)
    duals = gain * ball.matrix(problem.labels.T)
    sums = ball.balls(np.zeros((count + variance, 1 + batch.max(initial=0))))
    if len(problem.cross):
        cross = ball.matrix(problem.cross[:])
        misses = ball.entries(cross * duals).T - problem.truth
        squares = misses * misses
        if variance:
            hat = ball.entries(cross * gain)
            squares = np.vstack([squares, (hat * hat).sum(axis=1)])
        _add_by_batch(sums, squares * problem.row_weights(), batch)
    left_out = np.zeros(len(sums))
    if problem.rest:
        of_rest, left_out = _ball_rest(problem.rest, gain, duals)[:, : len(sums)]
        sums[:, 0] += of_rest
    means = sums.sum(axis=1)
    if log_shift == -np.inf:
        tiny = np.array([mean.contains(0) and mean.upper() < 1e-308 for mean in means])
        vanishes = problem.covered & tiny  # an interpolant returns its labels
        vanishes[:count] |= problem.recovered & gain[0, 0].is_finite()
        means[vanishes] = arb(0)
    log_means, errors = np.array([ball.log_and_error(mean) for mean in means]).T
    if problem.rest:
        errors += np.where(log_means == -np.inf, 0.0, (left_out / means).astype(float))
    return _estimate(log_means, errors, (sums / means[:, None]).astype(float))


def _ball_rest(rest: Moments, gain: arb_mat, duals: arb_mat) -> Array:
    """Two rows: the moments' part of each bias and of the variance, and what they leave out."""
    second, g, alpha = ball.matrix(rest.second), ball.entries(gain), ball.entries(duals).T
    forms = alpha * (ball.entries(second * duals).T - 2 * rest.cross)
    values = np.append(rest.power + forms.sum(axis=1), (ball.entries(second * gain) * g).sum())
    weight_norms, gain_norm = np.sqrt((alpha * alpha).sum(axis=1)), (g * g).sum().sqrt()
    return np.array([values, _errors_of_rest(rest, weight_norms, np.array([gain_norm]), 0.0)])
