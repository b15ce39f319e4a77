"""Sine features at infinite rank: the modes past the P-th, summed as series.

With ω = ω_{P+1}, all that is needed is G_s(t) = Σ_{k>P} (ω_k/ω)^(−s) e^(iω_k t) for t in [0, 1].
Subtracting a partial sum from the whole series would cancel. Instead G_s(t) = e^(iωt) F_s(t), where

    F_s(t) = E[1 / (1 − e^(−π(w/ω − it)))],    w ~ Gamma(s),

does not oscillate, and is analytic in log w and in log t.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import linalg, sparse

from sweep.cells import EPS, Array
from sweep.solver.products import times, unpack
from sweep.solver.tails import Moments
from sweep.theory.decay import Laws

_TERMS, _PANEL = 10, 0.15  # Chebyshev terms, and the width in log t, that give F to roundoff
_PANELS = 246  # reach down to 2⁻⁵³, the least gap between points
_PAIRS = 2**13  # evaluated together, in cache


def remainder(spectra: slice, points: Array, last: int, laws: Laws) -> Iterator[Moments]:
    """Moments of the modes past `last`, for a slice of the values of a.

    The two Grams use 2 sin(ωx) sin(ωx′) = cos ω(x − x′) − cos ω(x + x′).
    """
    laws = laws[spectra]
    a, n = laws.a, len(points)
    omega = (last + 0.5) * np.pi
    first = np.log([omega])  # the position of the first of these modes
    log_units, log_scales = laws.log_eigenvalues(first), laws.log_coefficients(first)
    excess = np.stack([a, 1 + 2 * a])  # s − 1 of the two Grams, which 1 + a would round away
    packed = _packed_grams(points, omega, tuple(excess.ravel())).reshape(2, len(a), -1)
    rate = (1 + laws.tail_rates) / 2  # of c
    envelope = _envelope(points, omega, np.stack([rate, rate + 1 + a[:, None]], axis=1))
    sines = np.sqrt(2) * (envelope * np.exp(1j * omega * points)).imag
    power = _at_zero(omega, laws.tail_rates)
    noise = 2 * EPS * _at_zero(omega, excess.T)  # small entries are as wrong as large ones
    for i in range(len(a)):
        yield Moments(
            gram=unpack(packed[0, i], n),
            second=unpack(packed[1, i], n),
            labels=sines[i, 0],
            cross=sines[i, 1],
            power=power[i],
            log_unit=log_units[i, 0],
            log_scale=log_scales[i, :, 0],
            noise=noise[i, :, None],
        )


def fold(rest: Moments) -> tuple[Array, Array, Array]:
    """Design (n, n + 1), eigenvalues and θ of n + 1 modes with the first target's moments.

    This is Rayleigh–Ritz on the span of the sample's tails and the target's. Only the norm of θ is
    free; it does not enter the risk, and is chosen to keep the inner products positive definite.
    """
    gram, second = (np.tril(lower) + np.tril(lower, -1).T for lower in (rest.gram, rest.second))
    labels, cross, power = rest.labels[0], rest.cross[0], rest.power[0]
    norm = 2 * labels @ linalg.solve(gram, labels, assume_a="sym") + power
    inner = np.block([[gram, labels[:, None]], [labels, norm]])
    values, vectors = linalg.eigh(np.block([[second, cross[:, None]], [cross, power]]), inner)
    coordinates = (inner @ vectors)[:, ::-1]
    values = values[::-1]
    theta = coordinates[-1] * np.exp(rest.log_scale[0] - rest.log_unit / 2)
    return coordinates[:-1] / np.sqrt(values), values * np.exp(rest.log_unit), theta


def _gamma_rule(s: Array, floor: float) -> tuple[Array, Array]:
    """Nodes w (Q,) and weights (..., Q) for the mean under Gamma(s), by trapezoids in log w.

    The integrand may be as large as 1/max(w, floor).
    """
    w, weights = _cached_rule(s.tobytes(), 8 * math.floor(math.log(min(1.0, floor)) / 8))
    return w, weights.reshape(*s.shape, -1)


@lru_cache(maxsize=8)  # every sample asks the same, once the floor is rounded
def _cached_rule(exponents: bytes, log_floor: int) -> tuple[Array, Array]:
    s = np.frombuffer(exponents)
    high = np.log(s.max() + 10 * np.sqrt(s.max()) + 45)
    v = np.arange(high, log_floor - 40 / s.min(), -1 / (4.5 + np.sqrt(s.max())))
    centred = v - np.log(s)[:, None]
    weights = np.exp(s[:, None] * (centred - np.expm1(centred)))
    return np.exp(v), weights / weights.sum(axis=1, keepdims=True)


def _envelope(t: Array, omega: float, s: Array) -> Array:
    """F_s(t), shape s.shape + t.shape.

    With z = πw/ω, the denominator 1 − e^(−z + iπt) is written so that its real part cannot cancel.
    """
    w, weights = _gamma_rule(s, omega * max(t.min(), 2.0**-53))
    z = np.pi * w / omega
    real = np.outer(2 * np.sin(np.pi * t / 2) ** 2, np.exp(-z)) - np.expm1(-z)
    imaginary = np.outer(np.sin(np.pi * t), np.exp(-z))
    size = real**2 + imaginary**2
    means = [times((part / size).T, weights, transposed=True) for part in (real, imaginary)]
    return means[0] + 1j * means[1]


def _at_zero(omega: float, excess: Array) -> Array:
    """F_s(0) for s = 1 + excess, with the pole at w = 0 integrated exactly."""
    w, weights = _gamma_rule(1 + excess, 1.0)
    z = np.pi * w / omega
    return omega / np.pi / excess + weights @ (-1 / np.expm1(-z) - 1 / z)


@lru_cache(maxsize=16)
def _table(omega: float, excesses: tuple[float, ...]) -> Array:
    """Chebyshev coefficients of F_s, with a column for each s = 1 + excess.

    Each panel of log t has rows for Re F, then for Im F. One more panel holds F(0).
    """
    nodes, s = chebyshev.chebpts1(_TERMS), 1 + np.array(excesses)
    t = np.exp(-_PANEL * (np.arange(_PANELS)[:, None] + (nodes + 1) / 2))
    values = _envelope(t.ravel(), omega, s).reshape(len(s), _PANELS, _TERMS)
    coefficients = values @ np.linalg.inv(chebyshev.chebvander(nodes, _TERMS - 1)).T
    table = np.zeros((_PANELS + 1, 2, _TERMS, len(s)))
    table[:-1] = np.stack([coefficients.real, coefficients.imag]).transpose(2, 0, 3, 1)
    table[-1, 0, 0] = _at_zero(omega, np.array(excesses))
    return table.reshape(-1, len(s))


def _packed_grams(points: Array, omega: float, excesses: tuple[float, ...]) -> Array:
    """Re G(x − x′) − Re G(x + x′) for each s = 1 + excess, as packed lower triangles."""
    table, n = _table(omega, excesses), len(points)
    packed = np.empty((len(excesses), n * (n + 1) // 2))
    starts = np.append(0, np.cumsum(np.arange(n, 0, -1)))
    for start in range(0, starts[-1], _PAIRS):
        index = np.arange(start, min(start + _PAIRS, starts[-1]))
        column = np.searchsorted(starts, index, side="right") - 1
        x, y = points[column], points[index - starts[column] + column]
        beyond = x > 1 - y  # Re G(2 − t) = −Re G(t)
        t = np.stack([np.abs(x - y), np.where(beyond, (1 - x) + (1 - y), x + y)], axis=1)
        sign = np.stack([np.ones_like(x), np.where(beyond, 1.0, -1.0)], axis=1)
        packed[:, start : start + _PAIRS] = (_lookup(t, sign, omega) @ table).T
    return packed


def _lookup(t: Array, sign: Array, omega: float) -> sparse.csr_array:
    """The sparse matrix that takes the table to Σ sign · Re G(t), summed along the rows of t."""
    depth = -np.log(np.maximum(t, 2.0**-53)) / _PANEL
    panel = np.where(t > 0, depth, _PANELS).astype(np.int32)
    basis = chebyshev.chebvander(2 * (depth % 1) - 1, _TERMS - 1)
    phase = np.stack([sign * np.cos(omega * t), -sign * np.sin(omega * t)], axis=-1)
    entries = np.einsum("ijk,ijl->ijkl", phase, basis, order="C")
    columns = 2 * _TERMS * panel[..., None] + np.arange(2 * _TERMS, dtype=np.int32)
    rows = np.arange(0, entries.size + 1, entries[0].size, dtype=np.int32)
    return sparse.csr_array(
        (entries.ravel(), columns.ravel(), rows), shape=(len(t), 2 * _TERMS * (_PANELS + 1))
    )
