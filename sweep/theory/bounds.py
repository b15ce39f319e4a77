"""The master inequalities for one sample, and the constants of Assumption GF."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.cells import EPS, Array
from sweep.errors import InputError
from sweep.inputs import real_array, same_modes


@dataclass(frozen=True)
class Bounds:
    """For each split k: ρ, ζ, ξ (Definition C.5), r_k, R_k (Definition C.4) and both bounds.

    A coefficient that float64 cannot resolve to six digits is inf, and so are the bounds that use it.
    """

    k: Array
    rho: Array
    zeta: Array
    xi: Array
    r_k: Array
    R_k: Array
    bias: Array
    variance: Array

    @property
    def best_bias_k(self) -> int:
        return int(self.k[self.bias.argmin()])

    @property
    def best_variance_k(self) -> int:
        return int(self.k[self.variance.argmin()])


@dataclass(frozen=True)
class FeatureConstants:
    """α_k and β_k of Assumption GF for k = 0, …, p − 1."""

    alpha: Array
    beta: Array


def bounds(design: Any, eigenvalues: Any, target: Any, ridge: float, k: Any = None) -> Bounds:
    """Equation 28 for the bias and Proposition C.7 for the variance; the arguments are those of `risk`.

    k: the splits to try, below p and at most n. By default all, thinned geometrically to 64.
    """
    target = real_array("target", target, ndim=1)
    ridge = float(real_array("ridge", ridge, ndim=0, signed=False))
    z, spectrum, modes = _sorted(design, eigenvalues, target=target)
    most = min(len(z), len(spectrum) - 1)
    if k is None:
        k = np.arange(1, most + 1) if most <= 64 else np.unique(np.geomspace(1, most, 64).round())
    splits = real_array("k", np.atleast_1d(k) if most else 0, ndim=None)
    if np.any((splits < 1) | (splits > most) | (splits % 1 != 0)):
        raise InputError(f"k must hold whole numbers from 1 to min(n, p − 1) = {most}")
    with np.errstate(all="ignore"):
        rows = np.array(
            [_at_split(z, spectrum, target[modes], ridge, int(split)) for split in splits]
        )
    return Bounds(splits.astype(int), *np.where(np.isnan(rows), np.inf, rows).T)


def _at_split(z: Array, spectrum: Array, theta: Array, ridge: float, k: int) -> tuple[float, ...]:
    n, unit = len(z), spectrum[k]
    tail, c_tail = spectrum[k:] / unit, theta[k:] * np.sqrt(spectrum[k:])
    largest, smallest = _extremes(z[:, k:] * np.sqrt(tail), n, n * ridge / unit)
    top, bottom = _extremes(z[:, :k], k, 0.0)
    rho, zeta, xi = (n + largest) / smallest, top / bottom, top / n
    r_k, big_r = tail.sum(), tail.sum() ** 2 / (tail @ tail)
    bias = (
        c_tail @ c_tail
        + (rho**2 * zeta**2 / xi + rho) * np.sum((z[:, k:] @ c_tail) ** 2) / n
        + (zeta**2 / xi**2 + rho * zeta**2 / xi)
        * np.sum((largest * unit / n * theta[:k] / np.sqrt(spectrum[:k])) ** 2)
    )
    spread = np.sum((z[:, k:] * tail) ** 2) / (n * (tail @ tail))
    return (
        rho,
        zeta,
        xi,
        r_k,
        big_r,
        bias,
        rho**2 * (zeta**2 / xi * k / n + spread * r_k**2 / (n * big_r)),
    )


def _extremes(factor: Array, size: int, shift: float) -> tuple[float, float]:
    """The first and the size-th eigenvalue of the factor's shifted Gram; the latter is 0 if rounding hides it."""
    singular = np.linalg.svd(factor, compute_uv=False)
    last = singular[size - 1] if len(singular) >= size else 0.0
    resolved = last**2 + shift > 1e7 * EPS * singular[0] * (last + EPS * singular[0])
    return singular[0] ** 2 + shift, np.float64(last**2 + shift) * resolved


def feature_constants(design: Any, eigenvalues: Any, quantile: float = 0.05) -> FeatureConstants:
    """Assumption GF's infimum and supremum, as the lower and upper `quantile` over the sample's rows.

    Quantiles, because sines vanish at 0, which makes the true α_k zero. `quantile=0` gives the sample's extremes.
    """
    if not 0 <= quantile <= 0.5:
        raise InputError(f"quantile must lie between 0 and 0.5, not {quantile}")
    z, spectrum, _ = _sorted(design, eigenvalues)
    with np.errstate(divide="ignore"):
        log_squares, log_spectrum = 2 * np.log(np.abs(z)), np.log(spectrum)

    def tail_ratio(log_weights: Array) -> Array:
        sums = np.logaddexp.accumulate(
            np.vstack([log_weights, log_squares + log_weights])[:, ::-1], axis=1
        )[:, ::-1]
        return np.exp(sums[1:] - sums[0])

    head = np.zeros_like(z)
    head[:, 1:] = np.cumsum(z[:, :-1] ** 2, axis=1) / np.arange(1, z.shape[1])
    first = tail_ratio(log_spectrum)
    largest = np.maximum(head, np.maximum(first, tail_ratio(2 * log_spectrum)))
    return FeatureConstants(
        np.quantile(first, quantile, axis=0), np.quantile(largest, 1 - quantile, axis=0)
    )


def _sorted(design: Any, eigenvalues: Any, **others: Array) -> tuple[Array, Array, Array]:
    """The design and the spectrum on the modes with positive eigenvalues, largest first, and those modes."""
    design = real_array("design", design, ndim=2)
    eigenvalues = real_array("eigenvalues", eigenvalues, ndim=1, signed=False)
    same_modes(design=design, eigenvalues=eigenvalues, **others)
    modes = np.argsort(-eigenvalues, kind="stable")[: np.count_nonzero(eigenvalues)]
    return design[:, modes], eigenvalues[modes], modes
