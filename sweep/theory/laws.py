"""The deterministic equivalent of a decay law at any n and p, and its exponents as n → ∞."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep.cells import Array, log
from sweep.theory.decay import Decay
from sweep.theory.equivalent import equivalent

Formula = Callable[[Array, Array, Array, Array, Array], tuple[Array, Array]]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_ENTRIES = 2**19  # of a temporary array
# Slopes bend most at small n, so the sizes start close together.
_POLYNOMIAL_FAR = np.append(2.0 ** np.arange(3, 15), 10 ** np.array([4.6, 5, 5.5, 6, 7, 8, 10, 12]))


@dataclass(frozen=True)
class Pair:
    """One quantity for the bias, (..., R) with an axis for the targets, and the variance, (...)."""

    bias: Array
    variance: Array


def law_curves(
    decay: Decay,
    a: float,
    r: Array,
    log_ridge: Array,
    n: Array,
    p: Array,
    formula: Formula = equivalent,
    *,
    coarse: bool = False,
) -> Pair:
    """log bias (N, B, R) and log variance (N, B), for r (R,), log_ridge (N, B), n and p (N,).

    p may be inf. Under polynomial decay the later modes are summed by quadrature, to about four
    digits. `coarse` gives two or three, under either decay, and is cheap at any n.
    """
    n = np.asarray(n, dtype=float)
    modes = _exponential_modes if decay.exponential else _polynomial_modes
    k, counts = modes(a, n, p, coarse)
    position = decay.position(k)[:, None]
    counts = counts[:, None]
    log_eigenvalues = -decay.critical(a) * position

    bias = np.empty((*log_ridge.shape, len(r)))
    variance = np.empty(log_ridge.shape)
    for targets in _slices(len(r), k.size):
        log_power = log(counts) + log_eigenvalues - 2 * r[targets, None] * position
        if not decay.exponential:
            # The last group stands for a whole tail, in which λθ² falls faster than λ.
            log_power[..., -1] += np.log(a / (2 * r[targets] + a))
        for ridges in _slices(log_ridge.shape[1], log_power.size):
            bias[:, ridges, targets], variance[:, ridges] = formula(
                log_eigenvalues, counts, log_power[:, None], log_ridge[:, ridges], n[:, None]
            )
    return Pair(bias, variance)


def far_sizes(decay: Decay, a: float) -> Array:
    """Sizes from 8 to far beyond any sweep: 10¹², or n and an ≥ 256 under exponential decay."""
    if decay.exponential:
        return np.geomspace(8, 256 / min(a, 1), 16).round()
    return _POLYNOMIAL_FAR.round()


def limits(decay: Decay, a: Array, b: Array, r: Array, ratio: float) -> Pair:
    """The exponents of the equivalent as n → ∞ with p/n → `ratio`, for a and b (...) and r (R,).

    The effective ridge κ falls at the rate β = b, but for p > n no faster than λ_n. The modes
    above κ are learned, and the last of them, m, has the position u_m = t u_n. Then

        bias ≍ κ² Σ_{k≤m} θ_k²/λ_k ≍ κ² λ_m^(−(2 − s)₊)        variance ≍ m/(n − m).

    Constant factors, such as a scale on the ridge, do not enter.
    """
    critical = decay.critical(a)
    beta = np.minimum(b, critical) if ratio > 1 else b
    # u_p/u_n, which is 0 for a fixed p; under polynomial decay u is a logarithm.
    last_mode = ratio if decay.exponential else float(ratio > 0)
    t = np.minimum(beta / critical, last_mode)
    roughness = np.maximum(2 - decay.source(a[..., None], r), 0)
    bias = (critical * t)[..., None] * roughness - 2 * beta[..., None]
    if decay.exponential:  # m = tn, so m/(n − m) is a constant unless t is 0 or 1
        return Pair(bias, np.select([t == 0, t < 1 - 1e-10], [-1.0, 0.0], 1.0))
    return Pair(bias, t - 1)  # m = n^t


def _slices(count: int, entries_each: int) -> list[slice]:
    step = max(1, _ENTRIES // entries_each)
    return [slice(start, start + step) for start in range(0, count, step)]


def _exponential_modes(a: float, n: Array, p: Array, coarse: bool) -> tuple[Array, Array]:
    """Indices and counts, (N, P), of the modes that are not negligible.

    If coarse, those past the 32nd are taken in groups, over which λ_k falls by at most e^½.
    """
    last = np.minimum(p, n + 40 / a)[:, None]
    stride = np.clip(last // 128, 1, max(1, 0.5 // a)) if coarse else np.ones_like(last)
    groups = np.arange(max(0, np.ceil((last - 32) / stride).max()) + 1)
    edges = np.hstack([np.tile(np.arange(32), (len(n), 1)), 32 + stride * groups])
    counts = np.diff(np.minimum(edges, p[:, None]))
    return edges[:, :-1] + (np.maximum(counts, 1) + 1) / 2, counts


def _polynomial_modes(a: float, n: Array, p: Array, coarse: bool) -> tuple[Array, Array]:
    """Indices and counts, (N, P): the first modes, a Gauss rule in log k, and an infinite tail."""
    exact = 32 if coarse else 128
    first = np.arange(1.0, exact + 1)
    finite = np.isfinite(p)[:, None]
    end = np.maximum(np.where(finite, p[:, None], 1e5 * n[:, None]), exact)
    span = np.log(end / exact)
    panels = int(span.max() * min(1 + a, 20) / 2.5) + 1
    nodes = (np.arange(panels)[:, None] + (_NODES + 1) / 2).ravel() / panels
    x = exact * np.exp(span * nodes)
    weights = x * span * np.tile(_WEIGHTS, panels) / (2 * panels)
    return (
        np.hstack([np.tile(first, (len(n), 1)), x + 0.5, end + 0.5]),
        np.hstack([first <= p[:, None], weights, np.where(finite, 0.0, end / a)]),
    )
