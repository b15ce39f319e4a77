"""How many seeds each size needs for intervals of a given half-width.

A slope Σ w_n log(mean_n) has the variance Σ u_n/S_n, where S_n counts the seeds, u_n = w_n² v_n²
and v_n is the coefficient of variation. If a sample costs c_n, the cheapest way to any variance is
S_n ∝ √(u_n/c_n). Since v_n must be measured, the seeds are added in rounds. Each round depends only
on stored cells and declared costs, and so not on timing or on the workers.

A *group* is the curves that share their samples: those of one kind of features, and of one value of
each listed setting. Each group gets its own counts.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, flat, tiles, within
from sweep.analysis.measure import measure
from sweep.analysis.options import FitOptions
from sweep.analysis.slopes import LEAST_POINTS, slope_weights, student
from sweep.analysis.verdicts import LEAST_SEEDS
from sweep.cells import Array

# A round aims a little below the half-width, or chance would call for another half the time.
_AIM = 0.96
# A step is long if it multiplies the work by more than this. Only a part of it is taken at once.
_LONG_STEP = 2.5
_PART_OF_A_LONG_STEP = 0.4
# A curve is ordinary if it needs at most this many times the work of the lower quartile.
_ORDINARY = 3.0
_USUAL_SEEDS = 8  # at each size, which even the easiest curve is charged for
_RESCALINGS = 40  # of a plan whose counts are capped
# A plan that asks this many times `max_seeds` of the small sizes costs little more when capped.
_STRETCH = 1.5
# v_n √n of the most demanding bias of the bundled phase diagram, with Gaussian features.
_TYPICAL_SPREAD = 4.5


@dataclass(frozen=True)
class Round:
    """What to compute next, and how far the run has come.

    Attributes
    ----------
    counts
        The seeds that each sample axis should have next. Equal to the present ones when done.
    widest
        The largest half-width so far; NaN if there is none.
    reached, carried, curves
        How many curves have the half-width, how many are means that a few seeds carry, and how many
        have an interval at all.
    """

    counts: xr.DataArray
    widest: float
    reached: int
    carried: int
    curves: int


@dataclass(frozen=True)
class _Curves:
    """C curves over N sizes.

    Attributes
    ----------
    u
        (C, N) What one seed at each size adds to the variance of the slope.
    width, trusted
        (C,) The half-width of the interval, and whether the mean rests on enough seeds for it.
    group, variable
        (C,) The position of the curve's group, and of its variable.
    """

    u: Array
    width: Array
    trusted: Array
    group: Array
    variable: Array

    def __getitem__(self, rows: Array) -> "_Curves":
        return _Curves(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["_Curves"]) -> "_Curves":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def next_round(
    ds: xr.Dataset,
    counts: xr.DataArray,
    cost: xr.DataArray,
    half_width: float,
    max_seeds: int,
    options: FitOptions,
) -> Round:
    """Decide the next seed counts from the cells that the present ones cover.

    `counts` and `cost`, in seconds a sample, run over the sample axes but `seed`, and need the
    coordinate n. A count c stands for the seeds 0 to c − 1; other cells of `ds` are ignored.
    """
    table = _SeedTable(counts, cost, options)
    curves = _measure_all(ds, table, options)
    wanted = table.present.copy()
    for group, (present, seconds) in enumerate(zip(table.present, table.seconds)):
        if present.min() < min(LEAST_SEEDS, max_seeds):  # too few to measure the spread
            wanted[group] = np.maximum(present, min(LEAST_SEEDS, max_seeds))
        else:
            own = curves[curves.group == group]
            own = own[_pursued(own, seconds, half_width, max_seeds)]
            wanted[group] = _next_counts(own, present, seconds, half_width, max_seeds)
    return Round(
        counts=table.with_counts(wanted),
        widest=float(np.fmax.reduce(curves.width, initial=math.nan)),
        reached=int((curves.trusted & (curves.width <= half_width)).sum()),
        carried=int((~curves.trusted).sum()),
        curves=len(curves.width),
    )


def forecast_counts(
    counts: xr.DataArray, cost: xr.DataArray, half_width: float, max_seeds: int, options: FitOptions
) -> xr.DataArray:
    """The final counts to expect before any cell exists, starting from `counts`.

    It takes the curves to be as noisy as those of Gaussian features. Sines need more.
    """
    table = _SeedTable(counts, cost, options)
    n = table.n.astype(float)
    if len(n) < LEAST_POINTS:
        return counts
    u = slope_weights(np.log(n), np.ones(len(n), dtype=bool)) ** 2 * _TYPICAL_SPREAD**2 / n
    least = np.maximum(table.present, min(LEAST_SEEDS, max_seeds))
    wanted = [
        _cheapest(u, present, seconds, half_width, max_seeds)
        for present, seconds in zip(least, table.seconds)
    ]
    return table.with_counts(np.array(wanted))


class _SeedTable:
    """Counts and costs as arrays (G, N): a row for each group, and the window's sizes in order."""

    def __init__(self, counts: xr.DataArray, cost: xr.DataArray, options: FitOptions) -> None:
        low, high = options.window or (0, math.inf)
        self.counts = counts
        self.sizes = {str(dim): size for dim, size in counts.sizes.items() if dim != "n"}
        self.n = np.array(sorted(n for n in counts.n.values if low <= n <= high))
        self.columns = counts.get_index("n").get_indexer(self.n)
        self.present = flat(counts, self.sizes, "n")[:, self.columns]
        seconds = flat(cost.variable.set_dims(counts.sizes), self.sizes, "n")[:, self.columns]
        self.seconds = np.maximum(seconds, 1e-9)

    def with_counts(self, wanted: Array) -> xr.DataArray:
        values = flat(self.counts, self.sizes, "n").copy()
        values[:, self.columns] = wanted
        ordered = self.counts.transpose(*self.sizes, "n")
        return ordered.copy(data=values.reshape(ordered.shape)).transpose(*self.counts.dims)


def _measure_all(ds: xr.Dataset, table: _SeedTable, options: FitOptions) -> _Curves:
    """The curves that have an interval which more seeds would narrow."""
    counts = table.counts
    group = np.arange(len(table.present)).reshape(tuple(table.sizes.values()))
    ds = ds.sel({dim: counts[dim].values for dim in counts.indexes})
    ds = ds.isel(seed=np.flatnonzero(ds.seed.values < counts.values.max()))
    ds = ds.assign_coords(_count=counts.variable, _group=(tuple(table.sizes), group))
    ds = within(ds, options.window)
    found = []
    for tile in tiles(ds, curve_dims(ds), copies=options.noise_count):
        measured = measure(tile, options, only=tile.seed < tile["_count"])
        for variable, curves in enumerate(measured.values()):
            # A variance has no target, so the tiles of later targets would repeat it.
            lacking = [dim for dim in curve_dims(ds) if dim not in curves.sizes]
            if any(tile[dim].values[0] != ds[dim].values[0] for dim in lacking):
                continue
            slopes = curves.slopes
            width = slopes.slope.half_width
            rows = _Curves(
                u=slopes.weights**2 * slopes.variances * slopes.seeds,
                width=width,
                trusted=~slopes.carried,
                group=flat(tile["_group"], curves.sizes),
                variable=np.full(len(width), variable),
            )
            found.append(rows[slopes.random & (width > 0)])
    return _Curves.joined(found)


def _pursued(curves: _Curves, seconds: Array, half_width: float, max_seeds: int) -> Array:
    """Which curves of one group the next counts should serve.

    Ordinary curves always count. A harder one does if its cheapest plan stays near `max_seeds`:
    past that only the large sizes could help it, at many times the cost of all the others. A mean
    that a few seeds carry does not count, unless all are like that.
    """
    allowed = (half_width / 1.96) ** 2  # of a slope's variance
    shares = np.sqrt(curves.u / seconds)
    scale = (shares * seconds).sum(axis=1, keepdims=True) / allowed
    pursued = curves.trusted & ((scale * shares).max(axis=1) <= _STRETCH * max_seeds)
    for _ in range(_RESCALINGS):  # what the capped sizes cannot do, the others make up for
        plans = np.clip(scale * shares, min(_USUAL_SEEDS, max_seeds), max_seeds)
        scale *= np.clip((curves.u / plans).sum(axis=1, keepdims=True) / allowed, 0.5, 2)
    work = plans @ seconds
    for variable in np.unique(curves.variable):
        own = curves.variable == variable
        ordinary = work <= _ORDINARY * np.quantile(work[own], 0.25)
        none_trusted = not curves.trusted[own].any()
        pursued |= ordinary & (curves.trusted | (own & none_trusted))
    return pursued


def _next_counts(
    curves: _Curves, present: Array, seconds: Array, half_width: float, max_seeds: int
) -> Array:
    """Serve the widest curve, then the widest that is left, until none is expected to miss."""
    if not (curves.width > half_width).any():
        return present
    # Sizes that share draws are not independent, so each forecast starts from the measured width.
    goal = _AIM * half_width * _width(curves.u, present) / curves.width
    wanted, waiting = present, np.ones(len(goal), dtype=bool)
    while True:
        excess = np.where(waiting, _width(curves.u, wanted) / goal, 0.0)
        worst = excess.argmax()
        if excess[worst] <= 1:
            break
        wanted = _cheapest(curves.u[worst], wanted, seconds, goal[worst], max_seeds)
        waiting[worst] = False
    # A long step rests on a spread from few seeds, so it stops short and measures again.
    if wanted @ seconds > _LONG_STEP * present @ seconds:
        return present + np.ceil(_PART_OF_A_LONG_STEP * (wanted - present)).astype(int)
    return wanted


def _cheapest(u: Array, present: Array, seconds: Array, goal: float, max_seeds: int) -> Array:
    """The least counts ∝ √(u/c) that reach the goal, within `present` and `max_seeds`.

    If none do, each size that matters gets `max_seeds`.
    """
    shares = np.sqrt(u / seconds)
    shares /= shares.max()
    # The middle size of an even grid has a weight of zero, but for the rounding of n.
    shares[u < 1e-4 * u.max()] = 0
    scales = np.geomspace(1, max_seeds / shares[shares > 0].min(), 1000)
    plans = np.maximum(np.minimum(np.ceil(scales[:, None] * shares), max_seeds), present)
    enough = _width(u, plans) <= goal
    return plans[enough.argmax() if enough.any() else -1].astype(int)


def _width(u: Array, counts: Array) -> Array:
    """The half-width to expect, with the degrees of freedom of `slopes`. Both are (..., N)."""
    variance, per_seed = (u / counts).sum(axis=-1), u / counts**2.0
    shared = np.minimum(counts[..., :, None], counts[..., None, :])
    squares = np.einsum("...n,...nm,...m->...", per_seed, shared, per_seed)
    return student(variance**2 / squares - 1) * np.sqrt(variance)
