"""Kernels, each written once for floats and for balls. A new one is a class, named in `KERNELS`."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb
from scipy import special

from sweep.cells import Array
from sweep.model.axes import choose, scalar
from sweep.model.named import by_name
from sweep.solver.ball import each


def pi_like(x: Array) -> Any:
    """π in the arithmetic of x, which holds floats or balls."""
    return np.array(arb.pi()) if x.dtype == object else np.pi


class Kernel:
    """A function of the distance over the bandwidth if `radial`, or else of arccos(x · z)."""

    radial = True

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError


class Laplace(Kernel):
    def __call__(self, x: Array) -> Array:
        return np.exp(-x)


class Gaussian(Kernel):
    def __call__(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(x * x * -0.5)


@dataclass(frozen=True)
class Matern(Kernel):
    """2^(1−ν)/Γ(ν) · z^ν K_ν(z) with z = √(2ν) x."""

    nu: float

    def __call__(self, x: Array) -> Array:
        nu, z = self.nu, x * float(np.sqrt(2 * self.nu))
        if z.dtype != object:
            z = np.minimum(z, 1e4)  # where the kernel has long underflowed; z^ν must not overflow
        if nu % 1 == 0.5:
            previous, current = np.ones_like(z), 1 + z
            for order in np.arange(1.5, nu).tolist():
                previous, current = current, current + z * z * previous / (4 * order * (order - 1))
            return np.exp(-z) * (1 if nu == 0.5 else current)
        if z.dtype == object:
            return each(self._in_balls, z)
        bessel = special.kv(nu, z)
        near = np.isinf(bessel)  # K_ν overflows only where the kernel is 1 to roundoff
        values = 2 / special.gamma(nu) * (z / 2) ** nu * np.where(near, 0.0, bessel)
        return np.where(near, 1.0, values)

    def _in_balls(self, z: arb) -> arb:
        if z.is_zero():
            return arb(1)
        return 2 / arb(self.nu).gamma() * (z / 2) ** self.nu * z.bessel_k(self.nu)


class NeuralTangent(Kernel):
    """t κ₀(t) + κ₁(t) with t = x · z (Appendix I.4)."""

    radial = False

    def __call__(self, x: Array) -> Array:
        pi = pi_like(x)
        return (2 * np.cos(x) * (pi - x) + np.sin(x)) / pi


KERNELS: dict[str, Kernel] = {"laplace": Laplace(), "gaussian": Gaussian(), "ntk": NeuralTangent()}


def look_up(word: Any) -> tuple[str, Kernel]:
    """A name in its one spelling, and its kernel. Matérn's carry ν, as in 'matern-1.5'."""
    if matern := re.fullmatch(r"mat[eé]rn[- _]?([\d.]+)", str(word).strip().lower()):
        nu = scalar(0, 20, above=True)(matern[1])
        return f"matern-{nu:.12g}", Matern(nu)
    name = choose(word, [*KERNELS, "matern-1.5"])
    return name, KERNELS[name]


def _checked(own: Any) -> Kernel:
    if isinstance(own, type) and issubclass(own, Kernel):
        own = own()
    if not isinstance(own, Kernel):
        raise ValueError(f"{own!r} is neither a kernel's name nor a subclass of Kernel")
    return own


def kernels(value: Any) -> dict[str, Kernel]:
    return by_name(value, look_up, _checked)
