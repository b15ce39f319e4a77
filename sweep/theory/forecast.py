"""A learning curve forecast from a pilot sample of real data.

The pilot's kernel matrix gives, for each ridge, the κ of the deterministic equivalent, the degrees of freedom
df(κ) = Σ λ_k/(λ_k + κ), and the residual E(κ) = Σ (κ/(λ_k + κ))² c_k² + σ² (Jacot et al. 2020; Wei, Hu and
Steinhardt 2022). More rows reach smaller κ, where df ∝ κ^(−1/(1+a)) and E ∝ κ^s continue the two.
"""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array

_POINTS = 200


@dataclass(frozen=True)
class Forecast:
    """log κ (increasing) with log df and log E at each, and the exponents by which they were continued."""

    log_kappa: Array
    log_freedom: Array
    log_residual: Array
    a: float
    s: float

    @property
    def r(self) -> float:
        return (self.s * (1 + self.a) - self.a) / 2

    def test_error(self, n: int, ridges: Array) -> Array:
        """E(κ)/(1 − γ), where df(κ) + nλ/κ = n and nγ = df + κ df′. NaN where df never reaches n."""
        kappa, freedom = np.exp(self.log_kappa), np.exp(self.log_freedom)
        gamma = freedom * (1 + np.gradient(self.log_freedom, self.log_kappa)) / n
        reach = np.maximum.accumulate(kappa * (1 - freedom / n))
        at = np.interp(ridges, reach, self.log_kappa, left=np.nan)
        return np.exp(np.interp(at, self.log_kappa, self.log_residual)) / (1 - np.interp(at, self.log_kappa, gamma))


def forecast(eigenvalues: Array, projections: Array) -> Forecast:
    """From the eigenvalues (m,) of the pilot's K, and its labels' projections (m,) on their eigenvectors."""
    shifts = eigenvalues.max() * np.geomspace(1e-12, 1e6, _POINTS)
    gain = 1 / (eigenvalues + shifts[:, None])
    log_kappa = -np.log(gain.sum(axis=1))
    log_freedom = np.log(gain @ eigenvalues)
    log_residual = np.log(gain**2 @ projections**2 / (gain**2).sum(axis=1))

    # κ stalls as the ridge vanishes; resample it evenly, and fit where df is in its last factor of four.
    moving = np.append(True, np.diff(np.maximum.accumulate(log_kappa)) > 1e-6)
    even = np.linspace(log_kappa[0], log_kappa[-1], 4 * _POINTS)
    log_freedom, log_residual = (np.interp(even, log_kappa[moving], y[moving]) for y in (log_freedom, log_residual))
    window = np.arange(len(even)) < max(3, int(np.sum(log_freedom > log_freedom[0] - np.log(4))))
    growth, s = np.polyfit(even[window], np.stack([-log_freedom, log_residual], axis=1)[window], 1)[0]
    s = np.clip(s, 0, 2)
    further = np.linspace(-60, 0, 4 * _POINTS, endpoint=False)
    return Forecast(
        np.append(even[0] + further, even),
        np.append(log_freedom[0] - growth * further, log_freedom),
        np.append(log_residual[0] + s * further, log_residual),
        a=1 / growth - 1,
        s=s,
    )
