"""The deterministic equivalent of a decay law at any n and p, and its exponents as n → ∞."""

from dataclasses import replace

import numpy as np

from sweep.cells import Array, log
from sweep.theory.decay import Decay, Laws
from sweep.theory.equivalent import Formula, equivalent
from sweep.theory.groups import Groups
from sweep.theory.pair import Pair

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_ENTRIES = 2**19  # of a temporary array
# Slopes bend most at small n, so the sizes start close together.
_POLYNOMIAL_FAR = np.append(2.0 ** np.arange(3, 15), 10 ** np.array([4.6, 5, 5.5, 6, 7, 8, 10, 12]))


def law_curves(
    laws: Laws,
    log_ridge: Array,
    n: Array,
    p: Array,
    formula: Formula = equivalent,
    *,
    width: Array | None = None,
    coarse: bool = False,
) -> Pair:
    """log bias (N, B, R) and log variance (N, B), for one a, log_ridge (N, B), n, p and width (N,).

    p may be inf. Under polynomial decay the later modes are summed by quadrature, to about four
    digits. `coarse` gives two or three, under either decay, and is cheap at any n.
    """
    n = np.asarray(n, dtype=float)
    modes_of = _exponential_modes if laws.decay.exponential else _polynomial_modes
    k, counts = modes_of(laws.a.item(), n, p, coarse)
    widths = None if width is None else width[:, None]

    bias = np.empty((*log_ridge.shape, len(laws.targets)))
    variance = np.empty(log_ridge.shape)
    for targets in _slices(len(laws.targets), k.size):
        groups = _groups(replace(laws, targets=laws.targets[targets]), k, counts, p)
        for ridges in _slices(log_ridge.shape[1], groups.log_power.size):
            logs = formula(groups, log_ridge[:, ridges], n[:, None], widths)
            bias[:, ridges, targets], variance[:, ridges] = logs.bias, logs.variance
    return Pair(bias, variance)


def _groups(laws: Laws, k: Array, counts: Array, p: Array) -> Groups:
    """Of the modes k, (N, P), with an axis for the ridges after N.

    The last group stands for all modes from there to p. None of them is learned, so only their
    sums matter, and in each sum the terms fall at a rate of their own.
    """
    position = laws.decay.position(k).ravel()
    log_eigenvalues = laws.log_eigenvalues(position).reshape(k.shape)
    log_squares = 2 * laws.log_coefficients(position).reshape(-1, *k.shape).swapaxes(0, 1)

    def log_counts(tail_rates: Array) -> Array:
        """(N, rates, P), for terms whose sum from the k-th on falls at each of the rates."""
        logs = np.repeat(log(counts)[:, None], len(tail_rates), axis=1)
        logs[..., -1] = log(_tail_counts(laws.decay, k[:, -1:], p[:, None], tail_rates))
        return logs

    power_rates = laws.tail_rates[0]
    with_tail = counts.copy()
    with_tail[:, -1:] = _tail_counts(laws.decay, k[:, -1:], p[:, None], laws.a)
    groups = Groups(log_eigenvalues, with_tail, log_squares + log_counts(power_rates))
    if laws.test_a is not None and (log_ratios := laws.log_ratios(position)) is not None:
        log_ratios = log_ratios.reshape(k.shape)
        test_rates = power_rates + laws.test_a - laws.a
        groups = replace(
            groups,
            log_test_counts=log_ratios + log_counts(laws.test_a)[:, 0],
            log_test_power=log_ratios[:, None] + log_squares + log_counts(test_rates),
        )
    return groups[:, None]


@np.errstate(all="ignore")
def _tail_counts(decay: Decay, first: Array, p: Array, rates: Array) -> Array:
    """The sum of the terms from the mode `first` to p, over the first of them.

    It is a geometric series under exponential decay, and otherwise an integral to p = ∞.
    """
    if not decay.exponential:  # the quadrature goes up to any finite p
        return np.where(np.isfinite(p), 0.0, (first - 0.5) / np.maximum(rates, 0))
    modes = np.maximum(p - first + 1, 0)
    return np.where(rates == 0, modes, np.expm1(-rates * modes) / np.expm1(-rates))


def far_sizes(decay: Decay, a: float) -> Array:
    """Sizes from 8 to far beyond any sweep: 10¹², or n and an ≥ 256 under exponential decay."""
    if decay.exponential:
        return np.geomspace(8, 256 / min(a, 1), 16).round()
    return _POLYNOMIAL_FAR.round()


def limits(decay: Decay, a: Array, b: Array, r: Array, ratio: float) -> Pair:
    """The exponents of the equivalent as n → ∞ with p/n → `ratio`; a, b are (...), r (..., R).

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
    """Indices and counts, (N, P), of the modes that may be learned, and then the tail's first.

    If coarse, those past the 32nd are taken in groups, over which λ_k falls by at most e^½.
    """
    last = np.minimum(p, n + 40 / a)[:, None]
    stride = np.clip(last // 128, 1, max(1, 0.5 // a)) if coarse else np.ones_like(last)
    groups = np.arange(max(0, np.ceil((last - 32) / stride).max()) + 1)
    edges = np.hstack([np.tile(np.arange(32), (len(n), 1)), 32 + stride * groups])
    counts = np.diff(np.minimum(edges, p[:, None]), append=np.minimum(edges[:, -1:], p[:, None]))
    return edges + (np.maximum(counts, 1) + 1) / 2, counts


def _polynomial_modes(a: float, n: Array, p: Array, coarse: bool) -> tuple[Array, Array]:
    """Indices and counts, (N, P): the first modes, a Gauss rule in log k, and the tail's first."""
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
        np.hstack([first <= p[:, None], weights, np.zeros_like(end)]),
    )
