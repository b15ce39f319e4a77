"""Random features max(Wx, 0) of Gaussian inputs (Appendix A.3), with their own spectrum."""

from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from sweep.cells import EPS, Array, Grid
from sweep.model.axes import Exponents, choose, count, listed
from sweep.model.base import stream
from sweep.model.features import FAMILIES, Family
from sweep.model.linear.fixed_spectrum import FixedSpectrum
from sweep.solver import ball
from sweep.theory.decay import POLYNOMIAL


@lru_cache(maxsize=2)
def _network(dimension: int, p: int) -> tuple[Array, Array, Array]:
    """Unit rows W, the eigenvalues of E φφᵀ = (sin t + (π − t) cos t)/2π at angles t, and its whitening."""
    weights = stream(0, "weights", dimension).standard_normal((p, dimension))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    cosine = np.clip(weights @ weights.T, -1, 1)
    angle = np.arccos(cosine)
    values, vectors = np.linalg.eigh((np.sin(angle) + (np.pi - angle) * cosine) / (2 * np.pi))
    # E zzᵀ misses I by under ε λ_1/4λ_p, which this keeps below the six digits promised.
    if values[0] < 1e-10 * values[-1]:
        raise ValueError(
            f"p: {p} ReLU features in dimension {dimension} are too dependent to whiten; lower p"
        )
    vectors *= np.sign(
        vectors[np.abs(vectors).argmax(axis=0), np.arange(p)]
    )  # LAPACK's signs are arbitrary
    return weights, values[::-1], (vectors / np.sqrt(values))[:, ::-1].copy()


class Relu(Family):
    independent = False

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        weights, _, whitening = _network(self.dimension, p)
        return np.maximum(rng.standard_normal((n, self.dimension)) @ weights.T, 0) @ whitening

    def rounding(self, p: int) -> float:
        """Whitening magnifies the rounding of max(Wx, 0)."""
        eigenvalues = _network(self.dimension, p)[1]
        return 2 * EPS * np.sqrt(eigenvalues[0] / eigenvalues[-1])

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        """Without any rounding, which would hide that the design is often singular."""
        weights, _, whitening = _network(self.dimension, p)
        factors = rng.standard_normal((n, self.dimension)), weights.T, whitening
        x, w, t = (ball.matrix(ball.balls(factor)) for factor in factors)
        with ball.precision(1024):  # holds sums of products of three floats exactly
            inner = ball.entries(x * w)
            return [ball.entries(ball.matrix(inner * (inner > 0).astype(int)) * t)]


def _with_relu(value: Any) -> dict[str, Family]:
    known = FAMILIES | {"relu": Relu(0)}
    return {name: known[name] for name in (choose(item, known) for item in listed(value))}


class RandomFeatures(FixedSpectrum):
    """Every family gets the spectrum of the ReLU features. W is drawn once, the same for every seed."""

    features: Annotated[dict[str, Family], BeforeValidator(_with_relu)]
    dimension: Annotated[int, count(2, 10**5)]
    p: Annotated[int, count(1, 8192)]
    r: Exponents

    @model_validator(mode="after")
    def _bind_dimension(self) -> Self:
        if "relu" in self.features:
            self.features["relu"] = Relu(self.dimension)
        self.spectrum()
        return self

    def own_axes(self) -> Grid:
        return super().own_axes() | {"r": np.array(self.r)}

    def spectrum(self) -> Array:
        return _network(self.dimension, self.p)[1]

    def targets(self, grid: Grid) -> Array:
        return np.exp(-np.outer(grid["r"], POLYNOMIAL.position(np.arange(1, self.p + 1))))

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"dimension": self.dimension, "p": self.p}
