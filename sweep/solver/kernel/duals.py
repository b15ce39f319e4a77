"""The dual weights α = Gy at each shift μ = nλ, with the gain G = (K + μI)⁻¹.

Every kernel route gets its G here: `gains` in floats and `ball_gain` in balls.
"""

import numpy as np
from flint import arb_mat
from scipy import linalg

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.products import dot, times
from sweep.solver.shifted import Cholesky


class ByEigenvalues:
    """G for many shifts, from one K = VDVᵀ. It is NaN where K + μI is not numerically positive."""

    def __init__(self, gram: Array, shifts: Array) -> None:
        values, self.basis = linalg.eigh(gram, driver="evd", check_finite=False)
        shifted = values + shifts[:, None]
        self.eigenvalues = np.where(shifted[:, :1] > 0, 1 / shifted, np.nan)

    def times(self, vectors: Array) -> Array:
        """Gv for each of the vectors (C, n); shape (B, C, n)."""
        rotated = times(self.basis, vectors, transposed=True)
        return times(self.basis, rotated * self.eigenvalues[:, None])

    def squared_norms(self, vectors: Array) -> Array:
        """‖Gv‖²; shape (B, C)."""
        rotated = times(self.basis, vectors, transposed=True)
        return times(np.square(rotated, out=rotated).T, self.eigenvalues**2, transposed=True)

    def trace(self, second: Array) -> Array:
        """Tr(GMG); shape (B,)."""
        vectors = self.basis.T
        return dot(self.eigenvalues**2, dot(vectors, times(second.T, vectors)))


class ByCholesky:
    """The same for one shift, which is several times cheaper and a little more accurate."""

    def __init__(self, gram: Array, shift: float) -> None:
        self.factor = Cholesky(gram, shift)

    def times(self, vectors: Array) -> Array:
        return self.factor.solve(vectors)

    def squared_norms(self, vectors: Array) -> Array:
        return self.factor.squared_norms(vectors)

    def trace(self, second: Array) -> Array:
        return np.trace(self.times(self.times(second)[0].T), axis1=1, axis2=2)


Gains = ByEigenvalues | ByCholesky


def gains(gram: Array, shifts: Array) -> Gains:
    return ByCholesky(gram, shifts[0]) if len(shifts) == 1 else ByEigenvalues(gram, shifts)


def ball_gain(gram: Array, log_shift: float) -> arb_mat:
    """G at the working precision, or NaN if that cannot tell that there is one."""
    return ball.inverse(ball.shifted(ball.matrix(gram), log_shift))


def without_null_space(gram: Array, rank: int) -> Array:
    """For a K of known rank, in floats or in balls: K plus a multiple of the projector on its null
    space.

    No k(x) has a part in that space, so predictions do not change under a ridge, and with none they
    are those of the pseudo-inverse.
    """
    n = len(gram)
    if rank >= n:
        return gram
    if gram.dtype != object:
        values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
        null = vectors[:, :-rank]
        return gram + values[-rank] * times(null, null)
    mixture = ball.balls(np.random.default_rng(0).standard_normal((n, rank)))
    span = ball.matrix(gram) * ball.matrix(mixture)
    projector = span * ball.inverse(span.transpose() * span) * span.transpose()
    return gram + ball.entries(arb_mat(n, n, 1) - projector)
