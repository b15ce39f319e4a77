"""Questions of rank, which no precision settles, answered in rational arithmetic."""

import numpy as np
from flint import arb, fmpq, fmpq_mat, nmod_mat

from sweep.cells import Array
from sweep.solver.ball import each

_PRIME = 2**61 - 1


def is_exact(balls: Array) -> bool:
    return all(ball.is_exact() for ball in balls.flat)


def _rational(ball: arb) -> fmpq:
    mantissa, exponent = ball.man_exp()
    return fmpq(2) ** exponent * mantissa


def rationals(balls: Array) -> Array:
    """Exact balls as fractions."""
    return each(_rational, balls)


def independent_columns(matrix: Array) -> list[int]:
    """Indices of a basis of the column space of a matrix of rationals."""
    n, p = matrix.shape
    exact = fmpq_mat(n, p, matrix.ravel().tolist())
    # Full rank modulo a prime proves full rank, and is far cheaper to find.
    echelon: nmod_mat | fmpq_mat
    echelon, rank = nmod_mat(exact.numer_denom()[0], _PRIME).rref()
    if rank < min(n, p):
        echelon, rank = exact.rref()
    return [next(k for k in range(i, p) if echelon[i, k] != 0) for i in range(rank)]


def is_recovered(design: Array, rank: int, eigenvalues: Array, target: Array) -> bool:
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
    return len(independent_columns(np.vstack([design, *parts.values()]))) == rank


def _is_square(ratio: fmpq) -> bool:
    return ratio.p.is_square() and ratio.q.is_square()
