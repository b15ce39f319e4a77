"""What the ways of integrating ask, and what they answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array, Cells, Status
from sweep.solver.estimate import TOLERANCE
from sweep.solver.kernel.mean_squares import MeanSquares

# The sums over some nodes: from the nodes, their weights, their batches and the ridges' indices.
Solve = Callable[[Array, Array, Array, Array], MeanSquares]


@dataclass(frozen=True)
class Integrals:
    """means: (B, T) for the targets, and one more column for a variance. errors: of integration."""

    means: Cells
    errors: Array

    @classmethod
    def unknown(cls, ridges: int, columns: int) -> Self:
        return cls(Cells.of(np.full((ridges, columns), np.nan)), np.full((ridges, columns), np.nan))

    @classmethod
    def exact(cls, means: Cells) -> Self:
        """With the error that an exact rule is held to."""
        return cls(means, TOLERANCE * means.values)

    def error_cells(self) -> Cells:
        known = self.means.status == Status.OK
        return Cells(np.where(known, self.errors, np.nan), self.means.status)

    def take(self, ridges: Array, other: Self, where: Array) -> None:
        """In place, some cells from the other, which has only these ridges."""
        for ours, theirs in (
            (self.means.values, other.means.values),
            (self.means.status, other.means.status),
            (self.errors, other.errors),
        ):
            ours[ridges] = np.where(where, theirs, ours[ridges])

    def unresolved(self) -> Array:
        return self.means.status == Status.UNRESOLVED
