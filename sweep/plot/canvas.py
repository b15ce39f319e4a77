"""Axes to draw on, and legends that stay clear of the data."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from sweep.cells import Array
from sweep.errors import InputError
from sweep.plot.labels import folded

AxesLike: TypeAlias = Axes | Sequence[Axes] | Sequence[Sequence[Axes]] | np.ndarray
Entries: TypeAlias = Mapping[str, Artist]
# The columns of a legend and the characters of its lines, to be tried until it fits its panel.
_LEGEND_SHAPES = ((2, 80), (1, 80), (1, 48), (1, 36), (1, 24))
_KEY_INCHES = 0.6  # the mark before an entry, and the space around both


class Sheet(Figure):
    """A figure of our own, which grows to make room for its legends."""

    legend_inches = 0.0  # the height added so far under each row of panels

    def _repr_mimebundle_(self, **_: object) -> dict:
        """A notebook is about to show this as a cell's value, so pyplot must not show it again."""
        if self.canvas.manager and "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return {}


def file_sheet() -> Sheet:
    """One that pyplot does not know of: it needs no display, and is freed with its last name."""
    sheet = Sheet()
    FigureCanvasAgg(sheet)  # keeps its renderer, and with it the sizes of texts
    return sheet


def _pyplot_sheet() -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=Sheet)


def canvas(
    ax: AxesLike | None,
    rows: int = 1,
    columns: int = 1,
    inches: tuple[float, float] = (4.0, 3.2),
    margins: tuple[float, float] = (0.0, 0.0),
    sheet: Sheet | None = None,
) -> tuple[Figure, Array]:
    """The figure and a (rows, columns) array of axes: the user's, or new ones of some inches.

    New ones are on `sheet`, or else on a new figure of pyplot's.
    """
    if ax is None:
        figure = sheet or _pyplot_sheet()
        figure.set_size_inches(inches[0] * columns + margins[0], inches[1] * rows + margins[1])
        figure.set_layout_engine("constrained")
        return figure, figure.subplots(rows, columns, squeeze=False)
    axes = np.array(ax, dtype=object)
    if axes.size != rows * columns:
        raise InputError(
            f"ax: this figure needs {rows} × {columns} axes, not {axes.size}; "
            "pass that many, or select one kind of features"
        )
    axes = axes.reshape(rows, columns)
    return axes[0, 0].get_figure(root=True), axes


def legend_below(ax: Axes, entries: Entries) -> None:
    """Put a legend under the x axis' label, where it cannot cover data, and make room for it."""
    # Matplotlib hides a label that starts with an underscore.
    shown = {f" {text}" if text[0] == "_" else text: key for text, key in entries.items() if text}
    figure = ax.get_figure(root=True)
    if not shown or figure is None:
        return
    before = _legend_inches(ax)[1]
    labels = ax.xaxis.get_tightbbox() or ax.bbox
    depth = (ax.bbox.y0 - labels.y0) / figure.dpi
    for columns, characters in _LEGEND_SHAPES:
        ax.legend(
            list(shown.values()),
            [folded(text, characters) for text in shown],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=offset_copy(ax.transAxes, figure, y=-depth),
            ncols=columns,
            fontsize="small",
            frameon=False,
            borderaxespad=0.2,
            columnspacing=1.0,
            handletextpad=0.5,
            labelspacing=0.3,
        )
        width, height = _legend_inches(ax)
        if width <= 1.15 * ax.bbox.width / figure.dpi:
            break
    _make_room(figure, ax, height, before)


def figure_legend(figure: Figure, entries: Entries) -> None:
    """Put one legend for all panels at the foot of the figure."""
    if not entries:
        return
    texts = [_fitting(figure, text) for text in entries]
    breaks = sum(text.count("\n") for text in texts)
    widest = _KEY_INCHES + max(_text_inches(figure, text) for text in texts)
    rows = math.ceil(len(entries) / max(1, figure.get_figwidth() // widest))
    figure.legend(
        list(entries.values()),
        texts,
        loc="outside lower center",
        ncols=math.ceil(len(entries) / rows),
        fontsize="small",
        frameon=False,
    )
    if isinstance(figure, Sheet):
        figure.set_figheight(figure.get_figheight() + 0.2 * (rows + breaks))


def _fitting(figure: Figure, text: str) -> str:
    """An entry of a legend, on as many lines as it needs to stay on the figure beside its key."""
    for characters in (120, 80, 60, 48, 36, 24):
        shown = folded(text, characters)
        if _KEY_INCHES + _text_inches(figure, shown) <= figure.get_figwidth():
            break
    return shown


def _text_inches(figure: Figure, text: str) -> float:
    return Text(text=text, fontsize="small", figure=figure).get_window_extent().width / figure.dpi


def _legend_inches(ax: Axes) -> tuple[float, float]:
    legend = ax.get_legend()
    if legend is None:
        return 0.0, 0.0
    box = legend.get_window_extent()
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi


def _make_room(figure: Figure, ax: Axes, inches: float, before: float) -> None:
    """Our own figure grows. With no layout engine the axes yield, as they do to a colour bar."""
    if isinstance(figure, Sheet):
        grid = ax.get_gridspec()
        extra = max(0.0, inches - figure.legend_inches)
        figure.set_figheight(figure.get_figheight() + extra * (grid.nrows if grid else 1))
        figure.legend_inches += extra
    elif figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position().bounds
        taken = min((inches - before) / figure.get_figheight(), height / 2)
        ax.set_position((left, bottom + taken, width, height - taken))
