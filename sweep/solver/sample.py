"""The one QR that all spectra of a sample share."""

import numpy as np
from scipy.linalg import blas, lapack

from sweep.cells import Array
from sweep.solver.products import form_q

COLUMNS = 2048  # per BLAS call: bounds the temporary copy, and the time for which the GIL is held


class Sample:
    """A design Z = QW, with W upper trapezoidal.

    Rotating the samples changes neither bias nor variance, and row i of W meets only the
    eigenvalues from the i-th on. Products of W are therefore graded, and keep their small entries
    to full relative accuracy. The design is overwritten.

    triangle: the first m = min(n, p) columns of W, transposed. tail: the other columns.
    rotation: Q, if p > n. All three are Fortran-ordered.
    norms: the squared lengths of the first m columns. tail_norm: the largest of the others'.
    rounding: the relative error of Z.
    """

    def __init__(self, design: Array, rounding: float) -> None:
        self.rounding = rounding
        design = np.asfortranarray(design)
        self.n, self.p = design.shape
        self.m = m = min(design.shape)
        reflectors, tau, _, _ = lapack.dgeqrf(design[:, :m], lwork=64 * m, overwrite_a=True)
        self.triangle = np.triu(reflectors[:m].copy()).T
        self.norms = np.vecdot(self.triangle, self.triangle)
        self.tail = design[:m, m:]
        self.tail_norm = np.vecdot(self.tail.T, self.tail.T).max(initial=0.0)
        if self.p > m:
            self.rotation = form_q(reflectors, tau)
            for start in range(0, self.p - m, COLUMNS):
                part = self.tail[:, start : start + COLUMNS]
                part[:] = blas.dgemm(1.0, self.rotation, part, trans_a=True)
