"""Exponents of a dataset's learning curves, beside the theory."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curve_dims, curves_of, flat, status_of, theories, tiles, within
from sweep.analysis.noise import crossover, risk_theory, with_risk
from sweep.analysis.slopes import fit_slopes, slope_weights
from sweep.analysis.verdicts import SLACK, judge
from sweep.cells import Array
from sweep.errors import InputError
from sweep.model.claims import Theory


def fit(
    ds: xr.Dataset,
    *,
    window: Any = None,
    noise: float | None = None,
    claims: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """Fit bias ∝ n^exponent and the like (e^(exponent · n) for the bias under exponential decay), and judge it.

    window: the least and the greatest n to use. noise: σ², which adds the curve `risk` and its crossover.
    claims: exponents to judge in place of the paper's, by variable, each a number or a DataArray over the axes.

    Each curve gives `<name>_exponent`, its 95% interval `_low` and `_high`, `_theory`, `_predicted`, `_verdict` and
    the others listed in docs/results.md.
    """
    parts = list(fit_tiles(ds, window=window, noise=noise, claims=claims))
    for dim in reversed(
        curve_dims(ds)
    ):  # tiles come in row-major order, so each axis closes a run of them
        runs: list[list[xr.Dataset]] = [[]]
        for part in parts:
            if sum(done.sizes[dim] for done in runs[-1]) == ds.sizes[dim]:
                runs.append([])
            runs[-1].append(part)
        parts = [
            xr.concat(
                run, dim, data_vars="minimal", coords="minimal", compat="override", join="exact"
            )
            if run[1:]
            else run[0]
            for run in runs
        ]
    return parts[0]


def fit_tiles(
    ds: xr.Dataset,
    *,
    window: Any = None,
    noise: float | None = None,
    claims: Mapping[str, Any] | None = None,
) -> Iterator[xr.Dataset]:
    """The same in pieces, so that a store of any size can be fitted."""
    for tile in tiles(within(ds, window)):
        theory = theories(tile)
        if noise is not None:
            tile = with_risk(tile, noise)
            theory["risk"] = risk_theory(
                theory["bias"], theory["variance"], noise, curves_of(tile)["bias"]
            )
        for name, claim in (claims or {}).items():
            if name not in theory:
                raise InputError(
                    f"claims: there is no curve {name!r}; choose from {', '.join(theory)}"
                )
            claim = xr.DataArray(claim)
            claim = claim.sel({dim: tile[dim].values for dim in claim.dims})
            theory[name] = replace(
                theory[name], claim=claim, tight=xr.DataArray(True), reference=xr.DataArray(np.nan)
            )
        fits = xr.Dataset(
            {
                f"{name}_{part}": values
                for name, exponential in curves_of(tile).items()
                for part, values in _fit_curve(tile, name, exponential, theory[name]).items()
            },
            coords={
                name: array
                for name, array in tile.coords.items()
                if {*array.dims} <= {"n", *curve_dims(tile)}
            },
            attrs=tile.attrs,
        )
        if noise is not None:
            fits = fits.assign(_crossovers(fits, theory, noise, curves_of(tile)["bias"]))
        yield fits


def _fit_curve(
    ds: xr.Dataset, name: str, exponential: bool, theory: Theory
) -> dict[str, xr.Variable]:
    sizes = {str(dim): size for dim, size in ds[name].sizes.items() if dim not in ("n", "seed")}
    n = ds.n.values.astype(float)

    def abscissa(n: Array) -> Array:
        return n if exponential else np.log(n)

    x = abscissa(n)
    found = fit_slopes(
        x, flat(ds[name], sizes, "n", "seed"), flat(status_of(ds, name), sizes, "n", "seed")
    )
    slope, width, used = found.slope[:, 0], found.half_width[:, 0], found.used
    weights = slope_weights(x, used)
    ladder_n, predicted_logs = (
        flat(theory.ladder_n, sizes, "rung"),
        flat(theory.predicted, sizes, "n"),
    )
    with np.errstate(invalid="ignore"):
        predicted, reference = (
            np.where(
                np.isfinite(total := (weights * np.where(used, logs, 0.0)).sum(axis=1)),
                total,
                np.nan,
            )
            for logs in (predicted_logs, flat(theory.reference, sizes, "n"))
        )
        ladder = np.diff(flat(theory.ladder, sizes, "rung")) / np.diff(abscissa(ladder_n))
        local = np.diff(found.logs, append=np.nan) / np.diff(x, append=np.nan)
    claim = np.where(np.isnan(reference), flat(theory.claim, sizes), reference) + 0.0
    limit = np.where(np.isnan(reference), ladder[:, -1], reference)
    tight, valid, truncated = (
        flat(part, sizes) for part in (theory.tight, theory.valid, theory.truncated)
    )
    settled = np.logical_and.accumulate(np.abs(ladder - claim[:, None])[:, ::-1] <= SLACK, axis=1)[
        :, ::-1
    ]
    parts = {
        "exponent": slope,
        "low": slope - width,
        "high": slope + width,
        "theory": claim,
        "claim": np.array(["", "O", "Theta"], dtype=object)[np.isfinite(claim) * (1 + tight)],
        "predicted": predicted,
        "limit": limit,
        "verdict": judge(found, claim, tight, predicted, limit, valid, truncated),
        "settles_at": np.fmin.reduce(np.where(settled, ladder_n[:, :-1], np.nan), axis=1),
        "prior": flat(theory.prior, sizes),
        "statistic": np.array(["mean", "median"], dtype=object)[found.median.astype(int)],
        "n_min": np.fmin.reduce(np.where(used, n, np.nan), axis=1),
        "n_max": np.fmax.reduce(np.where(used, n, np.nan), axis=1),
        "points": used.sum(axis=1),
        "seeds": found.seeds,
        "missing": found.missing,
        "note": found.note,
        "curve": np.exp(found.logs),
        "local": np.where(np.isfinite(local), local, np.nan),
        "equivalent": np.broadcast_to(np.exp(predicted_logs), local.shape),
        "reference": np.broadcast_to(np.exp(flat(theory.reference, sizes, "n")), local.shape),
    }
    return {
        part: xr.Variable(
            [*sizes, "n"][: len(sizes) + values.ndim - 1],
            values.reshape((*sizes.values(), *values.shape[1:])),
        )
        for part, values in parts.items()
    }


def _crossovers(
    fits: xr.Dataset, theory: dict[str, Theory], noise: float, exponential: bool
) -> dict[str, xr.DataArray]:
    """Measured, from the equivalent, and the order of magnitude at which the paper's two power laws cross."""
    n, gap = fits.n.values, fits.bias_theory - fits.variance_theory
    with np.errstate(all="ignore"):
        measured = (xr.apply_ufunc(np.log, fits[f"{name}_curve"]) for name in ("bias", "variance"))
        return {
            "crossover": crossover(n, next(measured), next(measured), noise),
            "crossover_predicted": crossover(
                n, theory["bias"].predicted, theory["variance"].predicted, noise
            ),
            "crossover_theory": (noise or math.nan)
            ** (1 / gap.where((gap < 0) & (not exponential))),
        }
