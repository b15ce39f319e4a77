"""Trials of a user's kernel, domain or target. They show a faulty one before the run."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sweep.cells import EPS, Array
from sweep.errors import InputError
from sweep.model.base import stream
from sweep.model.kernel.domains import Domain, UserDomain
from sweep.model.kernel.functions import UserFunction
from sweep.model.kernel.targets import UserTarget
from sweep.solver.kernel.harmonics import Space

POINTS = 96
# A kernel's values that are this far off, relative to its diagonal, leave room for six digits.
CLEAN = 1e-11
_NO_ROUNDING = 1e-5  # a larger change between neighbouring floats is a jump of the kernel
_PROBES = 2**14  # random points at which a kernel must be a function of the angle
_PROBE_COORDINATES = 2**21  # which make them fewer in high dimension
_PROBES_AT_ONCE = 64


@contextmanager
def trying(key: str, name: str) -> Iterator[None]:
    """Whatever a user's function raises becomes one error that names it."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{key}: {name}: {cause}") from error


def trial_points(domain: Domain | UserDomain, d: int) -> Array:
    first, second = (domain.draw(stream(0, "trial"), POINTS, d) for _ in range(2))
    if not np.array_equal(first, second):
        raise InputError("it gave two different draws from one seed; use only its rng")
    return first


def checked_rounding(kernel: UserFunction, points: Array) -> float:
    """Require a kernel to be symmetric and positive on the points, and measure its rounding.

    That is relative to its largest value. It is far above ε if the kernel works in float32, or
    takes roots of distances that have cancelled.
    """
    part, gram = kernel.between(points[:5], points), kernel.between(points, points)
    size = np.abs(gram).max()
    nudged = points * (1 + EPS * stream(0, "nudge").integers(-1, 2, points.shape))
    changes = np.abs(kernel.between(nudged, points) - gram)
    rounding = changes.max(initial=0.0, where=changes < _NO_ROUNDING * size)
    if np.array_equal(gram, gram.astype(np.float32)) and len(np.unique(gram)) > len(gram):
        rounding = max(rounding, float(np.finfo(np.float32).eps) * size)
    slack = max(1e-7 * size, 8 * rounding)
    if np.abs(part - gram[:5]).max() > slack:
        raise InputError(
            "k(x, z) depends on the other rows of X, or on chance; fix its scale first"
        )
    if (gap := np.abs(gram - gram.T).max()) > slack:
        raise InputError(f"it is not symmetric: k(x, z) and k(z, x) differ by up to {gap:.3g}")
    lowest = np.linalg.eigvalsh(gram)[0]
    if lowest < -len(gram) * max(1e-11 * size, rounding) or size == 0:
        raise InputError(
            f"it is not positive: its matrix on {len(gram)} points has the eigenvalue {lowest:.3g}"
        )
    return rounding / size


def check_target(target: UserTarget, domain: Domain | UserDomain, points: Array) -> None:
    """Require a value that depends on the point alone."""
    whole, part = target(points, domain), target(points[:5], domain)
    if np.abs(part - whole[:5]).max() > 1e-6 * np.abs(whole).max():
        raise InputError(
            "f(x) depends on the other rows of X, or on chance; leave noise to the key noise"
        )


def along_angles(kernel: UserFunction, space: Space, angles: Array, seed: int = 0) -> Array:
    """The kernel between a random point and others at these angles from it."""
    rng = stream(seed, "angles")
    point = space.draw(rng, 1)
    return kernel.between(point, space.at_angles(rng, point[0], angles))[0]


def is_zonal(kernel: UserFunction, space: Space, slack: float = CLEAN) -> bool:
    """Whether it depends on the angle alone, at every scale and from many points."""
    angles = np.concatenate([[0], np.geomspace(1e-6, 1, 24), np.linspace(1, np.pi, 16)])
    profiles = np.array([along_angles(kernel, space, angles, seed) for seed in range(64)])
    if np.ptp(profiles, axis=0).max() > slack * np.abs(profiles).max():
        return False
    rng, count = stream(0, "probes"), min(_PROBES, _PROBE_COORDINATES // space.d)
    batches = (space.draw(rng, _PROBES_AT_ONCE) for _ in range(count // _PROBES_AT_ONCE))
    return all(is_zonal_on(kernel, space, points, slack) for points in batches)


def is_zonal_on(kernel: UserFunction, space: Space, points: Array, slack: float = CLEAN) -> bool:
    """Whether it equals its profile from each point to itself, to the nearest, and to one more."""
    rows, gram = np.arange(len(points)), kernel.between(points, points)
    nearest = (points @ points.T - 3 * np.eye(len(points))).argmax(axis=1)
    partners = np.array([rows, nearest, np.roll(rows, 1)])
    apart, together = (np.linalg.norm(points + sign * points[partners], axis=2) for sign in (-1, 1))
    expected = along_angles(kernel, space, 2 * np.arctan2(apart, together).ravel())
    gaps = np.abs(gram[rows, partners].ravel() - expected)
    return bool(gaps.max() <= slack * np.abs(expected).max())
