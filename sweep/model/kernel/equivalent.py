"""The deterministic equivalent of a built-in kernel on the sphere or the hypercube."""

from functools import lru_cache

import numpy as np
from flint import arb

from sweep.cells import Array, log
from sweep.model.kernel.targets import MAX_DEGREE
from sweep.model.kernel.zonal import Zonal, ZonalTarget, target_series
from sweep.solver import ball
from sweep.solver.kernel.harmonics import Hypercube
from sweep.theory.equivalent import equivalent
from sweep.theory.groups import Groups
from sweep.theory.pair import Pair

_MOST_DEGREES = 256
_MODES_PER_POINT = 8
_BITS = 256


def log_risks(zonal: Zonal, targets: list[ZonalTarget], n: Array, log_ridges: Array) -> Pair:
    """log bias (N, B, T) and log variance (N, B), for sizes (N,) and log ridges (N, B).

    They are NaN for an n that comes near the number of modes at hand.
    """
    top, modes = _last_degree(zonal, int(n.max()))
    log_eigenvalues, counts = _spectrum(zonal, top)
    series = [target_series(zonal.space, target, top, exact=False) for target in targets]
    power = np.array([[*each.coefficients**2, each.rest] for each in series]).reshape(-1, top + 2)
    power[power < 1e-28] = 0.0  # rounding
    # What has no eigenvalue is never learned. `equivalent` would take it to be, at κ = 0.
    order, learnable = np.argsort(-log_eigenvalues), log_eigenvalues > -np.inf
    counts = np.where(learnable, counts, 0.0)[order]
    sizes = np.broadcast_to(n[:, None].astype(float), log_ridges.shape)
    groups = Groups(log_eigenvalues[order], counts, log(power * learnable)[:, order])
    logs = equivalent(groups, log_ridges, sizes)
    with np.errstate(invalid="ignore"):  # that power is all bias, and also acts as noise
        lost = log(power[:, ~learnable].sum(axis=1)) + np.logaddexp(0, logs.variance)[..., None]
        log_bias = np.logaddexp(logs.bias, lost)
    known = (2 * sizes <= modes) | (not learnable[-1])
    return Pair(
        np.where(known[..., None], log_bias, np.nan), np.where(known, logs.variance, np.nan)
    )


def holds(zonal: Zonal, n: Array, log_variance: Array) -> Array:
    """For each ridge, whether the equivalent is expected to hold on all these sizes.

    It takes the modes to be independent. They are far from that in low dimension, and where corners
    repeat; but that matters only once the variance is large.
    """
    d = zonal.space.d
    crowded = isinstance(zonal.space, Hypercube) and 4 * int(n.max()) > 2**d
    nearly_independent = d >= 8 and not crowded
    large_variance = log_variance > np.log(0.2 if crowded else 1.2)
    return nearly_independent | ~large_variance.any(axis=0)


def _last_degree(zonal: Zonal, n: int) -> tuple[int, int]:
    """One that covers any target and has several modes for each point; and how many modes."""
    space, modes = zonal.space, 0
    for degree in range(space.last_degree(_MOST_DEGREES) + 1):
        modes += space.multiplicity(degree)
        if degree >= MAX_DEGREE and modes >= _MODES_PER_POINT * n:
            break
    return degree, modes


@lru_cache(maxsize=32)
def _spectrum(zonal: Zonal, top: int) -> tuple[Array, Array]:
    """log eigenvalue and multiplicity of each degree, and last of one group for all the others.

    That group has their trace and their sum of squares.
    """
    with ball.precision(_BITS + 4 * top):
        series = zonal.space.expand(zonal, top, exact=True)
        counts = np.array([arb(zonal.space.multiplicity(k)) for k in range(top + 1)])
        eigenvalues = series.coefficients / np.sqrt(counts)
        trace = zonal(ball.balls([0.0]))[0] - (eigenvalues * counts).sum()
        logs = [float(value.log()) if value > 0 else -np.inf for value in eigenvalues]
        if not (trace > 0 and series.rest > 0):
            return np.array([*logs, -np.inf]), np.append(counts.astype(float), 0.0)
        rest = min(float(trace * trace / series.rest), 1e200)
        logs.append(float((trace / rest).log()))
    return np.array(logs), np.append(counts.astype(float), rest)
