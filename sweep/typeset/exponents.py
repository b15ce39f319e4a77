"""A table of fitted exponents."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.dataset import flat
from sweep.analysis.fit import fit
from sweep.errors import InputError
from sweep.model.axes import listed
from sweep.plot.labels import estimate_text
from sweep.plot.prepare import fitted_curves, is_fits
from sweep.plot.slices import axis_name, index_of, require, select
from sweep.typeset.frame import Table

Names = str | Sequence[str] | None
_MISSING = "—"
_BESIDE = ("claim", "verdict")


def table(
    fits: xr.Dataset,
    rows: Names = None,
    columns: Names = None,
    variable: Names = None,
    *,
    beside: Names = None,
    **chosen: object,
) -> Table:
    """Tabulate exponents with their 95% intervals, as in "−2.51 ± 0.07".

    Each printed interval holds the computed one. A curve with no exponent has a dash. One
    that is "per n" is of e^(exponent · n), and not of a power of n.

    Parameters
    ----------
    fits
        From `sweep.fit`. A result is fitted first, with the options of its run.
    rows, columns
        The axis, or axes, down and across. Any other that still has several values becomes an outer
        level of the rows, so that nothing is left out.
    variable
        The curve, or several to set side by side. By default the first, such as "bias".
    beside
        "claim", "verdict" or both, to stand beside each exponent. An O claim reads "≤ −1.5".
    **chosen
        A value, or a list of them, for any axis.

    Returns
    -------
    pandas.DataFrame
        Of text, labelled by the axes' values. Its `to_latex` compiles under pdflatex with the
        package booktabs, and its `to_markdown` prints a pipe table.

    Examples
    --------
    >>> import sweep
    >>> keys = dict(features="gaussian", n=[8, 16, 32], b=1, seeds=8, workers=1)
    >>> fits = sweep.fit(sweep.run(a=[1, 2], r=[1, 2, 3], **keys))
    >>> sweep.table(fits, rows="a", columns="r").shape
    (2, 3)
    >>> sweep.table(fits, rows="a", beside="claim", r=1).loc[1, "claim"]
    '−1.5'
    """
    if not (isinstance(fits, xr.Dataset) and is_fits(fits)):
        fits = fit(fits)
    variables = fitted_curves(fits)[:1] if variable is None else _names(variable)
    if not variables:
        raise InputError(f"variable: name at least one of {', '.join(fitted_curves(fits))}")
    for name in variables:
        require("variable", name, fitted_curves(fits))
    for part in _names(beside):
        require("beside", part, _BESIDE)
    down, across = ([axis_name(fits, name) for name in _names(axes)] for axes in (rows, columns))
    fits, others = _slice(fits, variables, {"rows": down, "columns": across}, chosen)

    down = [*others, *down]
    sizes = {axis: fits.sizes[axis] for axis in (*down, *across)}
    parts = ["exponent", *_names(beside)]
    cells = np.array([_cells(fits, name, part, sizes) for name in variables for part in parts])
    index = _labels([fits.get_index(axis) for axis in down] or [pd.Index([""])])
    inner = [pd.Index(names) for names in (variables, parts) if len(names) > 1]
    headings = _labels([*map(fits.get_index, across), *inner] or [pd.Index(variables)])
    return Table(cells.T.reshape(len(index), len(headings)), index=index, columns=headings)


def _names(given: Names) -> list[str]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [str(given)]


def _slice(
    fits: xr.Dataset,
    variables: list[str],
    roles: Mapping[str, list[str]],
    chosen: Mapping[str, object],
) -> tuple[xr.Dataset, list[str]]:
    """The chosen fits, and the axes without a role along which their exponents still vary."""
    spanned = dict.fromkeys(str(dim) for name in variables for dim in fits[f"{name}_exponent"].dims)
    fixed = [str(name) for name, array in fits.coords.items() if array.ndim == 0]
    taken: list[str] = []
    for role, axes in roles.items():
        for axis in axes:
            if axis in taken:
                raise InputError(f"{role}: {axis} is named twice; give each axis one place")
            require(role, axis, [*spanned, *fixed])
            taken.append(axis)
    fits = _chosen(fits, chosen, fixed)
    others = [axis for axis in spanned if axis not in taken and fits.sizes[axis] > 1]
    fits = fits.isel({dim: 0 for dim in fits.dims if dim not in (*taken, *others)})
    return fits.expand_dims([axis for axis in taken if axis in fixed]), others


def _chosen(fits: xr.Dataset, chosen: Mapping[str, object], fixed: list[str]) -> xr.Dataset:
    """With the chosen values of each axis, in the order in which they were given."""
    usable = [dim for dim in fits.dims if dim in _axes_of_exponents(fits)]
    axes = {axis_name(fits, key): wanted for key, wanted in chosen.items()}
    for axis in axes:
        if axis in fits.dims and axis not in usable:
            raise InputError(
                f"{axis}: the exponents are fitted along it; pass `window` to sweep.fit"
            )
        require("select", axis, [*usable, *fixed])
    fits = select(fits, chosen, [str(dim) for dim in fits.dims])
    for axis in axes.keys() & fits.dims:
        places = [index_of("select", fits[axis], value) for value in listed(axes[axis])]
        fits = fits.isel({axis: list(dict.fromkeys(places))})
    return fits


def _axes_of_exponents(fits: xr.Dataset) -> set:
    return {dim for name in fitted_curves(fits) for dim in fits[f"{name}_exponent"].dims}


def _cells(fits: xr.Dataset, variable: str, part: str, sizes: Mapping[str, int]) -> list[str]:
    """The text of one part of each curve, in the order of `sizes`."""

    def values(suffix: str) -> list:
        require("fits", f"{variable}_{suffix}", fits.data_vars)
        return flat(fits[f"{variable}_{suffix}"], sizes).tolist()

    if part == "verdict":
        return [verdict.replace("_", " ") for verdict in values("verdict")]
    if part == "claim":
        texts = map(_claim_text, values("theory"), values("claim"))
    else:
        texts = map(_exponent_text, values("exponent"), values("high"))
    return [
        f"{text} per n" if per_n and text != _MISSING else text
        for text, per_n in zip(texts, values("per_n"))
    ]


def _exponent_text(exponent: float, high: float) -> str:
    if np.isnan(exponent):
        return _MISSING
    text = estimate_text(exponent, high - exponent)
    return f"{text} ± ?" if np.isnan(high) else text


def _claim_text(exponent: float, kind: str) -> str:
    if np.isnan(exponent):
        return _MISSING
    text = f"{exponent:.4g}".replace("-", "−")
    return f"≤ {text}" if kind == "O" else text


def _labels(levels: list[pd.Index]) -> pd.Index:
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
