"""The dual weights α = Gy at each shift μ = nλ, with the gain G = g(K), (K + μI)⁻¹ for ridge.

Every kernel route gets its G here: `gains` in floats and `ball_gain` in balls.
"""

import numpy as np
from flint import arb_mat
from scipy import linalg

from sweep.cells import Array
from sweep.solver import ball
from sweep.solver.filters.estimator import RIDGE, Estimator
from sweep.solver.filters.in_balls import gain_in_balls
from sweep.solver.products import dot, probes, times
from sweep.solver.shifted import Cholesky


class ByEigenvalues:
    """G for many cutoffs κ, from one K = VDVᵀ. NaN where K + κI is not numerically positive."""

    def __init__(self, gram: Array, cutoffs: Array, estimator: Estimator) -> None:
        values, self.basis = linalg.eigh(gram, driver="evd", check_finite=False)
        self.shifted = values + cutoffs[:, None]
        gain = estimator.gain(values, cutoffs[:, None])
        self.eigenvalues = np.where(self.shifted[:, :1] > 0, gain, np.nan)

    def solve(self, labels: Array) -> Array:
        """Gy for each of the labels (T, n), then (K + κI)⁻¹g for each probe; shape (B, ·, n)."""
        rotated = times(self.basis, _with_probes(labels), transposed=True)
        solved = rotated * self.eigenvalues[:, None]
        solved[:, len(labels) :] = rotated[len(labels) :] / self.shifted[:, None]
        return times(self.basis, solved)

    def squared_norms(self, vectors: Array) -> Array:
        """‖Gv‖²; shape (B, C)."""
        rotated = times(self.basis, vectors, transposed=True)
        return times(np.square(rotated, out=rotated).T, self.eigenvalues**2, transposed=True)

    def trace(self, second: Array) -> Array:
        """Tr(GMG); shape (B,)."""
        vectors = self.basis.T
        return dot(self.eigenvalues**2, dot(vectors, times(second.T, vectors)))


class ByCholesky:
    """The same for one ridge, which is several times cheaper and a little more accurate."""

    def __init__(self, gram: Array, shift: float) -> None:
        self.factor = Cholesky(gram, shift)

    def solve(self, labels: Array) -> Array:
        return self.factor.solve(_with_probes(labels))

    def squared_norms(self, vectors: Array) -> Array:
        return self.factor.squared_norms(vectors)

    def trace(self, second: Array) -> Array:
        return np.trace(self.factor.solve(self.factor.solve(second)[0].T), axis1=1, axis2=2)


def _with_probes(labels: Array) -> Array:
    return np.vstack([labels, probes(labels.shape[1])])


Gains = ByEigenvalues | ByCholesky


def gains(gram: Array, cutoffs: Array, estimator: Estimator) -> Gains:
    if len(cutoffs) == 1 and (estimator == RIDGE or cutoffs[0] == 0):
        return ByCholesky(gram, cutoffs[0])
    return ByEigenvalues(gram, cutoffs, estimator)


def ball_gain(gram: Array, log_shift: float, estimator: Estimator = RIDGE) -> arb_mat:
    """G at the working precision, or NaN if that cannot tell that there is one."""
    return gain_in_balls(ball.matrix(gram), log_shift, estimator)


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
