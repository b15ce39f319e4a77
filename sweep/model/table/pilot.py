"""What a seed's first rows say by themselves: their spectrum, and their own learning curve."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from sweep.cells import EPS, Array, Cells, Status
from sweep.model.base import stream
from sweep.solver.kernel.held_out import Training, row_errors
from sweep.theory.forecast import Forecast, forecast, sizes_within
from sweep.theory.source import SourceCondition, source_condition

LEAST_FOR_FORECAST = 32  # rows; the smallest part of the pilot then has two


@dataclass(frozen=True)
class Pilot:
    """The rows that a forecast may see. whole: all of them, group by group, labels centred."""

    whole: Training
    _forecasts: dict[bytes, Forecast] = field(default_factory=dict)  # by their shifts

    @cached_property
    def _spectrum(self) -> tuple[Array, SourceCondition]:
        """The eigenvalues of K/m, decreasing, and the exponents that go with them."""
        values, vectors = linalg.eigh(self.whole.gram - self.whole.intercept, driver="evd")
        return values[::-1] / len(values), source_condition(values, vectors, self.whole.labels)

    def spectrum_cells(self, k: Array) -> dict[str, Cells]:
        """The k-th eigenvalues, from 1, and the estimates, by the names of their variables."""
        spectrum, source = self._spectrum
        eigenvalues = np.pad(spectrum, (0, k.max()))[k - 1]
        resolved = eigenvalues > 1e7 * EPS * spectrum[0]
        return {
            "eigenvalue": Cells.of(eigenvalues, resolved, otherwise=Status.ABSENT),
            "a_estimate": Cells.of(source.a, otherwise=Status.ABSENT),
            "r_estimate": Cells.of(source.r, otherwise=Status.ABSENT),
            "s_estimate": Cells.of(source.s, otherwise=Status.ABSENT),
        }

    def forecast(self, ridges_at: Callable[[int], Array], test_rows: int) -> Forecast:
        """ridges_at: λ for each value of the ridge axis, at a given size."""
        sizes = sizes_within(len(self.whole.gram))
        shifts = np.array([size * ridges_at(size) for size in sizes])
        if (key := shifts.tobytes()) not in self._forecasts:
            parts = map(self._parts, sizes[:-1], shifts[:-1])
            errors = np.array([*parts, row_errors(self.whole, shifts[-1])])
            groups = np.unique(self.whole.groups, return_inverse=True)[1]
            rng = stream(0, "resampling")
            self._forecasts[key] = forecast(sizes, errors, groups, test_rows, rng)
        return self._forecasts[key]

    def _parts(self, size: int, shifts: Array) -> Array:
        """Each row's squared error (B, m), as a mean over the parts that hold none of its group."""
        whole, m = self.whole, len(self.whole.gram)
        total, count = np.zeros((len(shifts), m)), np.zeros(m)
        for start in range(0, m - size + 1, size):
            part = slice(start, start + size)
            others = np.flatnonzero(~np.isin(whole.groups, whole.groups[part]))
            if not len(others):
                continue
            labels = whole.labels - whole.labels[:, part].mean(axis=1, keepdims=True)
            training = replace(whole, labels=labels).part(part)
            tested = whole.gram[others, part], labels[:, others]
            total[:, others] += row_errors(training, shifts, tested)
            count[others] += 1
        return total / np.where(count > 0, count, np.nan)
