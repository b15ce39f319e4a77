"""The last route: bias and variance straight from their definitions, in ball arithmetic.

Questions of rank, which no precision settles, are answered in rational arithmetic.
"""

from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, nmod_mat

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.estimate import Estimate
from sweep.solver.filters.estimator import RIDGE, Estimator
from sweep.solver.filters.in_balls import gain_in_balls

_PRIME = 2**61 - 1


@dataclass(frozen=True)
class BallProblem:
    """One spectrum's problem in balls, at the working precision.

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (n, n). labels = Zc and cross = ZΣc: (n, R). power = ‖c‖²: (R,).
    recovered: (R,), whether the bias is known to vanish with no ridge.
    span: a basis of the column space of the Gram, if that is singular.
    A shift weighs second, cross and power by ρ; with a projection, Σ^½FFᵀΣ^½ stands for Σ.
    """

    gram: arb_mat
    second: arb_mat
    labels: arb_mat
    cross: arb_mat
    power: Array
    recovered: Array
    span: arb_mat | None = None


def finite_rank(
    design: Array,
    eigenvalues: Array,
    targets: Array,
    ratios: Array | None = None,
    projection: Array | None = None,
) -> BallProblem:
    """The problem for arrays of balls: design (n, p), eigenvalues (p,) and targets θ (R, p).

    ratios: ρ, (p,), in balls. projection: F, (p, width), in floats.
    """
    basis, recovered = _structure(design, eigenvalues, targets)
    roots, z = np.sqrt(eigenvalues), ball.matrix(design)
    c = targets * roots
    if projection is None:
        fits, independent = ball.matrix(design * eigenvalues), design[:, basis]
    else:
        f = ball.balls(projection)
        kept, spanned = _projected_structure(f, targets)
        learnable = ball.matrix(roots[:, None] * f)
        features = z * learnable
        fits = features * learnable.transpose()
        # If the product has less rank than both factors, no precision inverts its Gram.
        independent = ball.entries(features)[:, kept[: len(basis)] or [0]]
        recovered = (spanned & (len(kept) <= len(basis))) | (targets == 0).all(axis=1)
    tested = fits if ratios is None else ball.matrix(ball.entries(fits) * ratios)
    columns = ball.matrix(c.T)
    return BallProblem(
        gram=fits * z.transpose(),
        second=tested * fits.transpose(),
        labels=z * columns,
        cross=tested * columns,
        power=(c * c if ratios is None else c * c * ratios).sum(axis=1),
        recovered=recovered,
        span=ball.matrix(independent) if independent.shape[1] < len(design) else None,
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


def _projected_structure(projection: Array, targets: Array) -> tuple[list[int], Array]:
    """A basis of the columns of F, and which targets are known to lie in their span."""
    f = _rationals(projection)
    kept = _independent_columns(f)
    if len(kept) == len(f) or not _is_exact(targets):
        return kept, np.full(len(targets), len(kept) == len(f))
    joined = (np.column_stack([f[:, kept], theta]) for theta in _rationals(targets))
    return kept, np.array([len(_independent_columns(each)) == len(kept) for each in joined])


def certified(problem: BallProblem, log_shift: float, estimator: Estimator = RIDGE) -> Estimate:
    """bias = ‖c‖² − 2αᵀZΣc + αᵀMα and variance = Tr(g(K)²M), with α = g(K)Zc; shape (R + 1,)."""
    gain = gain_in_balls(problem.gram, log_shift, estimator, problem.span)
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
