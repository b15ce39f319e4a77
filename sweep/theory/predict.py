"""`sweep.predict`: the deterministic equivalent of arrays that a user gives."""

from __future__ import annotations  # or `help` would spell out ArrayLike

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array, Cells, Risk, log
from sweep.errors import InputError
from sweep.inputs import real_array, same_modes, shifted_spectrum
from sweep.theory.equivalent import equivalent
from sweep.theory.groups import Groups, condensed
from sweep.theory.pair import Pair
from sweep.theory.tail import WithTail

_CONDENSE_FROM = 2**15  # modes times the cells of one spectrum
_IN_CACHE = 2**16  # entries of a temporary array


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
    which = np.broadcast_to(index, shape).ravel()
    cells = {name: np.broadcast_to(values, shape).ravel() for name, values in along.items()}
    log_ridges = np.logaddexp(cells["ridge"], log(trace) - np.log(cells["n"]))
    groups = _groups(spectra.reshape(-1, p), counts, theta.reshape(-1, p), tested)
    logs = _each_cell(groups, which, log_ridges, cells["n"], cells.get("width"))
    # Rounding in n − Σ counts is magnified by 1/(1 − γ), unless all are whole numbers.
    whole = _is_whole(cells["n"]) & _is_whole(cells.get("width", 1)) & np.all(counts % 1 == 0)
    resolved = whole | (logs.variance < np.log(1e7))
    bias = Cells.from_logs(np.minimum(logs.bias, 1e4), resolved[:, None])
    variance = Cells.from_logs(np.minimum(logs.variance, 1e3), resolved)
    return Risk.of(bias, variance, shape, theta.shape[:-1])


def _is_whole(values: Array | int) -> Array:
    """Whether each is a whole number that float64 holds exactly."""
    return np.logical_and(values % 1 == 0, values < 2**53)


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
    groups: Groups, which: Array, log_ridge: Array, n: Array, width: Array | None
) -> Pair:
    """`equivalent` on a flat list of cells. which: for each, the index of its spectrum."""
    log_bias, log_variance = np.empty((len(n), groups.log_power.shape[1])), np.empty(len(n))
    for cells, rows in _batches(groups, which):
        logs = equivalent(rows, log_ridge[cells], n[cells], None if width is None else width[cells])
        log_bias[cells], log_variance[cells] = logs.bias, logs.variance
    return Pair(log_bias, log_variance)


def _batches(groups: Groups, which: Array) -> Iterator[tuple[Array, Groups]]:
    """As many cells at a time as stay in cache, and the groups of each."""
    spectra, p = groups.counts.shape
    by_spectrum = np.argsort(which).reshape(spectra, -1)
    if by_spectrum.shape[1] * p < _CONDENSE_FROM:
        for some in _pieces(by_spectrum.ravel(), groups):
            yield some, groups[which[some]]
        return
    for i, cells in enumerate(by_spectrum):
        few = condensed(groups[i : i + 1])
        for some in _pieces(cells, few):
            yield some, few[np.zeros_like(some)]


def _pieces(cells: Array, groups: Groups) -> list[Array]:
    step = max(1, _IN_CACHE // groups.log_power[0].size)
    return [cells[start : start + step] for start in range(0, len(cells), step)]
