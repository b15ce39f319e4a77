"""Kernel ridge regression from kernel matrices, with the risk averaged over test points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import arb_mat

from sweep.cells import EPS, Array
from sweep.solver import ball
from sweep.solver.problem import TOLERANCE
from sweep.solver.products import dot, probes, times
from sweep.solver.shifted import factorise, groups, probe_residual

_ROUNDOFF = 8 * EPS  # of a kernel's or a target's value


@dataclass(frozen=True)
class Matrices:
    """gram (n, n), cross (m, n), labels (T, n) and truth (T, m), in floats or in balls."""

    gram: Array
    cross: Array
    labels: Array
    truth: Array


def mean_squares(
    matrices: Callable[[bool], Matrices],
    shifts: Array,
    batches: int,
    budget: float,
    *,
    variance: bool,
) -> tuple[Array, Array]:
    """Squared error of each target, then if asked the variance, averaged over equal batches of the test points.

    matrices: gives the problem, in balls if its argument is true. shifts: nλ, (B,).
    Returns the means (B, T + variance, batches), and whether each row's overall mean has six digits.
    """
    floats = matrices(False)
    (m, n), rows = floats.cross.shape, len(floats.labels) + variance
    means, errors = (
        np.full((len(shifts), rows, batches), np.nan),
        np.full((len(shifts), rows), np.inf),
    )

    def improve(index: slice, squares: Array, new_errors: Array) -> None:
        better = new_errors < errors[index]
        means[index][better] = squares.reshape(*squares.shape[:2], batches, -1).mean(axis=-1)[
            better
        ]
        errors[index][better] = new_errors[better]

    def doubtful() -> list[slice]:
        return [slice(j, j + 1) for j in np.flatnonzero(errors.max(axis=1) > TOLERANCE)]

    shared = groups(len(shifts), n, rows, share_from=3 if variance else 10)
    with np.errstate(all="ignore"):
        for index in shared:
            improve(index, *_in_floats(floats, shifts[index], variance))
        for index in doubtful() if len(shared) < len(shifts) else []:
            improve(index, *_in_floats(floats, shifts[index], variance))
    for bits in ball.precisions(256, n * n * (n + m), budget):
        if not doubtful():
            break
        with ball.precision(bits):
            exact = matrices(True)
            for index in doubtful():
                improve(index, *_in_balls(exact, shifts[index.start], batches, variance))
    return means, errors <= TOLERANCE


def _in_floats(problem: Matrices, shifts: Array, variance: bool) -> tuple[Array, Array]:
    """Squares (B, rows, m) and the relative errors (B, rows) of their means.

    The prediction k(x)ᵀα moves by δkᵀα and by h(x)ᵀ(δy − δK α), where h = A⁻¹k(x) and E‖h‖² is the variance.
    """
    gram, count = problem.gram.T, len(problem.labels)
    factors = factorise(gram, shifts)
    solved = factors.restore(
        factors.solve(factors.rotate(np.vstack([problem.labels, probes(len(gram))])))
    )
    predictions = times(problem.cross.T, solved, transposed=True)
    squares = (predictions[:, :count] - problem.truth) ** 2
    noise = np.mean(predictions[:, count:] ** 2, axis=(1, 2))[:, None]

    norms = np.sqrt(dot(solved, solved))
    inverse_norm = np.sqrt(np.mean(norms[:, count:] ** 2, axis=1))
    rounding = _ROUNDOFF * gram.diagonal().max()
    slip = np.maximum(
        rounding,
        probe_residual(gram, shifts, solved[:, count:]) / inverse_norm / np.sqrt(len(gram)),
    )
    slip, inverse_norm = 4 * slip[:, None], inverse_norm[:, None]
    moved = (slip * norms[:, :count] + _ROUNDOFF * np.abs(problem.labels).max(axis=1)) * (
        1 + np.sqrt(noise)
    )
    errors = 2 * moved / np.sqrt(squares.mean(axis=-1))
    if variance:
        squares = np.concatenate(
            [squares, factors.squared_norms(factors.rotate(problem.cross))[:, None]], axis=1
        )
        errors = np.hstack(
            [errors, slip * inverse_norm * (1 + 1 / np.sqrt(squares[:, -1:].mean(axis=-1)))]
        )
    # First-order estimates mean nothing once A itself is lost in rounding.
    return squares, np.where(slip * inverse_norm < 1e-2, errors, np.inf)


def _in_balls(problem: Matrices, shift: float, batches: int, variance: bool) -> tuple[Array, Array]:
    """The same for one shift, with the squares already averaged in batches."""
    m, n = problem.cross.shape
    gain, cross = (
        ball.inverse(ball.matrix(problem.gram) + arb_mat(n, n, shift)),
        ball.matrix(problem.cross),
    )
    miss = ball.entries(cross * (gain * ball.matrix(problem.labels.T))).T - problem.truth
    squares = miss * miss
    if variance:
        hat = ball.entries(cross * gain)
        squares = np.vstack([squares, (hat * hat).sum(axis=1)])
    means = squares.reshape(len(squares), batches, -1).sum(axis=-1) / (m // batches)
    errors = [ball.log_and_error(total)[1] for total in means.sum(axis=1)]
    return means.astype(float)[None], np.array([errors])
