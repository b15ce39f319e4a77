"""What one width takes from the `Basis`, and how its errors are measured."""

import numpy as np
from scipy.linalg import blas

from sweep.cells import Array
from sweep.solver.estimate import SMALLEST
from sweep.solver.products import dot, probes, times
from sweep.solver.projected.basis import Basis


class Blocks:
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
        return any_times(self.tail, any_times(self.features[:, self.h :].T, duals) + noise)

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


def any_times(matrix: Array, vectors: Array) -> Array:
    """`times`, also for a matrix without rows or columns, which BLAS refuses."""
    if not matrix.size:
        return np.zeros((*vectors.shape[:-1], len(matrix)))
    if matrix.flags.c_contiguous:
        return times(matrix.T, vectors, transposed=True)
    return times(matrix, vectors)


class Norm:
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
