"""Kernels, each written once for floats and for balls. A new one is a class, named in `KERNELS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb
from scipy import special

from sweep.cells import Array
from sweep.errors import InputError
from sweep.inputs import real_array
from sweep.model.axes import choose, listed, scalar
from sweep.model.catalogue import is_built_in
from sweep.model.named import by_name
from sweep.solver.ball import balls, each, precision, roots


def pi_like(x: Array) -> Any:
    """π in the arithmetic of x, which holds floats or balls."""
    return np.array(arb.pi()) if x.dtype == object else np.pi


class Kernel:
    """A function of the distance over the bandwidth if `radial`, or else of arccos(x · z)."""

    radial = True

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError

    def lacks(self, degree: int) -> bool:
        """Whether its eigenvalue of that degree, on unit vectors, is known to be exactly zero."""
        return False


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
        if nu % 1 == 0.5:  # e^(−z) times a polynomial, by the recurrence of K_ν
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

    def lacks(self, degree: int) -> bool:
        """Its odd part is t."""
        return degree > 1 and degree % 2 == 1


@dataclass(frozen=True)
class DeepTangent(Kernel):
    """The NTK of a ReLU network with `depth` hidden layers and no biases, on unit vectors.

    From Σ = Θ = t, each layer makes Θ ← Θ κ₀(Σ) + κ₁(Σ) and Σ ← κ₁(Σ). Other vectors multiply it
    by their lengths.
    """

    depth: int
    radial = False

    def __call__(self, x: Array) -> Array:
        pi, tangent = pi_like(x), np.cos(x)
        for _ in range(self.depth):
            # (1 − κ₁)/2 itself, since the arccosine of κ₁ would lose half the digits near 1.
            half = np.sin(x / 2)
            gap = half * half - (np.sin(x) - x * np.cos(x)) / (2 * pi)
            tangent = tangent * (pi - x) / pi + 1 - 2 * gap
            if x.dtype == object:
                x = 2 * each(arb.asin, roots(gap))
            else:
                x = 2 * np.arcsin(abs(gap) ** 0.5)
        return tangent

    def lacks(self, degree: int) -> bool:
        return self.depth == 1 and NeuralTangent().lacks(degree)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(offset + x · z)^degree."""

    degree: int
    offset: int
    radial = False

    def __call__(self, x: Array) -> Array:
        return self.of_products(np.cos(x))

    def of_products(self, t: Array) -> Array:
        power = base = t + self.offset
        for _ in range(self.degree - 1):  # a ball that holds zero has no power but by products
            power = power * base
        return power

    @property
    def degrees(self) -> range:
        """Those of the polynomials that it spans."""
        return range(0 if self.offset else self.degree, self.degree + 1)


class UserFunction(Kernel):
    """A user's k(X, Y), with every result checked. It takes the points as they are, in floats."""

    radial = False

    def __init__(self, own: Callable[..., Any]) -> None:
        self.own = own

    def between(self, x: Array, z: Array) -> Array:
        values = real_array("k(X, Y)", self.own(x.copy(), z.copy()))
        if values.shape != (len(x), len(z)):
            raise InputError(
                f"k(X, Y) has shape {values.shape} for X {x.shape} and Y {z.shape}, "
                "but needs a row for each row of X and a column for each row of Y"
            )
        return np.array(values, order="C")


class UserSubclass(Kernel):
    """A user's subclass of `Kernel`. It is held afresh for each run, so no cache goes stale."""

    def __init__(self, own: Kernel) -> None:
        if not _keeps_digits(own):
            raise ValueError(
                f"{type(own).__name__} must work on balls without rounding them to floats; use "
                "only arithmetic and NumPy's functions, or give a function k(X, Y)"
            )
        self.own, self.radial = own, own.radial

    def __call__(self, x: Array) -> Array:
        return self.own(x)


def _keeps_digits(kernel: Kernel) -> bool:
    """Whether its slope over a step that floats cannot see is that over one that they can."""
    with precision(256):
        x = balls(np.geomspace(0.003, 3, 16))
        try:
            coarse, fine = (
                np.array(kernel(x + step) - kernel(x), dtype=float) / step
                for step in (2.0**-44, 2.0**-100)
            )
        except (TypeError, AttributeError):
            return False
    return bool(np.abs(coarse - fine).max() <= 1e-4 * np.abs(coarse).max())


KERNELS: dict[str, Kernel] = {
    "laplace": Laplace(),
    "gaussian": Gaussian(),
    "ntk": NeuralTangent(),
    "linear": Polynomial(1, offset=0),
}


def needs_unit_vectors(kernel: Kernel) -> bool:
    """Whether it is known only by its profile along the angle."""
    return not (kernel.radial or isinstance(kernel, Polynomial | UserFunction))


def look_up(word: Any) -> tuple[str, Kernel]:
    """A name in its one spelling, and its kernel. Some carry a number, as in 'matern-1.5'."""
    numbered = re.fullmatch(r"(mat[eé]rn|ntk|polynomial)[- _]?([\d.]+)", str(word).strip().lower())
    if not numbered:
        name = choose(word, [*KERNELS, "matern-1.5", "ntk-3", "polynomial-3"])
        return name, _checked(KERNELS[name])
    family = numbered[1].replace("é", "e")
    try:
        if family == "matern":
            nu = scalar(0, 20, above=True)(numbered[2])
            return f"matern-{nu:.12g}", Matern(nu)
        count = scalar(1, 1000 if family == "ntk" else 32, whole=True)(numbered[2])
    except ValueError as error:
        raise ValueError(f"the number in {word!r} {error}") from None
    kernel = DeepTangent(count) if family == "ntk" else Polynomial(count, offset=1)
    return f"{family}-{count}", kernel


def _checked(own: Any) -> Kernel:
    if isinstance(own, type) and issubclass(own, Kernel):
        own = own()
    if isinstance(own, Kernel):
        return own if is_built_in(type(own)) else UserSubclass(own)
    if not callable(own) or isinstance(own, type):
        raise ValueError(f"{own!r} is neither a kernel's name, a function k(X, Y), nor a Kernel")
    return UserFunction(own)


def kernels(value: Any) -> dict[str, Kernel]:
    """By name. A scikit-learn kernel is called what it prints as."""
    items = [{repr(item): item} if hasattr(item, "theta") else item for item in listed(value)]
    return by_name(items, look_up, _checked)
