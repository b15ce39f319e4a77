"""Reading back what a figure shows."""

from itertools import pairwise

import numpy as np
from matplotlib.collections import QuadMesh
from matplotlib.text import Text


def panels(figure):
    return [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]


def meshes(figure):
    return [mesh for ax in panels(figure) for mesh in ax.findobj(QuadMesh)]


def heights(line):
    """A line's y values, without the gaps that break it."""
    x, y = (np.asarray(values, dtype=float) for values in line.get_data())
    return y[~np.isnan(x)]


def measured(ax):
    """The lines of measurements, which are the solid ones."""
    return [line for line in ax.lines if line.get_linestyle() == "-"]


def guides(ax, text):
    return [line for line in ax.lines if line.get_label() == text]


def error_bars(ax, index=0):
    """The centres and half-widths of one line's error bars."""
    line, _, (bars,) = ax.containers[index]
    ends = [segment[:, 1] for segment in bars.get_segments() if len(segment)]
    return heights(line), np.diff(ends).ravel() / 2


def legend_texts(owner):
    """Of an Axes, or of a figure of several heatmaps."""
    legend = owner.legends[0] if hasattr(owner, "legends") else owner.get_legend()
    return [text.get_text() for text in legend.get_texts()]


def tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def one_line(text):
    return text.replace("\n", " ")


def assert_legends_are_clear(figure):
    """No legend lies on a panel or its labels, or off the page."""
    figure.draw_without_rendering()
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    for box in (legend.get_window_extent() for legend in legends):
        assert figure.bbox.padded(1).contains(box.x0, box.y0)
        assert figure.bbox.padded(1).contains(box.x1, box.y1)
        for ax in figure.axes:
            assert not box.overlaps(ax.bbox)
            assert not box.overlaps(ax.xaxis.get_tightbbox() or ax.bbox)


def assert_legible_on_a_page(figure):
    """Shrunk to a text width of 6.5 inches, no text is under 6 points, and no ticks collide."""
    shrunk = min(1, 6.5 / figure.get_figwidth())
    assert all(text.get_size() * shrunk >= 6 for text in figure.findobj(Text) if text.get_text())
    for ax in figure.axes:
        low, high = ax.get_xlim()
        labels = [text for text in ax.get_xticklabels() if low <= text.get_position()[0] <= high]
        upright = [text.get_window_extent() for text in labels if not text.get_rotation()]
        assert not ax.xaxis.get_visible() or all(a.x1 < b.x0 for a, b in pairwise(upright))
