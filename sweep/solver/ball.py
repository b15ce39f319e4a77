"""Ball arithmetic: conversions, and doubling the precision until the digits are certain."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import ArrayLike

from sweep.cells import Array
from sweep.solver.estimate import TOLERANCE, Estimate

_ACCURACY = 1e-10
_MOST_BITS = 2**17
BELOW_FLOAT64 = -1e3  # stands for the logarithm of any number that is too small to hold
_TURN = threading.RLock()
_Problem = TypeVar("_Problem")


def each(function: Callable[..., object], *arrays: Array) -> Array:
    """An object array of the function's values, entry by entry."""
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def balls(values: ArrayLike) -> Array:
    """Floats as an object array of exact balls, on which NumPy's arithmetic works."""
    return each(arb, np.asarray(values, dtype=float))


def matrix(entries: Array) -> arb_mat:
    return arb_mat(entries.shape[0], entries.shape[1], entries.ravel().tolist())


def entries(matrix: arb_mat) -> Array:
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def roots(squares: Array) -> Array:
    """Square roots of numbers that cannot be negative, though their balls may reach below zero."""
    return each(lambda square: square.nonnegative_part().sqrt(), squares)


def sines(points: Array, modes: Array) -> Array:
    """√2 sin((k + ½)πx), with a row for each point x and a column for each mode k."""
    turns = np.outer(balls(points), balls(modes + 0.5))
    return each(arb.sin_pi, turns) * np.array(arb(2).sqrt())


def inverse(square: arb_mat) -> arb_mat:
    """The inverse, or a matrix of NaN if this precision cannot tell that there is one."""
    n = square.nrows()
    return square.solve(arb_mat(n, n, 1), nonstop=True)


def shifted(gram: arb_mat, log_shift: float) -> arb_mat:
    """K + μI, given log μ."""
    n = gram.nrows()
    return gram if log_shift == -np.inf else gram + arb_mat(n, n, arb(log_shift).exp())


def log_and_error(ball: arb) -> tuple[float, float]:
    """The logarithm of a quantity that cannot be negative, and its relative error."""
    if ball.is_zero():
        return -np.inf, 0.0
    if ball.upper() < 1e-308:
        return BELOW_FLOAT64, 0.0
    if ball > 0 and (error := float(ball.rad() / ball.mid())) < _ACCURACY:
        return float(ball.log()), error
    return np.nan, np.inf


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Set the working precision. It is global, so a worker's threads take turns."""
    with _TURN, ctx.workprec(bits):
        yield


def precisions(first: float, work_per_bit: float, budget: float) -> Iterator[int]:
    """Doubling precisions in bits, from about `first`, while an attempt is within the budget."""
    bits = 64 * round(first / 64)
    while bits * work_per_bit <= budget and bits <= _MOST_BITS:
        yield bits
        bits *= 2


def refine(
    estimate: Estimate,
    build: Callable[[], Sequence[_Problem]],
    solve: Callable[[_Problem, int], Estimate],
    attempts: Iterable[int],
) -> None:
    """Settle, in place, the doubtful ridges of an estimate (B, ·), at each precision in turn.

    build: gives the versions of the problem that must agree. solve: answers one, for one ridge.
    """
    pending = set(estimate.doubtful())
    for bits in attempts:
        if not pending:
            return
        with precision(bits):
            versions = build()
            for ridge in sorted(pending):
                answers = [solve(version, ridge) for version in versions]
                estimate[ridge].improve(Estimate.agreed(answers))
                if all(answer.errors.max() <= TOLERANCE for answer in answers):
                    pending.remove(ridge)  # more digits would not make the versions agree
        pending &= set(estimate.doubtful())
