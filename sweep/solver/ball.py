"""The last resort: ball arithmetic, at doubling precision, until the digits are certain or the budget is spent."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, nmod_mat

from sweep.cells import Array
from sweep.solver.problem import Estimate

_ACCURACY = 1e-10
_PRIME = 2**61 - 1
_TURN = threading.RLock()


@dataclass(frozen=True)
class Exact:
    """One spectrum's problem in balls, at the working precision.

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (n, n). labels = Zc and cross = ZΣc: (n, R). power = ‖c‖² for each target.
    span: independent columns of Z, if there are fewer than n. complete: whether those are all its columns.
    """

    gram: Any
    second: Any
    labels: Any
    cross: Any
    power: list[Any]
    ridges: list[Any]
    span: Any = None
    complete: bool = False


def balls(values: Any) -> Array:
    """Floats as an object array of exact balls, on which NumPy's arithmetic works."""
    return np.frompyfunc(arb, 1, 1)(np.asarray(values, dtype=float))


def matrix(entries: Array) -> Any:
    return arb_mat(entries.shape[0], entries.shape[1], entries.ravel().tolist())


def entries(matrix: Any) -> Array:
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def independent_columns(design: Array) -> Array:
    """Indices of a basis of the column space, in exact arithmetic."""
    n, p = design.shape
    ratios = [x.as_integer_ratio() for x in design.ravel().tolist()]
    # Full rank modulo a prime proves full rank, and is far cheaper to find.
    inverses = {d: pow(d, -1, _PRIME) for d in {d for _, d in ratios}}
    echelon: Any
    echelon, rank = nmod_mat(n, p, [x * inverses[d] % _PRIME for x, d in ratios], _PRIME).rref()
    if rank < min(n, p):
        echelon, rank = fmpq_mat(n, p, [fmpq(*ratio) for ratio in ratios]).rref()
    return np.array(
        [next(k for k in range(i, p) if echelon[i, k] != 0) for i in range(rank)], dtype=int
    )


def finite_rank(
    design: Array, basis: Array, eigenvalues: Array, targets: Array, ridges: Array
) -> Exact:
    """The problem for arrays of balls: design (n, p), eigenvalues (p,), targets θ (R, p) and ridges (B,).

    basis: the indices of a basis of the design's column space.
    """
    n, p = design.shape
    c = targets * np.sqrt(eigenvalues)
    z, weighted, columns = matrix(design), matrix(design * eigenvalues), matrix(c.T)
    return Exact(
        weighted * z.transpose(),
        weighted * weighted.transpose(),
        z * columns,
        weighted * columns,
        list((c * c).sum(axis=1)),
        list(ridges),
        span=matrix(design[:, basis]) if len(basis) < n else None,
        complete=len(basis) == p,
    )


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Set the working precision. It is global, so a worker's threads take turns."""
    with _TURN, ctx.workprec(bits):
        yield


def precisions(first: float, work_per_bit: float, budget: float) -> Iterator[int]:
    """Doubling precisions in bits, from about `first`, while an attempt's work is within the budget."""
    bits = 64 * round(first / 64)
    while bits * work_per_bit <= budget and bits <= 2**17:
        yield bits
        bits *= 2


def inverse(square: Any) -> Any:
    """The inverse, or a matrix of NaN if this precision cannot tell that there is one."""
    n = square.nrows()
    return square.solve(arb_mat(n, n, 1), nonstop=True)


def log_and_error(ball: Any) -> tuple[float, float]:
    """The logarithm of a quantity that cannot be negative, and its relative error."""
    if ball.is_zero():
        return -np.inf, 0.0
    if ball.upper() < 1e-308:  # below float64, whatever its digits are
        return -1e3, 0.0
    if ball > 0 and (error := float(ball.rad() / ball.mid())) < _ACCURACY:
        return float(ball.log()), error
    return np.nan, np.inf


def refine(estimate: Estimate, exact: Callable[[], Exact], attempts: Iterator[int]) -> None:
    """Settle, in place, the doubtful ridges of one spectrum."""
    for bits in attempts:
        if not len(doubtful := estimate.doubtful()):
            return
        with precision(bits):
            problem = exact()
            for j in doubtful:
                estimate[j : j + 1].improve(_solve(problem, problem.ridges[j]))


def _solve(problem: Exact, ridge: Any) -> Estimate:
    """variance = Tr(A⁻¹MA⁻¹) and bias = ‖c‖² − 2αᵀZΣc + αᵀMα, with α = A⁻¹Zc."""
    n, span = problem.gram.nrows(), problem.span
    shifted = problem.gram + arb_mat(n, n, n * ridge)
    # Labels lie in the column space. Inverting there gives the minimum-norm limit of a singular Gram.
    gain = (
        inverse(shifted)
        if span is None
        else span * inverse(span.transpose() * shifted * span) * span.transpose()
    )
    variance = (entries(problem.second * gain) * entries(gain)).sum()
    alpha = gain * problem.labels
    bias = (entries(alpha) * entries(problem.second * alpha - 2 * problem.cross)).sum(
        axis=0
    ) + problem.power
    if problem.complete and ridge.is_zero():
        bias[:] = arb(0)
    logs, errors = np.array([log_and_error(ball) for ball in (*bias, variance)]).T
    return Estimate(logs[None, :-1], logs[-1:], errors[None, :-1], errors[-1:])
