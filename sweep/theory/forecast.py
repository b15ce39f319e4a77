"""A learning curve forecast from a pilot sample of real data.

The deterministic equivalent's test error is E(κ)/(1 − γ), where
E(κ) = Σ (κ/(λ_k + κ))² c_k² + σ², and κ and γ follow from the degrees of freedom
df(κ) = Σ λ_k/(λ_k + κ). Varying the pilot's ridge traces both functions out. More rows reach
smaller κ, where df ∝ κ^(−1/(1+a)) and E ∝ κ^s continue them.
"""

from dataclasses import dataclass

import numpy as np

from sweep.cells import Array

_TRUSTED = 0.9  # of the pilot's rows, in df; beyond it a few close pairs decide κ
_WINDOW = 4.0  # the last factor of df over which s is fitted


@dataclass(frozen=True)
class Forecast:
    """Along increasing log κ: log df, log E and growth = −d log df/d log κ.

    a and s: the exponents that continued them.
    """

    log_kappa: Array
    log_freedom: Array
    log_residual: Array
    growth: Array
    a: float
    s: float

    @property
    def r(self) -> float:
        return (self.s * (1 + self.a) - self.a) / 2

    def log_test_error(self, n: int, ridges: Array) -> Array:
        """At the κ with df + nλ/κ = n, where nγ = df + κ df′. NaN where df never reaches n."""
        freedom = np.exp(self.log_freedom)
        ridge_at_kappa = np.maximum.accumulate(np.exp(self.log_kappa) * (1 - freedom / n))
        log_residual = np.interp(ridges, ridge_at_kappa, self.log_residual, left=np.nan)
        gamma = np.interp(ridges, ridge_at_kappa, freedom * (1 - self.growth) / n, left=np.nan)
        return log_residual - np.log1p(-gamma)


def forecast(eigenvalues: Array, vectors: Array, labels: Array) -> Forecast:
    """From the eigendecomposition of the pilot's kernel matrix, and its labels."""
    unit = np.abs(labels).max()  # so that squares neither underflow nor overflow
    traced_at, *traced = _trace(eigenvalues, vectors, labels / unit)
    log_kappa = np.linspace(traced_at[0], traced_at[-1], 800)
    log_freedom, log_residual, growth = (np.interp(log_kappa, traced_at, y) for y in traced)
    log_residual += 2 * np.log(unit)

    window = slice(max(3, int(np.sum(log_freedom > log_freedom[0] - np.log(_WINDOW)))))
    # E/growth is the ridgeless error at n = df, whose slope is −(1 + a)s.
    slope = np.polyfit(log_freedom[window], (log_residual - np.log(growth))[window], 1)[0]
    s = np.clip(-growth[0] * slope, 0, 2)
    further = np.linspace(-60, 0, 2000, endpoint=False)
    return Forecast(
        np.append(log_kappa[0] + further, log_kappa),
        np.append(log_freedom[0] - growth[0] * further, log_freedom),
        np.append(log_residual[0] + s * further, log_residual),
        np.append(np.full(len(further), growth[0]), growth),
        a=1 / growth[0] - 1,
        s=s,
    )


def _trace(eigenvalues: Array, vectors: Array, labels: Array) -> tuple[Array, Array, Array, Array]:
    """log κ, log df, log E and the growth of df, along increasing shifts μ of the pilot's K.

    With G = (K + μI)⁻¹ on m rows: κ = 1/Tr G, df = Tr KG and 1 − γ = (Tr G)²/(m Tr G²). E comes
    from the exact leave-one-out residuals (Gy)_i/G_ii. Generalised cross-validation would assume
    that all rows have the same leverage, and on real tables gives as little as half the error.
    """
    m = len(labels)
    gain = 1 / (eigenvalues + eigenvalues.sum() * np.geomspace(1e-12, 1e4, 200)[:, None])
    gain = gain[gain @ eigenvalues < _TRUSTED * m]
    residuals = (gain * (labels @ vectors)) @ vectors.T / (gain @ (vectors**2).T)
    freedom, trace = gain @ eigenvalues, gain.sum(axis=1)
    slack = trace**2 / (gain**2).sum(axis=1) / m  # 1 − γ
    growth = np.maximum(1 - (1 - slack) * m / freedom, 1e-6)
    return -np.log(trace), np.log(freedom), np.log(np.mean(residuals**2, axis=1) * slack), growth
