"""The deterministic equivalent: the expected risk of independent features at finite n.

Bordelon, Canatar and Pehlevan 2020; Simon et al. 2021; Cui et al. 2021. With a width,
Defilippis, Loureiro and Misiakiewicz 2024; under a shift, Canatar, Bordelon and Pehlevan 2021.
"""

from __future__ import annotations  # or `help` would spell out ArrayLike

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array, Cells, Risk, log, log_sum
from sweep.errors import InputError
from sweep.inputs import real_array, same_modes, shifted_spectrum
from sweep.theory.groups import Groups, condensed
from sweep.theory.tail import WithTail

_NO_MODE = 1e-9  # counts that come from quadrature add up to p only so closely
_NO_KAPPA = -1e300  # stands for log 0 where -inf would give NaN
_STEPS = 100
_CONDENSE_FROM = 2**15  # modes times the cells of one spectrum

# From groups, log λ, n and any width to the log of the bias, (..., R), and of the variance, (...).
Formula = Callable[[Groups, Array, Array, Array | None], tuple[Array, Array]]


def predict(
    eigenvalues: ArrayLike,
    target: ArrayLike,
    ridge: ArrayLike,
    n: ArrayLike,
    *,
    multiplicities: ArrayLike | None = None,
    tail: float | None = None,
    width: ArrayLike | None = None,
    test_eigenvalues: ArrayLike | None = None,
) -> Risk:
    """The expected bias and variance of independent features, without drawing a sample.

    Solves Σ λ_k/(λ_k + κ) + nλ/κ = n for κ. Then, with γ = Σ (λ_k/(λ_k + κ))²/n,

        bias = Σ (κ/(λ_k + κ))² λ_k θ_k² / (1 − γ)        variance = γ/(1 − γ).

    docs/scaling.md has the formulas for a width and for a shift.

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
    width : array_like, optional
        How many random projections of the features the learner sees.
    test_eigenvalues : (p,) array_like, optional
        The variances of the features √λ_k z_k at test time; by default the eigenvalues.

    Returns
    -------
    Risk
        `ridge`, `n`, `width` and the leading axes of `eigenvalues` broadcast to the shape of the
        variance. The bias has the targets' axis after those. With no ridge, where n equals the
        lesser of p and the width, the variance has no mean and is `out_of_range`.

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
    if tail is None:
        tail = eigenvalues.tail if isinstance(eigenvalues, WithTail) else 0.0
    trace = real_array("tail", tail, ndim=0, signed=False)
    if trace > 0 and (width is not None or test_eigenvalues is not None):
        raise InputError(
            "tail: cannot be combined with a width or test_eigenvalues; give those modes as "
            "eigenvalues, or pass tail=0"
        )
    tested = shifted_spectrum(test_eigenvalues, spectra, width is not None)
    along = {"ridge": log(ridges), "n": sizes}
    if width is not None:
        along["width"] = real_array("width", width)
    shape = _broadcast(spectra.shape[:-1], along)

    p = len(counts)
    index = np.arange(spectra.size // p).reshape(spectra.shape[:-1])
    which, log_ridges, *counted = (
        np.broadcast_to(x, shape).ravel() for x in (index, *along.values())
    )
    log_ridges = np.logaddexp(log_ridges, log(trace) - np.log(counted[0]))
    groups = _groups(spectra.reshape(-1, p), counts, theta.reshape(-1, p), tested)
    log_bias, log_variance = _each_cell(groups, which, log_ridges, *counted)
    # Rounding in n − Σ counts is magnified by 1/(1 − γ), unless all are whole numbers.
    whole = np.all([(x % 1 == 0) & (x < 2**53) for x in counted], axis=0) & np.all(counts % 1 == 0)
    resolved = whole | (log_variance < np.log(1e7))
    bias = Cells.from_logs(np.minimum(log_bias, 1e4), resolved[:, None])
    variance = Cells.from_logs(np.minimum(log_variance, 1e3), resolved)
    return Risk.of(bias, variance, shape, theta.shape[:-1])


def _broadcast(spectra: tuple[int, ...], along: dict[str, Array]) -> tuple[int, ...]:
    for name in along.keys() - {"ridge"}:
        if along[name].min() <= 0:
            raise InputError(f"{name} must be positive, but holds {along[name].min():g}")
    try:
        return np.broadcast_shapes(spectra, *(values.shape for values in along.values()))
    except ValueError:
        shapes = " and ".join(f"{name} {values.shape}" for name, values in along.items())
        raise InputError(
            f"eigenvalues {spectra} (less the last axis), {shapes} must broadcast; "
            "for a grid, give each its own axis, as ridge[:, None]"
        ) from None


def _groups(spectra: Array, counts: Array, theta: Array, tested: Array | None) -> Groups:
    """Of spectra (A, p) and targets (R, p), each spectrum sorted."""
    order = np.argsort(-spectra)
    log_eigenvalues = log(np.take_along_axis(spectra, order, axis=1))
    seen, log_counts = log_eigenvalues > -np.inf, log(counts[order])
    log_squares = (2 * log(np.abs(theta))[:, order] + log_counts).swapaxes(0, 1)
    plain = (
        log_eigenvalues,
        np.where(seen, counts[order], 0.0),
        log_squares + log_eigenvalues[:, None],
    )
    if tested is None:
        return Groups(*plain)
    log_tested = log(tested[order])
    log_ratios = log_tested - np.where(seen, log_eigenvalues, np.inf)
    return Groups(*plain, log_counts + log_ratios, log_squares + log_tested[:, None])


def _each_cell(
    groups: Groups, which: Array, log_ridge: Array, n: Array, width: Array | None = None
) -> tuple[Array, Array]:
    """`equivalent` on cells that each name one of the groups' spectra."""
    log_bias, log_variance = np.empty((len(n), groups.log_power.shape[1])), np.empty(len(n))
    for cells, rows in _batches(groups, which):
        log_bias[cells], log_variance[cells] = equivalent(
            rows, log_ridge[cells], n[cells], None if width is None else width[cells]
        )
    return log_bias, log_variance


def _batches(groups: Groups, which: Array) -> Iterator[tuple[Array, Groups]]:
    """As many cells at a time as stay in cache, and the groups of each."""
    spectra, p = groups.counts.shape
    by_spectrum = np.argsort(which).reshape(spectra, -1)
    if by_spectrum.shape[1] * p < _CONDENSE_FROM:
        sets: Iterable[tuple[Array, Groups]] = [(by_spectrum.ravel(), groups)]
    else:
        sets = ((cells, condensed(groups[i : i + 1])) for i, cells in enumerate(by_spectrum))
        which = np.zeros_like(which)
    for cells, theirs in sets:
        step = max(1, 2**16 // theirs.log_power[0].size)
        for some in (cells[start : start + step] for start in range(0, len(cells), step)):
            yield some, theirs[which[some]]


@np.errstate(all="ignore")
def equivalent(
    groups: Groups, log_ridge: Array, n: Array, width: Array | None = None
) -> tuple[Array, Array]:
    """log bias (..., R) and log variance (...); NaN if κ was not found.

    With q = λ_k/(λ_k + κ) and T_j = Σ q^j, let S = Σ q(1 − q) and X = Σ q(1 − q)c². A prime marks a
    sum that is weighed by λ′/λ. Without a width, the terms over width − T₂ vanish.

        variance = (T₂′ + SS′/(width − T₂)) / (n − T₂ − S²/(width − T₂))
        bias = B′ + B · variance, with B′ = Σ′ (1 − q)²c² + S′X/(width − T₂)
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
        slack, log_lost = room + spread, np.array(-np.inf)
    else:
        to_width = room + (width - capacity)
        log_lost = np.where(interpolates, -np.inf, -np.log(to_width + spread))
        slack = room + (n - capacity) + spread * to_width * np.exp(log_lost)
        log_crossed = log_sum(groups.log_power + log_both[..., None, :]) + log_lost[..., None]

    def terms(log_counts: Array, log_power: Array) -> tuple[Array, Array]:
        """log B and the log of the variance's numerator, with these weights."""
        log_missed = log_sum(log_power + 2 * log_rest[..., None, :])
        log_squares = log_sum(2 * log_q + log_counts)
        if width is None:
            return log_missed, log_squares
        log_own = log_sum(log_both + log_counts)
        return (
            np.logaddexp(log_missed, log_own[..., None] + log_crossed),
            np.logaddexp(log_squares, log_own + log_spread + log_lost),
        )

    log_plain, log_squares = log_tested, _ = terms(log_counts, groups.log_power)
    if groups.log_test_counts is not None and groups.log_test_power is not None:
        log_tested, log_squares = terms(groups.log_test_counts, groups.log_test_power)
    log_variance = log_squares - np.log(slack)
    log_noise = np.where(log_plain > _NO_KAPPA, log_plain + log_variance[..., None], -np.inf)
    log_bias = np.logaddexp(np.where(log_tested > _NO_KAPPA, log_tested, -np.inf), log_noise)
    return np.where(np.isnan(log_kappa)[..., None], np.nan, log_bias), log_variance


@np.errstate(all="ignore")
def under_parameterised(
    groups: Groups, log_ridge: Array, n: Array, width: Array | None = None
) -> tuple[Array, Array]:
    """The logarithms of λ² Σ λ_k θ_k²/(λ_k + λ)² and Σ λ_k²/(λ_k + λ)² / n (Proposition F.2)."""
    log_q, log_rest = _shares(groups.log_eigenvalues, log_ridge)
    log_bias = log_sum(groups.log_power + 2 * log_rest[..., None, :])
    log_variance = log_sum(2 * log_q + np.log(groups.counts)) - np.log(n)
    return np.where((log_ridge == -np.inf)[..., None], -np.inf, log_bias), log_variance


def _shares(log_eigenvalues: Array, log_kappa: Array) -> tuple[Array, Array]:
    """log q and log(1 − q), with q = λ_k/(λ_k + κ)."""
    gap = log_eigenvalues - np.maximum(log_kappa, _NO_KAPPA)[..., None]
    return -np.logaddexp(0, -gap), -np.logaddexp(0, gap)


def _room(log_ratio: Array, n: Array, width: Array | None) -> tuple[Array, Array]:
    """G = min(n, width) − Σ q as the equation for κ has it, and dG/d log_ratio, given log(λ/κ).

    Without a width G = nλ/κ. With one, G(G + |n − width|) = n · width · λ/κ.
    """
    if width is None:
        return (room := n * np.exp(log_ratio)), room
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
        q, (room, room_rate) = odds * rest, _room(log_ridge - x, samples, width)
        left, right = np.vecdot(head, rest) + spare, np.vecdot(tail, q) + room
        excess = np.where(interpolates, 0.0, np.log(left / right))
        low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
        rate = q * rest
        newton = x - excess / (
            np.vecdot(head, rate) / left + (np.vecdot(tail, rate) + room_rate) / right
        )
        x, previous = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2), x
        if np.all(interpolates | (np.abs(x - previous) <= 1e-13 * (1 + np.abs(x)))):
            break
    # Terms under 1e-300 of a count were lost to the range of float64.
    found = (np.abs(excess) < 1e-9 + 1e-12 * np.abs(x)) & (left > 1e-290 * counts.sum(axis=-1))
    return np.where(interpolates, -np.inf, np.where(found, x, np.nan))
