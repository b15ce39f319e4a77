"""A learning curve forecast from a pilot sample of real data.

The deterministic equivalent's test error is E(κ)/(1 − γ), where E(κ) = Σ (κ/(λ_k + κ))² c_k² + σ², and κ and γ follow
from the degrees of freedom df(κ) = Σ λ_k/(λ_k + κ). Varying the pilot's ridge traces both functions out. More rows
reach smaller κ, where df ∝ κ^(−1/(1+a)) and E ∝ κ^s continue them.
"""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array

_TRUSTED = 0.9  # of the pilot's rows, in df; beyond it a few close pairs decide κ
_WINDOW = 4.0  # the last factor of df over which s is fitted


@dataclass(frozen=True)
class Forecast:
    """Along increasing log κ: log df, log E and −d log df/d log κ. a and s: the exponents that continued them."""

    log_kappa: Array
    log_freedom: Array
    log_residual: Array
    growth: Array
    a: float
    s: float

    @property
    def r(self) -> float:
        return (self.s * (1 + self.a) - self.a) / 2

    def test_error(self, n: int, ridges: Array) -> Array:
        """At the κ with df + nλ/κ = n, where nγ = df + κ df′. NaN where df never reaches n."""
        freedom = np.exp(self.log_freedom)
        reach = np.maximum.accumulate(np.exp(self.log_kappa) * (1 - freedom / n))
        residual, gamma = (
            np.interp(ridges, reach, y, left=np.nan)
            for y in (self.log_residual, freedom * (1 - self.growth) / n)
        )
        return np.exp(residual) / (1 - gamma)


def forecast(eigenvalues: Array, vectors: Array, labels: Array) -> Forecast:
    """From the eigendecomposition of the pilot's kernel matrix, and its labels.

    E comes from the exact leave-one-out error. Generalised cross-validation would assume that all rows have the same
    leverage, and on real tables gives as little as half the error.
    """
    m = len(labels)
    gain = 1 / (eigenvalues + eigenvalues.sum() * np.geomspace(1e-12, 1e4, 200)[:, None])
    gain = gain[gain @ eigenvalues < _TRUSTED * m]
    left_out = np.mean(
        ((gain * (labels @ vectors)) @ vectors.T / (gain @ (vectors**2).T)) ** 2, axis=1
    )
    freedom, slack = gain @ eigenvalues, gain.sum(axis=1) ** 2 / (gain**2).sum(axis=1) / m  # 1 − γ
    traced = (
        np.log(freedom),
        np.log(left_out * slack),
        np.maximum(1 - (1 - slack) * m / freedom, 1e-6),
    )

    log_kappa = -np.log(gain.sum(axis=1))
    even = np.linspace(log_kappa[0], log_kappa[-1], 800)
    log_freedom, log_residual, growth = (np.interp(even, log_kappa, y) for y in traced)
    window = slice(max(3, int(np.sum(log_freedom > log_freedom[0] - np.log(_WINDOW)))))
    # E/growth is the ridgeless error at n = df, whose slope is −(1 + a)s.
    slope = np.polyfit(log_freedom[window], (log_residual - np.log(growth))[window], 1)[0]
    s, further = np.clip(-growth[0] * slope, 0, 2), np.linspace(-60, 0, 2000, endpoint=False)
    return Forecast(
        np.append(even[0] + further, even),
        np.append(log_freedom[0] - growth[0] * further, log_freedom),
        np.append(log_residual[0] + s * further, log_residual),
        np.append(np.full(len(further), growth[0]), growth),
        a=1 / growth[0] - 1,
        s=s,
    )
