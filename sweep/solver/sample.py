"""The work that all spectra of a sample share: one QR, and the Grams of the columns past the triangle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.problem import Family, finite_or_zero
from sweep.solver.products import dot, halve_diagonal, times

SHARED_BYTES = 2**30  # the most that Grams kept for a whole grid of spectra may take
BATCH_BYTES = 2**26  # the most that Grams made together may take
_COLUMNS = 2048  # per BLAS call: bounds the scaled copy, and the time for which the GIL is held


@dataclass(frozen=True)
class Moments:
    """All that the risk needs of some modes, with λ in units of e^log_unit and c of e^log_scale (R,).

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (m, m), lower triangles. labels = Zc and cross = ZΣc: (R, m). power = ‖c‖²: (R,).
    roundoff: the relative error of the two matrices' entries.
    """

    gram: Array
    second: Array
    labels: Array
    cross: Array
    power: Array
    log_unit: float
    log_scale: Array
    roundoff: float


# Given a slice of a family's spectra, the moments of the infinitely many modes past the design's last column.
Remainder = Callable[[slice], Iterator[Moments]]


class Sample:
    """A design Z = QW, with W upper trapezoidal.

    Rotating the samples changes neither bias nor variance, and row i of W meets only the eigenvalues from the i-th
    on. Products of W are therefore graded, and keep their small entries to full relative accuracy.

    triangle: the first m = min(n, p) columns of W, transposed. tail: the other columns. Overwrites `design`.
    """

    def __init__(self, design: Array, remainder: Remainder | None = None) -> None:
        design = np.asfortranarray(design)
        self.n, self.p = design.shape
        self.m = m = min(design.shape)
        self.remainder = remainder
        reflectors, blocks, _ = lapack.dgeqrt(min(m, 64), design[:, :m], overwrite_a=True)
        self.triangle = np.triu(reflectors[:m]).T.copy(order="F")
        self.tail = design[:m, m:]
        for start in range(0, self.p - m, _COLUMNS):
            lapack.dgemqrt(reflectors, blocks, self.tail[:, start : start + _COLUMNS], trans="T", overwrite_c=True)
        if remainder:
            self.rotation = lapack.dgemqrt(reflectors, blocks, np.eye(m, order="F"), overwrite_c=True)[0]

    def tails(self, family: Family) -> Iterator[Moments | None]:
        """For each spectrum, the moments of all modes past the triangle; None if there are none."""
        count, m = len(family.log_eigenvalues), self.m
        if self.p == m:
            yield from [None] * count
            return
        log_units = family.log_eigenvalues[:, m]
        weights = np.exp(family.log_eigenvalues[:, m:] - log_units[:, None])
        grams = self._grams(np.stack([weights, weights**2], axis=1).reshape(2 * count, -1))
        remainders = self._remainders(count)
        for i, log_unit in enumerate(log_units):
            log_c = family.log_coefficients(i, slice(m, None))
            log_scale = log_c.max(axis=1)
            c = np.exp(log_c - finite_or_zero(log_scale)[:, None]) * family.signs[:, m:]
            labels, cross = times(self.tail, np.stack([c, c * weights[i]]))
            (gram, error), (second, second_error) = next(grams), next(grams)
            tail = Moments(gram, second, labels, cross, dot(c, c), log_unit, log_scale, max(error, second_error))
            yield self._extend(tail, next(remainders)) if self.remainder else tail

    def _gram(self, weights: Array) -> Array:
        gram = np.zeros((self.m, self.m), order="F")
        for start in range(0, len(weights), _COLUMNS):
            scaled = self.tail[:, start : start + _COLUMNS] * np.sqrt(weights[start : start + _COLUMNS])
            blas.dsyrk(1.0, scaled, 1.0, gram, lower=True, overwrite_c=True)
        return gram

    def _grams(self, weights: Array) -> Iterator[tuple[Array, float]]:
        """tail · diag(w) · tailᵀ and its roundoff, for each row w.

        Power laws over a few octaves have a numerical rank near 13, so a few rows' Grams give all the others.
        """
        skeleton, mixing = _interpolate(weights)
        packed_bytes = 4 * self.m * (self.m + 1)
        if len(skeleton) >= len(weights) - 2 or len(skeleton) * packed_bytes > SHARED_BYTES:
            yield from ((self._gram(w), EPS) for w in weights)
            return
        basis = np.empty((packed_bytes // 8, len(skeleton)), order="F")
        for column, w in zip(basis.T, weights[skeleton]):
            column[:] = lapack.dtrttp(self._gram(w), uplo="L")[0]
        totals = weights.sum(axis=1)
        misfit = np.abs(times(weights[skeleton].T, mixing) - weights).sum(axis=1)
        errors = iter((EPS * dot(np.abs(mixing), totals[skeleton]) + misfit) / totals)
        step = max(2, min(16, BATCH_BYTES // packed_bytes))
        for start in range(0, len(weights), step):
            for packed in times(basis, mixing[start : start + step]):
                yield lapack.dtpttr(self.m, packed, uplo="L")[0], next(errors)

    def _remainders(self, count: int) -> Iterator[Moments]:
        assert self.remainder
        step = max(1, BATCH_BYTES // (8 * self.m**2))
        for start in range(0, count, step):
            yield from self.remainder(slice(start, start + step))

    def _extend(self, tail: Moments, rest: Moments) -> Moments:
        """Rotate the remainder's moments and add them, in place, to those of the tail."""
        unit, scale = np.exp(rest.log_unit - tail.log_unit), np.exp(rest.log_scale - tail.log_scale)
        for total, part, factor in (tail.gram, rest.gram, unit), (tail.second, rest.second, unit**2):
            image = blas.dtrmm(1.0, halve_diagonal(part), self.rotation, lower=True)
            blas.dsyr2k(factor, self.rotation, image, 1.0, total, trans=True, lower=True, overwrite_c=True)
        tail.labels[...] += scale[:, None] * times(self.rotation, rest.labels, transposed=True)
        tail.cross[...] += unit * scale[:, None] * times(self.rotation, rest.cross, transposed=True)
        tail.power[...] += scale**2 * rest.power
        return replace(tail, roundoff=max(tail.roundoff, rest.roundoff))


def _interpolate(rows: Array) -> tuple[Array, Array]:
    """Indices of a few rows, and the mixing with rows ≈ mixing · rows[indices] to about 1e-15."""
    if len(rows) <= 8:
        return np.arange(len(rows)), np.eye(len(rows))
    upper, order = linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > 4e-15 * abs(upper[0, 0]))
    mixing = np.empty((len(rows), rank))
    mixing[order] = linalg.solve_triangular(upper[:rank, :rank], upper[:rank], check_finite=False).T
    return order[:rank], mixing
