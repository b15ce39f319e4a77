"""Two ways to work with A = K + μI for shifts μ. Both give NaN where A is not numerically positive.

Each solves in a basis of its own: `rotate` takes stacks of vectors (C, m) there, and `restore`
brings stacks back.
"""

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.products import (
    dot,
    halve_diagonal,
    probes,
    symmetric_times,
    times,
    triangle_times,
)
from sweep.solver.trace import inverse_norms

_IN_PLACE = 1  # LAPACK's overwrite flags, by position because keywords are slow in a tight loop


class Cholesky:
    """One shift, by A = LLᵀ."""

    def __init__(self, gram: Array, shift: float) -> None:
        shifted = gram.copy(order="F")
        np.einsum("ii->i", shifted)[...] += shift
        self.shift = shift
        self.factor, failed = lapack.dpotrf(shifted, lower=True, clean=False, overwrite_a=True)
        if failed:
            self.factor.fill(np.nan)

    def rotate(self, vectors: Array) -> Array:
        return vectors

    restore = rotate

    def solve(self, constant: Array, slope: Array | None = None) -> Array:
        """A⁻¹(constant − μ · slope); shape (1, C, m)."""
        right = constant if slope is None else constant - self.shift * slope
        return lapack.dpotrs(self.factor, right.T, lower=True)[0].T[None]

    def squared_norms(self, vectors: Array) -> Array:
        """‖A⁻¹v‖²; shape (1, C)."""
        solved = self.solve(vectors)
        return dot(solved, solved)

    def trace_and_forms(self, second: Array, solved: Array) -> tuple[Array, Array]:
        """Tr(A⁻²M), and xᵀMx for each solution x. Uses up the factor and M's lower triangle."""
        half = halve_diagonal(second)  # both have zeros above the diagonal
        inverse = lapack.dlauum(_invert(self.factor), lower=True, overwrite_c=True)[0]
        square = blas.dsyrk(1.0, halve_diagonal(inverse + inverse.T).T, lower=True)
        trace = 2 * dot(square.T, half.T).sum(keepdims=True)
        return trace, 2 * dot(solved, triangle_times(half, solved))


def _invert(lower: Array) -> Array:
    """Invert a triangle in place. At a few hundred rows, doing so by halves is twice as fast."""
    if not 64 < len(lower) < 600:
        return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    half = len(lower) // 2
    first = lower[:half, :half] = _invert(lower[:half, :half].copy(order="F"))
    last = lower[half:, half:] = _invert(lower[half:, half:].copy(order="F"))
    corner = blas.dtrmm(1.0, first, lower[half:, :half], side=True, lower=True)
    lower[half:, :half] = blas.dtrmm(-1.0, last, corner, lower=True, overwrite_b=True)
    return lower


def tridiagonalise(gram: Array) -> tuple[Array, Array, Array]:
    """The diagonal and subdiagonal of T, and Q, with K = QTQᵀ for the lower triangle `gram`."""
    m = len(gram)
    # The reflectors start one row down. Read one column earlier, they are those of a QR whose
    # first reflector is I.
    work = np.empty((m, m + 1), order="F")
    work[:, 0], work[:, 1:] = 0.0, gram
    _, diagonal, off_diagonal, tau, _ = lapack.dsytrd(
        work[:, 1:], lower=True, lwork=16 * m, overwrite_a=True
    )
    basis = lapack.dorgqr(work[:, :-1], np.append(0.0, tau), lwork=64 * m, overwrite_a=True)[0]
    return diagonal, off_diagonal, basis


class Tridiagonal:
    """Many shifts, by K = QTQᵀ and T + μI = LDLᵀ.

    Reducing the lower triangle, with the largest entries top left, keeps a graded K graded. The
    usual eigendecompositions would not.
    """

    def __init__(self, gram: Array, shifts: Array) -> None:
        m = len(gram)
        diagonal, off_diagonal, self.basis = tridiagonalise(gram)
        self.shifts = shifts
        self.pivots, self.multipliers = diagonal + shifts[:, None], np.zeros((len(shifts), m))
        self.multipliers[:, :-1] = off_diagonal
        self.failed = np.zeros(len(shifts), dtype=bool)
        for j, (pivots, multipliers) in enumerate(zip(self.pivots, self.multipliers)):
            self.failed[j] = lapack.dpttrf(pivots, multipliers[:-1], _IN_PLACE, _IN_PLACE)[2]
        self.pivots[self.failed], self.multipliers[self.failed] = 1.0, 0.0

    def rotate(self, vectors: Array) -> Array:
        return times(self.basis, vectors, transposed=True)

    def restore(self, vectors: Array) -> Array:
        return times(self.basis, vectors)

    def solve(
        self, constant: Array, slope: Array | None = None, shifts: slice = slice(None)
    ) -> Array:
        """A⁻¹(constant − μ · slope); shape (B, C, m)."""
        mu = self.shifts[shifts, None, None]
        if slope is None:
            solved = np.repeat(constant[None], len(mu), axis=0)
        else:
            solved = np.subtract(constant, mu * slope, order="C")
        for pivots, multipliers, right in zip(
            self.pivots[shifts], self.multipliers[shifts], solved
        ):
            lapack.dpttrs(pivots, multipliers[:-1], right.T, _IN_PLACE)
        solved[self.failed[shifts]] = np.nan
        return solved

    def squared_norms(self, vectors: Array) -> Array:
        """‖A⁻¹v‖²; shape (B, C)."""
        each = (self.solve(vectors, shifts=slice(j, j + 1))[0] for j in range(len(self.shifts)))
        return np.array([dot(solved, solved) for solved in each])

    def trace_and_forms(self, second: Array, solved: Array) -> tuple[Array, Array]:
        """Tr(A⁻²M), and xᵀMx for each solution x, through M = LLᵀ. Uses up M's lower triangle."""
        factor, failed = lapack.dpotrf(second, lower=True, clean=False, overwrite_a=True)
        root = blas.dtrmm(1.0, factor, self.basis, lower=True, trans_a=True)
        images = times(root, solved)
        if len(root) <= 64:  # where the blocked sum is all overhead
            direct = self.solve(root)
            trace = dot(direct, direct).sum(axis=1)
        else:
            trace = inverse_norms(self.pivots, self.multipliers, root.T)
        return np.where(self.failed | bool(failed), np.nan, trace), dot(images, images)


def factorise(gram: Array, shifts: Array) -> Cholesky | Tridiagonal:
    """The factorisation of the lower triangle `gram` that serves all the shifts."""
    return Cholesky(gram, shifts[0]) if len(shifts) == 1 else Tridiagonal(gram, shifts)


def groups(shifts: int, size: int, columns: int, *, share_from: int) -> list[slice]:
    """Which shifts to factorise together: none if they are few, and at most 256 MB of solutions."""
    step = 1 if shifts < share_from or size == 1 else max(1, 2**25 // (size * (columns + 64)))
    return [slice(start, start + step) for start in range(0, shifts, step)]


def probe_residual(gram: Array, shifts: Array, solved: Array) -> Array:
    """Root mean square of ‖g − Ax‖ over the probes g, (B,), given their x (B, probes, m)."""
    residual = symmetric_times(gram, solved) + shifts[:, None, None] * solved - probes(len(gram))
    return np.sqrt(dot(residual, residual).sum(axis=1) / solved.shape[1])
