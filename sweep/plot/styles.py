"""How each kind of line looks. A kind looks the same in every figure."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from sweep.cells import Array
from sweep.plot.labels import hue_phrases, plain
from sweep.plot.slices import is_numeric

KIND_SYMBOLS = {"Theta": "Θ", "O": "O"}


@dataclass(frozen=True)
class Guide:
    """A line that shows theory rather than a measurement.

    Attributes
    ----------
    text
        Its entry in the legend.
    linestyle, marker
        How it looks. The marker stands in for the line at a point that has no neighbour.
    """

    text: str
    linestyle: Literal["--", "-.", ":"]
    marker: str

    def line(self, x: Array, y: Array, colour: str) -> Line2D:
        shown = np.pad(np.isfinite(y), 1)
        alone = shown[1:-1] & ~shown[:-2] & ~shown[2:]
        return Line2D(
            x,
            y,
            color=colour,
            label=self.text,
            linestyle=self.linestyle,
            linewidth=1.0,
            marker=self.marker if alone.any() else "",
            markevery=alone.tolist(),
            markersize=8,
            markerfacecolor="none",
        )


EQUIVALENT = Guide("deterministic equivalent", ":", "x")
_CLAIM_MARKERS = "^P*h<>"
_UNFITTED = "not in the fit"


def claim_guide(kind: str, label: str) -> Guide:
    """For a claim of the kind `Theta` or `O`."""
    if kind == "O":
        return Guide(f"{plain(label)}, O (bound on the slope)", "-.", "v")
    return Guide(f"{plain(label)}, Θ", "--", "s")


def claim_markers(labels: Iterable[str]) -> dict[str, str]:
    """A marker for each claim but the first, which needs none."""
    return dict(zip(list(dict.fromkeys(labels))[1:], cycle(_CLAIM_MARKERS)))


def _mark_apart(lines: list[Line2D]) -> None:
    """Claims of one kind share their dashes, so markers tell them apart."""
    for style in {line.get_linestyle() for line in lines}:
        alike = [line for line in lines if line.get_linestyle() == style]
        markers = claim_markers(str(line.get_label()) for line in alike)
        for line in alike:
            if marker := markers.get(str(line.get_label())):
                line.set(marker=marker, markersize=6, markevery=None)


def guide_entries(lines: list[Line2D]) -> dict[str, Line2D]:
    """Make guides that differ look different, and give one grey entry of the legend for each."""
    _mark_apart(lines)
    entries: dict[str, Line2D] = {}
    for line in lines:
        blank = Line2D([], [], color="0.3", linewidth=1.0, marker="")
        key = entries.setdefault(str(line.get_label()), blank)
        key.set(linestyle=line.get_linestyle(), markerfacecolor="none")
        if line.get_marker():
            key.set_marker(line.get_marker())
    return entries


def mark_unfitted(ax: Axes, x: Array, y: Array) -> dict[str, Line2D]:
    """Put grey discs behind points that no slope covers. Gives the legend's entry, if any show."""
    if not np.isfinite(y).any():
        return {}
    (marks,) = ax.plot(x, y, "o", color="0.78", markersize=9, zorder=1.5, label=_UNFITTED)
    return {_UNFITTED: marks}


def note_entry() -> Line2D:
    """The key of an entry of the legend that is only text."""
    return Line2D([], [], linestyle="")


def hues(data: xr.Dataset, hue: str | None) -> list[tuple[str, str]]:
    """The label and the colour of each line: colours in order for numbers, distinct for names."""
    if hue is None or hue not in data.dims:
        return [("", "C0")]
    values = data[hue].values
    colours = [f"C{index}" for index in range(len(values))]
    if is_numeric(values):
        colours = [to_hex(rgb) for rgb in colormaps["viridis"](np.linspace(0, 0.85, len(values)))]
    return list(zip(hue_phrases(hue, values), colours))
