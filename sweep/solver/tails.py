"""The modes past the triangle, reduced to the few sums that the risk needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.problem import Family, finite_or_zero
from sweep.solver.products import dot, halve_diagonal, times
from sweep.solver.sample import COLUMNS, Sample

_SHARED_BYTES = 2**30  # the most that Grams kept for a whole grid of spectra may take
_BATCH_BYTES = 2**26  # the most that Grams made together may take
_POWERS = np.array([[0.5], [1.0], [1.5], [2.0]])
_Sums = tuple[Array, Array, Array, Array, Array]  # gram, second, labels, cross and noise of `Moments`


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


# Given a slice of a family's spectra, the moments of the infinitely many modes past the design's last column.
Remainder = Callable[[slice], Iterator[Moments]]


def tails(sample: Sample, family: Family, remainder: Remainder | None) -> Iterator[Moments]:
    """For each spectrum, the rotated moments of all modes past the triangle, if there are any.

    They are linear in the weights λ^½, λ, λ^(3/2) and λ². Power laws over a few octaves have a numerical rank near
    14, so over a grid of spectra the sums for a few weights give all the others.
    """
    count, m = len(family.log_eigenvalues), sample.m
    if sample.p == m:
        return
    log_units, log_theta = family.log_eigenvalues[:, m], family.log_targets[:, m:].max(axis=1)
    theta = np.exp(family.log_targets[:, m:] - finite_or_zero(log_theta)[:, None]) * family.signs[:, m:]
    weights = np.exp((family.log_eigenvalues[:, None, m:] - log_units[:, None, None]) * _POWERS)
    sums: Iterator[_Sums] = (_direct(sample.tail, theta, w) for w in weights)
    if count > 4:
        skeleton, mixing, errors = _interpolate(weights.tobytes(), count)
        if len(skeleton) < 2 * count - 2 and 4 * len(skeleton) * m * m <= _SHARED_BYTES:
            sums = _mixed(sample.tail, theta, skeleton, mixing, errors)
    step = max(1, _BATCH_BYTES // (8 * (m * m + 1000 * len(theta))))
    rests = (rest for i in range(0, count, step) for rest in remainder(slice(i, i + step))) if remainder else None
    for (gram, second, labels, cross, noise), w, unit in zip(sums, weights, log_units):
        tail = Moments(gram, second, labels, cross, dot(theta**2, w[1]), unit, log_theta + unit / 2, noise)
        yield _extend(tail, next(rests), sample.rotation) if rests else tail


def _gram(columns: Array, weights: Array) -> Array:
    gram = np.zeros((len(columns), len(columns)), order="F")
    for start in range(0, len(weights), COLUMNS):
        scaled = columns[:, start : start + COLUMNS] * np.sqrt(weights[start : start + COLUMNS])
        blas.dsyrk(1.0, scaled, 1.0, gram, lower=True, overwrite_c=True)
    return gram


def _direct(columns: Array, theta: Array, weights: Array) -> _Sums:
    labels, cross = times(columns, theta * weights[::2, None])
    gram, second = _gram(columns, weights[1]), _gram(columns, weights[3])
    return gram, second, labels, cross, EPS * np.array([gram.diagonal(), second.diagonal()])


def _mixed(columns: Array, theta: Array, skeleton: Array, mixing: Array, errors: Array) -> Iterator[_Sums]:
    m = len(columns)
    grams = np.empty((len(skeleton), m * (m + 1) // 2))
    rows = np.zeros(m)  # the most that a unit of weight adds to each diagonal entry
    for packed, w in zip(grams, skeleton):
        packed[:] = lapack.dtrttp(gram := _gram(columns, w), uplo="L")[0]
        rows = np.maximum(rows, gram.diagonal() / w.sum())
    projections = np.array([times(columns, theta * w).ravel() for w in skeleton])
    step = max(1, min(8, _BATCH_BYTES // (8 * m * m)))
    for start in range(0, len(mixing), step):
        part = mixing[start : start + step]
        mixed = times(grams.T, part[:, 1::2]), times(projections.T, part[:, ::2]).reshape(len(part), 2, -1, m)
        for pair, (labels, cross), error in zip(*mixed, errors[start:]):
            gram, second = (lapack.dtpttr(m, packed, uplo="L")[0] for packed in pair)
            yield gram, second, labels, cross, error[1::2, None] * rows


@lru_cache(maxsize=8)  # every seed asks the same
def _interpolate(data: bytes, count: int) -> tuple[Array, Array, Array]:
    """For weights (count, 4, columns): a few of them, the mixing (count, 4, ·) that gives all, and its errors."""
    rows = np.frombuffer(data).reshape(4 * count, -1)
    upper, order = linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > 4e-15 * abs(upper[0, 0]))
    skeleton, mixing = rows[order[:rank]], np.empty((len(rows), rank))
    mixing[order] = linalg.solve_triangular(upper[:rank, :rank], upper[:rank], check_finite=False).T
    error = EPS * np.abs(mixing) @ skeleton.sum(axis=1) + np.abs(mixing @ skeleton - rows).sum(axis=1)
    return skeleton, mixing.reshape(count, 4, -1), error.reshape(count, 4)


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
