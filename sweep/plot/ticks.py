"""Placing an axis' values on a page, including b = inf, λ = 0 and names, and labelling them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, LogLocator, MaxNLocator, NullLocator

from sweep.cells import Array
from sweep.plot.labels import number_texts, symbol, value_text
from sweep.plot.slices import is_numeric

_TICK_CHARACTERS = 20  # of all labels together, which fit under the narrowest panel
_UPRIGHT_CHARACTERS = 36  # of names; more than that are slanted


@dataclass(frozen=True)
class Placement:
    """Where the sorted values of an axis go.

    Attributes
    ----------
    centres, edges
        Of each value's cell, in data coordinates.
    regular
        Which values stand at their own position. Only those may be joined by a line.
    log
        Whether the scale is logarithmic.
    """

    name: str
    values: Array
    centres: Array
    edges: Array
    regular: Array
    log: bool

    @classmethod
    def of(cls, axis_name: str, values: Array, log: bool | None = None) -> Self:
        """Place the values. Unless told, the scale is the one that spaces them more evenly."""
        if not is_numeric(values):
            centres = np.arange(len(values), dtype=float)
            regular = np.zeros(len(values), dtype=bool)
            return cls(axis_name, values, centres, _edges(centres), regular, log=False)
        log = _suits_log(axis_name, values) if log is None else log
        with np.errstate(divide="ignore"):
            positions = np.log(values) if log else values.astype(float)
        regular = np.isfinite(positions)
        finite = positions[regular] if regular.any() else np.zeros(1)
        step = np.ptp(finite) / min(len(finite) - 1, 10) if len(finite) > 1 else 1.0
        positions = np.nan_to_num(positions, posinf=finite[-1] + step, neginf=finite[0] - step)
        centres, edges = positions, _edges(positions)
        if log:
            centres, edges = np.where(regular, values, np.exp(centres)), np.exp(edges)
        return cls(axis_name, values, centres, edges, regular, log)

    def mark(self, ax: Axes, side: str, labelled: bool = True) -> None:
        """Give the side `x` or `y` of some axes its scale and, if `labelled`, ticks and a label."""
        axis: Axis = getattr(ax, f"{side}axis")
        if self.log:
            ax.set(**{f"{side}scale": "log"})
            axis.set_minor_locator(NullLocator())
        if len(self.values) == 1:
            ax.set(**{f"{side}lim": self.edges})
        if not labelled:
            axis.set_visible(False)  # ticks take most of the time that a panel needs
            return
        ticks = self._regular_ticks()
        others = [value_text(value) for value in self.values[~self.regular].tolist()]
        axis.set_ticks([*ticks, *self.centres[~self.regular]], [*number_texts(ticks), *others])
        axis.set_label_text(symbol(self.name))
        if side == "x" and len("".join(others)) > _UPRIGHT_CHARACTERS:
            for label in axis.get_ticklabels():
                label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")

    def _regular_ticks(self) -> list[float]:
        """The values themselves if they have room, otherwise round numbers among them."""
        values = self.centres[self.regular]
        if len(values) < 3:
            return values.tolist()
        gaps = np.diff(np.log(values) if self.log else values)
        characters = sum(len(f"{value:.4g}") for value in values)
        if characters <= _TICK_CHARACTERS and gaps.min() > gaps.sum() / 9:
            return values.tolist()
        locator = _LogTicks() if self.log else MaxNLocator(6, steps=[1, 2, 5, 10])
        return _between(locator.tick_values(values[0], values[-1]), values[0], values[-1])

    def points(self, y: Array, at: Array | slice = slice(None)) -> tuple[Array, Array]:
        """x and y of a line over the values, broken next to each that is not regular.

        `at` picks the values that y belongs to, if not all.
        """
        regular = self.regular[at]
        breaks = np.flatnonzero(~(regular[1:] & regular[:-1])) + 1
        x = self.centres[at].astype(float)
        return np.insert(x, breaks, np.nan), np.insert(y.astype(float), breaks, np.nan)


def _suits_log(axis_name: str, values: Array) -> bool:
    positive = values[(values > 0) & np.isfinite(values)]
    if axis_name in ("n", "ridge"):
        return True
    if len(positive) < 2 or (values < 0).any():
        return False
    if positive[-1] >= 100 * positive[0]:
        return True
    gaps, log_gaps = np.diff(positive), np.diff(np.log(positive))
    return bool(values[0] > 0 and log_gaps.max() / log_gaps.min() < gaps.max() / gaps.min())


def _edges(centres: Array) -> Array:
    gaps = np.diff(centres) if len(centres) > 1 else np.array([abs(centres[0]) / 2 or 1.0])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([centres[:1] - gaps[0] / 2, middles, centres[-1:] + gaps[-1] / 2])


def log_y(ax: Axes) -> None:
    """Make the y axis logarithmic, or say that nothing on it is positive."""
    if not any((np.asarray(line.get_ydata()) > 0).any() for line in ax.lines):
        ax.text(0.5, 0.5, "no positive value to show", transform=ax.transAxes, ha="center")
        ax.set_yticks([])
        return
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(_LogTicks())
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(_OneNotation())


class _LogTicks(LogLocator):
    """Round numbers on a logarithmic axis, however short or long it is."""

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        low, high = sorted((vmin, vmax))
        locators: list[Locator] = [
            LogLocator(numticks=7),
            LogLocator(subs=(1, 2, 5), numticks=9),
            MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3),
        ]
        for locator in locators:
            ticks = _between(locator.tick_values(low, high), low, high)
            if len(ticks) >= 3:
                break
        return ticks


def _between(ticks: Sequence[float], low: float, high: float) -> list[float]:
    """Those from low to high, up to rounding."""
    return [tick for tick in ticks if low - 1e-9 * abs(low) <= tick <= high + 1e-9 * abs(high)]


class _OneNotation(Formatter):
    """Labels that are all decimals or all powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return number_texts(values, digits=6)
