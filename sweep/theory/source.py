"""The exponents a, r and s that a sample of real data shows, as far as it can see.

The deterministic equivalent's test error is E(κ)/(1 − γ), where
E(κ) = Σ (κ/(λ_k + κ))² c_k² + σ², and κ and γ follow from the degrees of freedom
df(κ) = Σ λ_k/(λ_k + κ). Varying the sample's ridge traces both functions out. At the smallest κ
that it reaches, they are taken for df ∝ κ^(−1/(1+a)) and E ∝ κ^s.
"""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array
from sweep.theory.decay import POLYNOMIAL

_TRUSTED = 0.9  # of the sample's rows, in df; beyond it a few close pairs decide κ
_WINDOW = 4.0  # the last factor of df over which s is fitted


@dataclass(frozen=True)
class SourceCondition:
    """NaN where the sample has no kernel or no labels to speak of."""

    a: float
    s: float

    @property
    def r(self) -> float:
        return POLYNOMIAL.target_decay(self.a, self.s)


@dataclass(frozen=True)
class _RidgePath:
    """log κ, log df, log E and growth = −d log df/d log κ, each along increasing ridges."""

    log_kappa: Array
    log_freedom: Array
    log_residual: Array
    growth: Array


def source_condition(eigenvalues: Array, vectors: Array, labels: Array) -> SourceCondition:
    """From the eigendecomposition of the kernel matrix, and labels (T, m) of moderate size."""
    if not (labels.any() and eigenvalues.any()):
        return SourceCondition(np.nan, np.nan)
    path = _ridge_path(np.maximum(eigenvalues, 0), vectors, labels)
    # Even steps in log κ, since many small ridges have nearly the same κ.
    log_kappa = np.linspace(path.log_kappa[0], path.log_kappa[-1], 800)
    log_freedom = np.interp(log_kappa, path.log_kappa, path.log_freedom)
    log_residual = np.interp(log_kappa, path.log_kappa, path.log_residual)
    growth = np.interp(log_kappa, path.log_kappa, path.growth)
    window = slice(max(3, int(np.sum(log_freedom > log_freedom[0] - np.log(_WINDOW)))))
    # E/growth is the ridgeless error at n = df, whose slope is −(1 + a)s.
    slope = np.polyfit(log_freedom[window], (log_residual - np.log(growth))[window], 1)[0]
    return SourceCondition(a=1 / growth[0] - 1, s=np.clip(-growth[0] * slope, 0, 2))


def _ridge_path(eigenvalues: Array, vectors: Array, labels: Array) -> _RidgePath:
    """What the sample shows as the shift μ of K increases.

    With G = (K + μI)⁻¹ on m rows: κ = 1/Tr G, df = Tr KG and 1 − γ = (Tr G)²/(m Tr G²). E comes
    from the exact leave-one-out residuals (Gy)_i/G_ii. Generalised cross-validation would assume
    that all rows have the same leverage, and on real tables gives as little as half the error.
    """
    m = len(eigenvalues)
    gain = 1 / (eigenvalues + eigenvalues.sum() * np.geomspace(1e-12, 1e4, 200)[:, None])
    gain = gain[gain @ eigenvalues < _TRUSTED * m]
    diagonal = gain @ (vectors**2).T
    squares = sum(((gain * rotated) @ vectors.T / diagonal) ** 2 for rotated in labels @ vectors)
    freedom, trace = gain @ eigenvalues, gain.sum(axis=1)
    slack = trace**2 / (gain**2).sum(axis=1) / m  # 1 − γ
    growth = np.maximum(1 - (1 - slack) * m / freedom, 1e-6)
    return _RidgePath(
        log_kappa=-np.log(trace),
        log_freedom=np.log(freedom),
        log_residual=np.log(np.mean(squares, axis=1) * slack),
        growth=growth,
    )
