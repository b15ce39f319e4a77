"""The ridge that minimises the risk for a given noise."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sweep.analysis.dataset import is_ok, options_of
from sweep.analysis.fit import fit
from sweep.analysis.noise import with_risk
from sweep.cells import Array, log
from sweep.errors import InputError
from sweep.model import from_dataset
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
    seed which others have are passed over.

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
        decay the paper's are `ridge_theory` and `risk_theory`.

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
    ds = with_risk(ds.sortby(axis).compute(), () if options.noise is None else options.noise)
    ds = ds if "seed" in ds.dims else ds.expand_dims("seed")
    best, risks = _least_risk(ds, axis)

    if "n" in best.dims:
        curves = xr.Dataset({"risk": risks, "ridge": best.ridge.variable}, {"n": best.n.variable})
        rates = fit(curves, window=options.window)
        names = ["risk_exponent", "risk_low", "risk_high", "ridge_exponent"]
        best = best.assign({name: rates[name].variable for name in names})
    if (decay := from_dataset.decay_of(ds)) and not decay.exponential:
        b = best_b(ds.a.variable, ds.r.variable)
        best = best.assign(ridge_theory=-b, risk_theory=b / (1 + ds.a.variable) - 1)
    for name, long_name in ({axis: f"{axis} of the best ridge"} | _LONG_NAMES).items():
        if name in best:
            best[name].attrs = {"long_name": long_name}
    return best


def _least_risk(ds: xr.Dataset, axis: str) -> tuple[xr.Dataset, xr.Variable]:
    """The best ridge of each curve and size, and each seed's risk at that ridge."""
    ok = is_ok(ds, "risk").variable.transpose(..., axis, "seed")
    dims, last = ok.dims[:-2], ds.sizes[axis] - 1
    seeds = ok.values.sum(axis=-1, keepdims=True)
    complete = (seeds > 0) & (seeds == seeds.max(axis=-2, keepdims=True))
    risk = ds.risk.variable.set_dims(ok.sizes).values
    with np.errstate(all="ignore"):
        means = np.where(complete, np.nansum(risk / seeds, axis=-1, keepdims=True), np.nan)
    nearest = np.nan_to_num(means, nan=np.inf).argmin(axis=-2, keepdims=True)
    found = complete.any(axis=(-2, -1))

    def around(values: Array) -> Array:
        """(3, ..., S) At the nearest ridge and its neighbours; NaN beyond the grid."""
        places = nearest + np.array([[-1], [0], [1]])
        taken = np.take_along_axis(values, np.clip(places, 0, last), axis=-2)
        return np.moveaxis(np.where((places >= 0) & (places <= last), taken, np.nan), -2, 0)

    def on_grid(array: xr.DataArray) -> Array:
        return around(array.variable.set_dims({**ok.sizes, "seed": 1}).values)

    # The bias and the variance are each close to a power of λ, and their sum is not.
    bias = np.nan_to_num(ds.bias.variable.set_dims(ok.sizes).values)
    noisy_part = (ds.variance * ds.noise).variable.set_dims(ok.sizes).values
    parts = [around(np.where(ok.values & complete, part, np.nan)) for part in (bias, noisy_part)]
    # log λ is linear in b, and unlike λ itself it cannot underflow.
    values = on_grid(ds[axis])
    x = log(values) if axis == "ridge" else values
    with np.errstate(all="ignore"):
        weights, risks = _interpolate(x, parts)
        risks = np.where(np.isnan(weights[1]), around(risk)[1], risks)
        mean = np.nansum(risks, axis=-1) / np.isfinite(risks).sum(axis=-1)

        def at_best(grid: Array, geometric: bool) -> Array:
            mixed = (weights * (log(grid) if geometric else grid)).sum(axis=0)
            mixed = np.exp(mixed) if geometric else mixed
            return np.where(np.isfinite(mixed), mixed, grid[1])[..., 0]

        variables = {
            axis: at_best(values, geometric=axis == "ridge"),
            "ridge": at_best(on_grid(from_dataset.ridge_of(ds)), geometric=True),
            "risk": mean,
            "nearest": values[1, ..., 0],
        }
    best = xr.Dataset(
        {name: (dims, np.where(found, array, np.nan)) for name, array in variables.items()},
        {
            name: array.variable
            for name, array in ds.coords.items()
            if set(array.dims) <= set(dims) and name not in variables
        },
        ds.attrs,
    )
    best["on_edge"] = dims, np.isin(nearest[..., 0, 0], (0, last))
    return best, xr.Variable((*dims, "seed"), risks)


def _interpolate(x: Array, parts: list[Array]) -> tuple[Array, Array]:
    """Minimise a sum of parts whose log means are parabolas through three points.

    x is (3, ..., 1), and each part (3, ..., S). Returns the points' weights (3, ..., 1) at the
    minimum, NaN if a point is missing, and the sum there for each seed (..., S).
    """
    means = [
        np.nansum(part, axis=-1, keepdims=True) / np.isfinite(part).sum(axis=-1, keepdims=True)
        for part in parts
    ]

    def lagrange(at: Array) -> Array:
        gaps, others = at - x, [(1, 2), (0, 2), (0, 1)]
        return np.array(
            [gaps[j] * gaps[k] / ((x[i] - x[j]) * (x[i] - x[k])) for i, (j, k) in enumerate(others)]
        )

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
