"""What the solver is asked."""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array


@dataclass(frozen=True)
class Problems:
    """Problems that share one sample, in logarithms because exponential decay underflows.

    log_eigenvalues: (A, p), finite, each row decreasing.
    log_targets, signs: (R, p), log |θ| and the sign of θ.
    log_ridges: (A, B), with -inf for no ridge.
    """

    log_eigenvalues: Array
    log_targets: Array
    signs: Array
    log_ridges: Array

    def log_coefficients(self, spectrum: int) -> Array:
        """log |c| with c = Σ^½ θ, shape (R, p)."""
        return self.log_targets + self.log_eigenvalues[spectrum] / 2


def finite_or_zero(log_scale: Array) -> Array:
    """A scale to divide by: one where the thing to be scaled is all zeros."""
    return np.where(np.isfinite(log_scale), log_scale, 0.0)
