"""One eigendecomposition of K for every ridge of any estimator."""

import numpy as np
from scipy.linalg import lapack

from sweep.cells import Array
from sweep.solver.filters.estimator import Estimator
from sweep.solver.products import dot, symmetric_times, times
from sweep.solver.shifted import tridiagonalise

# Listed estimators and shifts of a sample are separate calls with the same K. By K's diagonal, this
# holds K with its eigenvalues and eigenvectors.
_RECENT: dict[bytes, tuple[Array, Array, Array]] = {}
_RECENT_BYTES = 2**26


class Filtered:
    """K = U diag(z) Uᵀ, and functions of z for B cutoffs κ. All are NaN if LAPACK fails.

    gram: the lower triangle of K. careful: whether to take three times as long, and keep every
    entry of U as accurate as a graded K allows. mild: otherwise, up to which ratio of K's diagonal
    entries to use divide and conquer, which is the fastest and loses the most.

    values: z, (m,). basis: U. inverse: 1/(z + κ), (B, m), the gain of a ridge at the cutoff.
    log_residual: log ψ, (B, m). gain: g = (1 − ψ)/z, (B, m). ratios: z/κ.
    """

    def __init__(
        self, gram: Array, cutoffs: Array, estimator: Estimator, careful: bool, mild: float = 1e5
    ) -> None:
        values, self.basis = _graded_pairs(gram, cutoffs.min()) if careful else _recent(gram, mild)
        self.values = z = np.maximum(values, 0.0)
        self.inverse = 1 / (z + cutoffs[:, None])
        self.ratios = z / cutoffs[:, None]
        self.log_residual = estimator.log_residual(self.ratios)
        self.gain = estimator.gain(z, cutoffs[:, None])

    def rotate(self, vectors: Array) -> Array:
        """Uᵀv for each v."""
        return times(self.basis, vectors, transposed=True)

    def restore(self, vectors: Array) -> Array:
        """Uv for each v."""
        return times(self.basis, vectors)

    def ridge(self, vectors: Array) -> Array:
        """(K + κI)⁻¹v for each cutoff's vectors, (B, ·, m)."""
        return self.restore(self.inverse[:, None] * self.rotate(vectors))

    def correction(self, gram: Array, cutoffs: Array, right: Array) -> Array:
        """What a step of iterative refinement would add to `ridge(right)`."""
        solved = self.ridge(right)
        return self.ridge(right - symmetric_times(gram, solved) - cutoffs[:, None, None] * solved)

    def trace(self, norms: Array) -> Array:
        """Σ_j g_j² norms_j², (B,). Neither factor is squared alone, since that may overflow."""
        weighted = self.gain * norms
        return dot(weighted, weighted)


def _recent(gram: Array, mild: float) -> tuple[Array, Array]:
    key = gram.diagonal().tobytes()
    found = _RECENT.get(key)
    if found is None or not np.array_equal(found[0], gram):
        values, vectors = _pairs(gram, mild)
        # K may be a view, which would keep its whole stack alive.
        found = _RECENT[key] = gram.copy(order="F"), values, vectors
    room = _RECENT_BYTES
    for other, (matrix, _, _) in reversed(list(_RECENT.items())):
        room -= 2 * matrix.nbytes + 2**17  # the constant bounds the number of small ones
        if room < 0:
            _RECENT.pop(other, None)
    return found[1:]


def _pairs(gram: Array, mild: float) -> tuple[Array, Array]:
    diagonal = gram.diagonal()
    if not np.isfinite(diagonal).all():
        return _failed(gram)
    if diagonal.max() < mild * diagonal.min():
        values, vectors, failed = lapack.dsyevd(gram, lower=True)
    else:  # the default workspace is too small for LAPACK's blocks
        values, vectors, *_, failed = lapack.dsyevr(gram, lower=True, lwork=40 * len(gram) + 5000)
    return _failed(gram) if failed else (values, vectors)


def _graded_pairs(gram: Array, shift: float) -> tuple[Array, Array]:
    """By the singular values of a bidiagonal factor. The shift makes sure that there is one."""
    if len(gram) == 1 or not np.isfinite(gram.diagonal() + shift).all():
        return _pairs(gram, np.inf)
    diagonal, off_diagonal, basis = tridiagonalise(gram)
    values, _, vectors, failed = lapack.dpteqr(diagonal + shift, off_diagonal, basis, compute_z=1)
    return _failed(gram) if failed else (values - shift, vectors)


def _failed(gram: Array) -> tuple[Array, Array]:
    return np.full(len(gram), np.nan), np.full_like(gram, np.nan)
