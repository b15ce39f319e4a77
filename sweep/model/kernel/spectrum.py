"""Spectra of dot-product kernels on the sphere and the hypercube."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from flint import arb

from sweep.cells import EPS, Array, Cells
from sweep.errors import InputError
from sweep.model.axes import choose, scalar
from sweep.model.base import stream
from sweep.model.kernel import trials
from sweep.model.kernel.functions import Kernel, UserFunction, kernels
from sweep.model.kernel.zonal import Zonal
from sweep.solver.ball import BELOW_FLOAT64, balls, precision
from sweep.solver.estimate import TOLERANCE
from sweep.solver.kernel.harmonics import Hypercube, Space, Sphere
from sweep.theory.tail import WithTail

MAX_DEGREE = 512
SPACES: dict[str, type[Space]] = {"sphere": Sphere, "hypercube": Hypercube}


@dataclass(frozen=True)
class Spectrum:
    """A kernel's spectrum by degree, from 0.

    Attributes
    ----------
    eigenvalues : ndarray
        The eigenvalue of each degree; 0 if it vanishes or is below float64. For a function, also 0,
        with a warning, if float64 does not give it six digits. This array carries `tail` into
        `predict`.
    multiplicities : ndarray
        How many modes have it.
    tail : float
        The trace that these leave of k(x, x). It acts as a ridge.

    Examples
    --------
    >>> import sweep
    >>> sweep.spectrum("laplace", "sphere", dimension=3, max_degree=2).multiplicities.tolist()
    [1.0, 3.0, 5.0]
    """

    eigenvalues: Array
    multiplicities: Array
    tail: float


def spectrum(
    kernel: str | Callable[..., Any],
    domain: str,
    dimension: int,
    max_degree: int,
    bandwidth: float = 1.0,
) -> Spectrum:
    """The eigenvalues of a kernel under the uniform measure on the sphere or the hypercube.

    Each is E[κ(t) P_ℓ(t)] over t = x · z, with P_ℓ the Gegenbauer or Krawtchouk polynomial of
    degree ℓ. Those of a built-in kernel have twelve digits however small they are.

    Parameters
    ----------
    kernel : str or function
        A name such as "laplace", "matern-1.5" or "ntk-3"; or a k(X, Y), such as a scikit-learn
        kernel, that depends only on the angle between the points.
    domain : {"sphere", "hypercube"}
        The unit sphere of R^d, or {−1, 1}^d/√d.
    dimension : int
        d, from 2 to 10,000.
    max_degree : int
        The last degree, at most 512. The hypercube has none beyond d.
    bandwidth : float, default 1
        The unit of distance of the Laplace, Gaussian and Matérn kernels.

    Returns
    -------
    Spectrum
        Eigenvalues, multiplicities and the tail, as `predict` takes them.

    Examples
    --------
    >>> import sweep
    >>> found = sweep.spectrum("ntk", "sphere", dimension=3, max_degree=2)
    >>> found.eigenvalues.round(4).tolist(), round(found.tail, 4)
    ([0.5, 0.3333, 0.0781], 0.1094)
    >>> found.multiplicities.tolist()
    [1.0, 3.0, 5.0]
    """
    try:
        space = SPACES[choose(domain, SPACES)](scalar(2, 10**4, whole=True)(dimension))
        top = space.last_degree(scalar(0, MAX_DEGREE, whole=True)(max_degree))
        ((name, function),) = kernels([kernel]).items()
        zonal = Zonal(function, scalar(0, 1e100, above=True)(bandwidth), space)
    except ValueError as error:
        raise InputError(
            f"spectrum({kernel!r}, {domain!r}, {dimension}, {max_degree}, {bandwidth}): {error}"
        ) from None
    modes = [space.multiplicity(degree) for degree in range(top + 1)]
    if max(modes) > 1e300:
        raise InputError(
            f"max_degree {top} in dimension {space.d} has more modes than float64 can count; "
            "lower it"
        )
    counts = np.array(modes, dtype=float)
    if isinstance(function, UserFunction):
        with trials.trying("kernel", name):
            values = _in_floats(function, zonal, counts)
        _warn_of_zeros(name, values[:-1])
    else:
        values = np.nan_to_num(Cells.from_logs(np.array(_logs_in_balls(zonal, top))).values)
    tail = float(values[-1])
    return Spectrum(WithTail.of(values[:-1], tail), counts, tail)


def log_eigenvalues(
    kernel: Kernel, domain: str, d: int, top: int, bandwidth: float
) -> tuple[float, ...]:
    """The logarithm of each degree's eigenvalue up to `top`, with -inf where it vanishes."""
    return _logs_in_balls(Zonal(kernel, bandwidth, SPACES[domain](d)), top)[:-1]


def _warn_of_zeros(name: str, eigenvalues: Array) -> None:
    """Floats cannot tell an eigenvalue that vanishes from one that is small."""
    if degrees := np.flatnonzero(eigenvalues == 0).tolist():
        shown = degrees if len(degrees) <= 8 else [*degrees[:6], "…", degrees[-1]]
        listed = ", ".join(map(str, shown))
        warnings.warn(
            f"kernel: {name}: float64 does not resolve the eigenvalues of degree {listed}. "
            "They are given as 0, but may be positive, and their trace is left in the tail. "
            "A built-in kernel or a subclass of Kernel resolves them",
            RuntimeWarning,
            stacklevel=3,
        )


def _in_floats(function: UserFunction, zonal: Zonal, counts: Array) -> Array:
    """The eigenvalues on which two rules agree, and then the tail."""
    space = zonal.space
    rounding = trials.checked_rounding(function, space.draw(stream(0, "trial"), trials.POINTS))
    if not trials.is_zonal(function, space, max(1e-9, 16 * rounding)):
        raise InputError("it depends on more than the angle, so its eigenvalues have no degrees")
    top = max(len(zonal.expansion(False).coefficients), len(counts))
    first, second = (
        space.expand(zonal, space.last_degree(length), exact=False).coefficients[: len(counts)]
        for length in (top, top + top // 4)
    )
    errors = np.abs(first - second) + EPS * np.linalg.norm(first)
    eigenvalues = np.where(errors < TOLERANCE * second, second / np.sqrt(counts), 0.0)
    trace = zonal(np.zeros(1))[0]
    tail = trace - eigenvalues @ counts
    return np.append(eigenvalues, tail if tail > 64 * EPS * trace else 0.0)


@lru_cache(maxsize=32)
def _logs_in_balls(zonal: Zonal, top: int) -> tuple[float, ...]:
    """The logarithm of each eigenvalue E[κ(t) P_ℓ(t)], and then of the tail.

    Precision and quadrature are refined together, until two rounds agree.
    """
    space, previous = zonal.space, None
    counts = [space.multiplicity(degree) for degree in range(top + 1)]
    for bits in (64 << doublings for doublings in range(8)):
        with precision(bits + 2 * top + 64):
            on_cube = isinstance(space, Hypercube)
            angles, weights = space.rule(top, bits) if on_cube else _sphere_rule(space.d, bits, top)
            weighted = zonal(angles) * weights / weights.sum()
            polynomials = enumerate(islice(space.polynomials(np.cos(angles)), top + 1))
            # A quadrature would need over 1,000 bits to show that a sum is zero.
            sums = [arb(0) if zonal.kernel.lacks(k) else weighted @ q for k, q in polynomials]
            sums.append(zonal(balls([0.0]))[0] - sum(x * count for x, count in zip(sums, counts)))
            if previous and (logs := _settled(sums, previous, zonal.kernel.radial)):
                return logs
            previous = sums
    raise InputError(
        f"the spectrum did not converge at bandwidth {zonal.bandwidth:g}; "
        "widen it or lower the degree"
    )


def _settled(sums: list[arb], previous: list[arb], radial: bool) -> tuple[float, ...] | None:
    """The logarithms, if each sum has kept its digits or stayed below float64.

    Two rules can both miss a narrow kernel, so one of its eigenvalues must have digits. A radial
    kernel is strictly positive definite, so its eigenvalues are never zero, however small.
    """
    has_digits = [abs(new - old) < 1e-13 * new for new, old in zip(sums, previous)]
    is_tiny = [abs(new) + abs(old) < 1e-310 for new, old in zip(sums, previous)]
    missed = radial and not any(has_digits[:-1])
    if missed or not np.logical_or(has_digits, is_tiny).all():
        return None
    tiny = BELOW_FLOAT64 if radial else -np.inf
    return tuple(float(x.log()) if known else tiny for x, known in zip(sums, has_digits))


def _sphere_rule(d: int, bits: int, top: int) -> tuple[Array, Array]:
    """Angles and weights of the tanh-sinh rule, which does not mind a kernel's kink at angle 0."""
    density = bits // 4 + 2 * top + 4 * math.isqrt(d)
    reach = math.ceil(math.asinh(bits / 4) * density)
    u, pi = balls(np.arange(-reach, reach + 1)) / density, np.array(arb.pi())
    near = 1 / (1 + np.exp(pi * np.sinh(np.abs(u))))  # the distance from the nearer end, over π
    weights = np.cosh(u) * near * (1 - near) * np.sin(pi * near) ** (d - 2)
    return pi * np.where(u < 0, near, 1 - near), weights
