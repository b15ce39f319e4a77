"""Spectra of dot-product kernels on the sphere and the hypercube."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from flint import arb

from sweep.cells import Array, Cells, Grid
from sweep.errors import InputError
from sweep.model.axes import Positive, Seeds, choice, choose, count, names, scalar
from sweep.model.base import Cost, Model, Variable
from sweep.model.kernel import functions as kernels
from sweep.solver.ball import balls, precision

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory

MAX_DEGREE = 512
_DOMAINS = ["sphere", "hypercube"]


@dataclass(frozen=True)
class Spectrum:
    """By degree, from 0: the eigenvalue, and how many modes have it."""

    eigenvalues: Array
    multiplicities: Array


def spectrum(
    kernel: str, domain: str, dimension: int, max_degree: int, bandwidth: float = 1.0
) -> Spectrum:
    """The spectrum under the uniform measure on the unit sphere of R^d, or on {−1, 1}^d/√d.

    Each eigenvalue is E[κ(t) P_ℓ(t)] over t = x · z, with P_ℓ the Gegenbauer or Krawtchouk polynomial. It has twelve
    digits however small it is, so 0 means that it vanishes or is below float64. Pass the result to `predict` with
    `multiplicities=`.
    """
    try:
        sphere = choose(domain, _DOMAINS) == "sphere"
        d, top = (
            scalar(2, 10**4, whole=True)(dimension),
            scalar(0, MAX_DEGREE, whole=True)(max_degree),
        )
        name, width = kernels.kernel_name(kernel), scalar(0, 1e100, above=True)(bandwidth)
    except ValueError as error:
        raise InputError(
            f"spectrum({kernel!r}, {domain!r}, {dimension}, {max_degree}, {bandwidth}): {error}"
        ) from None
    top = top if sphere else min(top, d)
    counts = [_multiplicity(sphere, d, degree) for degree in range(top + 1)]
    if max(counts) > 1e300:
        raise InputError(
            f"max_degree {top} in dimension {d} has more modes than float64 can count; lower it"
        )
    return Spectrum(
        np.array(_eigenvalues(name, sphere, d, top, width)), np.array(counts, dtype=float)
    )


def _multiplicity(sphere: bool, d: int, degree: int) -> int:
    if not sphere:
        return math.comb(d, degree)
    return math.comb(degree + d - 1, degree) - (
        math.comb(degree + d - 3, degree - 2) if degree > 1 else 0
    )


@lru_cache(maxsize=32)
def _eigenvalues(name: str, sphere: bool, d: int, top: int, bandwidth: float) -> list[float]:
    """Refine precision and quadrature together, until two rounds agree."""
    previous = None
    for bits in 64 * 2 ** np.arange(8):
        with precision(int(bits) + 2 * top + 64):
            angle, weights = _sphere_rule(d, int(bits), top) if sphere else _hypercube_rule(d)
            function = kernels.kernel(name)
            weighted = (
                function(2 * np.sin(angle / 2) / bandwidth if function.radial else angle)
                * weights
                / weights.sum()
            )
            t, older, old = np.cos(angle), 0 * weighted, weighted
            values = [weighted.sum()]
            for k in range(top):
                rise, fall = (2 * k + d - 2, k + d - 2) if sphere else (d, d - k)
                older, old = old, t * old if k == 0 else (rise * t * old - k * older) / fall
                values.append(old.sum())
            if previous and all(
                abs(x - y) < 1e-13 * abs(x) or abs(x - y) < 1e-310 for x, y in zip(values, previous)
            ):
                return [float(x) if x > 1e-307 else 0.0 for x in values]
            previous = values
    raise InputError(
        f"the spectrum of {name} did not converge at bandwidth {bandwidth:g}; widen it or lower the degree"
    )


def _sphere_rule(d: int, bits: int, top: int) -> tuple[Array, Array]:
    """Angles and weights of the tanh-sinh rule, which does not mind a kernel's singularity at angle 0."""
    density = bits // 4 + 2 * top + 4 * math.isqrt(d)
    reach = math.ceil(math.asinh(bits / 4) * density)
    u, pi = balls(np.arange(-reach, reach + 1)) / density, np.array(arb.pi())
    near = 1 / (1 + np.exp(pi * np.sinh(np.abs(u))))  # the distance from the nearer end, over π
    return pi * np.where(u < 0, near, 1 - near), np.cosh(u) * near * (1 - near) * np.sin(
        pi * near
    ) ** (d - 2)


def _hypercube_rule(d: int) -> tuple[Array, Array]:
    angles = [2 * arb.atan2(arb(flips).sqrt(), arb(d - flips).sqrt()) for flips in range(d + 1)]
    return np.array(angles), np.array([arb(math.comb(d, flips)) for flips in range(d + 1)])


class KernelSpectrum(Model):
    """The n-th eigenvalue, counting modes by degree, so that the fitted exponent is −1 − a."""

    conventions = "eigenvalue is that of the n-th mode, in order of degree, under the uniform probability measure."

    features: Annotated[tuple[str, ...], names(kernels.kernel_name)]
    seeds: Seeds = (0,)
    domain: Annotated[str, choice(_DOMAINS)] = "sphere"
    dimension: Annotated[int, count(2, 10**4)]
    bandwidth: Positive = 1.0

    def variables(self) -> dict[str, Variable]:
        return {"eigenvalue": Variable((), "n-th eigenvalue")}

    def fingerprint(self) -> dict[str, Any]:
        self._degree(max(self.n))
        return self.model_dump(include={"domain", "dimension", "bandwidth"})

    def _degree(self, n: int) -> int:
        modes = 0
        for degree in range(MAX_DEGREE + 1):
            if (
                modes := modes + _multiplicity(self.domain == "sphere", self.dimension, degree)
            ) >= n:
                return degree
        raise ValueError(f"n: there are only {modes:,} modes up to degree {MAX_DEGREE}, not {n:,}")

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        return Cost(0, 1e-4 * (10 + self._degree(max(self.n))) ** 2 / len(self.n), 1e7)

    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        found = spectrum(
            features, self.domain, self.dimension, self._degree(max(self.n)), self.bandwidth
        )
        return {"eigenvalue": Cells.of(found.eigenvalues[self._degree(n)])}

    @classmethod
    def theory(cls, ds: "xr.Dataset") -> "dict[str, Theory]":
        """A Matérn kernel's space on the sphere is Sobolev (Appendix B), which makes a = 2ν/(d − 1)."""
        import xarray as xr

        from sweep.model.claims import Theory, settings, values_of

        if settings(ds)["domain"] != "sphere":
            return {}
        nu = [
            0.5 if name == "laplace" else getattr(kernels.kernel(name), "nu", np.nan)
            for name in values_of(ds, "features")[0]
        ]
        claim = xr.DataArray(
            -1 - 2 * np.array(nu) / (settings(ds)["dimension"] - 1), dims="features"
        )
        return {"eigenvalue": Theory(claim=claim, tight=xr.DataArray(True))}
