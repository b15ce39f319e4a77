"""The modes past the triangle, reduced to the few sums that the risk needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import dot, halve_diagonal, times
from sweep.solver.sample import COLUMNS, Sample

_SHARED_BYTES = 2**30  # the most that Grams kept for a whole grid of spectra may take
_BATCH_BYTES = 2**26  # the most that Grams made together may take
_POWERS = np.array([[0.5], [1.0], [1.5], [2.0]])
_Sums = tuple[
    Array, Array, Array, Array, Array
]  # gram, second, labels, cross and noise of `Moments`


@dataclass(frozen=True)
class Moments:
    """The sums over some modes, with λ in units of e^log_unit and c of e^log_scale (R,).

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (m, m), lower triangles. labels = Zc and cross = ZΣc: (R, m). power = ‖c‖²: (R,).
    noise: (2, m), the size of the rounding errors in each row of the two matrices.
    """

    gram: Array
    second: Array
    labels: Array
    cross: Array
    power: Array
    log_unit: float
    log_scale: Array
    noise: Array


# Given a slice of the spectra, the moments of the infinitely many modes past the design's last column.
Remainder = Callable[[slice], Iterator[Moments]]


def tails(sample: Sample, problems: Problems, remainder: Remainder | None) -> Iterator[Moments]:
    """For each spectrum, the rotated moments of all modes past the triangle, if there are any.

    They are linear in the weights λ^½, λ, λ^(3/2) and λ². Power laws over a few octaves have a numerical rank near
    14, so over a grid of spectra the sums for a basis of weights give all the others.
    """
    count, m = len(problems.log_eigenvalues), sample.m
    if sample.p == m:
        return
    log_units, log_theta = problems.log_eigenvalues[:, m], problems.log_targets[:, m:].max(axis=1)
    theta = (
        np.exp(problems.log_targets[:, m:] - finite_or_zero(log_theta)[:, None])
        * problems.signs[:, m:]
    )
    weights = np.exp((problems.log_eigenvalues[:, None, m:] - log_units[:, None, None]) * _POWERS)
    sums: Iterator[_Sums] = (_direct(sample.tail, theta, w) for w in weights)
    if count > 4:
        expansion = _expand(weights.tobytes(), count)
        terms = len(expansion.basis)
        if terms + expansion.doubles < 4 * count - 4 and 4 * terms * m * m <= _SHARED_BYTES:
            sums = _mixed(sample.tail, theta, expansion)
    step = max(1, _BATCH_BYTES // (8 * (m * m + 1000 * len(theta))))
    rests = (
        (rest for i in range(0, count, step) for rest in remainder(slice(i, i + step)))
        if remainder
        else None
    )
    for (gram, second, labels, cross, noise), w, unit in zip(sums, weights, log_units):
        tail = Moments(
            gram, second, labels, cross, dot(theta**2, w[1]), unit, log_theta + unit / 2, noise
        )
        yield _extend(tail, next(rests), sample.rotation) if rests else tail


def _gram(columns: Array, weights: Array) -> Array:
    """The lower triangle of columns · diag(weights) · columnsᵀ, in the precision of the columns."""
    gram = np.zeros((len(columns), len(columns)), columns.dtype, order="F")
    syrk, roots = (
        blas.dsyrk if gram.itemsize == 8 else blas.ssyrk,
        np.sqrt(np.abs(weights)).astype(gram.dtype),
    )
    changes = np.flatnonzero(np.diff(weights < 0)) + 1
    for start, stop in pairwise(
        sorted({*changes.tolist(), *range(0, len(weights), COLUMNS), len(weights)})
    ):
        scaled = columns[:, start:stop] * roots[start:stop]
        syrk(-1.0 if weights[start] < 0 else 1.0, scaled, 1.0, gram, lower=True, overwrite_c=True)
    return gram


def _direct(columns: Array, theta: Array, weights: Array) -> _Sums:
    labels, cross = times(columns, theta * weights[::2, None])
    gram, second = _gram(columns, weights[1]), _gram(columns, weights[3])
    return gram, second, labels, cross, EPS * np.array([gram.diagonal(), second.diagonal()])


@dataclass(frozen=True)
class _Expansion:
    """weights (count, 4, columns) ≈ mixing · basis, with `errors` (count, 4) in the sum over columns.

    Past the first `doubles`, the terms are so small that single precision, which is twice as fast, loses nothing.
    """

    basis: Array
    mixing: Array
    errors: Array
    doubles: int


@lru_cache(maxsize=8)  # every seed asks the same
def _expand(data: bytes, count: int) -> _Expansion:
    rows = np.frombuffer(data).reshape(4 * count, -1)
    vectors, upper, _ = linalg.qr(rows.T, mode="economic", pivoting=True, check_finite=False)
    sizes = np.abs(upper.diagonal() / upper[0, 0])
    basis, doubles = vectors[:, sizes > 4e-15].T.copy(), int(np.sum(sizes > 2e-8))
    mixing = rows @ basis.T
    rounding = np.where(np.arange(len(basis)) < doubles, EPS, np.finfo(np.float32).eps) * np.abs(
        basis
    ).sum(axis=1)
    errors = np.abs(mixing) @ rounding + 4 * np.linalg.norm(mixing @ basis - rows, axis=1)
    return _Expansion(basis, mixing.reshape(count, 4, -1), errors.reshape(count, 4), doubles)


def _mixed(columns: Array, theta: Array, expansion: _Expansion) -> Iterator[_Sums]:
    m, basis = len(columns), expansion.basis
    grams, singles = np.empty((len(basis), m * (m + 1) // 2)), columns.astype(np.float32)
    for j, w in enumerate(basis):
        double = j < expansion.doubles
        grams[j] = (lapack.dtrttp if double else lapack.strttp)(
            _gram(columns if double else singles, w), uplo="L"
        )[0]
    del singles
    projections = times(columns, theta * basis[:, None]).reshape(len(basis), -1)
    rows = (
        np.einsum("ij,ij->i", columns, columns) / columns.shape[1]
    )  # what a unit of weight adds to the diagonal
    step = max(1, min(8, _BATCH_BYTES // (8 * m * m)))
    for start in range(0, len(expansion.mixing), step):
        part = expansion.mixing[start : start + step]
        mixed = (
            times(grams.T, part[:, 1::2]),
            times(projections.T, part[:, ::2]).reshape(len(part), 2, -1, m),
        )
        for pair, (labels, cross), error in zip(*mixed, expansion.errors[start:]):
            gram, second = (lapack.dtpttr(m, packed, uplo="L")[0] for packed in pair)
            yield gram, second, labels, cross, error[1::2, None] * rows


def _extend(tail: Moments, rest: Moments, rotation: Array) -> Moments:
    """Rotate the remainder's moments and add them, in place, to those of the tail."""
    unit, scale = np.exp(rest.log_unit - tail.log_unit), np.exp(rest.log_scale - tail.log_scale)
    for total, part, factor in (tail.gram, rest.gram, unit), (tail.second, rest.second, unit**2):
        image = blas.dtrmm(1.0, halve_diagonal(part), rotation, lower=True)
        blas.dsyr2k(factor, rotation, image, 1.0, total, trans=True, lower=True, overwrite_c=True)
    tail.labels[...] += scale[:, None] * times(rotation, rest.labels, transposed=True)
    tail.cross[...] += unit * scale[:, None] * times(rotation, rest.cross, transposed=True)
    tail.power[...] += scale**2 * rest.power
    tail.noise[...] += rest.noise * [[unit], [unit**2]]
    return tail
