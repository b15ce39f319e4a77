"""The master inequalities for one sample, and the constants of Assumption GF."""

from __future__ import annotations  # or `help` would spell out ArrayLike

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import EPS, LOG_RANGE, Array, log, log_sum
from sweep.errors import InputError
from sweep.inputs import positive_modes, real_array, same_modes

MOST_SPLITS = 64


@dataclass(frozen=True)
class Bounds:
    """The master inequalities at each split of the modes into the first k and the rest.

    A value that float64 cannot hold or resolve to six digits is inf, as are the bounds that use it.

    Attributes
    ----------
    k : ndarray
        The splits. Every other attribute has one value for each.
    rho, zeta, xi : ndarray
        The concentration coefficients ρ, ζ and ξ (Definition C.5).
    r_k, R_k : ndarray
        The effective ranks of the modes past k (Definition C.4).
    bias, variance : ndarray
        Upper bounds on the bias, and on the variance per unit noise.

    Examples
    --------
    >>> import sweep
    >>> design = sweep.design("gaussian", n=4, p=16, seed=0)
    >>> sweep.bounds(design, np.arange(1.0, 17) ** -2, np.ones(16), ridge=0.1).k.tolist()
    [1, 2, 3, 4]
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
        """The split with the least bound on the bias."""
        return int(self.k[self.bias.argmin()])

    @property
    def best_variance_k(self) -> int:
        """The split with the least bound on the variance."""
        return int(self.k[self.variance.argmin()])


@dataclass(frozen=True)
class FeatureConstants:
    """The constants of Assumption GF, for k = 0, …, p − 1.

    Attributes
    ----------
    alpha : ndarray
        How small Σ_{j>k} λ_j z_j² gets, relative to its mean.
    beta : ndarray
        How large that, Σ_{j>k} λ_j² z_j² or Σ_{j≤k} z_j² gets, relative to its mean.

    Examples
    --------
    >>> import sweep
    >>> design = sweep.design("rademacher", n=4, p=3, seed=0)
    >>> sweep.feature_constants(design, [1, 0.5, 0.25]).alpha.round(9).tolist()
    [1.0, 1.0, 1.0]
    """

    alpha: Array
    beta: Array


def bounds(
    design: ArrayLike,
    eigenvalues: ArrayLike,
    target: ArrayLike,
    ridge: float,
    k: ArrayLike | None = None,
) -> Bounds:
    """The paper's upper bounds on one sample's bias (Equation 28) and variance (Proposition C.7).

    Parameters
    ----------
    design : (n, p) array_like
        Whitened features.
    eigenvalues : (p,) array_like
        In any order; zeros are allowed.
    target : (p,) array_like
        θ, with f = Σ θ_k √λ_k z_k.
    ridge : float
        λ in (K + nλI)α = y.
    k : int or array_like, optional
        The splits to try, below p and at most n. By default all, thinned geometrically to 64.

    Returns
    -------
    Bounds
        Both bounds and their coefficients, at each split.

    Examples
    --------
    >>> import numpy as np
    >>> import sweep
    >>> k = np.arange(1.0, 81)
    >>> problem = sweep.design("gaussian", n=20, p=80, seed=0), k**-2, 1 / k, 1e-2
    >>> bool(sweep.risk(*problem).bias < sweep.bounds(*problem).bias.min() < np.inf)
    True
    """
    theta = real_array("target", target, ndim=1)
    log_ridge = log(real_array("ridge", ridge, ndim=0, signed=False))
    z, log_spectrum, modes = _sorted(design, eigenvalues, target=theta)
    theta, splits = theta[None, modes], _checked_splits(k, *z.shape)
    rows = []
    for split in splits:
        found = log_bounds(z, log_spectrum, log(abs(theta)), np.sign(theta), log_ridge[None], split)
        rows.append({name: np.ravel(logs)[0] for name, logs in found.items()})
    columns = {name: _value([row[name] for row in rows]) for name in rows[0]}
    return Bounds(splits, **columns)


def _value(logs: ArrayLike) -> Array:
    """exp, but inf for NaN and for what float64 cannot hold, since 0 would be a false bound."""
    logs = np.asarray(logs)
    held = (logs == -np.inf) | ((logs >= LOG_RANGE[0]) & (logs < LOG_RANGE[1]))
    return np.exp(np.where(held, logs, np.inf))


def default_splits(n: int, p: int) -> Array:
    """Every k from 1 to min(n, p − 1), thinned geometrically if they are many."""
    most = min(n, p - 1)
    if most <= MOST_SPLITS:
        return np.arange(1, most + 1)
    return np.unique(np.geomspace(1, most, MOST_SPLITS).round()).astype(int)


def _checked_splits(k: ArrayLike | None, n: int, p: int) -> Array:
    if p < 2:
        raise InputError("eigenvalues must hold two positive values, for a split to exist")
    if k is None:
        return default_splits(n, p)
    splits, most = real_array("k", k).ravel(), min(n, p - 1)
    if np.any((splits < 1) | (splits > most) | (splits % 1 != 0)):
        raise InputError(f"k must hold whole numbers from 1 to min(n, p − 1) = {most}")
    return splits.astype(int)


@np.errstate(divide="ignore", invalid="ignore")
def log_bounds(
    z: Array, log_spectrum: Array, log_targets: Array, signs: Array, log_ridges: Array, k: int
) -> dict[str, Array]:
    """The logarithm of each attribute of `Bounds` at one split, NaN or inf where unresolved.

    log_targets, signs: (R, p). log_ridges: (B,). The bias is (B, R), ρ and the variance (B,).
    With ≤ and > for the two parts, c = Σ^½θ and s₁ the top eigenvalue of Z_>Σ_>Z_>ᵀ + nλI,

        bias ≤ ‖c_>‖² + (ρ²ζ²/ξ + ρ) ‖Z_>c_>‖²/n + (ζ²/ξ² + ρζ²/ξ) (s₁/n)² ‖Σ_≤^(−½)θ_≤‖²
        variance ≤ ρ² (ζ²/ξ · k/n + ‖Z_>Σ_>‖²/(n Tr Σ_>²) · r_k²/(n R_k)).

    Every variable below is the logarithm of what it is named after. In the bias, `power` is ‖c_>‖²,
    `labels` is ‖Z_>c_>‖² and `head` is ‖Σ_≤^(−½)θ_≤‖². `spread` is the variance's ratio of norms.
    """
    n = np.log(len(z))
    unit = log_spectrum[k]  # in units of its first eigenvalue, the tail stays within float64
    tail = log_spectrum[k:] - unit
    largest, smallest = _extremes(z[:, k:] * np.exp(tail / 2), len(z), n + log_ridges - unit)
    top, bottom = _extremes(z[:, :k], k, np.array(-np.inf))
    rho = np.logaddexp(n, largest) - smallest
    zeta = top - bottom
    xi = top - n
    r_k, squares = log_sum(tail), log_sum(2 * tail)
    big_r_k = 2 * r_k - squares

    c = log_targets[:, k:] + log_spectrum[k:] / 2
    power = log_sum(2 * c)
    scale = np.nan_to_num(power / 2, neginf=0.0)
    labels = 2 * scale + _log_norm(signs[:, k:] * np.exp(c - scale[:, None]) @ z[:, k:].T)
    head = log_sum(2 * log_targets[:, :k] - log_spectrum[:k])
    labels_weight = np.logaddexp(2 * (rho + zeta) - xi, rho) - n
    head_weight = np.logaddexp(2 * (zeta - xi), rho + 2 * zeta - xi) + 2 * (largest + unit - n)
    sampled = np.logaddexp(labels_weight[:, None] + labels, head_weight[:, None] + head)

    spread = _log_norm((z[:, k:] * np.exp(tail)).ravel()) - n - squares
    variance = 2 * rho - n + np.logaddexp(2 * zeta - xi + np.log(k), spread + 2 * r_k - big_r_k)
    coefficients = {"rho": rho, "zeta": zeta, "xi": xi, "r_k": r_k, "R_k": big_r_k}
    return coefficients | {"bias": np.logaddexp(power, sampled), "variance": variance}


def _log_norm(vectors: Array) -> Array:
    """log ‖v‖² along the last axis, where the squares themselves may not fit in float64."""
    size = np.maximum(np.abs(vectors).max(axis=-1), np.finfo(float).tiny)
    scaled = vectors / size[..., None]
    return 2 * np.log(size) + log(np.vecdot(scaled, scaled))


def _extremes(factor: Array, size: int, log_shift: Array) -> tuple[Array, Array]:
    """The logarithms of the first and the size-th eigenvalue of the factor's shifted Gram.

    The latter counts as zero if rounding, which moves a singular value by ε times the first,
    leaves it fewer than seven digits.
    """
    singular = np.linalg.svd(factor, compute_uv=False)
    first, last = singular[0], singular[size - 1] if len(singular) >= size else 0.0
    largest, smallest = (np.logaddexp(2 * log(value), log_shift) for value in (first, last))
    error = log(EPS * first) + log(last + EPS * first)
    return largest, np.where(smallest > error + np.log(1e7), smallest, -np.inf)


def feature_constants(
    design: ArrayLike, eigenvalues: ArrayLike, quantile: float = 0.05
) -> FeatureConstants:
    """Assumption GF's infimum and supremum, as quantiles over the sample's rows.

    Quantiles, because sines vanish at 0, which makes the true α_k zero.

    Parameters
    ----------
    design : (n, p) array_like
        Whitened features.
    eigenvalues : (p,) array_like
        In any order. Modes whose eigenvalue is zero are left out.
    quantile : float, default 0.05
        The share of rows to leave out at each end, from 0 (the sample's extremes) to 0.5.

    Returns
    -------
    FeatureConstants
        α_k and β_k.

    Examples
    --------
    >>> import sweep
    >>> design = sweep.design("rademacher", n=20, p=3, seed=0)
    >>> sweep.feature_constants(design, [1, 0.5, 0.25]).beta.round(6).tolist()
    [1.0, 1.0, 1.0]
    """
    if not 0 <= real_array("quantile", quantile, ndim=0) <= 0.5:
        raise InputError(f"quantile must lie between 0 and 0.5, not {quantile}")
    z, log_spectrum, _ = _sorted(design, eigenvalues)
    log_squares = 2 * log(np.abs(z))

    def tail_ratio(log_weights: Array) -> Array:
        """Σ_{j>k} w_j z_j² / Σ_{j>k} w_j, for each row and each k."""
        terms = np.vstack([log_weights, log_squares + log_weights])
        sums = np.logaddexp.accumulate(terms[:, ::-1], axis=1)[:, ::-1]
        return np.exp(sums[1:] - sums[0])

    head = np.zeros_like(z)
    head[:, 1:] = np.cumsum(z[:, :-1] ** 2, axis=1) / np.arange(1, z.shape[1])
    first = tail_ratio(log_spectrum)
    largest = np.maximum(head, np.maximum(first, tail_ratio(2 * log_spectrum)))
    return FeatureConstants(
        np.quantile(first, quantile, axis=0), np.quantile(largest, 1 - quantile, axis=0)
    )


def _sorted(
    design: ArrayLike, eigenvalues: ArrayLike, **others: Array
) -> tuple[Array, Array, Array]:
    """The design and log λ on the modes with λ > 0, largest first, and those modes."""
    z = real_array("design", design, ndim=2)
    spectrum = real_array("eigenvalues", eigenvalues, ndim=1, signed=False)
    same_modes(design=z, eigenvalues=spectrum, **others)
    modes = positive_modes(spectrum)
    return z[:, modes], np.log(spectrum[modes]), modes
