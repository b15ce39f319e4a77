"""An estimator is the share ψ(z) of the labels that it leaves unfitted at an eigenvalue z of K."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array

_MOST_STEPS = 10**6


@dataclass(frozen=True)
class Estimator:
    """Ridge regression on its own residuals, `steps` times: ψ = (μ/(z + μ))^steps, with μ = nλ.

    Infinitely many steps stand for gradient flow until the time 1/λ, ψ = e^(−z/μ). Each estimator
    learns the modes above its *cutoff* μ/steps, or μ for the flow, as a ridge of that size would.
    With no ridge all of them interpolate.
    """

    steps: float

    @classmethod
    def named(cls, name: object) -> Self:
        word = str(name).strip().lower()
        if word in ("ridge", "flow"):
            return cls(1 if word == "ridge" else math.inf)
        count = re.fullmatch(r"iterated-([0-9]{1,7})", word)
        if not (count and 1 <= int(count[1]) <= _MOST_STEPS):
            raise ValueError(
                f"{name!r} is unknown; choose ridge, flow, or iterated ridge as in iterated-2, "
                f"with 1 to {_MOST_STEPS:,} steps"
            )
        return cls(int(count[1]))

    @property
    def name(self) -> str:
        return {1: "ridge", math.inf: "flow"}.get(self.steps, f"iterated-{self.steps}")

    def log_cutoffs(self, log_ridges: Array) -> Array:
        return log_ridges if self.steps == math.inf else log_ridges - np.log(self.steps)

    def log_residual(self, x: Array) -> Array:
        """log ψ at x = z/cutoff."""
        return -x if self.steps == math.inf else -self.steps * np.log1p(x / self.steps)

    def gain(self, z: Array, cutoffs: Array) -> Array:
        """g = (1 − ψ)/z, which lies between 1/(z + cutoff) and 1.3 times that."""
        if self.steps == 1:
            return 1 / (z + cutoffs)
        x = z / cutoffs
        return np.where(np.abs(x) < 1e-17, 1 / cutoffs, -np.expm1(self.log_residual(x)) / z)


RIDGE = Estimator(1)
