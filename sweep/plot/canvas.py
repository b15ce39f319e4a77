"""What all figures share: axes to draw on, slices to draw, and their labels."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure

from sweep.errors import InputError
from sweep.model.axes import suggestion

_SYMBOLS = {name: f"${name}$" for name in "abknrs"} | {
    "b_ratio": r"$b/b_\mathrm{crit}$",
    "ridge": r"$\lambda$",
}
_MOST_LINES = 8


class Sheet(Figure):
    """A figure that a notebook shows without pyplot, whose global state a library should leave alone."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def canvas(
    ax: Any, rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.4, 3.5)
) -> tuple[Any, Any]:
    """The figure and a (rows, columns) array of axes: the user's, or new ones of `size` inches each."""
    if ax is None:
        figure = Sheet(figsize=(size[0] * columns, size[1] * rows + 0.3), layout="constrained")
        return figure, figure.subplots(rows, columns, squeeze=False)
    if np.size(ax) != rows * columns:
        raise InputError(
            f"ax: this figure needs {rows} × {columns} axes, not {np.size(ax)}; select one kind of features"
        )
    axes = np.reshape(ax, (rows, columns))
    return axes[0, 0].figure, axes


def plain(text: Any) -> str:
    """A user's text, safe from mathtext."""
    return str(text).replace("$", r"\$")


def symbol(name: str) -> str:
    return _SYMBOLS.get(name, plain(name))


def show(value: Any) -> str:
    return (
        plain(value)
        if isinstance(value, str)
        else r"$\infty$"
        if value == np.inf
        else f"{value:.4g}"
    )


def label(name: str, value: Any) -> str:
    return show(value) if isinstance(value, str) else f"{symbol(name)} = {show(value)}"


def title(data: xr.Dataset | xr.DataArray) -> str:
    """The values that a slice holds fixed."""
    fixed = [
        name
        for name in ("features", "a", "b_ratio", "b", "r", "s", "target")
        if name in data.coords
    ]
    fixed += [str(name) for name in data.coords if name not in (*fixed, "independent", "p", "seed")]
    return ", ".join(label(name, data[name].item()) for name in fixed if not data[name].dims)


def require(what: str, name: Any, known: Sequence[Any]) -> None:
    if name not in known:
        raise InputError(f"{what}: there is no {name!r} here; {suggestion(name, map(str, known))}")


def lines(data: xr.Dataset, hue: str | None) -> Iterator[tuple[xr.Dataset, str, Any]]:
    """For each line, at most eight spread along the hue axis: its slice, its label and its colour."""
    if hue is None or hue not in data.dims:
        yield data, "", "C0"
        return
    picks = np.unique(np.linspace(0, data.sizes[hue] - 1, _MOST_LINES).round().astype(int))
    for i, pick in enumerate(picks):
        value = data[hue][pick].item()
        colour = (
            f"C{i}"
            if isinstance(value, str)
            else colormaps["viridis"](0.85 * i / max(len(picks) - 1, 1))
        )
        yield data.isel({hue: pick}), label(hue, value), colour


def legend(ax: Any, entries: Mapping[str, Any]) -> None:
    """Labels are passed explicitly, since Matplotlib hides those that start with an underscore."""
    if shown := {text: handle for text, handle in entries.items() if text}:
        texts = [f" {text}" if text.startswith("_") else text for text in shown]
        ax.legend(list(shown.values()), texts, fontsize="x-small", framealpha=0.8, edgecolor="none")
