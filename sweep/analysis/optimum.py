"""The ridge that minimises the risk for a given noise."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, is_ok, joined, options_of, tiles
from sweep.analysis.fit import fit
from sweep.analysis.noise import with_risk, without_risk
from sweep.analysis.tuning import tuned
from sweep.cells import Array, log
from sweep.errors import InputError
from sweep.model import from_dataset
from sweep.solver.filters.estimator import Estimator
from sweep.theory.rates import best_b

_LONG_NAMES = {
    "ridge": "best ridge",
    "risk": "mean excess risk at the best ridge",
    "nearest": "best value on the grid of the ridge axis",
    "on_edge": "whether the best ridge is at an end of the grid",
    "ridge_theory": "the paper's exponent of the best ridge",
    "risk_theory": "the paper's exponent of the least risk",
}


def best_ridge(
    ds: xr.Dataset,
    noise: float | Sequence[float] | None = None,
    *,
    window: Sequence[float] | None = None,
) -> xr.Dataset:
    """Find the ridge with the least mean risk at each n, and the rates of both.

    It is interpolated between the grid's best ridge and its two neighbours. Ridges that lack a
    seed which others have are passed over. On a table it is the grid's ridge, and its `bandwidth`
    if that is listed, with the least mean `loo_error`.

    Parameters
    ----------
    ds
        A result, or a slice of one that still has its ridge axis.
    noise
        The label variance σ², or a list of them. By default, that of the run.
    window
        The least and the greatest n for the rates. By default, that of the run.

    Returns
    -------
    xarray.Dataset
        The best `ridge` λ, its value on the ridge axis, and its `risk`. `nearest` is the best value
        on the grid, and `on_edge` says that the grid should be wider. The rates are
        `ridge_exponent` and `risk_exponent`, with `risk_low` and `risk_high`; under polynomial
        decay the paper's are `ridge_theory` and `risk_theory`. On a table: `ridge`, `bandwidth`,
        `on_edge`, the mean errors there, and `tuned_error`, for which each seed chooses by itself.

    Examples
    --------
    >>> import sweep
    >>> ridges = [1e-4, 1e-3, 1e-2, 1e-1, 1]
    >>> ds = sweep.run(features="gaussian", n=20, a=1, r=1, ridge=ridges, seeds=4, workers=1)
    >>> best = sweep.best_ridge(ds, noise=0.1)
    >>> best.nearest.item(), best.on_edge.item()
    (0.1, False)
    """
    options = options_of(ds, noise=noise, window=window)
    axis = from_dataset.ridge_axis(ds)
    if axis is None or axis not in ds.dims:
        raise InputError("best_ridge needs a result of `sweep.run` that still has its ridge axis")
    if "test_error" in ds or "loo_error" in ds:
        return tuned(ds, axis)
    ds = without_risk(ds, options).sortby(axis)
    ds = ds if "seed" in ds.dims else ds.expand_dims("seed")
    dims = [dim for dim in curve_dims(ds) if dim != axis]
    levels = () if options.noise is None else options.noise  # `with_risk` refuses none
    parts = (
        _of_tile(with_risk(tile.compute(), levels), axis, options.window)
        for tile in tiles(ds, dims, copies=options.noise_count)
    )
    return joined(parts, {dim: ds.sizes[dim] for dim in dims})


def _of_tile(ds: xr.Dataset, axis: str, window: Sequence[float] | None) -> xr.Dataset:
    best, risks = _least_risk(ds, axis)
    if "n" in best.dims:
        curves = xr.Dataset({"risk": risks, "ridge": best.ridge.variable}, {"n": best.n.variable})
        rates = fit(curves, window=window)
        names = ["risk_exponent", "risk_low", "risk_high", "ridge_exponent"]
        best = best.assign({name: rates[name].variable for name in names})
    plain = all(from_dataset.setting_of(ds, key).isnull().all() for key in ("width", "test_a"))
    plain = plain and {"a", "r"} <= ds.coords.keys()  # a selection may have dropped them
    if plain and (decay := from_dataset.decay_of(ds)) and not decay.exponential:
        estimator = from_dataset.setting_of(ds, "estimator")
        counts = [Estimator.named(name or "ridge").steps for name in estimator.values.flat]
        steps = estimator.copy(data=np.reshape(counts, estimator.shape))
        b = best_b(ds.a.variable, ds.r.variable, steps)
        best = best.assign(ridge_theory=-b, risk_theory=b / (1 + ds.a.variable) - 1)
    for name, long_name in ({axis: f"{axis} of the best ridge"} | _LONG_NAMES).items():
        if name in best:
            best[name].attrs = {"long_name": long_name}
    return best


def _least_risk(ds: xr.Dataset, axis: str) -> tuple[xr.Dataset, xr.Variable]:
    """The best ridge of each curve and size, and each seed's risk at that ridge."""
    ok = is_ok(ds, "risk").variable.transpose(..., axis, "seed")
    seeds = ok.values.sum(axis=-1, keepdims=True)
    complete = (seeds > 0) & (seeds == seeds.max(axis=-2, keepdims=True))

    def cells(array: xr.DataArray) -> Array:
        return np.where(ok.values & complete, array.variable.set_dims(ok.sizes).values, np.nan)

    risk = cells(ds.risk)
    nearest = np.nan_to_num(_mean(risk), nan=np.inf).argmin(axis=-2, keepdims=True)

    def grid(array: xr.DataArray) -> Array:
        return _around(array.variable.set_dims({**ok.sizes, "seed": 1}).values, nearest)

    # The bias and the variance are each close to a power of λ, and their sum is not.
    parts = [_around(cells(part), nearest) for part in (ds.bias.fillna(0), ds.variance * ds.noise)]
    # log λ is linear in b, and unlike λ itself b cannot underflow.
    on_axis, geometric = grid(ds[axis]), axis == "ridge"
    with np.errstate(all="ignore"):
        weights, risks = _interpolate(log(on_axis) if geometric else on_axis, parts)
        risks = np.where(np.isnan(weights[1]), _around(risk, nearest)[1], risks)
        found = {
            axis: _mix(weights, on_axis, geometric),
            "ridge": _mix(weights, grid(from_dataset.ridge_of(ds)), geometric=True),
            "risk": _mean(risks),
            "nearest": on_axis[1],
        }

    dims, exists = ok.dims[:-2], complete.any(axis=-2)
    variables = {name: (dims, np.where(exists, x, np.nan)[..., 0]) for name, x in found.items()}
    at_an_end = np.isin(nearest[..., 0], (0, ds.sizes[axis] - 1))
    variables["on_edge"] = dims, (exists & at_an_end)[..., 0]
    coords = {
        name: array.variable
        for name, array in ds.coords.items()
        if set(array.dims) <= set(dims) and name not in variables
    }
    return xr.Dataset(variables, coords, ds.attrs), xr.Variable((*dims, "seed"), risks)


def _mean(values: Array) -> Array:
    """(..., 1) Over the seeds that are not NaN."""
    with np.errstate(all="ignore"):
        count = np.isfinite(values).sum(axis=-1, keepdims=True)
        return np.nansum(values, axis=-1, keepdims=True) / count


def _around(values: Array, nearest: Array) -> Array:
    """(3, ..., S) Of (..., ridges, S), the nearest ridge and its neighbours, or NaN."""
    places, count = nearest + np.array([[-1], [0], [1]]), values.shape[-2]
    taken = np.take_along_axis(values, places % count, axis=-2)
    return np.moveaxis(np.where((places >= 0) & (places < count), taken, np.nan), -2, 0)


def _mix(weights: Array, points: Array, geometric: bool) -> Array:
    """The weighted mean of three points, or the middle one where there is none."""
    mixed = (weights * (log(points) if geometric else points)).sum(axis=0)
    mixed = np.exp(mixed) if geometric else mixed
    return np.where(np.isfinite(mixed), mixed, points[1])


def _interpolate(x: Array, parts: list[Array]) -> tuple[Array, Array]:
    """Minimise a sum of parts whose log means are parabolas through three points.

    x is (3, ..., 1), and each part (3, ..., S). Returns the points' weights (3, ..., 1) at the
    minimum, NaN if a point is missing, and the sum there for each seed (..., S).
    """
    means = [_mean(part) for part in parts]

    def lagrange(at: Array) -> Array:
        """The weights of the three points in a parabola's value."""
        weights = []
        for i, j, k in (0, 1, 2), (1, 0, 2), (2, 0, 1):
            weights.append((at - x[j]) * (at - x[k]) / ((x[i] - x[j]) * (x[i] - x[k])))
        return np.array(weights)

    def heights(at: Array) -> list[Array]:
        weights = lagrange(at)
        return [np.exp((weights * np.log(mean)).sum(axis=0)) for mean in means]

    low, high = x[0], x[2]
    for _ in range(24):  # bisection on the sign of the derivative
        middle, step = (low + high) / 2, 1e-6 * (x[2] - x[0])
        falls = sum(heights(middle + step)) < sum(heights(middle - step))
        low, high = np.where(falls, middle, low), np.where(falls, high, middle)
    weights, found = lagrange(low), heights(low)
    # Each seed keeps its ratio to the mean at the middle point.
    risks = sum(height * part[1] / mean[1] for height, part, mean in zip(found, parts, means))
    usable = np.isfinite(np.log(means)).all(axis=(0, 1)) & np.isfinite(weights).all(axis=0)
    return np.where(usable, weights, np.nan), np.asarray(risks)
