"""What the solver is asked, and what each of its routes answers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sweep.cells import Array

# The promise is 1e-6. Error estimates are first-order and partly random, so they must beat it tenfold.
TOLERANCE = 1e-7


@dataclass(frozen=True)
class Family:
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


@dataclass(frozen=True)
class Estimate:
    """Logarithms of bias (..., R) and variance (...), with estimates of their relative errors."""

    log_bias: Array
    log_variance: Array
    bias_error: Array
    variance_error: Array

    @classmethod
    def unknown(cls, ridges: tuple[int, ...], targets: int) -> Self:
        shapes = (*ridges, targets), ridges
        return cls(*(np.full(shape, fill) for fill in (np.nan, np.inf) for shape in shapes))

    def __getitem__(self, index: Any) -> Self:
        return type(self)(
            self.log_bias[index],
            self.log_variance[index],
            self.bias_error[index],
            self.variance_error[index],
        )

    def improve(self, other: "Estimate") -> None:
        """Take, in place, each of the other's values whose error is smaller."""
        for value, error, new_value, new_error in (
            (self.log_bias, self.bias_error, other.log_bias, other.bias_error),
            (self.log_variance, self.variance_error, other.log_variance, other.variance_error),
        ):
            better = new_error < error
            np.copyto(value, new_value, where=better)
            np.copyto(error, new_error, where=better)

    def doubtful(self) -> Array:
        """The indices, along the first axis, that still have a cell in doubt."""
        worst = np.maximum(self.variance_error, self.bias_error.max(axis=-1))
        return np.flatnonzero(worst.reshape(len(worst), -1).max(axis=1) > TOLERANCE)


def finite_or_zero(log_scale: Array) -> Array:
    """A scale to divide by: one where the thing to be scaled is all zeros."""
    return np.where(np.isfinite(log_scale), log_scale, 0.0)
