"""G = (K + μI)⁻¹ for many shifts of a large K, through K = QBQᵀ with B block tridiagonal.

Half the work of an eigendecomposition waits for memory. This reduction is all matrix products, and
each shift then costs a Cholesky factor B + μI = LLᵀ that is block bidiagonal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.products import times

_WIDTH = 40  # wider blocks speed the reduction, and slow each shift
_TOGETHER = 160  # reflectors, in forming Q


@dataclass(frozen=True)
class Band:
    """basis: Q. diagonal: B's blocks, as lower triangles. below: the block left of each."""

    basis: Array
    diagonal: list[Array]
    below: list[Array]

    @classmethod
    def of(cls, gram: Array) -> Self:
        """From a symmetric, C-ordered matrix, by Householder reflections of a block at a time."""
        n, b = len(gram), _WIDTH
        # Stored one block to the right, the reflectors are those of a QR whose first ones are I.
        # They fill the buffer from its start, while the rest of the matrix shrinks towards its end.
        buffer = np.zeros(n * (n + b))
        reflectors, tau = buffer[: n * n].reshape(n, n, order="F"), np.zeros(n)
        rest = gram.T
        diagonal, below = [rest[:b, :b].copy()], [np.zeros((min(b, n), 0))]
        for start in range(b, n, b):
            width = min(b, n - start)
            packed, t, _ = lapack.dgeqrt(width, rest[b:, :b])
            below.append(np.triu(packed[:width]))
            smaller, v = _moved(rest[b:, b:], buffer), packed[:, :width]
            v[:width] = np.tril(v[:width], -1) + np.eye(width)
            cut = slice(start, start + width)
            reflectors[start:, cut], tau[cut] = v, t.diagonal()
            # With H = I − VTVᵀ, HᵀAH = A − VWᵀ − WVᵀ.
            vt = blas.dtrmm(1.0, t, v, side=True)
            w = blas.dsymm(1.0, smaller, vt, lower=True)
            w = blas.dgemm(-0.5, v, blas.dgemm(1.0, vt, w, trans_a=True), 1.0, w, overwrite_c=True)
            rest = blas.dsyr2k(-1.0, v, w, 1.0, smaller, lower=True, overwrite_c=True)
            diagonal.append(rest[:b, :b].copy())
        return cls(_product(reflectors, tau, buffer), diagonal, below)

    def factor(self, shift: float) -> list[tuple[Array, Array]]:
        """For each block row of L, its left block and the inverse of its diagonal one, or NaN."""
        rows, inverse = [], np.zeros((0, 0))
        for block, left in zip(self.diagonal, self.below):
            coupling = left @ inverse.T
            pivot = block + shift * np.eye(len(block)) - coupling @ coupling.T
            lower, failed = lapack.dpotrf(pivot, lower=True)
            inverse = lapack.dtrtri(lower, lower=True)[0] * (np.nan if failed else 1.0)
            rows.append((coupling, inverse))
        return rows


def _moved(square: Array, buffer: Array) -> Array:
    """Its lower triangle at the buffer's end, as BLAS is given no strides.

    It may lie earlier in the same buffer, since each strip is read before any reaches it.
    """
    size = len(square)
    moved = buffer[-size * size :].reshape(size, size, order="F")
    for start in reversed(range(0, size, _WIDTH)):
        strip = slice(start, None), slice(start, start + _WIDTH)
        moved[strip] = square[strip]
    return moved


def _product(reflectors: Array, tau: Array, buffer: Array) -> Array:
    """Q, which grows from the buffer's end as the reflectors at its start are used up.

    LAPACK's `dorgqr` applies only 32 reflectors at a time, and takes a quarter longer.
    """
    n, basis = len(tau), np.zeros((0, 0))
    for start in reversed(range(0, n, _TOGETHER)):
        cut = slice(start, start + _TOGETHER)
        v = reflectors[start:, cut].copy(order="F")
        size, width = v.shape
        v[:width] = np.tril(v[:width])
        # Their product is I − VTVᵀ, where T⁻¹ has 1/τ on its diagonal and VᵀV above it.
        overlaps = tau[cut, None] * blas.dsyrk(1.0, v, trans=True)
        t = blas.dtrsm(1.0, overlaps, np.diag(tau[cut]), diag=True)
        larger = buffer[-size * size :].reshape(size, size, order="F")
        for strip in (slice(j, j + _WIDTH) for j in range(0, len(basis), _WIDTH)):
            larger[width:, width:][:, strip] = basis[:, strip]
        larger[:width], larger[:, :width] = 0.0, np.eye(size, width)
        basis = lapack.dgemqrt(v, t, larger, overwrite_c=True)[0]
    return basis


def _forward(factor: list[tuple[Array, Array]], vectors: Array) -> Iterator[Array]:
    """L⁻¹v for each row v of (C, n), one block of entries after another."""
    found = None
    for start, (coupling, inverse) in zip(range(0, vectors.shape[1], _WIDTH), factor):
        right = vectors[:, start : start + _WIDTH].copy(order="F")
        if found is not None:
            right = blas.dgemm(-1.0, found, coupling, 1.0, right, trans_b=True, overwrite_c=True)
        found = blas.dtrmm(
            1.0, inverse, right, side=True, lower=True, trans_a=True, overwrite_b=True
        )
        yield found


def _solve(factor: list[tuple[Array, Array]], vectors: Array) -> Array:
    """L⁻ᵀL⁻¹v for each row v of (C, n)."""
    solved, carried = [], np.zeros(1)
    for block, (coupling, inverse) in reversed(list(zip(_forward(factor, vectors), factor))):
        solved.append((block - carried) @ inverse)
        carried = solved[-1] @ coupling
    return np.hstack(solved[::-1])


class BandGain:
    """As `leave_out.Gain`, with no null space kept apart."""

    tilt = 0.0

    def __init__(self, band: Band, shifts: Array) -> None:
        self.shifts, self.basis, self.null = shifts, band.basis, band.basis[:, :0]
        self.factors = [band.factor(shift) for shift in shifts]

    def times(self, vectors: Array) -> Array:
        rotated = times(self.basis, vectors, transposed=True)
        return times(self.basis, np.array([_solve(factor, rotated) for factor in self.factors]))

    def blocks(self, members: Array) -> Array:
        """G = RRᵀ with R = QL⁻ᵀ, which is summed as it comes and never held."""
        every_row = members.shape == (len(self.basis), 1)
        rows = self.basis if every_row else np.asfortranarray(self.basis[members.ravel()])
        found = np.zeros((len(self.shifts), *members.shape, members.shape[1]))
        for total, factor in zip(found, self.factors):
            for root in _forward(factor, rows):
                if every_row:
                    total[:, 0, 0] += np.einsum("ij,ij->i", root, root)[members[:, 0]]
                else:
                    grouped = np.ascontiguousarray(root).reshape(*members.shape, -1)
                    total += grouped @ grouped.mT
        return found
