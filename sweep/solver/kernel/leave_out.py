"""Residuals with each group of rows left out in turn, from the one fit to all of them.

With G = (K + μI)⁻¹, those of group g are (G_gg)⁻¹(Gy)_g. μ is held fixed, not λ.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.kernel.band import BandGain
from sweep.solver.products import times
from sweep.solver.shifted import Cholesky

_IN_NULL_SPACE = 1e-13  # a direction's squared part, above what rounding gives it


@dataclass(frozen=True)
class Gain:
    """G = V diag(w) Vᵀ + ZZᵀ/μ for B shifts. Predictions need only the first term.

    basis: V, (n, r). weights: w, (B, r). null: Z, (n, n − r), an orthonormal basis of K's null
    space, which is kept apart so that μ may be zero.
    tilt: how far an error of one in K turns Z.
    """

    shifts: Array
    basis: Array
    weights: Array
    null: Array
    tilt: float = 0.0

    @classmethod
    def by_cholesky(cls, gram: Array, shift: float) -> Self:
        n = len(gram)
        inverse = lapack.dtrtri(Cholesky(gram, shift).factor, lower=True, overwrite_c=True)[0]
        return cls(np.array([shift]), np.tril(inverse).T, np.ones((1, n)), np.zeros((n, 0)))

    @classmethod
    def by_eigenvalues(cls, spectrum: tuple[Array, Array], shifts: Array, nullity: int) -> Self:
        """The first `nullity` of the increasing eigenvalues are known to be zero."""
        values, vectors = spectrum
        kept = values[nullity:]
        weights = np.where(kept + shifts[:, None] > 0, 1 / (kept + shifts[:, None]), np.nan)
        tilt = 1 / np.abs(kept).min(initial=np.inf) if nullity else 0.0
        return cls(shifts, vectors[:, nullity:], weights, vectors[:, :nullity], tilt)

    def times(self, vectors: Array) -> Array:
        """The first term times each of the vectors (C, n); shape (B, C, n)."""
        if not self.basis.size:
            return np.zeros((len(self.shifts), *vectors.shape))
        rotated = times(self.basis, vectors, transposed=True)
        return times(self.basis, rotated * self.weights[:, None])

    def blocks(self, members: Array) -> Array:
        """The first term within each of the groups (count, size); shape (B, count, size, size)."""
        if members.shape[1] == 1:
            return (self.weights @ np.square(self.basis).T)[:, members, None]
        rows = self.basis[members]
        return np.array([(rows * weights) @ rows.mT for weights in self.weights])


AnyGain = Gain | BandGain


def by_size(groups: Array) -> list[Array]:
    """The rows of all groups, as one array (groups, size) for each size."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]


def residuals(gain: AnyGain, vectors: Array, solved: Array, groups: Array, lost: Array) -> Array:
    """Of each of the vectors (C, n) as labels, given `solved = gain.times(vectors)`; (B, C, n).

    lost: (B,), a constant to take from every entry of G.
    """
    found, unfitted = np.empty_like(solved), vectors @ gain.null @ gain.null.T
    for members in by_size(groups):
        left = gain.blocks(members) - lost[:, None, None, None]
        right = np.moveaxis(solved[:, :, members], 1, -1)
        if gain.null.size:
            left, right = _with_null_space(gain, members, left, right, unfitted)
        each = right / left if members.shape[1] == 1 else np.linalg.solve(left, right)
        found[:, :, members] = np.moveaxis(each, -1, 1)
    return found


def _with_null_space(
    gain: AnyGain, members: Array, left: Array, right: Array, unfitted: Array
) -> tuple[Array, Array]:
    """Add the terms in 1/μ to both sides, and multiply the equations that have one by μ."""
    rows = gain.null[members]
    shares, directions = np.linalg.eigh(rows @ rows.mT)
    turn, has_term = directions.mT, shares[..., None] > _IN_NULL_SPACE
    factor = np.where(has_term, gain.shifts[:, None, None, None], 1.0)
    return (
        factor * (turn @ left) + has_term * shares[..., None] * turn,
        factor * (turn @ right) + has_term * (turn @ unfitted.T[members]),
    )


def ball_residuals(gain: Array, labels: Array, groups: Array) -> Array:
    """The same from all of G, for labels (T, n), in balls."""
    solved = ball.entries(ball.matrix(gain) * ball.matrix(labels.T))
    for members in by_size(groups):
        for rows in members:
            block = ball.matrix(gain[np.ix_(rows, rows)])
            solved[rows] = ball.entries(block.solve(ball.matrix(solved[rows]), nonstop=True))
    return solved.T
