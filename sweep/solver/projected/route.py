"""The float64 route for projected features, with any estimator and test distribution.

In the notation of `Basis`, let Qᵀc = (c_Q, c⊥). No estimator can learn c⊥, whose labels y⊥ act as
noise. The labels are y = Wc_Q + y⊥, and with K = ΦΦᵀ the error is e = c_Q − RΦᵀg(K)y.

That difference cancels in the leading modes. So it is used only past some mode h, and the first h
entries follow from the residual by back substitution, since We = ψ(K)y − y⊥.
"""

import numpy as np
from scipy.linalg import blas

from sweep.cells import EPS, Array
from sweep.solver.design import Design
from sweep.solver.estimate import FIRST_ORDER, SMALLEST, Estimate
from sweep.solver.filters.eigen import Filtered
from sweep.solver.problem import Problems
from sweep.solver.products import PROBES, dot, probes, symmetric_times, times
from sweep.solver.projected.basis import Basis

_SAFETY = 4.0
_MILD = 1e10  # as in `Filtered`; this route needs only the square root of K's grading from U


class _Blocks:
    """One width's W (m, q), R (q, width) and Φ, with q = min(width, p) and m = min(n, q).

    head, corner: W's first h rows, split at the column h. tail: R from the row and the column h.
    cutoff: the weakest. rows: (m,), the squares of the terms that add up to each row of Φ.
    sizes: (q,), the squares of R's rows. sources: (p,), the largest square of a row of Σ^½F from
    each one onwards. growth: how far the QR has let a row of R outgrow its source.
    """

    def __init__(self, basis: Basis, width: int, cutoff: float) -> None:
        n, p = basis.design.shape
        self.q = q = min(width, p)
        self.m = m = min(n, q)
        w, r = basis.samples.upper[:m, :q], basis.modes.upper[:q, :width]
        self.sizes = sizes = np.einsum("ij,ij->i", r, r)
        f = basis.projection[:, :width]
        squares = np.einsum("ij,ij->i", f, f) * basis.roots**2
        self.sources = np.maximum.accumulate(squares[::-1])[::-1]
        self.rows = times(np.square(w), sizes)
        self.growth = np.sqrt(np.max(sizes / (self.sources[:q] + SMALLEST), initial=1.0))
        self.h = h = _split(w[:, :m], n * np.append(sizes, 0.0)[1 : m + 1] + cutoff)
        self.features = np.asfortranarray(basis.features[:m, :width])
        self.head, self.corner = np.asfortranarray(w[:h, :h]), np.asfortranarray(w[:h, h:])
        self.tail = np.asfortranarray(r[h:, h:])

    def fits(self, duals: Array, noise: Array | float = 0.0) -> Array:
        """The entries past h of R(Φᵀγ + noise), for each γ."""
        return _times(self.tail, _times(self.features[:, self.h :].T, duals) + noise)

    def completed(self, images: Array, tails: Array) -> Array:
        """Each e, (..., q), from We and from its entries past h."""
        right = images[..., : self.h]
        if tails.size:
            right = right - times(self.corner, tails)
        heads = blas.dtrsm(1.0, self.head, right.reshape(-1, self.h).T).T.reshape(right.shape)
        return np.concatenate([heads, tails], axis=-1) if tails.size else heads


def _split(w: Array, left: Array) -> int:
    """The h with the least ‖W[:h, :h]⁻¹‖² · left[h − 1], the square of the terms that cancel."""
    solved = blas.dtrsm(1.0, w, probes(len(w)).T, trans_a=True)
    sizes = np.cumsum(dot(solved, solved)) * left
    return int(np.fmin(sizes, np.inf).argmin()) + 1  # NaN counts as too large


def _times(matrix: Array, vectors: Array) -> Array:
    """`times`, also for a matrix without rows or columns, which BLAS refuses."""
    if not matrix.size:
        return np.zeros((*vectors.shape[:-1], len(matrix)))
    if matrix.flags.c_contiguous:
        return times(matrix.T, vectors, transposed=True)
    return times(matrix, vectors)


class _Norm:
    """The squared length of errors under the test distribution, in units of e^log_unit.

    Its rounding is relative to their plain length, since the largest weight is one.
    """

    def __init__(self, basis: Basis, log_ratios: Array | None) -> None:
        self.modes, self.log_unit, self.weights = basis.modes, 0.0, None
        if log_ratios is not None:
            self.log_unit = log_ratios.max()
            self.weights = np.exp((log_ratios - self.log_unit) / 2)

    def __call__(self, inside: Array, outside: Array | None = None) -> Array:
        """The weighted and the plain square, (2, ...), of errors (..., q) with their c⊥."""
        plain = dot(inside, inside) + (0.0 if outside is None else dot(outside, outside))
        if self.weights is None:
            return np.array([plain, plain])
        whole, q = np.zeros((*plain.shape, self.modes.length)), inside.shape[-1]
        whole[..., :q], whole[..., q:] = inside, 0.0 if outside is None else outside
        errors = self.modes.restore(whole.reshape(plain.size, -1)) * self.weights
        return np.array([dot(errors, errors).reshape(plain.shape), plain])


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
    blocks = _Blocks(basis, width, cutoffs.min())
    gram = blas.dsyrk(1.0, blocks.features, lower=True)
    filtered = Filtered(gram, cutoffs, problems.estimator, careful, _MILD)
    norm = _Norm(basis, None if problems.log_ratios is None else problems.log_ratios[0])

    fits = blocks.fits(filtered.basis.T)
    bias, labels = _bias(basis, blocks, filtered, fits, norm)
    # (2, B, R + 1): under the test distribution, and then under that of the sample.
    values = np.concatenate([bias, _variance(blocks, filtered, fits, norm)[..., None]], axis=-1)

    labels = np.vstack([labels, np.ones(blocks.m)])
    errors = _errors(blocks, gram, cutoffs, filtered, norm, labels, values)
    errors += design.rounding * _from_design(basis, blocks, cutoffs, filtered, norm, labels, values)
    errors += _SAFETY * EPS * _from_projection(basis, blocks, cutoffs, filtered, labels, values)
    sound = (errors[:, -1:] < FIRST_ORDER) & (blocks.rows.min() + cutoffs[:, None] > SMALLEST)
    errors = np.where(sound & (values[0] > SMALLEST) & (errors < 1), errors, np.inf)
    logs = np.log(values[0]) + np.append(2 * basis.log_scale, 0.0) + norm.log_unit
    if p <= min(n, width):  # where W is square and invertible, interpolation recovers the target
        recovered = (log_cutoffs == -np.inf) & (errors[:, -1] < np.inf)
        logs[recovered, :-1], errors[recovered, :-1] = -np.inf, 0.0
    return Estimate(logs, errors)


def _bias(
    basis: Basis, blocks: _Blocks, filtered: Filtered, fits: Array, norm: _Norm
) -> tuple[Array, Array]:
    """Both squares of each target's error, (2, B, R), and its labels Uᵀy."""
    m, q = blocks.m, blocks.q
    inside, outside = basis.targets[:, :q], basis.targets[:, q:]
    noise = basis.samples.rotate(_times(basis.design[:, q:], outside))[:, :m].copy()
    labels = filtered.rotate(times(basis.samples.upper[:m, :q], inside) + noise)
    images = filtered.restore(np.exp(filtered.log_residual)[:, None] * labels)
    images -= noise
    tails = inside[:, blocks.h :] - _times(fits.T, filtered.gain[:, None] * labels)
    return norm(blocks.completed(images, tails), outside), labels


def _variance(blocks: _Blocks, filtered: Filtered, fits: Array, norm: _Norm) -> Array:
    """Both squares, (2, B), from the fit to each eigenvector of K under the weakest ridge."""
    weakest = filtered.inverse.max(axis=0)
    images = filtered.basis.T * (weakest * filtered.values)[:, None]
    squares = norm(blocks.completed(images, fits * weakest[:, None]))
    return np.array([filtered.trace(np.sqrt(each) / weakest) for each in squares])


def _errors(
    blocks: _Blocks,
    gram: Array,
    cutoffs: Array,
    filtered: Filtered,
    norm: _Norm,
    labels: Array,
    values: Array,
) -> Array:
    """The relative errors, (B, R + 1), from rounding in K and its eigenvectors, to first order.

    They are those of a ridge at the cutoff, with A = K + κI, γ = A⁻¹y and D² the size of A's
    diagonal. Rounding moves A by ηDGD, for some G of norm one. That is a change of the labels by
    Dg, with ‖g‖ = η‖Dγ‖. Gaussian probes g give the backward error η by their residuals, and the
    effect on e by passing through the same steps as the labels. The variance is the bias of labels
    that are pure noise. The errors are infinite if rounding may account for an eigenvalue of A.
    """
    m, shifts = blocks.m, cutoffs[:, None, None]
    d = np.sqrt(blocks.rows + shifts)
    probed = filtered.ridge(d * probes(m))
    residuals = (symmetric_times(gram, probed) + shifts * probed) / d - probes(m)
    backward = np.sqrt(_mean_square(residuals) / _mean_square(d * probed))
    eta = _SAFETY * np.maximum(backward, EPS * blocks.growth)

    rounding = probes(blocks.features.shape[1] + 1)[:, blocks.h + 1 :]
    moved = norm(blocks.completed(-shifts * probed, blocks.fits(probed, rounding)))
    effect = np.sqrt(moved[0].mean(axis=-1))

    # Magnitudes, since a ridge's γ may cancel by chance where the estimator's does not.
    spread = np.sqrt(times(np.square(filtered.basis), blocks.rows, transposed=True) + shifts)
    gammas = spread * filtered.inverse[:, None] * labels
    from_solves = (eta * effect)[:, None] * np.sqrt(dot(gammas, gammas) / values[0])
    doubt = eta * (np.square(spread[:, 0]) * filtered.inverse).max(axis=-1)
    from_solves[~(doubt < FIRST_ORDER)] = np.inf
    return from_solves + _SAFETY * EPS * np.sqrt(values[1] / values[0])


def _from_design(
    basis: Basis,
    blocks: _Blocks,
    cutoffs: Array,
    filtered: Filtered,
    norm: _Norm,
    labels: Array,
    values: Array,
) -> Array:
    """The relative errors, (B, R + 1), per unit of rounding in Z and in ZQ = PW.

    That rounding, E, has the size of Z's columns however small a row of W is. It adds Ee to the
    labels, and MEᵀγ to e, with M = R(I − ΦᵀA⁻¹Φ)Rᵀ. The latter is large if Z is nearly singular.
    Probes g stand for Eᵀγ. Writing g = Wᵀa + (0, rest) keeps the leading modes from cancelling.
    """
    (n, p), h, shifts = basis.design.shape, blocks.h, cutoffs[:, None, None]
    g, a = probes(blocks.q), np.zeros((PROBES, blocks.m))
    a[:, :h] = blas.dtrsm(1.0, blocks.head, g[:, :h].T, trans_a=True).T
    weights = _times(blocks.tail.T, g[:, h:] - _times(blocks.corner.T, a[:, :h]))
    duals = filtered.ridge(shifts * a - _times(blocks.features[:, h:], weights))
    moved = norm(blocks.completed(shifts * (a - duals), blocks.fits(duals, weights)))
    effect = np.minimum(np.sqrt(moved[0].mean(axis=-1)), blocks.sizes.sum())[:, None]

    gammas = filtered.inverse[:, None] * labels
    moves = effect * np.sqrt(dot(gammas, gammas))
    variances = values[..., -1:]
    if n > blocks.m:  # outside the span of W, γ is the residual over κ
        residuals = basis.column * values[1]
        residuals[:, -1] = n - blocks.m
        ridgeless = np.sqrt(variances[0] * variances[1])
        moves += np.where(shifts[:, 0] > 0, effect / shifts[:, 0], ridgeless) * np.sqrt(residuals)
    moves += np.sqrt(p * variances[1] * values[1])
    return np.sqrt(basis.column) * moves / np.sqrt(values[0])


def _from_projection(
    basis: Basis, blocks: _Blocks, cutoffs: Array, filtered: Filtered, labels: Array, values: Array
) -> Array:
    """The relative errors, (B, R + 1), per unit of rounding in Σ^½F = QR.

    That rounding has the size of a row's source however small the row of R is. It changes the
    row, which matters unless the ridge hides it. It also tilts Q, so that the learner's weights
    Φᵀγ reach into the modes past h, which the sample does not correct.
    """
    floors = blocks.sizes + cutoffs[:, None] / basis.column + SMALLEST
    shrinkage = np.sqrt(np.max(blocks.sources[: blocks.q] / floors, axis=-1, keepdims=True))
    weights = np.sqrt(filtered.values) * filtered.inverse[:, None] * labels
    tilt = np.sqrt(blocks.sources[blocks.h :].sum() / blocks.features.shape[1])
    refitted = 1 + values[1, :, -1:] * basis.column / len(basis.design)
    leak = tilt * np.sqrt(dot(weights, weights) * refitted)
    return blocks.growth * (shrinkage * np.sqrt(values[1]) + leak) / np.sqrt(values[0])


def _mean_square(probed: Array) -> Array:
    return dot(probed, probed).sum(axis=-1) / PROBES
