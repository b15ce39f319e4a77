"""The two QR factorisations that all widths of a sample share."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.problem import Problems, finite_or_zero

BLOCK = 64  # reflectors that are applied together; fewer are slow
_KEPT_BYTES = 2**28  # the most that the bases of one sample's spectra may take


class GrowingQR:
    """A Householder QR of vectors that arrive a few at a time. The earlier ones keep their factors.

    Stacks of vectors are Fortran-ordered with one vector a row, so that the entries from any one
    onwards are contiguous. upper: the triangular factor, with one column for each vector so far.
    """

    def __init__(self, length: int) -> None:
        self.length = length
        self.upper = np.zeros((0, 0), order="F")
        self._blocks: list[tuple[int, Array, Array]] = []

    def extend(self, vectors: Array, *followers: Array) -> None:
        """Take in more vectors. followers: stacks, rotated so far, to rotate further in place."""
        rank, count = self.upper.shape
        rotated = self.rotate(vectors)
        added = min(len(vectors), self.length - rank)
        upper = np.zeros((rank + added, count + len(vectors)), order="F")
        upper[:rank, :count], upper[:rank, count:] = self.upper, rotated[:, :rank].T
        self.upper = upper
        if added:
            packed, factor, _ = lapack.dgeqrt(min(BLOCK, added), rotated[:, rank:].T)
            upper[rank:, count:] = np.triu(packed[:added])
            self._blocks.append((rank, packed[:, :added], factor))
            for follower in followers:
                _reflect(follower, *self._blocks[-1], "N")

    def rotate(self, vectors: Array) -> Array:
        """Qᵀv for each v."""
        vectors = np.array(vectors, order="F")
        for block in self._blocks:
            _reflect(vectors, *block, "N")
        return vectors

    def restore(self, vectors: Array) -> Array:
        """Qv for each v."""
        vectors = np.array(vectors, order="F")
        for block in reversed(self._blocks):
            _reflect(vectors, *block, "T")
        return vectors


def _reflect(vectors: Array, start: int, reflectors: Array, factor: Array, way: str) -> None:
    lapack.dgemqrt(reflectors, factor, vectors[:, start:], side="R", trans=way, overwrite_c=True)


class Basis:
    """Σ^½F = QR and ZQ = PW for one spectrum and its targets, with λ_1 as the unit.

    The learner then sees Φ = WR, up to the rotation P of the samples. Row k of R, and so of Φ,
    has the size of √λ_k. All three are triangular, so a smaller width has their leading blocks.

    modes: Q and R. samples: P and W. features: Φ.
    design: ZQ, with Q square. targets: Qᵀc, (R, p), in units of e^log_scale, (R,).
    projection: F. column: the largest squared length of a column of Z.
    """

    def __init__(self, design: Array, problems: Problems) -> None:
        (log_eigenvalues,), log_c = problems.log_eigenvalues, problems.log_coefficients(0)
        self.roots = np.exp((log_eigenvalues - log_eigenvalues[0]) / 2)
        self.log_scale = finite_or_zero(log_c.max(axis=1))
        self.targets = np.asfortranarray(np.exp(log_c - self.log_scale[:, None]) * problems.signs)
        self.design = np.array(design, order="F")
        self.samples, self.modes = (GrowingQR(length) for length in design.shape)
        self.features = np.zeros((0, 0), order="F")
        self.projection = np.zeros((design.shape[1], 0))
        self.column = np.einsum("ij,ij->j", design, design).max()

    def grow(self, projection: Array) -> None:
        """Take in those columns of F, (p, width), that are new."""
        (rank, known), width = self.modes.upper.shape, projection.shape[1]
        if width <= known:
            return
        self.projection = projection
        self.modes.extend(projection[:, known:].T * self.roots, self.design, self.targets)
        if len(self.modes.upper) > rank:
            self.samples.extend(self.design[:, rank : len(self.modes.upper)].T)
        features = np.zeros((len(self.samples.upper), width), order="F")
        features[: len(self.features), :known] = self.features
        features[:, known:] = blas.dgemm(1.0, self.samples.upper, self.modes.upper[:, known:])
        self.features = features


@dataclass(frozen=True)
class Projection:
    """The learner sees ZΣ^½F, where F is the first `width` of the columns, (p, ·).

    kept: bases by spectrum. Projections of one design may share it, if they agree on the
    columns that they have in common. selection: which modes of that design the rows stand for.
    """

    columns: Array
    width: int
    kept: dict[bytes, Basis] = field(default_factory=dict)
    selection: bytes = b""

    @property
    def matrix(self) -> Array:
        return self.columns[:, : self.width]

    def select(self, modes: Array) -> Self:
        return type(self)(self.columns[modes], self.width, self.kept, modes.tobytes())

    def basis(self, design: Array, problems: Problems) -> Basis:
        """For problems of one spectrum."""
        parts = problems.log_eigenvalues, problems.log_targets, problems.signs < 0
        key = b"".join([self.selection, *(part.tobytes() for part in parts)])
        basis = self.kept.pop(key, None) or Basis(design, problems)
        basis.grow(self.columns)
        size = design.nbytes + 3 * self.columns.nbytes
        if not self.kept or (len(self.kept) + 1) * size <= _KEPT_BYTES:
            self.kept[key] = basis
        return basis
