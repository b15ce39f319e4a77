"""Two ways to work with A = K + μI for shifts μ. Both give NaN where A is not numerically positive.

`OneShift` and `Tridiagonal` take the lower triangles of several K, (A, m, m), so that small ones
share the cost of calling NumPy. Each solves in a basis of its own: `rotate` takes vectors
(A, ..., m) there, and `restore` brings them back.
"""

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.products import (
    dot,
    each_symmetric_times,
    each_times,
    form_q,
    halve_diagonal,
    probes,
    symmetric_times,
    triangle_times,
)
from sweep.solver.trace import inverse_norms

_IN_PLACE = 1  # LAPACK's overwrite flags, by position because keywords are slow in a tight loop


class Cholesky:
    """One K and one shift, by A = LLᵀ."""

    def __init__(self, gram: Array, shift: float) -> None:
        shifted = gram.copy(order="F")
        np.einsum("ii->i", shifted)[...] += shift
        self.factor, failed = lapack.dpotrf(shifted, lower=True, clean=False, overwrite_a=True)
        if failed:
            self.factor.fill(np.nan)

    def solve(self, right: Array) -> Array:
        """A⁻¹v; shape (1, C, m)."""
        return lapack.dpotrs(self.factor, right.T, lower=True)[0].T[None]

    def squared_norms(self, vectors: Array) -> Array:
        """‖A⁻¹v‖²; shape (1, C)."""
        solved = self.solve(vectors)
        return dot(solved, solved)

    def trace(self, half: Array) -> Array:
        """Tr(A⁻²M), (1,), for M = H + Hᵀ with H lower triangular. Uses up the factor."""
        inverse = lapack.dlauum(_invert(self.factor), lower=True, overwrite_c=True)[0]
        square = blas.dsyrk(1.0, halve_diagonal(inverse + inverse.T).T, lower=True)
        return 2 * dot(square.T, half.T).sum(keepdims=True)


class OneShift:
    """A Cholesky factor for each K. shifts: (A, 1)."""

    def __init__(self, grams: Array, shifts: Array) -> None:
        self.shifts = shifts
        self.factors = [Cholesky(gram, shift) for gram, (shift,) in zip(grams, shifts)]

    def rotate(self, vectors: Array) -> Array:
        return vectors

    restore = rotate

    def solve(self, constant: Array, slope: Array) -> Array:
        """A⁻¹(constant − μ · slope), (A, C, 1, m)."""
        right = constant - self.shifts[..., None] * slope
        solved = np.array([factor.solve(part) for factor, part in zip(self.factors, right)])
        return solved.swapaxes(1, 2)

    def trace_and_forms(self, seconds: Array, solved: Array) -> tuple[Array, Array]:
        """Tr(A⁻²M), and xᵀMx for each solution x. Uses up the factors and M's lower triangles."""
        halves = [halve_diagonal(second) for second in seconds]
        traces = np.array([each.trace(half) for each, half in zip(self.factors, halves)])
        images = np.array([triangle_times(*pair) for pair in zip(halves, solved)])
        return traces, 2 * dot(solved, images)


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


def tridiagonalise(grams: Array) -> tuple[Array, Array, Array]:
    """The diagonal and subdiagonal of T, and Q, with K = QTQᵀ for lower triangles (..., m, m)."""
    *stack, m, _ = grams.shape
    # The reflectors start one row down. Read one column earlier, they are those of a QR whose
    # first reflector is I.
    work = np.empty((*stack, m + 1, m)).mT
    work[..., 0], work[..., 1:] = 0.0, grams
    diagonal, off_diagonal = np.empty((*stack, m)), np.empty((*stack, m - 1))
    tau = np.zeros(m)
    for i in np.ndindex(*stack):
        _, diagonal[i], off_diagonal[i], tau[1:], _ = lapack.dsytrd(
            work[i][:, 1:], lower=True, lwork=(8 if m < 500 else 16) * m, overwrite_a=True
        )
        form_q(work[i][:, :-1], tau)
    return diagonal, off_diagonal, work[..., :-1]


class Tridiagonal:
    """Many shifts, (A, B), by K = QTQᵀ and T + μI = LDLᵀ.

    Reducing the lower triangle, with the largest entries top left, keeps a graded K graded. The
    usual eigendecompositions would not. For LAPACK, several T + μI are one long matrix, uncoupled
    by a zero after each.
    """

    def __init__(self, grams: Array, shifts: Array) -> None:
        diagonal, off_diagonal, self.basis = tridiagonalise(grams)
        self.shifts = shifts
        # In any other order `ravel` would copy, and LAPACK would factorise the copy.
        self.pivots = np.add(diagonal[:, None], shifts[..., None], order="C")
        self.multipliers = np.zeros_like(self.pivots)
        self.multipliers[..., :-1] = off_diagonal[:, None]
        self.failed = ~np.isfinite(self.pivots + self.multipliers).all(axis=2)
        self._factorise()

    def _factorise(self) -> None:
        """LAPACK stops at a pivot that is not positive. I stands in for a matrix that has one."""
        m = self.pivots.shape[2]
        start = 0
        pivots, multipliers = self.pivots.ravel(), self.multipliers.ravel()
        while True:
            self.pivots[self.failed], self.multipliers[self.failed] = 1.0, 0.0
            row = lapack.dpttrf(pivots[start:], multipliers[start:-1], _IN_PLACE, _IN_PLACE)[2]
            if not row:
                return
            start += (row - 1) // m * m
            self.failed.flat[start // m] = True

    def rotate(self, vectors: Array) -> Array:
        return each_times(self.basis, vectors, transposed=True)

    def restore(self, vectors: Array) -> Array:
        return each_times(self.basis, vectors)

    def solve(self, constant: Array, slope: Array) -> Array:
        """A⁻¹(constant − μ · slope), (A, C, B, m)."""
        mu = np.where(self.failed, 0.0, self.shifts)  # NaN would pass through the zeros
        solved = np.multiply(-mu[:, None, :, None], slope[:, :, None], order="C")
        solved += constant[:, :, None]
        for pivots, multipliers, right in zip(self.pivots, self.multipliers, solved):
            columns = right.reshape(len(right), -1).T
            lapack.dpttrs(pivots.ravel(), multipliers.ravel()[:-1], columns, _IN_PLACE)
        solved.swapaxes(1, 2)[self.failed] = np.nan
        return solved

    def trace_and_forms(self, seconds: Array, solved: Array) -> tuple[Array, Array]:
        """Tr(A⁻²M), and xᵀMx for each solution x, through M = LLᵀ. Uses up M's lower triangles."""
        roots = self.basis.mT.copy().mT  # each Q, Fortran-ordered, which becomes LᵀQ
        failed = self.failed.copy()
        for i, (second, root) in enumerate(zip(seconds, roots)):
            if lapack.dpotrf(second, lower=True, clean=False, overwrite_a=True)[1]:
                failed[i] = True
            blas.dtrmm(1.0, second, root, lower=True, trans_a=True, overwrite_b=True)
        images = each_times(roots, solved)
        traces = inverse_norms(self.pivots, self.multipliers, roots.mT)
        return np.where(failed, np.nan, traces), dot(images, images)


def factorise(grams: Array, shifts: Array) -> OneShift | Tridiagonal:
    """The factorisation of each lower triangle that serves all its shifts, (A, B)."""
    return (OneShift if shifts.shape[1] == 1 else Tridiagonal)(grams, shifts)


def groups(shifts: int, size: int, columns: int, *, share_from: int) -> list[slice]:
    """Which shifts to factorise together: none if they are few, and at most 256 MB of solutions."""
    step = 1 if shifts < share_from or size == 1 else max(1, 2**25 // (size * (columns + 64)))
    return [slice(start, start + step) for start in range(0, shifts, step)]


def probe_residual(gram: Array, shifts: Array, solved: Array) -> Array:
    """Root mean square of ‖g − Ax‖ over the probes g, (..., B), from x (..., B, probes, m)."""
    product = symmetric_times if gram.ndim == 2 else each_symmetric_times
    residual = product(gram, solved) + shifts[..., None, None] * solved - probes(gram.shape[-1])
    return np.sqrt(dot(residual, residual).mean(axis=-1))
