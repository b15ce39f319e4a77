"""Random features max(Wx, 0) of Gaussian inputs (Appendix A.3), with their own spectrum."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sweep.cells import EPS, Array, Grid
from sweep.errors import InputError
from sweep.model.axes import Exponents, count
from sweep.model.base import stream
from sweep.model.features import Family, families
from sweep.model.linear.fixed_spectrum import FixedSpectrum
from sweep.solver import ball
from sweep.theory.decay import POLYNOMIAL


@dataclass(frozen=True)
class _Network:
    """weights: W, (p, d), with unit rows. eigenvalues: of E φφᵀ, decreasing. whitening: (p, p)."""

    weights: Array
    eigenvalues: Array
    whitening: Array


@lru_cache(maxsize=8)  # a list of ranks or dimensions takes turns with them
def _network(dimension: int, p: int) -> _Network:
    """E φφᵀ = (sin t + (π − t) cos t)/2π, at the angles t between the rows of W."""
    weights = stream(0, "weights", dimension).standard_normal((p, dimension))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    cosine = np.clip(weights @ weights.T, -1, 1)
    angle = np.arccos(cosine)
    values, vectors = np.linalg.eigh((np.sin(angle) + (np.pi - angle) * cosine) / (2 * np.pi))
    # E zzᵀ misses I by under ε λ_1/4λ_p, which this keeps below the six digits promised.
    if values[0] < 1e-10 * values[-1]:
        raise InputError(
            f"p: {p} ReLU features in dimension {dimension} are too dependent to whiten; lower p"
        )
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(p)]
    vectors *= np.sign(largest)  # LAPACK's signs are arbitrary
    return _Network(weights, values[::-1], (vectors / np.sqrt(values))[:, ::-1].copy())


@dataclass
class Relu(Family):
    """max(Wx, 0) for Gaussian x of this dimension, whitened."""

    dimension: int
    independent = False

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        network, x = _network(self.dimension, p), rng.standard_normal((n, self.dimension))
        return np.maximum(x @ network.weights.T, 0) @ network.whitening

    def rounding(self, p: int) -> float:
        """Whitening magnifies the rounding of max(Wx, 0)."""
        eigenvalues = _network(self.dimension, p).eigenvalues
        return 2 * EPS * np.sqrt(eigenvalues[0] / eigenvalues[-1])

    def in_balls(self, rng: np.random.Generator, n: int, p: int) -> list[Array]:
        """Without any rounding, which would hide that the design is often singular."""
        network = _network(self.dimension, p)
        factors = rng.standard_normal((n, self.dimension)), network.weights.T, network.whitening
        x, w, t = (ball.matrix(ball.balls(factor)) for factor in factors)
        with ball.precision(1024):  # holds sums of products of three floats exactly
            inner = ball.entries(x * w)
            return [ball.entries(ball.matrix(inner * (inner > 0).astype(int)) * t)]


def _with_relu(value: Any) -> dict[str, Family]:
    """The dimension is another key, so `RandomFeatures.family` puts it in."""
    return families(value, {"relu": Relu(2)})


class RandomFeatures(FixedSpectrum):
    """Every family gets the spectrum of the ReLU features. W is the same for every seed."""

    axis_names: ClassVar = {"p": "rank"}

    features: Annotated[dict[str, Family], BeforeValidator(_with_relu)] = Field(
        description="`relu`, or any features of the default model."
    )
    dimension: Annotated[int, count(2, 10**5)] = Field(description="The dimension of the inputs.")
    p: Annotated[int, count(1, 8192)] = Field(
        title="rank", description="Hidden units, up to 8,192."
    )
    r: Exponents = Field(
        title="decay of the target", description="Decay of the target, θ_k = ω_k^(−r)."
    )

    @model_validator(mode="after")
    def _can_be_whitened(self) -> Self:
        self.spectrum()
        return self

    def family(self, features: str) -> Family:
        family = self.features[features]
        return Relu(self.dimension) if isinstance(family, Relu) else family

    def own_axes(self) -> Grid:
        return self.ridge_grid() | {"r": np.array(self.r)}

    def spectrum(self) -> Array:
        return _network(self.dimension, self.p).eigenvalues

    def targets(self, grid: Grid) -> Array:
        return np.exp(-np.outer(grid["r"], POLYNOMIAL.position(np.arange(1, self.p + 1))))
