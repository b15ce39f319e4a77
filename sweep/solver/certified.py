"""The last route: bias and variance straight from their definitions, in ball arithmetic.

Questions of rank, which no precision settles, are answered in rational arithmetic.
"""

from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, nmod_mat

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.estimate import Estimate

_PRIME = 2**61 - 1


@dataclass(frozen=True)
class BallProblem:
    """One spectrum's problem in balls, at the working precision.

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (n, n). labels = Zc and cross = ZΣc: (n, R). power = ‖c‖²: (R,).
    recovered: (R,), whether the bias is known to vanish with no ridge.
    span: independent columns of Z, if there are fewer than n.
    """

    gram: arb_mat
    second: arb_mat
    labels: arb_mat
    cross: arb_mat
    power: Array
    recovered: Array
    span: arb_mat | None = None


def finite_rank(design: Array, eigenvalues: Array, targets: Array) -> BallProblem:
    """The problem for arrays of balls: design (n, p), eigenvalues (p,) and targets θ (R, p)."""
    basis, recovered = _structure(design, eigenvalues, targets)
    c = targets * np.sqrt(eigenvalues)
    z, weighted, columns = ball.matrix(design), ball.matrix(design * eigenvalues), ball.matrix(c.T)
    return BallProblem(
        gram=weighted * z.transpose(),
        second=weighted * weighted.transpose(),
        labels=z * columns,
        cross=weighted * columns,
        power=(c * c).sum(axis=1),
        recovered=recovered,
        span=ball.matrix(design[:, basis]) if len(basis) < len(design) else None,
    )


def _structure(design: Array, eigenvalues: Array, targets: Array) -> tuple[list[int], Array]:
    """A basis of the design's columns, and which targets interpolation recovers.

    A design whose balls have a radius is taken to have full rank. If it has not, no precision
    inverts its Gram, and the cell stays unresolved.
    """
    n, p = design.shape
    if not _is_exact(design):
        return list(range(min(n, p))), np.full(len(targets), p <= n)
    z = _rationals(design)
    basis = _independent_columns(z)
    if len(basis) == p or not _is_exact(np.append(eigenvalues, targets)):
        return basis, np.full(len(targets), len(basis) == p)
    spectrum = _rationals(eigenvalues)
    return basis, np.array(
        [_is_recovered(z, len(basis), spectrum, theta) for theta in _rationals(targets)]
    )


def certified(problem: BallProblem, log_shift: float) -> Estimate:
    """bias = ‖c‖² − 2αᵀZΣc + αᵀMα and variance = Tr(A⁻¹MA⁻¹), with α = A⁻¹Zc; shape (R + 1,)."""
    shifted, span = ball.shifted(problem.gram, log_shift), problem.span
    if span is None:
        gain = ball.inverse(shifted)
    else:  # labels lie in the column space, where inverting gives the minimum-norm limit
        gain = span * ball.inverse(span.transpose() * shifted * span) * span.transpose()
    variance = (ball.entries(problem.second * gain) * ball.entries(gain)).sum()
    alpha = gain * problem.labels
    terms = ball.entries(alpha) * ball.entries(problem.second * alpha - 2 * problem.cross)
    bias = problem.power + terms.sum(axis=0)
    if log_shift == -np.inf and variance.is_finite():
        bias[problem.recovered] = arb(0)
    return Estimate(*np.array([ball.log_and_error(value) for value in (*bias, variance)]).T)


def _is_exact(balls: Array) -> bool:
    return all(x.is_exact() for x in balls.flat)


def _rational(x: arb) -> fmpq:
    mantissa, exponent = x.man_exp()
    return fmpq(2) ** exponent * mantissa


def _rationals(balls: Array) -> Array:
    """Exact balls as fractions."""
    return ball.each(_rational, balls)


def _independent_columns(matrix: Array) -> list[int]:
    """Indices of a basis of the column space of a matrix of rationals."""
    n, p = matrix.shape
    exact = fmpq_mat(n, p, matrix.ravel().tolist())
    # Full rank modulo a prime proves full rank, and is far cheaper to find.
    echelon: nmod_mat | fmpq_mat
    echelon, rank = nmod_mat(exact.numer_denom()[0], _PRIME).rref()
    if rank < min(n, p):
        echelon, rank = exact.rref()
    return [next(k for k in range(i, p) if echelon[i, k] != 0) for i in range(rank)]


def _is_recovered(design: Array, rank: int, eigenvalues: Array, target: Array) -> bool:
    """Whether interpolation leaves no bias, which is when Σ^(−½)θ lies in the row space of Z.

    All arrays hold rationals. Square roots whose ratio is irrational are independent over the
    rationals, so each class of them must lie in the row space by itself.
    """
    parts: dict[fmpq, Array] = {}
    for k in np.flatnonzero(target != 0):
        alike = (unit for unit in parts if _is_square(unit / eigenvalues[k]))
        unit = next(alike, eigenvalues[k])
        part = parts.setdefault(unit, np.zeros(len(target), dtype=object))
        part[k] = target[k] * (unit / eigenvalues[k]).sqrt()
        if len(parts) > rank:
            return False
    return len(_independent_columns(np.vstack([design, *parts.values()]))) == rank


def _is_square(ratio: fmpq) -> bool:
    return ratio.p.is_square() and ratio.q.is_square()
