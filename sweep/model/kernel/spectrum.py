"""Spectra of dot-product kernels on the sphere and the hypercube."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from flint import arb

from sweep.cells import Array, Cells
from sweep.errors import InputError
from sweep.model.axes import choose, scalar
from sweep.model.kernel import functions
from sweep.solver.ball import BELOW_FLOAT64, balls, precision

MAX_DEGREE = 512
DOMAINS = ["sphere", "hypercube"]


@dataclass(frozen=True)
class Spectrum:
    """A kernel's spectrum by degree, from 0.

    Attributes
    ----------
    eigenvalues : ndarray
        The eigenvalue of each degree; 0 if it vanishes or is below float64.
    multiplicities : ndarray
        How many modes have it.

    Examples
    --------
    >>> import sweep
    >>> sweep.spectrum("laplace", "sphere", dimension=3, max_degree=2).multiplicities.tolist()
    [1.0, 3.0, 5.0]
    """

    eigenvalues: Array
    multiplicities: Array


def spectrum(
    kernel: str, domain: str, dimension: int, max_degree: int, bandwidth: float = 1.0
) -> Spectrum:
    """The eigenvalues of a kernel under the uniform measure on the sphere or the hypercube.

    Each is E[κ(t) P_ℓ(t)] over t = x · z, with P_ℓ the Gegenbauer or Krawtchouk polynomial of
    degree ℓ, and has twelve digits however small it is.

    Parameters
    ----------
    kernel : str
        "laplace", "gaussian", "ntk", or a Matérn kernel such as "matern-1.5".
    domain : {"sphere", "hypercube"}
        The unit sphere of R^d, or {−1, 1}^d/√d.
    dimension : int
        d, from 2 to 10,000.
    max_degree : int
        The last degree, at most 512. The hypercube has none beyond d.
    bandwidth : float, default 1
        The unit of distance. The NTK has none.

    Returns
    -------
    Spectrum
        Eigenvalues and multiplicities, as `predict` takes them.

    Examples
    --------
    >>> import sweep
    >>> found = sweep.spectrum("ntk", "sphere", dimension=3, max_degree=2)
    >>> found.eigenvalues.round(4).tolist()
    [0.5, 0.3333, 0.0781]
    >>> found.multiplicities.tolist()
    [1.0, 3.0, 5.0]
    """
    try:
        domain = choose(domain, DOMAINS)
        d = scalar(2, 10**4, whole=True)(dimension)
        top = scalar(0, MAX_DEGREE, whole=True)(max_degree)
        _, function = functions.look_up(kernel)
        width = scalar(0, 1e100, above=True)(bandwidth)
    except ValueError as error:
        raise InputError(
            f"spectrum({kernel!r}, {domain!r}, {dimension}, {max_degree}, {bandwidth}): {error}"
        ) from None
    if domain == "hypercube":
        top = min(top, d)
    counts = [multiplicity(domain, d, degree) for degree in range(top + 1)]
    if max(counts) > 1e300:
        raise InputError(
            f"max_degree {top} in dimension {d} has more modes than float64 can count; lower it"
        )
    eigenvalues = Cells.from_logs(np.array(log_eigenvalues(function, domain, d, top, width)))
    return Spectrum(np.nan_to_num(eigenvalues.values), np.array(counts, dtype=float))


def multiplicity(domain: str, d: int, degree: int) -> int:
    """The number of modes of one degree."""
    if domain == "hypercube":
        return math.comb(d, degree)
    lower = math.comb(degree + d - 3, degree - 2) if degree > 1 else 0
    return math.comb(degree + d - 1, degree) - lower


@lru_cache(maxsize=32)
def log_eigenvalues(
    kernel: functions.Kernel, domain: str, d: int, top: int, bandwidth: float
) -> tuple[float, ...]:
    """The logarithm of each degree's eigenvalue up to `top`, with -inf where it vanishes.

    Precision and quadrature are refined together, until two rounds agree.
    """
    previous = None
    for bits in (64 << doublings for doublings in range(8)):
        with precision(bits + 2 * top + 64):
            angles, weights = _sphere_rule(d, bits, top) if domain == "sphere" else _cube_rule(d)
            values = kernel(2 * np.sin(angles / 2) / bandwidth if kernel.radial else angles)
            sums = _project(values * weights / weights.sum(), np.cos(angles), domain, d, top)
            if previous and (logs := _settled(sums, previous, kernel.radial)):
                return logs
            previous = sums
    raise InputError(
        f"the spectrum did not converge at bandwidth {bandwidth:g}; widen it or lower the degree"
    )


def _project(weighted: Array, t: Array, domain: str, d: int, top: int) -> list[arb]:
    """Σ weighted · P_ℓ(t) for each ℓ, by the three-term recurrence of the P_ℓ with P_ℓ(1) = 1."""
    lower, current = weighted, t * weighted
    sums = [lower.sum()]
    for k in range(1, top + 1):
        sums.append(current.sum())
        if k < top:
            rise, fall = (2 * k + d - 2, k + d - 2) if domain == "sphere" else (d, d - k)
            lower, current = current, (rise * t * current - k * lower) / fall
    return sums


def _settled(sums: list[arb], previous: list[arb], radial: bool) -> tuple[float, ...] | None:
    """The logarithms, if each sum has kept its digits or stayed below float64.

    One at least must have digits, for two rules can both miss a narrow kernel. A radial kernel is
    strictly positive definite, so its eigenvalues are never zero, however small.
    """
    has_digits = [abs(new - old) < 1e-13 * new for new, old in zip(sums, previous)]
    is_tiny = [abs(new) + abs(old) < 1e-310 for new, old in zip(sums, previous)]
    if not any(has_digits) or not np.logical_or(has_digits, is_tiny).all():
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


def _cube_rule(d: int) -> tuple[Array, Array]:
    """The angle between corners that differ in each number of places, and how many there are."""
    angles = [2 * arb.atan2(arb(flips).sqrt(), arb(d - flips).sqrt()) for flips in range(d + 1)]
    return np.array(angles), np.array([arb(math.comb(d, flips)) for flips in range(d + 1)])
