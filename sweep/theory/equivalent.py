"""The deterministic equivalent: the expected risk of independent features at finite n.

Bordelon, Canatar and Pehlevan 2020; Simon et al. 2021; Cui et al. 2021. With a width,
Defilippis, Loureiro and Misiakiewicz 2024; under a shift, Canatar, Bordelon and Pehlevan 2021.
"""

from collections.abc import Callable

import numpy as np

from sweep.cells import Array, log_sum
from sweep.theory.groups import Groups
from sweep.theory.pair import Pair

_NO_MODE = 1e-9  # counts that come from quadrature add up to p only so closely
_NO_KAPPA = -1e300  # stands for log 0 where -inf would give NaN
_STEPS = 100

# From groups, log λ, n and any width to the log of the bias, (..., R), and of the variance, (...).
Formula = Callable[[Groups, Array, Array, Array | None], Pair]


@np.errstate(all="ignore")
def equivalent(groups: Groups, log_ridge: Array, n: Array, width: Array | None = None) -> Pair:
    """log bias (..., R) and log variance (...); NaN if κ was not found.

    With q = λ_k/(λ_k + κ) and T_j = Σ q^j, let S = Σ q(1 − q) and X = Σ q(1 − q)c². A prime marks a
    sum that is weighed by λ′/λ. Without a width, the terms over width − T₂ vanish.

        variance = (T₂′ + SS′/(width − T₂)) / (n − T₂ − S²/(width − T₂))
        bias = B′ + B · variance, with B′ = Σ′ (1 − q)²c² + S′X/(width − T₂)

    Below, `spread` is S, `room` is min(n, width) − T₁, `inverse` is 1/(width − T₂), and `slack` is
    the variance's denominator.
    """
    log_kappa = _log_kappa(groups.log_eigenvalues, groups.counts, log_ridge, n, width)
    log_q, log_rest = _shares(groups.log_eigenvalues, log_kappa)
    log_counts, log_both = np.log(groups.counts), log_q + log_rest
    log_spread = log_sum(log_both + log_counts)

    # By the equation for κ, the denominators are sums of positive terms, which do not cancel.
    room = _room(log_ridge - log_kappa, n, width)[0]
    interpolates = log_kappa == -np.inf
    capacity = n if width is None else np.minimum(n, width)
    spare = capacity - groups.counts.sum(axis=-1)
    room = np.where(interpolates, np.where(spare > _NO_MODE, spare, 0.0), room)
    spread = np.exp(log_spread)
    if width is None:
        slack = room + spread
    else:
        to_width = room + (width - capacity)
        log_inverse = np.where(interpolates, -np.inf, -np.log(to_width + spread))
        slack = room + (n - capacity) + spread * to_width * np.exp(log_inverse)
        log_crossed = log_sum(groups.log_power + log_both[..., None, :]) + log_inverse[..., None]

    def numerators(log_counts: Array, log_power: Array) -> Pair:
        """The logarithms of B and of T₂ + S²/(width − T₂), with these weights for the prime."""
        log_missed = log_sum(log_power + 2 * log_rest[..., None, :])
        log_squares = log_sum(2 * log_q + log_counts)
        if width is None:
            return Pair(log_missed, log_squares)
        log_own = log_sum(log_both + log_counts)
        return Pair(
            np.logaddexp(log_missed, log_own[..., None] + log_crossed),
            np.logaddexp(log_squares, log_own + log_spread + log_inverse),
        )

    plain = primed = numerators(log_counts, groups.log_power)
    if groups.log_test_counts is not None and groups.log_test_power is not None:
        primed = numerators(groups.log_test_counts, groups.log_test_power)
    log_variance = primed.variance - np.log(slack)
    log_noise = np.where(plain.bias > _NO_KAPPA, plain.bias + log_variance[..., None], -np.inf)
    log_bias = np.logaddexp(np.where(primed.bias > _NO_KAPPA, primed.bias, -np.inf), log_noise)
    return Pair(np.where(np.isnan(log_kappa)[..., None], np.nan, log_bias), log_variance)


@np.errstate(all="ignore")
def under_parameterised(
    groups: Groups, log_ridge: Array, n: Array, width: Array | None = None
) -> Pair:
    """The logarithms of λ² Σ λ_k θ_k²/(λ_k + λ)² and Σ λ_k²/(λ_k + λ)² / n (Proposition F.2)."""
    log_q, log_rest = _shares(groups.log_eigenvalues, log_ridge)
    log_bias = log_sum(groups.log_power + 2 * log_rest[..., None, :])
    log_variance = log_sum(2 * log_q + np.log(groups.counts)) - np.log(n)
    return Pair(np.where((log_ridge == -np.inf)[..., None], -np.inf, log_bias), log_variance)


def _shares(log_eigenvalues: Array, log_kappa: Array) -> tuple[Array, Array]:
    """log q and log(1 − q), with q = λ_k/(λ_k + κ)."""
    gap = log_eigenvalues - np.maximum(log_kappa, _NO_KAPPA)[..., None]
    return -np.logaddexp(0, -gap), -np.logaddexp(0, gap)


def _room(log_ratio: Array, n: Array, width: Array | None) -> tuple[Array, Array]:
    """G = min(n, width) − Σ q as the equation for κ has it, and dG/d log_ratio, given log(λ/κ).

    Without a width G = nλ/κ. With one, G(G + |n − width|) = n · width · λ/κ.
    """
    if width is None:
        room = n * np.exp(log_ratio)
        return room, room
    root, half_gap = np.sqrt(n * width) * np.exp(log_ratio / 2), np.abs(n - width) / 2
    middle = np.maximum(np.hypot(root, half_gap), 1e-300)
    return root * (root / (middle + half_gap)), root * (root / middle) / 2


def _log_kappa(
    log_eigenvalues: Array, counts: Array, log_ridge: Array, samples: Array, width: Array | None
) -> Array:
    """Newton's method in a bracket, on Σ_{k≤n} (1 − q_k) + (n − p)₊ = Σ_{k>n} q_k + G.

    Here n is the lesser of the samples and the width. Both sides are sums of positive terms, and
    their log ratio rises with x = log κ at a slope of at most 2.
    """
    n = samples if width is None else np.minimum(samples, width)
    before = np.zeros_like(counts, dtype=float)
    np.cumsum(counts[..., :-1], axis=-1, out=before[..., 1:])
    head = np.clip(n[..., None] - before, 0, counts)
    tail, spare = counts - head, np.maximum(n - counts.sum(axis=-1), 0)
    first_unlearned = np.where(tail > _NO_MODE, log_eigenvalues, -np.inf).max(axis=-1)
    interpolates = (first_unlearned == -np.inf) & (log_ridge == -np.inf)
    x = np.where(interpolates, 0.0, np.maximum(log_ridge, first_unlearned))
    low = np.maximum(log_ridge, x - np.log(np.maximum(n, 1)) - 25)
    high = np.logaddexp(x, log_sum(log_eigenvalues + np.log(counts)) - np.log(n))
    high += 0.0 if width is None else np.log(4)
    for _ in range(_STEPS):
        odds = np.exp(np.minimum(log_eigenvalues - x[..., None], 700))
        rest = 1 / (1 + odds)
        q = odds * rest
        room, room_rate = _room(log_ridge - x, samples, width)
        left = np.vecdot(head, rest) + spare
        right = np.vecdot(tail, q) + room
        excess = np.where(interpolates, 0.0, np.log(left / right))
        low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
        rate = q * rest
        slope = np.vecdot(head, rate) / left + (np.vecdot(tail, rate) + room_rate) / right
        previous, newton = x, x - excess / slope
        x = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
        if np.all(interpolates | (np.abs(x - previous) <= 1e-13 * (1 + np.abs(x)))):
            break
    # Terms under 1e-300 of a count were lost to the range of float64.
    found = (np.abs(excess) < 1e-9 + 1e-12 * np.abs(x)) & (left > 1e-290 * counts.sum(axis=-1))
    return np.where(interpolates, -np.inf, np.where(found, x, np.nan))
