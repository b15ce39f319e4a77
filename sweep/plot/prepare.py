"""From a result, or its fits, to the cells and the exponents that a figure shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.dataset import curves_of, options_of
from sweep.analysis.fit import fit
from sweep.analysis.noise import noise_levels, require_bias_and_variance, without_risk
from sweep.errors import InputError
from sweep.plot.slices import axis_name, require, select, thinned

# Of `bias_exponent` and the like, what figures use.
_PARTS = (
    *("exponent", "low", "high", "statistic", "seeds", "verdict", "curve", "local"),
    *("theory", "claim", "label", "prior", "reference", "predicted", "equivalent", "valid"),
)


@dataclass(frozen=True)
class Request:
    """What a figure is to show.

    Attributes
    ----------
    variables
        The quantities to draw.
    axes
        The axes that the figure runs along, by role, as in {"x": "a", "y": "r"}.
    hue
        The axis that gets a line, or a row of panels, for each value.
    chosen
        Values of any axis. Every other axis is held at its middle value.
    options
        Keywords of `fit`. One that is None is the run's own.
    """

    variables: Sequence[str]
    axes: Mapping[str, str]
    hue: str | None
    chosen: Mapping[str, object] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Slice:
    """The loaded cells that a request needs.

    Attributes
    ----------
    cells
        Curves that are not drawn are left out, unless a claim or the risk may need them.
    options
        The keywords of `fit` for these cells, with only the levels of noise that are shown.
    idle
        The coordinates along axes that the drawn variables lack, which say nothing of them.
    """

    cells: xr.Dataset
    options: Mapping[str, Any]
    idle: list[str]

    def fits(self, over: str = "n") -> xr.Dataset:
        fits = fit(self.cells, over=over, **self.options)
        fits = with_noise_level(fits, self.options.get("noise"))
        return fits.drop_vars(self.idle, errors="ignore")


def with_noise_level(fits: xr.Dataset, noise: object) -> xr.Dataset:
    """Fits do not record a single level of noise, which a title must name."""
    return fits.assign_coords(noise=noise) if isinstance(noise, float) else fits


def resolved(data: xr.Dataset, request: Request) -> Request:
    """The request in the dataset's own names of axes, and with no hue that is also x or y."""
    if not isinstance(data, xr.Dataset):
        raise InputError(
            f"expected a Dataset, such as `sweep.run` returns, not {type(data).__name__}"
        )
    axes = {role: axis_name(data, name) for role, name in request.axes.items()}
    hue = request.hue and axis_name(data, request.hue)
    hue = None if hue in axes.values() else hue
    return replace(request, axes=axes, hue=hue)


def slice_of(ds: xr.Dataset, request: Request, used_up: Sequence[str], thin: bool = True) -> Slice:
    """Select and load a result's cells. The figure needs all of the axes in `used_up`."""
    options = options_of(ds, noise=request.options.get("noise"))
    ds = without_risk(ds, options)
    dims = {str(name): set(array.dims) for name, array in ds.items() if array.dtype.kind == "f"}
    if options.noise is not None:
        require_bias_and_variance(ds)
        ds = ds.assign_coords(noise=np.atleast_1d(noise_levels(options.noise)))
        dims["risk"] = dims["bias"] | dims["variance"] | {"noise"}
    elif "risk" in request.variables and "risk" not in dims:
        raise InputError("noise: the risk needs the variance of the labels' noise, such as 0.01")
    for name in request.variables:
        require("variable", name, dims)

    spans = [dims[name] - set(used_up) for name in request.variables]
    idle = _check_axes(ds, request, spans, used_up)
    ds = _selected(ds, request, used_up, thin)
    keywords = dict(request.options)
    if options.noise is not None:
        keywords["noise"] = ds.noise.values.tolist()
        ds = ds.drop_vars("noise")
    if set(request.variables) <= set(curves_of(ds)) and not keywords.get("claims"):
        ds, keywords["noise"] = _only(ds, request.variables), ()
    return Slice(ds.compute(), keywords, idle)


def _only(ds: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Without the other variables, which would be loaded and fitted for nothing."""
    return ds.drop_vars([name for name in ds if str(name).removesuffix("_status") not in names])


def exponents_of(data: xr.Dataset, request: Request) -> xr.Dataset:
    """One curve's `exponent`, `verdict` and so on."""
    return parts_of(fits_of(data, request), request.variables[0])


def fits_of(data: xr.Dataset, request: Request) -> xr.Dataset:
    """The fits that a request shows. A result is fitted only on the slice."""
    return fits_slice(data, request) if is_fits(data) else curve_slice(data, request).fits()


def fits_slice(fits: xr.Dataset, request: Request, thin: bool = True) -> xr.Dataset:
    """The slice of fits that were made before. Of the options, `noise` still picks a level."""
    variable = request.variables[0]
    require("variable", variable, fitted_curves(fits))
    given = {key: value for key, value in request.options.items() if value is not None}
    if "noise" in given and "noise" in fits.coords:
        request = replace(request, chosen={**request.chosen, "noise": given.pop("noise")})
    if given:
        raise InputError(
            f"{next(iter(given))}: these exponents are fitted already; "
            "pass it to `sweep.fit`, or draw the result itself"
        )
    parts = parts_of(fits, variable)
    over = [str(dim) for dim in parts.curve.dims if dim not in parts.exponent.dims]
    idle = _check_axes(fits, request, [set(parts.exponent.dims)], over)
    return _selected(fits, request, over, thin).drop_vars(idle, errors="ignore")


def curve_slice(ds: xr.Dataset, request: Request, thin: bool = True) -> Slice:
    """The cells of a request for exponents along n."""
    require("variable", request.variables[0], [*curves_of(ds), "risk"])
    return slice_of(ds, request, ("n", "seed"), thin)


def is_fits(data: xr.Dataset) -> bool:
    return bool(fitted_curves(data))


def fitted_curves(data: xr.Dataset) -> list[str]:
    verdicts = [str(name) for name in data if str(name).endswith("_verdict")]
    return [name.removesuffix("_verdict") for name in verdicts]


def parts_of(fits: xr.Dataset, variable: str) -> xr.Dataset:
    """The fits of one curve, named without it. The equivalent is NaN where it does not hold."""
    names = {f"{variable}_{part}": part for part in _PARTS}
    for name in names:
        require("fits", name, fits.data_vars)
    parts = fits[list(names)].rename(names)
    holds = parts.valid.variable
    return parts.assign(
        {name: parts[name].variable.where(holds) for name in ("predicted", "equivalent")}
    )


def _check_axes(
    data: xr.Dataset, request: Request, spans: list[set], used_up: Sequence[str]
) -> list[str]:
    """Require the request's axes of variables with these dimensions, and find the idle ones."""
    taken: list[str] = []
    for role, axis in request.axes.items():
        for dims in spans:
            require(role, axis, [dim for dim in data.dims if dim in dims and dim not in taken])
        taken.append(axis)
    if request.hue not in (None, "features"):
        fixed = [name for name, array in data.coords.items() if array.ndim == 0]
        require("hue", request.hue, [dim for dim in (*data.dims, *fixed) if dim not in used_up])
    spanned = set(used_up).union(*spans)
    idle = [str(name) for name, array in data.coords.items() if not set(array.dims) <= spanned]
    return idle if "risk" in request.variables else [*idle, "noise"]


def _selected(data: xr.Dataset, request: Request, used_up: Sequence[str], thin: bool) -> xr.Dataset:
    # The theory of a given spectrum needs all of its modes.
    free = [*request.axes.values(), *used_up, "mode", *filter(None, [request.hue])]
    data = select(data, request.chosen, free)
    return thinned(data, request.hue, request.chosen) if thin else data
