"""What the solver is asked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sweep.cells import Array
from sweep.solver.filters.estimator import RIDGE, Estimator


@dataclass(frozen=True)
class Problems:
    """Problems that share one sample, in logarithms because exponential decay underflows.

    log_eigenvalues: (A, p), finite, each row decreasing.
    log_targets: log |θ|, (R, p) if all spectra have the same targets and otherwise (A, R, p).
    signs: of θ, (R, p). log_ridges: (A, B), with -inf for no ridge.
    log_ratios: (A, p), the log of ρ, each test eigenvalue over its eigenvalue. None if all are one.
    """

    log_eigenvalues: Array
    log_targets: Array
    signs: Array
    log_ridges: Array
    log_ratios: Array | None = None
    estimator: Estimator = RIDGE

    def __getitem__(self, spectra: slice) -> Self:
        shared = self.log_targets.ndim == 2
        return replace(
            self,
            log_eigenvalues=self.log_eigenvalues[spectra],
            log_targets=self.log_targets if shared else self.log_targets[spectra],
            log_ridges=self.log_ridges[spectra],
            log_ratios=None if self.log_ratios is None else self.log_ratios[spectra],
        )

    @property
    def log_cutoffs(self) -> Array:
        """(A, B) The ridges that would learn the same modes as the estimator does."""
        return self.estimator.log_cutoffs(self.log_ridges)

    def log_theta(self, spectrum: int) -> Array:
        """log |θ|, shape (R, p)."""
        return self.log_targets if self.log_targets.ndim == 2 else self.log_targets[spectrum]

    def log_coefficients(self, spectrum: int) -> Array:
        """log |c| with c = Σ^½ θ, shape (R, p)."""
        return self.log_theta(spectrum) + self.log_eigenvalues[spectrum] / 2

    def is_ridge(self, ridges: slice) -> bool:
        """Whether these are ridge regressions, as every estimator is with no ridge."""
        return self.estimator == RIDGE or bool((self.log_ridges[:, ridges] == -np.inf).all())


def finite_or_zero(log_scale: Array) -> Array:
    """A scale to divide by: one where the thing to be scaled is all zeros."""
    return np.where(np.isfinite(log_scale), log_scale, 0.0)
