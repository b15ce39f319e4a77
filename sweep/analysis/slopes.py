"""The slope of a learning curve over seeds, with a bootstrap interval."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sweep.cells import Array, Status

_RESAMPLES = 400
_ENTRIES = 2**19  # of a temporary array


@dataclass(frozen=True)
class Slopes:
    """For C curves over N sizes.

    slope, half_width: (C, 3), over the whole window and over its two halves; the 95% interval is slope ± half_width.
    logs: (C, N), the log of the statistic over seeds. used: (C, N), the sizes in the fit.
    median: whether the statistic is the median. seeds: how many were used. missing: cells that are not `ok`.
    """

    slope: Array
    half_width: Array
    logs: Array
    used: Array
    median: Array
    seeds: Array
    missing: Array
    note: Array


def fit_slopes(x: Array, values: Array, status: Array) -> Slopes:
    """Least-squares slopes against x (N,) of the log of the mean over seeds, for values and status (C, N, S).

    Averaging logs instead would be biased for a skewed risk. Where one seed carries the mean, the median is used.
    """
    count, sizes, _ = values.shape
    ok = (status == Status.OK) & ~np.isnan(values)
    hard = ((status == Status.UNRESOLVED) | (status == Status.OUT_OF_RANGE)).any(axis=2)
    used, seeds = _usable(ok, hard)
    out = Slopes(
        np.full((count, 3), np.nan),
        np.full((count, 3), np.nan),
        np.full((count, sizes), np.nan),
        used,
        np.zeros(count, dtype=bool),
        seeds.sum(axis=1),
        (~ok).sum(axis=(1, 2)),
        np.full(count, "", dtype=object),
    )
    out.note[out.missing > 0] = "unfinished cells left out"
    out.note[hard.any(axis=1)] = "sizes with unresolved or out-of-range cells left out"
    patterns = np.packbits(np.hstack([used, seeds]), axis=1)
    _, first, group = np.unique(
        patterns.view(f"V{patterns.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    for index, example in enumerate(first):
        if used[example].any() and seeds[example].any():
            curves = np.flatnonzero(group == index)
            _fit_group(
                out, curves, used[example], x, values[np.ix_(curves, used[example], seeds[example])]
            )
    few = (used.sum(axis=1) < 3) | (out.seeds == 0)
    out.note[few] = [
        f"fewer than three values of n{'; ' * bool(note)}{note}" for note in out.note[few]
    ]
    return out


def _usable(ok: Array, hard: Array) -> tuple[Array, Array]:
    """The sizes (C, N) and seeds (C, S) of a full rectangle of finished cells.

    A size with a hard cell is left out whole: dropping just the hard seeds would bias the mean.
    """
    finished = np.where(hard, 0, ok.sum(axis=2))
    enough = np.sort(finished, axis=1)[
        :, -min(3, ok.shape[1]), None
    ]  # what the three fullest sizes all have
    used = (finished > 0) & (2 * finished >= enough)
    return used, np.array((ok | ~used[..., None]).all(axis=1)) & used.any(axis=1, keepdims=True)


def _fit_group(out: Slopes, curves: Array, used: Array, x: Array, values: Array) -> None:
    """Fill in the curves that share their sizes and seeds."""
    _, sizes, seeds = values.shape
    with np.errstate(all="ignore"):
        top = np.abs(values).max(axis=2)
        values /= np.where(top > 0, top, 1.0)[..., None]
        share = 1 / values.sum(axis=2)
        median = (seeds >= 5) & (
            (np.median(share, axis=1) > 0.5 + 1.5 / seeds) | (share.max(axis=1) > 0.9 + 0.5 / seeds)
        )
        centre = values.mean(axis=2)
        centre[median] = np.median(values[median], axis=2)
        logs = np.log(centre) + np.log(top)
        out.logs[np.ix_(curves, used)], out.median[curves] = logs, median & (top > 0).all(axis=1)
        if sizes < 3:
            return
        positive = np.isfinite(logs).all(axis=1)
        out.note[curves[~positive]] = "the value is zero"
        halves = slice(None), slice((sizes + 1) // 2), slice(sizes // 2, None)
        weights = np.zeros((3, sizes))
        for row, half in zip(weights, halves):
            row[half] = slope_weights(x[used][half], np.ones(len(row[half]), dtype=bool))
        out.slope[curves[positive]] = logs[positive] @ weights.T
        for by_median in (False, True) if seeds > 1 else ():
            if (chosen := positive & (median == by_median)).any():
                # Percentiles cover too little with few seeds; Student's t on the bootstrap's deviation does not.
                widen = stdtrit(seeds - 1, 0.975) * np.sqrt(seeds / (seeds - 1))
                out.half_width[curves[chosen]] = widen * _deviation(
                    values[chosen], weights, by_median
                )


def slope_weights(x: Array, used: Array) -> Array:
    """The w with Σ w y the least-squares slope through the used points, along the last axis."""
    with np.errstate(all="ignore"):
        centred = used * (
            x - (used * x).sum(axis=-1, keepdims=True) / used.sum(axis=-1, keepdims=True)
        )
        return centred / (centred**2).sum(axis=-1, keepdims=True)


def _deviation(values: Array, weights: Array, by_median: bool) -> Array:
    """The standard deviation (C, 3) of the slopes over resampled seeds. Every curve sees the same resamples."""
    count, sizes, seeds = values.shape
    slopes = np.empty((count, 3, _RESAMPLES))
    for columns, picks in _resamples(seeds):
        counts = np.array([np.bincount(row, minlength=seeds) for row in picks], dtype=float)
        step = max(1, _ENTRIES // (sizes * len(picks) * (seeds if by_median else 1)))
        for start in range(0, count, step):
            part = values[start : start + step]
            if by_median:
                ordered = np.sort(part[..., picks])
                centre = ordered[..., (seeds - 1) // 2] + ordered[..., seeds // 2]
            else:
                centre = (part.reshape(-1, seeds) @ counts.T).reshape(len(part), sizes, -1)
            slopes[start : start + step, :, columns] = weights @ np.log(centre)
    return slopes.std(axis=2)


def _resamples(seeds: int) -> Iterator[tuple[slice, Array]]:
    rng, step = np.random.default_rng(0), max(1, _ENTRIES // seeds)
    for start in range(0, _RESAMPLES, step):
        yield (
            slice(start, start + step),
            rng.integers(seeds, size=(min(step, _RESAMPLES - start), seeds)),
        )
