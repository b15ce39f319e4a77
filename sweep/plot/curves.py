"""Learning curves, and the risk along the ridge axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    AutoLocator,
    LogLocator,
    NullFormatter,
    NullLocator,
    StrMethodFormatter,
)

from sweep.analysis.dataset import curves_of, status_of
from sweep.analysis.fit import fit
from sweep.analysis.noise import with_risk
from sweep.analysis.optimum import best_ridge
from sweep.errors import InputError
from sweep.model.from_dataset import ridge_of, settings
from sweep.plot.canvas import canvas, legend, lines, plain, require, symbol, title
from sweep.plot.slices import only, select, unused

_STYLES = ["o-", "s-", "^-", "d-"]
_GUIDES: dict[str, Any] = {
    "slope in theory": "--",
    "deterministic equivalent": ":",
    "Proposition F.2": "-.",
}


def learning_curves(
    ds: xr.Dataset,
    variable: str | Sequence[str] = "bias",
    *,
    hue: str | None = "features",
    x: str = "n",
    ax: Any = None,
    window: Any = None,
    noise: float | None = None,
    **chosen: Any,
) -> Figure:
    """The fitted statistic against n, with the seeds' 10 to 90% band, the paper's slope and the equivalent.

    variable: one, or several to overlay. hue: the axis that gets a line for each value.
    chosen: values of the other axes, which default to their middle ones. x: for a variable that is not over n.
    """
    names = [variable] if isinstance(variable, str) else list(variable)
    curves_of(ds)
    for name in names:
        require(
            "variable",
            name,
            [*(key for key in ds if ds[key].dtype.kind == "f"), *["risk"] * (noise is not None)],
        )
    dims = ds["bias" if names[0] == "risk" else names[0]].dims
    require("x", x, dims)
    if hue not in (None, "features"):
        require("hue", hue, list(ds.dims))
    idle = unused(ds, names[0])
    ds = select(ds, chosen, (x, hue or x, "seed")).compute()
    noise = noise if "risk" in names else None
    fitted = x == "n" and (noise is not None or set(names) & set(curves_of(ds)))
    fits = (
        fit(only(ds, names) if noise is None else ds, window=window, noise=noise)
        if fitted
        else xr.Dataset()
    )
    ds = ds if noise is None else with_risk(ds, noise)
    if alone := hue in ds.dims and ds.sizes[hue] == 1:
        ds, fits = ds.squeeze(hue), fits.squeeze(hue) if hue in fits.dims else fits
    figure, ((axes,),) = canvas(ax)
    entries: dict[str, Any] = {}
    guides: dict[str, Any] = {}
    for part, text, colour in lines(ds, hue if hue in dims and not alone else None):
        found = (
            fits.sel({hue: part[hue].item()}) if hue in fits.dims and hue not in part.dims else fits
        )
        for name, style in zip(names, _STYLES):
            values = part[name].where(status_of(part, name) == 1)
            words = [text, plain(name) if len(names) > 1 else ""]
            median = f"{name}_statistic" in found and found[f"{name}_statistic"].item() == "median"
            handle = _band(
                axes, values, x, median, style, colour if text else f"C{names.index(name)}"
            )
            if f"{name}_exponent" in found and np.isfinite(
                exponent := found[f"{name}_exponent"].item()
            ):
                words.append(f"{'median ' * median}slope {exponent:.3g}".replace("-", "−"))
            if f"{name}_exponent" in found and name == names[0]:
                guides |= _theory(axes, found, name, curves_of(ds)[name], colour)
            entries[", ".join(word for word in words if word)] = handle
    shown = ds[names[0]]
    _scales(axes, ds[x].values, x == "n" and curves_of(ds).get(names[0], False))
    axes.set(
        xlabel=symbol(x),
        ylabel=plain(shown.attrs.get("long_name", names[0])) if len(names) == 1 else None,
    )
    axes.set_title(title(shown.drop_vars(idle, errors="ignore")), fontsize="medium")
    legend(axes, entries | guides)
    if missing := int((status_of(ds, names[0]) != 1).sum()):
        axes.text(
            0.98,
            0.98,
            f"{missing} of {shown.size} cells missing",
            transform=axes.transAxes,
            ha="right",
            va="top",
            color="C3",
            fontsize="small",
        )
    return figure


def _band(ax: Any, values: xr.DataArray, x: str, median: bool, style: str, colour: Any) -> Any:
    rows = [
        row[~np.isnan(row)] for row in values.transpose(x, ...).values.reshape(values.sizes[x], -1)
    ]
    summary = [
        (*np.quantile(row, [0.1, 0.9]), np.median(row) if median else row.mean())
        if len(row)
        else [0] * 3
        for row in rows
    ]
    low, high, centre = np.where(np.array(summary) > 0, summary, np.nan).T
    ax.fill_between(values[x].values, low, high, color=colour, alpha=0.15, linewidth=0)
    return ax.plot(
        values[x].values,
        centre,
        style,
        color=colour,
        markersize=3.5 * (len(rows) < 40),
        linewidth=1.2,
    )[0]


def _theory(ax: Any, fits: xr.Dataset, name: str, exponential: bool, colour: Any) -> dict[str, Any]:
    """What theory says of one curve. A slope has no constant: Θ goes through the last point, O the first."""
    n, curve, reference = (
        fits.n.values,
        fits[f"{name}_curve"].values,
        fits[f"{name}_reference"].values,
    )
    x, slope = n if exponential else np.log(n), np.full(len(n), np.nan)
    if (curve > 0).any() and np.isnan(reference).all():
        at = np.flatnonzero(curve > 0)[0 if fits[f"{name}_claim"].item() == "O" else -1]
        slope = np.exp(
            np.minimum(np.log(curve[at]) + fits[f"{name}_theory"].item() * (x - x[at]), 700)
        )
    drawn = {}
    for (text, style), y in zip(
        _GUIDES.items(), (slope, fits[f"{name}_equivalent"].values, reference)
    ):
        if (shown := (y > 0) & (y < np.inf)).any():
            line = Line2D(
                n, np.where(shown, y, np.nan), linestyle=style, color=colour, linewidth=1.0
            )
            (ax.add_artist if y is slope else ax.add_line)(
                line
            )  # a loose bound must not stretch the axes
            drawn[text] = Line2D([], [], linestyle=style, color="0.3", linewidth=1.0)
    return drawn


def _scales(ax: Any, x: Any, exponential: bool) -> None:
    if not any(np.isfinite(line.get_ydata()).any() for line in ax.lines):
        ax.text(0.5, 0.5, "no positive value to show", transform=ax.transAxes, ha="center")
        ax.set(xticks=[], yticks=[])
        return
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    if high < 100 * low:
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        ax.yaxis.set_major_formatter("{x:.4g}")
    if high < 5 * low:
        ax.yaxis.set(major_locator=AutoLocator(), minor_locator=NullLocator())
    if not exponential:
        ax.set_xscale("log")
        if x[-1] < 100 * x[0]:
            ax.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)),
                major_formatter=StrMethodFormatter("{x:g}"),
                minor_formatter=NullFormatter(),
            )


def ridge_curves(ds: xr.Dataset, noise: float | None, *, ax: Any = None, **chosen: Any) -> Figure:
    """The mean risk against λ for each n, with the best ridges marked."""
    if noise is None:
        raise InputError("noise: a figure of the best ridge needs the variance of the noise")
    axis = settings(ds).get("ridge axis", "")
    ds = select(ds, chosen, ("n", "seed", axis)).compute()
    best, noisy = best_ridge(ds, noise), with_risk(ds, noise)
    figure, ((axes,),) = canvas(ax)
    entries = {}
    for part, text, colour in lines(noisy, "n"):
        ridge = ridge_of(part)
        entries[text] = axes.plot(
            ridge.where(ridge > 0), part.risk.mean("seed", skipna=False), color=colour
        )[0]
    text = "best"
    if "ridge_exponent" in best and best.ridge_exponent.notnull():
        rates = [f"n^{{{best[name].item():.2f}}}" for name in ("ridge_exponent", "risk_exponent")]
        text += rf": $\lambda \propto {rates[0]}$, risk $\propto {rates[1]}$"
    entries[text] = axes.plot(
        best.ridge.where(best.ridge > 0), best.risk, "ko-", markersize=4, linewidth=0.8
    )[0]
    if "risk_theory" in best:
        text = (
            f"paper: $n^{{{best.ridge_theory.item():.2f}}}$, $n^{{{best.risk_theory.item():.2f}}}$"
        )
        entries[text] = Line2D([], [], linestyle="")
    if (best.ridge > 0).any():
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel=symbol("ridge"), ylabel=rf"excess risk at $\sigma^2$ = {noise:g}")
    axes.set_title(title(noisy.risk), fontsize="medium")
    legend(axes, entries)
    return figure
