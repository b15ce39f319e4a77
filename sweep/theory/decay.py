"""The two decay laws (Assumptions PE and EE)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array, Grid


@dataclass(frozen=True)
class Decay:
    """λ_k = e^(−critical(a) · u_k), θ_k = e^(−r u_k) and λ = e^(−b u_n).

    The position u_k is k under exponential decay, and otherwise log ω_k = log((k − ½)π). The
    exponents may be numbers, arrays of floats or of balls, or xarray's.
    """

    exponential: bool

    def position(self, k: ArrayLike) -> Array:
        """u_k, for modes counted from 1."""
        k = np.asarray(k, dtype=float)
        return k if self.exponential else np.log((k - 0.5) * np.pi)

    def critical(self, a: Any) -> Any:
        """The b at which the ridge equals λ_n: a ridge is strong up to here and weak beyond."""
        return a if self.exponential else 1 + a

    def source(self, a: Any, r: Any) -> Any:
        """The source coefficient s (Assumption SC)."""
        return (2 * r + a) / self.critical(a)

    def target_decay(self, a: Any, s: Any) -> Any:
        """The r of a source coefficient. It is not positive for the roughest targets."""
        return (s * self.critical(a) - a) / 2

    def is_strong(self, a: Any, b: Any) -> Any:
        return b <= self.critical(a) * (1 + 1e-10)  # coordinates are rounded to 12 digits


@dataclass(frozen=True)
class Laws:
    """The spectra, targets and test spectrum of a grid: the one description of them.

    The drawn columns, the series past them, ball arithmetic and the equivalent all ask this. So
    its arrays may hold floats or balls, and its methods use only arithmetic.

    a: (A,). targets: (R,), values of r, or of s if `by_source`. test_a: (1,), or None for no shift.
    """

    decay: Decay
    a: Array
    targets: Array
    by_source: bool = False
    test_a: Array | None = None

    @classmethod
    def of(cls, decay: Decay, grid: Grid, test_a: float | None = None) -> Self:
        """From the axis a, and the axis r or s."""
        shift = None if test_a is None else np.array([test_a])
        return cls(decay, grid["a"], grid["s" if "s" in grid else "r"], "s" in grid, shift)

    def __getitem__(self, spectra: slice) -> Self:
        return replace(self, a=self.a[spectra])

    @property
    def r(self) -> Array:
        """(R,) if all spectra share it, otherwise (A, R)."""
        if self.by_source:
            return self.decay.target_decay(self.a[:, None], self.targets)
        return self.targets

    @property
    def s(self) -> Array:
        """(A, R) The source coefficients."""
        return self.tail_rates / self.decay.critical(self.a)[:, None]

    @property
    def tail_rates(self) -> Array:
        """(A, R) The rate 2r + a at which Σ_{j>k} λ_j θ_j² falls, in a form that cannot cancel."""
        a = self.a[:, None]
        return self.targets * self.decay.critical(a) if self.by_source else 2 * self.targets + a

    def log_eigenvalues(self, position: Array) -> Array:
        """(A, P), at the positions u_k, (P,)."""
        return -self.decay.critical(self.a)[:, None] * position

    def log_targets(self, position: Array) -> Array:
        """log |θ|, with the shape of r and then (P,)."""
        return -self.r[..., None] * position

    def log_coefficients(self, position: Array) -> Array:
        """(A, R, P), log |c| with c = Σ^½θ."""
        return self.log_targets(position) + self.log_eigenvalues(position)[:, None] / 2

    def log_ratios(self, position: Array) -> Array | None:
        """(A, P), the log of each test eigenvalue over its eigenvalue."""
        return None if self.test_a is None else (self.a - self.test_a)[:, None] * position


POLYNOMIAL = Decay(exponential=False)
DECAYS = {"polynomial": POLYNOMIAL, "exponential": Decay(exponential=True)}
