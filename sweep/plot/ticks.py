"""Placing an axis' values on a page, including b = inf, λ = 0 and names."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator

from sweep.cells import Array, log
from sweep.plot.canvas import show, symbol


@dataclass(frozen=True)
class Placement:
    """centres, edges: of each value's cell. regular: the values that sit at their own (or their log's) position."""

    name: str
    values: Array
    centres: Array
    edges: Array
    regular: Array

    @classmethod
    def of(cls, name: str, values: Array) -> Self:
        if values.dtype.kind not in "iuf":
            centres, regular = (
                np.arange(len(values), dtype=float),
                np.zeros(len(values), dtype=bool),
            )
        else:
            centres = log(values) / np.log(10) if name == "ridge" else values.astype(float)
            regular = np.isfinite(centres)
            finite = centres[regular] if regular.any() else np.zeros(1)
            step = np.ptp(finite) / min(len(finite) - 1, 10) if len(finite) > 1 else 1.0
            centres = np.nan_to_num(centres, posinf=finite[-1] + step, neginf=finite[0] - step)
        gaps = np.diff(centres) if len(centres) > 1 else np.array([abs(centres[0]) / 2 or 1.0])
        edges = np.concatenate(
            [
                centres[:1] - gaps[0] / 2,
                (centres[1:] + centres[:-1]) / 2,
                centres[-1:] + gaps[-1] / 2,
            ]
        )
        return cls(name, values, centres, edges, regular)

    def mark(self, axis: Any, labelled: bool = True) -> None:
        """Label a Matplotlib axis."""
        inside = self.centres[self.regular]
        ticks = (
            inside
            if len(inside) < 3
            else MaxNLocator(6, steps=[1, 2, 5, 10], integer=self.name == "ridge").tick_values(
                *inside[[0, -1]]
            )
        )
        ticks = [t for t in ticks if inside[0] - 1e-9 <= t <= inside[-1] + 1e-9]
        labels = [f"$10^{{{t:.3g}}}$" if self.name == "ridge" else f"{t:.4g}" for t in ticks]
        axis.set_ticks(
            [*ticks, *self.centres[~self.regular]],
            [*labels, *map(show, self.values[~self.regular].tolist())],
        )
        axis.set_label_text(symbol(self.name) if labelled else "")
        if not labelled:
            axis.set_ticklabels([])
