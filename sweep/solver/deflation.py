"""Taking the learned part out of a target, so that its bias does not cancel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from sweep.cells import EPS, Array
from sweep.solver.products import dot, each_symmetric_times, triangle_times
from sweep.solver.sample import Sample
from sweep.solver.tails import Moments


@dataclass(frozen=True)
class Deflated:
    """Targets c = ΣWᵀβ + c̃, for A spectra.

    beta, labels = Wc̃ and cross = WΣc̃: (A, R, m). power = ‖c̃‖²: (A, R).
    size: (A, R), the square of the terms that c̃ is a difference of; at least the power.
    Under a shift, `cross`, `power` and `size` weigh each mode by ρ.
    plain_size: (A, R), the size without those weights, of the triangle's modes.
    """

    beta: Array
    labels: Array
    cross: Array
    power: Array
    size: Array
    plain_size: Array

    def __getitem__(self, spectra: int | slice) -> Self:
        return type(self)(*(part[spectra] for part in vars(self).values()))

    def add_tails(self, tails: Sequence[Moments], unit: Array, scale: Array, ratio: Array) -> None:
        """Add the modes past the triangle; `unit` (A,), `scale` (A, R) and `ratio` (A,) times their
        λ, c and ρ."""
        unit, scale, ratio = unit[:, None, None], scale[..., None], ratio[:, None, None]
        beta = unit * self.beta
        gram = each_symmetric_times((tail.gram for tail in tails), beta)
        second = each_symmetric_times((tail.second for tail in tails), beta)
        cross = scale * [tail.cross for tail in tails]
        power = scale[..., 0] ** 2 * [tail.power for tail in tails]
        self.labels[...] += scale * [tail.labels for tail in tails] - gram
        self.cross[...] += ratio * unit * (cross - second)
        self.power[...] += ratio[:, 0] * (power + dot(beta, second - 2 * cross))
        # The tail's noise may exceed the rounding of its entries, as if they were larger.
        entries = [np.maximum(tail.second.diagonal(), tail.noise[1] / (16 * EPS)) for tail in tails]
        self.size[...] += ratio[:, 0] * (power + dot(beta**2, np.array(entries)[:, None]))


def deflate(
    sample: Sample, c: Array, eigenvalues: Array, ridge: Array, ratios: Array | None
) -> Deflated:
    """Split each target so that its first h modes vanish from c̃. Counts the triangle's modes only.

    c: (A, R, m). eigenvalues: (A, m + 1), the last being the tail's first.
    ridge: (A,), the weakest. ratios: ρ, like the eigenvalues, or None without a shift.

    The error c − ΣWᵀA⁻¹Wc cancels in every mode that is learned. Moving those into β, by a
    triangular solve, removes the cancellation. β grows as W[:h, :h] becomes ill-conditioned, so h
    minimises the size of what is left, n (λ_{h+1} + λ)² ‖β_{≤h}‖² + ‖c_{>h}‖².
    """
    m, triangle, head = sample.m, sample.triangle, eigenvalues[:, None, :-1]
    columns = (c / head).reshape(-1, m).T
    beta = blas.dtrsm(1.0, triangle, columns, lower=True, overwrite_b=True).T.reshape(c.shape)

    taken, left = np.zeros((2, *c.shape[:2], m + 1))
    np.cumsum(beta**2, axis=2, out=taken[..., 1:])
    np.cumsum(c[..., ::-1] ** 2, axis=2, out=left[..., -2::-1])
    weights = sample.n * (eigenvalues + ridge[:, None]) ** 2
    sizes = np.fmin(taken * weights[:, None] + left, np.inf)  # NaN counts as too large
    moved = np.arange(m) < sizes.argmin(axis=2)[..., None]

    beta = np.where(moved, beta, 0.0)
    rest = np.where(moved, 0.0, c - head * triangle_times(triangle, beta))
    tested = rest if ratios is None else rest * ratios[:, None, :-1]
    labels, cross = triangle_times(triangle, np.stack([rest, tested * head]), transposed=True)
    power = dot(rest, tested)
    size = plain_size = sizes.min(axis=2)
    if ratios is not None:
        plain_size = plain_size + dot(rest, rest)
        terms = c**2 + sample.n * head**2 * dot(beta, beta)[..., None]
        size = dot(np.where(moved, 0.0, terms), ratios[:, None, :-1])
    return Deflated(beta, labels, cross, power, size + power, plain_size)
