"""All that the page shows, as JSON values.

The curves of a variable are in row-major order over its `dims`. Each entry of `fits` has a value
for each curve, and each entry of `points` a list over n for each curve. A missing number is None.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.dataset import flat
from sweep.analysis.options import FitOptions
from sweep.cells import Array
from sweep.explorer.points import points_of
from sweep.explorer.words import axis_words, readable
from sweep.plot.labels import estimate_text, exponent_label, title, value_text, words
from sweep.plot.prepare import fitted_curves, parts_of
from sweep.plot.slices import is_numeric
from sweep.plot.summary import claimed_slope, is_bent, line_from_first_point, positive

_NUMBERS = ("exponent", "low", "high", "theory", "predicted", "n_min", "n_max", "missing")
_WORDS = ("claim", "label", "verdict", "reason", "note")
_DECIMALS = 5  # of a common logarithm, which keeps the four digits that the page shows


def content(ds: xr.Dataset, fits: xr.Dataset, options: FitOptions) -> dict[str, Any]:
    """From a result, which may be lazy, and its fits with these options."""
    points = points_of(ds, options)
    variables = {name: _variable(name, ds, fits, points) for name in fitted_curves(fits)}
    dims = dict.fromkeys(dim for variable in variables.values() for dim in variable["dims"])
    settings = [readable(title(ds))]
    if isinstance(options.noise, float):
        settings.append(f"σ² = {readable(value_text(options.noise))} in the risk")
    return {
        "settings": ", ".join(filter(None, settings)),
        "statistic": options.statistic,
        "tolerance": options.tolerance,
        "n": ds.n.values.tolist(),
        "axes": [_axis(dim, fits[dim].values) for dim in dims],
        "variables": list(variables.values()),
    }


def _axis(name: str, values: Array) -> dict[str, Any]:
    return {"name": name, "numeric": is_numeric(values), **axis_words(name, values)}


def _variable(name: str, ds: xr.Dataset, fits: xr.Dataset, points: xr.Dataset) -> dict[str, Any]:
    parts = parts_of(fits, name)
    # Only the drawn equivalent is held back where it does not hold; its slope is in the CSV.
    own = {part: fits[f"{name}_{part}"] for part in (*_NUMBERS, *_WORDS, "valid")}
    sizes = {str(dim): size for dim, size in parts.exponent.sizes.items()}
    exponential = flat(fits[f"{name}_per_n"], sizes)
    n = ds.n.values.astype(float)
    abscissa = np.where(exponential[:, None], n, np.log(n))

    def fitted(part: str) -> Array:
        """(C, N) NaN outside the window."""
        return flat(parts[part].reindex(n=ds.n.values), sizes, "n")

    def measured(part: str) -> Array:
        return flat(points[f"{name}_{part}"], sizes, "n")

    logs, reference = _log(fitted("curve")), _log(fitted("reference"))
    slope, high = (flat(parts[part], sizes) for part in ("exponent", "high"))
    claim = flat(claimed_slope(parts), sizes)
    is_curve = np.isfinite(reference).any(axis=1, keepdims=True)
    lines = {part: measured(part) for part in ("centre", "bottom", "top")} | {
        "claimed": np.where(is_curve, reference, line_from_first_point(abscissa, logs, claim)),
        "equivalent": _log(fitted("equivalent")),
    }
    long_name = ds[name].attrs.get("long_name") if name in ds else "excess risk"
    return {
        "name": name,
        "word": readable(words(name)),
        "longName": long_name or readable(words(name)),
        "exponentLabel": readable(exponent_label(parts, name)),
        "dims": list(sizes),
        "derived": _derived(fits, sizes),
        "fits": {
            **{part: _as_in_csv(flat(own[part], sizes)) for part in _NUMBERS},
            **{part: flat(own[part], sizes).tolist() for part in (*_WORDS, "valid")},
            "estimate": [estimate_text(*pair) for pair in zip(slope, high - slope)],
            "bent": is_bent(abscissa, logs, measured("uncertainty"), lines["equivalent"]).tolist(),
            "exponential": exponential.tolist(),
        },
        "points": {
            **{part: _rounded(line / math.log(10)) for part, line in lines.items()},
            "local": _as_in_csv(fitted("local")),
            "inFit": np.isfinite(logs).tolist(),
            "partial": measured("partial").tolist(),
            "seeds": measured("count").tolist(),
        },
    }


def _derived(fits: xr.Dataset, sizes: Mapping[str, int]) -> list[list[str]]:
    """For each coordinate that follows from the axes, such as s, its phrase at each curve."""
    found = []
    for name, array in fits.coords.items():
        follows = name not in fits.dims and array.dims and set(array.dims) <= set(sizes)
        if follows and array.dtype.kind == "f":
            values, which = np.unique(flat(array, sizes), return_inverse=True)
            found.append(np.array(axis_words(str(name), values)["phrases"])[which].tolist())
    return found


def _log(values: Array) -> Array:
    return np.log(positive(values))


def _as_in_csv(values: Array) -> list[Any]:
    digits = [float(f"{value:.6g}") for value in values.ravel().tolist()]
    return _listed(np.reshape(digits, values.shape))


def _rounded(values: Array) -> list[Any]:
    return _listed(values.round(_DECIMALS))


def _listed(values: Array) -> list[Any]:
    entries = values.astype(object)
    entries[~np.isfinite(values)] = None
    return entries.tolist()
