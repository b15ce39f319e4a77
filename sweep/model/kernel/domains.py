"""Domains with their uniform measures, and targets on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sweep.cells import Array
from sweep.model.kernel.functions import pi_like


@dataclass(frozen=True)
class Domain:
    """place: maps uniform points of the cube [0, 1]^(d+1) to uniform points of the domain in R^d.

    unit: whether all its points have length one. dimension: the only d it has, if any.
    """

    place: Callable[[Array], Array]
    unit: bool = False
    dimension: int | None = None


def _sphere(u: Array) -> Array:
    normal = ndtri(np.maximum(u[:, 1:], 2.0**-54))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def _ball(u: Array) -> Array:
    return _sphere(u) * u[:, :1] ** (1 / (u.shape[1] - 1))


def _hypercube(u: Array) -> Array:
    return np.where(u[:, 1:] < 0.5, -1.0, 1.0) / np.sqrt(u.shape[1] - 1)


DOMAINS = {
    "interval": Domain(lambda u: u[:, :1], dimension=1),
    "disk": Domain(_ball, dimension=2),
    "ball": Domain(_ball),
    "sphere": Domain(_sphere, unit=True),
    "hypercube": Domain(_hypercube, unit=True),
}

# Each takes points (m, d), in floats or in balls.
TARGETS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x[:, 0],
    "cosine": lambda x: np.cos(pi_like(x) * x.sum(axis=1)),
    "kink": lambda x: np.abs(x.sum(axis=1) - 0.25),
    "step": lambda x: 0 * x[:, 0] + np.where(x.sum(axis=1) > 0.3, 1, -1),
}
