"""Two ways to work with A = K + μI for several shifts μ. Both give NaN where A is not numerically positive."""

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.products import dot, probes, symmetric_times, times
from sweep.solver.trace import inverse_square_trace


class Cholesky:
    """One shift, by A = LLᵀ."""

    def __init__(self, gram: Array, shift: float) -> None:
        shifted = gram.copy(order="F")
        np.einsum("ii->i", shifted)[...] += shift
        self.shift = shift
        self.factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
        if failed:
            self.factor.fill(np.nan)

    def solve(self, constant: Array, slope: Array | None = None) -> Array:
        """A⁻¹(constant − μ · slope) for stacks (C, m); shape (1, C, m)."""
        right = constant if slope is None else constant - self.shift * slope
        return lapack.dpotrs(self.factor, right.T, lower=True)[0].T[None]

    def squared_norms(self, vectors: Array) -> Array:
        """‖A⁻¹v‖² for a stack (C, m); shape (1, C)."""
        solved = self.solve(vectors)
        return dot(solved, solved)

    def trace(self, half: Array) -> Array:
        """Tr(A⁻²(H + Hᵀ)) for lower-triangular H; shape (1,). Uses up the factor."""
        inverse = lapack.dpotri(self.factor, lower=True, overwrite_c=True)[0]
        inverse = np.add(inverse, np.tril(inverse, -1).T, out=inverse)
        square = blas.dsyrk(1.0, inverse, lower=True)
        return 2 * dot(square.T, half.T).sum(keepdims=True)


class Tridiagonal:
    """Many shifts, by K = QTQᵀ and T + μI = LDLᵀ.

    Reducing the lower triangle, with the largest entries top left, keeps a graded K graded. An eigendecomposition
    would not.
    """

    def __init__(self, gram: Array, shifts: Array) -> None:
        m = len(gram)
        packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(gram, lower=True, lwork=16 * m)
        reflectors = np.zeros_like(packed)
        reflectors[:, 1:] = packed[:, :-1]
        self.basis = lapack.dorgqr(reflectors, np.append(0.0, tau), lwork=64 * m, overwrite_a=True)[0]
        self.shifts = shifts
        self.pivots, self.multipliers = np.ones((len(shifts), m)), np.zeros((len(shifts), m))
        self.failed = np.ones(len(shifts), dtype=bool)
        for j, shift in enumerate(shifts):
            pivots, multipliers, failed = lapack.dpttrf(diagonal + shift, off_diagonal)
            if not failed:
                self.pivots[j], self.multipliers[j, :-1], self.failed[j] = pivots, multipliers, False

    def _substitute(self, j: int, rotated: Array) -> Array:
        solved = lapack.dpttrs(self.pivots[j], self.multipliers[j, :-1], rotated.T)[0].T
        return solved * np.nan if self.failed[j] else solved

    def solve(self, constant: Array, slope: Array | None = None) -> Array:
        """A⁻¹(constant − μ · slope) for stacks (C, m); shape (B, C, m)."""
        constant = times(self.basis, constant, transposed=True)
        rotated_slope = 0.0 if slope is None else times(self.basis, slope, transposed=True)
        solved = np.empty((len(self.shifts), *constant.shape))
        for j, shift in enumerate(self.shifts):
            solved[j] = self._substitute(j, constant - shift * rotated_slope)
        return times(self.basis, solved)

    def squared_norms(self, vectors: Array) -> Array:
        """‖A⁻¹v‖² for a stack (C, m); shape (B, C)."""
        rotated = times(self.basis, vectors, transposed=True)
        return np.array([dot(x, x) for x in (self._substitute(j, rotated) for j in range(len(self.shifts)))])

    def trace(self, half: Array) -> Array:
        """Tr(A⁻²(H + Hᵀ)) for lower-triangular H; shape (B,)."""
        image = blas.dtrmm(1.0, half, self.basis, lower=True)
        return np.where(self.failed, np.nan, inverse_square_trace(self.pivots, self.multipliers, self.basis, image))


def factorise(gram: Array, shifts: Array) -> Cholesky | Tridiagonal:
    """The factorisation of the lower triangle `gram` that serves all the shifts."""
    return Cholesky(gram, shifts[0]) if len(shifts) == 1 else Tridiagonal(gram, shifts)


def groups(shifts: int, size: int, columns: int, *, share_from: int) -> list[slice]:
    """Which shifts to factorise together: none if they are few, and never more than 256 MB of solutions."""
    step = 1 if shifts < share_from or size == 1 else max(1, 2**25 // (size * (columns + 64)))
    return [slice(start, start + step) for start in range(0, shifts, step)]


def probe_residual(gram: Array, shifts: Array, solved: Array) -> Array:
    """Root mean square of ‖g − A x‖ over the probes g, given their solutions x (B, probes, m); shape (B,)."""
    residual = probes(len(gram)) - symmetric_times(gram, solved) - shifts[:, None, None] * solved
    return np.sqrt(dot(residual, residual).mean(axis=1))
