"""The two decay laws (Assumptions PE and EE)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.cells import Array


@dataclass(frozen=True)
class Decay:
    """λ_k = e^(−critical(a) · u_k), θ_k = e^(−r u_k) and λ = e^(−b u_n).

    The position u_k is k under exponential decay, and otherwise log ω_k = log((k − ½)π).
    """

    exponential: bool

    def position(self, k: Any) -> Array:
        return (
            np.asarray(k, dtype=float)
            if self.exponential
            else np.log((np.asarray(k) - 0.5) * np.pi)
        )

    def critical(self, a: Any) -> Any:
        """The b at which the ridge equals λ_n: a ridge is strong up to here and weak beyond."""
        return a if self.exponential else 1 + a

    def source(self, a: Any, r: Any) -> Any:
        """The source coefficient s (Assumption SC)."""
        return (2 * r + a) / self.critical(a)

    def is_strong(self, a: Any, b: Any) -> Any:
        return b <= self.critical(a) * (1 + 1e-10)  # coordinates are rounded to 12 digits


POLYNOMIAL = Decay(exponential=False)
DECAYS = {"polynomial": POLYNOMIAL, "exponential": Decay(exponential=True)}
