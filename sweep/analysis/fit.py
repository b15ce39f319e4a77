"""Exponents of a dataset's learning curves, beside the theory."""

import math
from collections.abc import Iterator, Mapping, Sequence

import xarray as xr

from sweep.analysis.claims import theories_of
from sweep.analysis.dataset import (
    curve_dims,
    curves_of,
    joined,
    options_of,
    require_dataset,
    tiles,
    within,
)
from sweep.analysis.measure import Measured, coordinates, measure
from sweep.analysis.noise import claimed_crossover, crossover, noise_levels, without_risk
from sweep.analysis.options import FitOptions
from sweep.analysis.outputs import curve_outputs
from sweep.model.axes import dimension_of
from sweep.model.claims import Theory

_MOST_KEPT_POINTS = 2**17  # over all curves; their fits take some tens of megabytes
Claims = Mapping[str, float | str | xr.DataArray] | Sequence[Mapping[str, float | str | bool]]


def fit(
    ds: xr.Dataset,
    *,
    over: str = "n",
    window: Sequence[float] | None = None,
    noise: float | Sequence[float] | None = None,
    statistic: str | None = None,
    tolerance: float | None = None,
    claims: Claims | None = None,
) -> xr.Dataset:
    """Fit the exponent of each learning curve, and judge it against the theory.

    An exponent is a slope: bias ∝ n^exponent, or e^(exponent · n) for the bias under exponential
    decay. An option that is None is that of the run which made the dataset.

    Parameters
    ----------
    ds
        A result, loaded or lazy, or any slice of one.
    over
        The numeric axis to fit along. The built-in claims are about n and the width.
    window
        The least and the greatest value of that axis to use.
    noise
        A label variance σ², which adds the curve `risk` and its crossover. A list gives those a
        dimension `noise`, and an empty list leaves them out.
    statistic
        What is fitted over the seeds: "mean", the default, or "median".
    tolerance
        The difference of exponents that a verdict treats as equal; 0.15 by default.
    claims
        Exponents to judge in place of the paper's. Either a dict from variables to a number,
        arithmetic such as "-b * min(s, 2)" or a DataArray over the axes; or a list of dicts with
        the keys of a workflow's ``[[claims]]``.

    Returns
    -------
    xarray.Dataset
        For each curve `<name>_exponent`, its 95% interval `_low` and `_high`, `_theory`,
        `_verdict`, `_reason` and the others that docs/fits.md lists.

    Examples
    --------
    >>> import numpy as np, xarray as xr, sweep
    >>> n = np.array([10, 100, 1000])
    >>> errors = np.outer(1 / n, [0.9, 1.0, 1.1, 1.2])
    >>> ds = xr.Dataset({"error": (("n", "seed"), errors)}, {"n": n})
    >>> fits = sweep.fit(ds, claims={"error": -1})
    >>> round(fits.error_exponent.item(), 3), fits.error_verdict.item()
    (-1.0, 'matches')
    """
    require_dataset(ds)
    over = dimension_of(over, ds.coords)
    arrays = {}
    if isinstance(claims, Mapping):
        arrays = {name: claim for name, claim in claims.items() if isinstance(claim, xr.DataArray)}
        claims = {name: claim for name, claim in claims.items() if name not in arrays}
    options = options_of(
        ds,
        over,
        window=window,
        noise=noise,
        statistic=statistic,
        tolerance=tolerance,
        claims=claims,
    )
    return fit_whole(ds, options, over, arrays)


def fit_whole(
    ds: xr.Dataset,
    options: FitOptions,
    over: str = "n",
    arrays: Mapping[str, xr.DataArray] | None = None,
) -> xr.Dataset:
    """`fit`, with options that are settled already."""
    sizes = {dim: ds.sizes[dim] for dim in curve_dims(without_risk(ds, options), over)}
    return joined(fit_tiles(ds, options, over, arrays), sizes)


def fit_if_small(ds: xr.Dataset, options: FitOptions) -> xr.Dataset | None:
    """The fits of a whole result, unless they would take much memory."""
    curves = math.prod(ds.sizes[dim] for dim in curve_dims(ds)) * options.noise_count
    points = curves * ds.sizes["n"]
    return fit_whole(ds, options) if points <= _MOST_KEPT_POINTS else None


def fit_tiles(
    ds: xr.Dataset,
    options: FitOptions,
    over: str = "n",
    arrays: Mapping[str, xr.DataArray] | None = None,
) -> Iterator[xr.Dataset]:
    """The fits in pieces, so that a store of any size can be fitted."""
    ds = within(without_risk(ds, options), options.window, over)
    dims = curve_dims(ds, over)
    for tile in tiles(ds, dims, copies=options.noise_count):
        theories = theories_of(tile, options, over, arrays or {})
        measured = measure(tile, options, over, theories)
        variables: dict[str, xr.Variable] = {}
        for name, curves in measured.items():
            variables |= curve_outputs(name, curves, theories[name], tile[over], options)
        coords = coordinates(tile, {over, *dims}, options)
        if options.noise is not None and over == "n":
            level = noise_levels(options.noise).variable
            variables |= _crossovers(tile, level, measured, theories, variables)
        yield xr.Dataset(variables, coords, tile.attrs)


def _crossovers(
    tile: xr.Dataset,
    level: xr.Variable,
    measured: dict[str, Measured],
    theories: dict[str, Theory],
    fits: dict[str, xr.Variable],
) -> dict[str, xr.Variable]:
    n, names = tile.n.values, ("bias", "variance")
    bias, variance = (measured[name].on_axes(measured[name].slopes.logs, "n") for name in names)
    predicted_bias, predicted_variance = (theories[name].predicted.variable for name in names)
    # An exponential bias and a power law do not cross at a power of the noise.
    power = fits["bias_theory"].where(not curves_of(tile)["bias"])
    found = {
        "crossover": ("as measured", crossover(n, bias, variance, level)),
        "crossover_predicted": (
            "by the equivalent",
            crossover(n, predicted_bias, predicted_variance, level),
        ),
        "crossover_theory": (
            "by the claimed exponents, in order of magnitude",
            claimed_crossover(power, fits["variance_theory"], level),
        ),
    }
    sizes = measured["risk"].sizes
    return {
        name: xr.Variable(
            list(sizes),
            values.set_dims(sizes).values.copy(),
            {"long_name": f"n at which the noise overtakes the bias, {source}"},
        )
        for name, (source, values) in found.items()
    }
