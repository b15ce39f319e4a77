"""The float64 route for projected features, with any estimator and test distribution.

In the notation of `Basis`, let Qᵀc = (c_Q, c⊥). No estimator can learn c⊥, whose labels y⊥ act as
noise. The labels are y = Wc_Q + y⊥, and with K = ΦΦᵀ the error is e = c_Q − RΦᵀg(K)y.

That difference cancels in the leading modes. So it is used only past some mode h, and the first h
entries follow from the residual by back substitution, since We = ψ(K)y − y⊥.
"""

import numpy as np
from scipy.linalg import blas

from sweep.cells import Array
from sweep.solver.design import Design
from sweep.solver.estimate import Estimate
from sweep.solver.filters.eigen import Filtered
from sweep.solver.problem import Problems
from sweep.solver.products import times
from sweep.solver.projected.basis import Basis
from sweep.solver.projected.blocks import Blocks, Norm, any_times
from sweep.solver.projected.errors import Solved, relative_errors

_MILD = 1e10  # as in `Filtered`; this route needs only the square root of K's grading from U


def projected(
    design: Design,
    basis: Basis,
    width: int,
    problems: Problems,
    ridges: slice,
    careful: bool,
) -> Estimate:
    """Bias and variance, (B, R + 1), for problems of one spectrum and some of its ridges."""
    n, p = design.values.shape
    log_cutoffs = problems.log_cutoffs[0, ridges]
    cutoffs = n * np.exp(log_cutoffs - problems.log_eigenvalues[0, 0])
    blocks = Blocks(basis, width, cutoffs.min())
    gram = blas.dsyrk(1.0, blocks.features, lower=True)
    filtered = Filtered(gram, cutoffs, problems.estimator, careful, _MILD)
    norm = Norm(basis, None if problems.log_ratios is None else problems.log_ratios[0])

    fits = blocks.fits(filtered.basis.T)
    bias, labels = _bias(basis, blocks, filtered, fits, norm)
    variance = _variance(blocks, filtered, fits, norm)
    tested, plain = np.concatenate([bias, variance[..., None]], axis=-1)

    labels = np.vstack([labels, np.ones(blocks.m)])
    solved = Solved(basis, blocks, gram, cutoffs, filtered, norm, labels, tested, plain)
    errors = relative_errors(solved, design.rounding)
    logs = np.log(tested) + np.append(2 * basis.log_scale, 0.0) + norm.log_unit
    if p <= min(n, width):  # where W is square and invertible, interpolation recovers the target
        recovered = (log_cutoffs == -np.inf) & (errors[:, -1] < np.inf)
        logs[recovered, :-1], errors[recovered, :-1] = -np.inf, 0.0
    return Estimate(logs, errors)


def _bias(
    basis: Basis, blocks: Blocks, filtered: Filtered, fits: Array, norm: Norm
) -> tuple[Array, Array]:
    """Both squares of each target's error, (2, B, R), and its labels Uᵀy."""
    m, q = blocks.m, blocks.q
    inside, outside = basis.targets[:, :q], basis.targets[:, q:]
    noise = basis.samples.rotate(any_times(basis.design[:, q:], outside))[:, :m].copy()
    labels = filtered.rotate(times(basis.samples.upper[:m, :q], inside) + noise)
    images = filtered.restore(np.exp(filtered.log_residual)[:, None] * labels)
    images -= noise
    tails = inside[:, blocks.h :] - any_times(fits.T, filtered.gain[:, None] * labels)
    return norm(blocks.completed(images, tails), outside), labels


def _variance(blocks: Blocks, filtered: Filtered, fits: Array, norm: Norm) -> Array:
    """Both squares, (2, B), from the fit to each eigenvector of K under the weakest ridge."""
    weakest = filtered.inverse.max(axis=0)
    images = filtered.basis.T * (weakest * filtered.values)[:, None]
    squares = norm(blocks.completed(images, fits * weakest[:, None]))
    return np.array([filtered.trace(np.sqrt(each) / weakest) for each in squares])
