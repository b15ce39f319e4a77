"""The modes past the triangle, reduced to the few sums that the risk needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from sweep.cells import EPS, Array
from sweep.solver.problem import Problems, finite_or_zero
from sweep.solver.products import dot, halve_diagonal, times, unpack
from sweep.solver.sample import COLUMNS, Sample

_SHARED_BYTES = 2**30  # the most that Grams kept for a whole grid of spectra may take
_BATCH_BYTES = 2**26  # the most that Grams made together may take
_MIXED_BYTES = 30_000_000  # of those mixed at once; `malloc` does not reuse larger blocks
_POWERS = np.array([[0.5], [1.0], [1.5], [2.0]])  # of λ in `labels`, `gram`, `cross` and `second`


class _Matrices(NamedTuple):
    """The fields of `Moments` that do not depend on the targets."""

    gram: Array
    second: Array
    noise: Array


class _Vectors(NamedTuple):
    """Those that do."""

    labels: Array
    cross: Array
    power: Array
    log_scale: Array


@dataclass(frozen=True)
class Moments:
    """The sums over some modes, with λ in units of e^log_unit and c of e^log_scale (R,).

    gram = ZΣZᵀ and second = ZΣ²Zᵀ: (m, m), lower triangles. labels = Zc and cross = ZΣc: (R, m).
    power = ‖c‖²: (R,). noise: (2, m), the rounding errors in each row of the two matrices.
    Under a shift, `second`, `cross` and `power` weigh each mode by ρ, in units of e^log_ratio.
    """

    gram: Array
    second: Array
    labels: Array
    cross: Array
    power: Array
    log_unit: float
    log_scale: Array
    noise: Array
    log_ratio: float = 0.0


# For a slice of the spectra, the moments of the infinitely many modes past the last column.
Remainder = Callable[[slice], Iterator[Moments]]


def tails(sample: Sample, problems: Problems, remainder: Remainder | None) -> Iterator[Moments]:
    """For each spectrum, the rotated moments of all modes past the triangle, if there are any."""
    m = sample.m
    if sample.p == m:
        return
    log_units = problems.log_eigenvalues[:, m]
    log_relative = problems.log_eigenvalues[:, m:] - log_units[:, None]
    weights = np.exp(log_relative[:, None] * _POWERS)
    if problems.log_ratios is None:
        log_ratios, log_rho = np.zeros(len(weights)), np.zeros((len(weights), 1))
        expansion = _expansion(m, weights)
    else:  # the unit of ρ makes the largest test eigenvalue one
        log_ratios = finite_or_zero((problems.log_ratios[:, m:] + log_relative).max(axis=1))
        log_rho = problems.log_ratios[:, m:] - log_ratios[:, None]
        weights[:, 3] = np.exp(2 * log_relative + log_rho)
        expansion = None
    if problems.log_ratios is None and problems.log_targets.ndim == 2:
        vectors = _shared_vectors(sample, problems, weights, expansion)
    else:
        vectors = _own_vectors(sample, problems, log_rho)
    matrices = _mixed(sample.tail, expansion) if expansion else _direct(sample.tail, weights)
    rests = remainder and _in_batches(remainder, len(weights), m * m + 1000 * len(problems.signs))
    for squares, sums, log_unit, log_ratio in zip(matrices, vectors, log_units, log_ratios):
        tail = Moments(
            **squares._asdict(), **sums._asdict(), log_unit=log_unit, log_ratio=log_ratio
        )
        yield _extend(tail, next(rests), sample.rotation) if rests else tail


def _in_batches(remainder: Remainder, count: int, floats_each: int) -> Iterator[Moments]:
    step = max(1, _BATCH_BYTES // (8 * floats_each))
    return chain.from_iterable(remainder(slice(i, i + step)) for i in range(0, count, step))


def _gram(columns: Array, weights: Array) -> Array:
    """The lower triangle of columns · diag(weights) · columnsᵀ, in the columns' precision."""
    gram = np.zeros((len(columns), len(columns)), columns.dtype, order="F")
    syrk = blas.dsyrk if gram.itemsize == 8 else blas.ssyrk
    roots = np.sqrt(np.abs(weights)).astype(gram.dtype)
    negative = weights < 0
    sign_changes = (negative[1:] != negative[:-1]).nonzero()[0] + 1
    edges = {*sign_changes.tolist(), *range(0, len(weights), COLUMNS), len(weights)}
    for start, stop in pairwise(sorted(edges)):
        scaled = columns[:, start:stop] * roots[start:stop]
        syrk(-1.0 if negative[start] else 1.0, scaled, 1.0, gram, lower=True, overwrite_c=True)
    return gram


def _direct(columns: Array, weights: Array) -> Iterator[_Matrices]:
    """Each spectrum's two Grams, from the columns themselves."""
    for powers in weights:
        gram, second = _gram(columns, powers[1]), _gram(columns, powers[3])
        yield _Matrices(gram, second, EPS * np.array([gram.diagonal(), second.diagonal()]))


@dataclass(frozen=True)
class _Expansion:
    """weights (A, 4, columns) ≈ mixing · basis, with `errors` (A, 4) in the sum over columns.

    Past the first `doubles`, the terms are so small that single precision, which is twice as fast,
    loses nothing.
    """

    basis: Array
    mixing: Array
    errors: Array
    doubles: int


def _expansion(m: int, weights: Array) -> _Expansion | None:
    """For each spectrum's weights λ^½, λ, λ^(3/2) and λ², (A, 4, columns), if it saves work.

    The sums are linear in the weights. Power laws over a few octaves have a numerical rank near 14,
    so over a grid of spectra the sums for a basis of weights give all the others.
    """
    count = len(weights)
    if count <= 4:
        return None
    expansion = _expand(weights.tobytes(), count)
    terms = len(expansion.basis)
    cheaper = terms + expansion.doubles < 4 * count - 4  # in Grams of single precision
    return expansion if cheaper and 4 * terms * m**2 <= _SHARED_BYTES else None


@lru_cache(maxsize=8)  # every seed asks the same
def _expand(data: bytes, count: int) -> _Expansion:
    rows = np.frombuffer(data).reshape(4 * count, -1)
    vectors, upper, _ = linalg.qr(rows.T, mode="economic", pivoting=True, check_finite=False)
    sizes = np.abs(upper.diagonal() / upper[0, 0])
    basis = vectors[:, sizes > 4e-15].T.copy()  # smaller terms are the QR's own rounding
    doubles = int(np.sum(sizes > 2e-8))  # single precision rounds the others by under 4e-15
    mixing = rows @ basis.T
    roundoff = np.where(np.arange(len(basis)) < doubles, EPS, np.finfo(np.float32).eps)
    rounding = roundoff * np.abs(basis).sum(axis=1)
    errors = np.abs(mixing) @ rounding + 4 * np.linalg.norm(mixing @ basis - rows, axis=1)
    return _Expansion(basis, mixing.reshape(count, 4, -1), errors.reshape(count, 4), doubles)


def _basis_grams(columns: Array, expansion: _Expansion) -> Array:
    """The Gram under each weight of the basis, as packed lower triangles."""
    m, singles = len(columns), columns.astype(np.float32)
    grams = np.empty((len(expansion.basis), m * (m + 1) // 2))
    for j, weights in enumerate(expansion.basis):
        if j < expansion.doubles:
            grams[j] = lapack.dtrttp(_gram(columns, weights), uplo="L")[0]
        else:
            grams[j] = lapack.strttp(_gram(singles, weights), uplo="L")[0]
    return grams


def _mixed(columns: Array, expansion: _Expansion) -> Iterator[_Matrices]:
    """Each spectrum's two Grams, as combinations of those of the basis."""
    m, grams = len(columns), _basis_grams(columns, expansion)
    # What a unit of weight adds to the diagonal.
    mean_squares = np.einsum("ij,ij->i", columns, columns) / columns.shape[1]
    step = max(1, min(8, _MIXED_BYTES // (8 * m * m)))
    for start in range(0, len(expansion.mixing), step):
        matrices = times(grams.T, expansion.mixing[start : start + step, 1::2])
        noises = expansion.errors[start : start + step, 1::2, None] * mean_squares
        for (gram, second), noise in zip(matrices, noises):
            yield _Matrices(unpack(gram, m), unpack(second, m), noise)


def _shared_vectors(
    sample: Sample, problems: Problems, weights: Array, expansion: _Expansion | None
) -> Iterator[_Vectors]:
    """For targets θ that all spectra share."""
    m, log_targets = sample.m, problems.log_targets[:, sample.m :]
    log_largest = log_targets.max(axis=1)
    theta = np.exp(log_targets - finite_or_zero(log_largest)[:, None]) * problems.signs[:, m:]
    if expansion:
        basis, mixing = expansion.basis, expansion.mixing[:, ::2]
        projections = times(sample.tail, theta * basis[:, None]).reshape(len(basis), -1)
        sums = iter(times(projections.T, mixing).reshape(len(mixing), 2, -1, m))
    else:
        sums = (times(sample.tail, theta * powers[::2, None]) for powers in weights)
    powers = dot(theta**2, weights[:, 1, None])
    log_scales = log_largest + problems.log_eigenvalues[:, m, None] / 2
    for (labels, cross), power, log_scale in zip(sums, powers, log_scales):
        yield _Vectors(labels, cross, power, log_scale)


def _own_vectors(sample: Sample, problems: Problems, log_rho: Array) -> Iterator[_Vectors]:
    """For each spectrum's own c, which falls even where θ grows. log_rho: (A, columns)."""
    m = sample.m
    for i, log_weights in enumerate(log_rho):
        log_c, signs = problems.log_coefficients(i)[:, m:], problems.signs[:, m:]
        log_scale = log_c.max(axis=1)
        log_c -= finite_or_zero(log_scale)[:, None]
        log_relative = problems.log_eigenvalues[i, m:] - problems.log_eigenvalues[i, m]
        terms = np.exp([log_c, log_c + log_relative + log_weights]) * signs
        labels, cross = times(sample.tail, terms)
        yield _Vectors(labels, cross, np.exp(2 * log_c + log_weights).sum(axis=1), log_scale)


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
