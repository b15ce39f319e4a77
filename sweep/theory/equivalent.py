"""The deterministic equivalent: the expected risk of independent features at finite n.

Bordelon, Canatar and Pehlevan 2020; Simon et al. 2021; Cui et al. 2021.
"""

from __future__ import annotations  # or `help` would spell out ArrayLike

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array, Cells, Risk, log, log_sum
from sweep.errors import InputError
from sweep.inputs import real_array, same_modes
from sweep.theory.tail import WithTail

_NO_MODE = 1e-9  # counts that come from quadrature add up to p only so closely
_NO_KAPPA = -1e300  # stands for log 0 where -inf would give NaN
_STEPS = 100


def predict(
    eigenvalues: ArrayLike,
    target: ArrayLike,
    ridge: ArrayLike,
    n: ArrayLike,
    *,
    multiplicities: ArrayLike | None = None,
    tail: float | None = None,
) -> Risk:
    """The expected bias and variance of independent features, without drawing a sample.

    Solves Σ λ_k/(λ_k + κ) + nλ/κ = n for κ. Then, with γ = Σ (λ_k/(λ_k + κ))²/n,

        bias = Σ (κ/(λ_k + κ))² λ_k θ_k² / (1 − γ)        variance = γ/(1 − γ).

    Parameters
    ----------
    eigenvalues : (..., p) array_like
        In any order; zeros are allowed.
    target : (p,) or (R, p) array_like
        θ, with f = Σ θ_k √λ_k z_k.
    ridge : array_like
        λ in (K + nλI)α = y; zero for the minimum-norm interpolant.
    n : array_like
        The sample size.
    multiplicities : (p,) array_like, optional
        How many modes share each eigenvalue and θ.
    tail : float, optional
        The trace of further eigenvalues, each too small to be learned. It adds to nλ. The default
        is 0, or the tail of the `sweep.spectrum` whose `eigenvalues` are passed as they are.

    Returns
    -------
    Risk
        `ridge`, `n` and the leading axes of `eigenvalues` broadcast to the shape of the variance.
        The bias has the targets' axis after those. At p = n with no ridge the variance has no
        mean, and is `out_of_range`.

    Examples
    --------
    With no ridge and p < n, the variance is that of least squares, p/(n − p).

    >>> import sweep
    >>> sweep.predict([1, 0.5], [1, 1], ridge=0, n=[4, 10]).variance.round(6).tolist()
    [1.0, 0.25]
    """
    spectra = real_array("eigenvalues", eigenvalues, signed=False)
    theta = real_array("target", target)
    ridges, sizes = real_array("ridge", ridge, signed=False), real_array("n", n)
    if multiplicities is None:
        multiplicities = np.ones(spectra.shape[-1:])
    counts = real_array("multiplicities", multiplicities, signed=False)
    same_modes(eigenvalues=spectra, target=theta, multiplicities=counts)
    if sizes.min() <= 0:
        raise InputError(f"n must be positive, but holds {sizes.min():g}")
    if tail is None:
        tail = eigenvalues.tail if isinstance(eigenvalues, WithTail) else 0.0
    trace = real_array("tail", tail, ndim=0, signed=False)
    try:
        shape = np.broadcast_shapes(spectra.shape[:-1], ridges.shape, sizes.shape)
    except ValueError:
        raise InputError(
            f"eigenvalues {spectra.shape[:-1]} (less the last axis), ridge {ridges.shape} and n "
            f"{sizes.shape} must broadcast; for a grid, give each its own axis, as ridge[:, None]"
        ) from None

    p = len(counts)
    index = np.arange(spectra.size // p).reshape(spectra.shape[:-1])
    which, ridges, sizes = (np.broadcast_to(x, shape).ravel() for x in (index, ridges, sizes))
    log_ridges = np.logaddexp(log(ridges), log(trace) - np.log(sizes))
    log_bias, log_variance = _each_cell(
        spectra.reshape(-1, p), counts, theta.reshape(-1, p), which, log_ridges, sizes
    )
    # Rounding in n − Σ counts is magnified by 1/(1 − γ), unless all are whole numbers.
    whole = (sizes % 1 == 0) & (sizes < 2**53) & np.all(counts % 1 == 0)
    resolved = whole | (log_variance < np.log(1e7))
    bias = Cells.from_logs(log_bias, resolved[:, None])
    variance = Cells.from_logs(np.minimum(log_variance, 1e3), resolved)
    return Risk.of(bias, variance, shape, theta.shape[:-1])


def _each_cell(
    spectra: Array, counts: Array, theta: Array, which: Array, log_ridge: Array, n: Array
) -> tuple[Array, Array]:
    """`equivalent` for spectra (A, p) and targets (R, p), on cells that each name a spectrum."""
    order = np.argsort(-spectra)
    log_eigenvalues = log(np.take_along_axis(spectra, order, axis=1))
    counts = np.where(log_eigenvalues > -np.inf, counts[order], 0.0)
    log_power = (2 * log(np.abs(theta))[:, order] + log_eigenvalues + log(counts)).swapaxes(0, 1)
    log_bias, log_variance = np.empty((len(n), len(theta))), np.empty(len(n))
    step = max(1, 2**16 // theta.size)  # cells at a time, so that the arrays stay in cache
    for start in range(0, len(n), step):
        cells, rows = slice(start, start + step), which[start : start + step]
        log_bias[cells], log_variance[cells] = equivalent(
            log_eigenvalues[rows], counts[rows], log_power[rows], log_ridge[cells], n[cells]
        )
    return log_bias, log_variance


@np.errstate(all="ignore")
def equivalent(
    log_eigenvalues: Array, counts: Array, log_power: Array, log_ridge: Array, n: Array
) -> tuple[Array, Array]:
    """log bias (..., R) and log variance (...) for groups of modes; NaN if κ was not found.

    log_eigenvalues, decreasing, and counts: (..., P). log_power: (..., R, P), log Σ λθ² of each.
    """
    log_kappa = _log_kappa(log_eigenvalues, counts, log_ridge, n)
    log_missed, log_squares, spread = _sums(log_eigenvalues, counts, log_power, log_kappa)
    # By the equation for κ, n(1 − γ) = Σ q(1 − q) + nλ/κ, which does not cancel as γ → 1.
    # At κ = 0 it is n − p.
    interpolates, spare = log_kappa == -np.inf, n - counts.sum(axis=-1)
    spare = np.where(spare > _NO_MODE, spare, 0.0)
    log_slack = np.log(np.where(interpolates, spare, spread + n * np.exp(log_ridge - log_kappa)))
    log_bias = log_missed + (np.log(n) - log_slack)[..., None]
    return np.where(interpolates[..., None], -np.inf, log_bias), log_squares - log_slack


@np.errstate(all="ignore")
def under_parameterised(
    log_eigenvalues: Array, counts: Array, log_power: Array, log_ridge: Array, n: Array
) -> tuple[Array, Array]:
    """The logarithms of λ² Σ λ_k θ_k²/(λ_k + λ)² and Σ λ_k²/(λ_k + λ)² / n (Proposition F.2)."""
    log_bias, log_squares, _ = _sums(log_eigenvalues, counts, log_power, log_ridge)
    return np.where((log_ridge == -np.inf)[..., None], -np.inf, log_bias), log_squares - np.log(n)


def _sums(
    log_eigenvalues: Array, counts: Array, log_power: Array, log_kappa: Array
) -> tuple[Array, Array, Array]:
    """With q = λ_k/(λ_k + κ): log Σ (1 − q)² c², log Σ q² and Σ q(1 − q)."""
    gap = log_eigenvalues - np.maximum(log_kappa, _NO_KAPPA)[..., None]
    log_q, log_rest, log_counts = -np.logaddexp(0, -gap), -np.logaddexp(0, gap), np.log(counts)
    return (
        log_sum(log_power + 2 * log_rest[..., None, :]),
        log_sum(2 * log_q + log_counts),
        np.exp(log_q + log_rest + log_counts).sum(axis=-1),
    )


def _log_kappa(log_eigenvalues: Array, counts: Array, log_ridge: Array, n: Array) -> Array:
    """Newton's method in a bracket, on Σ_{k≤n} (1 − q_k) + (n − p)₊ = Σ_{k>n} q_k + nλ/κ.

    Both sides are sums of positive terms, and their log ratio rises with x = log κ at a slope of
    at most 2.
    """
    before = np.zeros_like(counts, dtype=float)
    np.cumsum(counts[..., :-1], axis=-1, out=before[..., 1:])
    head = np.clip(n[..., None] - before, 0, counts)
    tail, spare = counts - head, np.maximum(n - counts.sum(axis=-1), 0)
    first_unlearned = np.where(tail > _NO_MODE, log_eigenvalues, -np.inf).max(axis=-1)
    interpolates = (first_unlearned == -np.inf) & (log_ridge == -np.inf)
    x = np.where(interpolates, 0.0, np.maximum(log_ridge, first_unlearned))
    low = np.maximum(log_ridge, x - np.log(np.maximum(n, 1)) - 25)
    high = np.logaddexp(x, log_sum(log_eigenvalues + np.log(counts)) - np.log(n))
    for _ in range(_STEPS):
        odds = np.exp(np.minimum(log_eigenvalues - x[..., None], 700))
        rest = 1 / (1 + odds)
        q, ridge = odds * rest, n * np.exp(log_ridge - x)
        left, right = np.vecdot(head, rest) + spare, np.vecdot(tail, q) + ridge
        excess = np.where(interpolates, 0.0, np.log(left / right))
        low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
        rate = q * rest
        newton = x - excess / (
            np.vecdot(head, rate) / left + (np.vecdot(tail, rate) + ridge) / right
        )
        x, previous = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2), x
        if np.all(interpolates | (np.abs(x - previous) <= 1e-13 * (1 + np.abs(x)))):
            break
    # Terms under 1e-300 of a count were lost to the range of float64.
    found = (np.abs(excess) < 1e-9 + 1e-12 * np.abs(x)) & (left > 1e-290 * counts.sum(axis=-1))
    return np.where(interpolates, -np.inf, np.where(found, x, np.nan))
