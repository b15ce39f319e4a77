"""The deterministic equivalent: the expected risk of independent features at finite n.

Bordelon, Canatar and Pehlevan 2020; Simon et al. 2021; Cui et al. 2021.
"""

from typing import Any

import numpy as np

from sweep.cells import Array, Cells, Risk, log
from sweep.errors import InputError
from sweep.inputs import real_array, same_modes


def predict(
    eigenvalues: Any, target: Any, ridge: Any, n: Any, *, multiplicities: Any = None
) -> Risk:
    """Solve Σ λ_k/(λ_k + κ) + nλ/κ = n for κ. Then, with γ = Σ (λ_k/(λ_k + κ))²/n,

        bias = Σ (κ/(λ_k + κ))² λ_k θ_k² / (1 − γ)        variance = γ/(1 − γ).

    eigenvalues: (..., p), in any order, zeros allowed. multiplicities: (p,), how many modes share each entry.
    target: θ, (p,), or (R, p) for several. `ridge`, `n` and the leading axes of `eigenvalues` broadcast to the shape
    of the variance; the bias has the targets' axis after those. At p = n with no ridge the variance has no mean,
    and is `out_of_range`.
    """
    eigenvalues, target = (
        real_array("eigenvalues", eigenvalues, signed=False),
        real_array("target", target),
    )
    ridge, n = real_array("ridge", ridge, signed=False), real_array("n", n)
    counts = np.ones(eigenvalues.shape[-1:]) if multiplicities is None else multiplicities
    counts = real_array("multiplicities", counts, signed=False)
    same_modes(eigenvalues=eigenvalues, target=target, multiplicities=counts)
    if n.min() <= 0:
        raise InputError(f"n must be positive, but holds {n.min():g}")
    try:
        shape = np.broadcast_shapes(eigenvalues.shape[:-1], ridge.shape, n.shape)
    except ValueError:
        raise InputError(
            f"eigenvalues {eigenvalues.shape[:-1]} (less the last axis), ridge {ridge.shape} and n {n.shape} "
            "must broadcast; for a grid, give each its own axis, as in ridge[:, None]"
        ) from None
    p, which = len(counts), np.arange(eigenvalues[..., 0].size).reshape(eigenvalues.shape[:-1])
    which, log_ridge, n = (np.broadcast_to(x, shape).ravel() for x in (which, log(ridge), n))
    order = np.argsort(-eigenvalues.reshape(-1, p))
    log_eigenvalues = log(np.take_along_axis(eigenvalues.reshape(-1, p), order, axis=1))
    counts = np.where(log_eigenvalues > -np.inf, counts[order], 0.0)
    log_power = 2 * log(np.abs(target)).reshape(-1, p)[:, order] + log_eigenvalues + log(counts)
    step = max(1, 2**16 // target.size)  # cells at a time, so that the arrays stay in cache
    parts = [
        equivalent(
            log_eigenvalues[which[at]],
            counts[which[at]],
            log_power[:, which[at]].swapaxes(0, 1),
            log_ridge[at],
            n[at],
        )
        for at in (slice(start, start + step) for start in range(0, len(n), step))
    ]
    log_bias, log_variance = map(np.concatenate, zip(*parts))
    cells = Cells.from_logs(log_bias), Cells.from_logs(np.minimum(log_variance, 1e3))
    return Risk.of(*cells, shape, target.shape[:-1])


def equivalent(
    log_eigenvalues: Array, counts: Array, log_power: Array, log_ridge: Array, n: Array
) -> tuple[Array, Array]:
    """log bias (..., R) and log variance (...) for groups of modes.

    log_eigenvalues, decreasing, and counts: (..., P). log_power: (..., R, P), log Σ λθ² of each group.
    """
    with np.errstate(all="ignore"):
        x = _log_kappa(log_eigenvalues, counts, log_ridge, n)
        bias, squares, spread = _sums(log_eigenvalues, counts, log_power, np.maximum(x, -1e300))
        # By the equation for κ, n(1 − γ) = Σ q(1 − q) + nλ/κ, which does not cancel as γ → 1. At κ = 0 it is n − p.
        interpolates = x == -np.inf
        spare = n - counts.sum(axis=-1)
        slack = np.log(
            np.where(interpolates, spare * (spare > 1e-9), spread + n * np.exp(log_ridge - x))
        )
        return np.where(
            interpolates[..., None], -np.inf, bias + (np.log(n) - slack)[..., None]
        ), squares - slack


def under_parameterised(
    log_eigenvalues: Array, counts: Array, log_power: Array, log_ridge: Array, n: Array
) -> tuple[Array, Array]:
    """The logarithms of λ² Σ λ_k θ_k²/(λ_k + λ)² and Σ λ_k²/(λ_k + λ)² / n (Proposition F.2)."""
    with np.errstate(all="ignore"):
        bias, squares, _ = _sums(log_eigenvalues, counts, log_power, np.maximum(log_ridge, -1e300))
    return np.where((log_ridge == -np.inf)[..., None], -np.inf, bias), squares - np.log(n)


def _sums(
    log_eigenvalues: Array, counts: Array, log_power: Array, x: Array
) -> tuple[Array, Array, Array]:
    """With q = λ_k/(λ_k + e^x): log Σ (1 − q)² c², log Σ q² and Σ q(1 − q)."""
    gap = log_eigenvalues - x[..., None]
    log_q, log_rest = -np.logaddexp(0, -gap), -np.logaddexp(0, gap)
    return (
        _log_sum(log_power + 2 * log_rest[..., None, :]),
        _log_sum(2 * log_q + np.log(counts)),
        (counts * np.exp(log_q + log_rest)).sum(axis=-1),
    )


def _log_sum(terms: Array) -> Array:
    """log Σ e^terms along the last axis. Overwrites the terms."""
    top = np.nan_to_num(terms.max(axis=-1), neginf=0.0)
    terms -= top[..., None]
    return np.log(np.exp(terms, out=terms).sum(axis=-1)) + top


def _log_kappa(log_eigenvalues: Array, counts: Array, log_ridge: Array, n: Array) -> Array:
    """Newton's method in a bracket, on Σ_{k≤n} (1 − q_k) + (n − p)₊ = Σ_{k>n} q_k + nλ/κ.

    Both sides are sums of positive terms, and their log ratio rises with log κ at a slope of at most 2.
    """
    head = np.clip(n[..., None] - (np.cumsum(counts, axis=-1) - counts), 0, counts)
    tail, spare = counts - head, np.maximum(n - counts.sum(axis=-1), 0)
    first_unlearned = np.where(tail > 1e-9, log_eigenvalues, -np.inf).max(axis=-1)
    interpolates = (first_unlearned == -np.inf) & (log_ridge == -np.inf)
    guess = np.where(interpolates, 0.0, np.maximum(log_ridge, first_unlearned))
    low = np.maximum(log_ridge, guess - np.log(n) - 25)
    high = np.logaddexp(guess, _log_sum(log_eigenvalues + np.log(counts)) - np.log(n))
    x = guess
    for _ in range(100):
        odds = np.exp(np.minimum(log_eigenvalues - x[..., None], 700))
        rest = 1 / (1 + odds)
        q, ridge = odds * rest, n * np.exp(log_ridge - x)
        left, right = np.vecdot(head, rest) + spare, np.vecdot(tail, q) + ridge
        q *= rest
        excess = np.where(interpolates, 0.0, np.log(left / right))
        low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
        newton = x - excess / (np.vecdot(head, q) / left + (np.vecdot(tail, q) + ridge) / right)
        x, previous = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2), x
        if np.all(interpolates | (np.abs(x - previous) <= 1e-13 * (1 + np.abs(x)))):
            break
    return np.where(interpolates, -np.inf, x)
