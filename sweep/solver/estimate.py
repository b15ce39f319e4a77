"""What each route of the solver answers: values, and how wrong they may be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array, Cells

# The promise is 1e-6. Error estimates are first-order and partly random, so must beat it tenfold.
TOLERANCE = 1e-7
# Above this, a first-order estimate means nothing, and the rank of a matrix is itself in doubt.
FIRST_ORDER = 1e-2
# A sum of squares below this may have lost terms to underflow.
SMALLEST = 1e-250


@dataclass(frozen=True)
class Estimate:
    """Logarithms of some quantities, and estimates of their relative errors, in equal shapes.

    For a risk, the last axis holds the bias of each target and then the variance.
    """

    logs: Array
    errors: Array

    @classmethod
    def unknown(cls, *shape: int) -> Self:
        return cls(np.full(shape, np.nan), np.full(shape, np.inf))

    @classmethod
    def agreed(cls, answers: Sequence[Self]) -> Self:
        """The first answer, with errors that cover every answer's and the distances to them."""
        logs = np.array([answer.logs for answer in answers])
        distances = np.abs(np.subtract(logs, logs[0], np.zeros_like(logs), where=logs != logs[0]))
        errors = distances + [answer.errors for answer in answers]
        return cls(logs[0], errors.max(axis=0))

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> Self:
        """A view."""
        return type(self)(self.logs[index], self.errors[index])

    def improve(self, other: Self) -> None:
        """Take, in place, each of the other's values whose error is smaller."""
        better = other.errors < self.errors
        np.copyto(self.logs, other.logs, where=better)
        np.copyto(self.errors, other.errors, where=better)

    def doubtful(self) -> list[int]:
        """The indices, along the first axis, that still have a value in doubt."""
        worst = self.errors.reshape(len(self.errors), -1).max(axis=1)
        return np.flatnonzero(worst > TOLERANCE).tolist()

    def cells(self) -> Cells:
        return Cells.from_logs(self.logs, self.errors <= TOLERANCE)


def retry(
    estimate: Estimate,
    route: Callable[[slice, bool], Estimate],
    together: list[slice],
    *,
    by_eigenvectors: bool,
) -> None:
    """Try a float64 route harder on an estimate (B, ...) that it has made for groups of ridges.

    route: takes some ridges, and whether to compute eigenvectors carefully. If it uses any, the
    doubtful groups are first redone with that care. Then each doubtful ridge is redone alone.
    """
    for group in together if by_eigenvectors else ():
        if estimate[group].doubtful():
            estimate[group].improve(route(group, True))
    if len(together) < len(estimate.logs):
        for j in estimate.doubtful():
            estimate[j : j + 1].improve(route(slice(j, j + 1), True))
