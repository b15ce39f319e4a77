"""A spectrum as groups of modes, and far fewer groups that give the same sums.

The equivalent only sums functions of log λ such as λ/(λ + κ), weighed by counts or by power. Over a
narrow band of log λ each is a polynomial up to rounding, relatively and whatever κ is. So the
band's modes can hand their weights to a few nodes of interpolation.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.polynomial import legendre

from sweep.cells import Array, log

# The functions' poles are π from the real axis, so 12 nodes over a band of 0.5 err by about 25⁻¹².
_BAND = 0.5
_NODES = legendre.leggauss(12)[0]
_FROM_MOMENTS = np.linalg.inv(legendre.legvander(_NODES, len(_NODES) - 1))
_LEAST_GROUPS = 200  # in a band that is worth the calls to NumPy
_LEAST_SHARE = 1e-4  # of all modes, in a band whose counts may be rounded like their total


@dataclass(frozen=True)
class Groups:
    """Groups of modes with one eigenvalue each.

    log_eigenvalues, decreasing, and counts: (..., P). log_power: (..., R, P), log Σ λθ² of each.
    log_test_counts and log_test_power: under a shift, the logs of the counts and of the power with
    each mode weighed by λ′/λ, its test eigenvalue over its eigenvalue.
    """

    log_eigenvalues: Array
    counts: Array
    log_power: Array
    log_test_counts: Array | None = None
    log_test_power: Array | None = None

    @property
    def parts(self) -> list[Array]:
        """The fields that are set, in order. From the third on, they are logs of weights."""
        return [part for part in vars(self).values() if part is not None]

    def __getitem__(self, index: Array | slice | tuple[object, ...]) -> Self:
        return type(self)(*(part[index] for part in self.parts))  # type: ignore[index]


def condensed(groups: Groups) -> Groups:
    """Fewer groups with the same sums, for one spectrum: the first axis has length one."""
    bands = np.floor(groups.log_eigenvalues[0] / _BAND)
    edges = np.flatnonzero(np.r_[True, bands[1:] != bands[:-1], True]).tolist()
    pieces, done, total = [], 0, groups.counts.sum()
    for start, stop in pairwise(edges):
        if stop - start >= _LEAST_GROUPS and (nodes := _at_nodes(groups[..., start:stop], total)):
            pieces += [groups[..., done:start], nodes]
            done = stop
    pieces.append(groups[..., done:])
    same_parts = zip(*(piece.parts for piece in pieces))
    return Groups(*(np.concatenate(parts, axis=-1) for parts in same_parts))


def _at_nodes(band: Groups, total: float) -> Groups | None:
    """The band's weights at its nodes: node j gets Σ_k w_k ℓ_j(log λ_k), with ℓ_j of Lagrange.

    None if one would be negative, as under a target with one large coefficient.
    """
    x, count = band.log_eigenvalues[0], band.counts.sum()
    if not (x[0] > x[-1] and count > _LEAST_SHARE * total):
        return None
    centre, radius = (x[0] + x[-1]) / 2, (x[0] - x[-1]) / 2
    polynomials = legendre.legvander((centre - x) / radius, len(_NODES) - 1)
    # Whole numbers of modes must add up exactly, since n may equal their sum.
    unit = np.spacing(total)
    counts = unit * np.round(band.counts @ polynomials @ _FROM_MOMENTS / unit)
    counts[:, len(_NODES) // 2] += count - counts.sum()
    shares, logs = [counts], []
    for log_weights in band.parts[2:]:
        top = np.nan_to_num(log_weights.max(axis=-1, keepdims=True), neginf=0.0)
        shares.append(np.exp(log_weights - top) @ polynomials @ _FROM_MOMENTS)
        logs.append(log(np.abs(shares[-1])) + top)
    if min(share.min() for share in shares) < 0:
        return None
    return Groups(centre - radius * _NODES[None], counts, *logs)
