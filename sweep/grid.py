"""Axes as arrays of labels: making them, joining them, and finding values on them."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from sweep.cells import Array, Grid

Point = dict[str, Any]  # one value on each of some axes


def spell(value: Any) -> str:
    """A value as text, so that 2000, 2000.0 and "2000" are one label."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def axis_of(values: Iterable[Any]) -> Array:
    """Sorted, unique labels. One text among numbers turns them all to text, as in 100 and "2n"."""
    values = list(values)
    if not any(isinstance(value, str) for value in values):
        return np.unique(values)
    return np.array(sorted({spell(value) for value in values}, key=_by_leading_number))


def _by_leading_number(text: str) -> tuple[float, str]:
    """Puts "2n" before "16n"."""
    number = re.match(r"\d+(\.\d+)?", text)
    return float(number[0]) if number else math.inf, text


def union(first: Array, second: Array) -> Array:
    return axis_of([*first.tolist(), *second.tolist()])


def positions(axis: Array, values: Array) -> Array:
    """Where each value stands on the axis, or -1."""
    if (axis.dtype.kind == "U") != (values.dtype.kind == "U"):
        axis, values = (np.array([spell(x) for x in side.tolist()]) for side in (axis, values))
    order = np.argsort(axis, kind="stable")
    nearest = order[np.searchsorted(axis, values, sorter=order) % len(axis)]
    return np.where(axis[nearest] == values, nearest, -1)


def points(grid: Grid) -> Iterator[Point]:
    """Every combination of the axes' values, with the last axis running fastest."""
    for values in product(*(axis.tolist() for axis in grid.values())):
        yield dict(zip(grid, values))


def sizes(grid: Grid) -> dict[str, int]:
    return {name: len(values) for name, values in grid.items()}
