"""The usual ways to compute these numbers, as yardsticks of speed. All fail on steep spectra.

Each takes whitened features z (n, p), eigenvalues (p,), targets (R, p) and ridges (B,), and
returns the bias (B, R) and the variance per unit noise (B,).
"""

import numpy as np
from scipy import linalg


def paper_formula(z, eigenvalues, targets, ridges):
    """Appendix I of the paper: p x p algebra, once per cell."""
    n, p = z.shape
    bias, variance = np.empty((len(ridges), len(targets))), np.empty(len(ridges))
    for i, ridge in enumerate(ridges):
        for j, target in enumerate(targets):
            x = z * np.sqrt(eigenvalues)
            d, u = np.linalg.eigh(x.T @ x / n)
            kept = np.arange(p) >= p - min(n, p)
            gain = np.divide(1, d + ridge, out=np.zeros(p), where=kept)
            miss = u @ ((1 - d * gain) * (u.T @ target))
            bias[i, j] = eigenvalues @ miss**2
            variance[i] = (eigenvalues @ u**2) @ (d * gain**2) / n
    return bias, variance


def solve_per_cell(z, eigenvalues, targets, ridges):
    """One n x n solve per cell: what a function handed to a generic sweeper does."""
    n = len(z)
    bias, variance = np.empty((len(ridges), len(targets))), np.empty(len(ridges))
    for i, ridge in enumerate(ridges):
        for j, target in enumerate(targets):
            x = z * np.sqrt(eigenvalues)
            hat = np.linalg.solve(x @ x.T + n * ridge * np.eye(n), x).T
            bias[i, j] = eigenvalues @ (target - hat @ (x @ target)) ** 2
            variance[i] = eigenvalues @ np.einsum("ki,ki->k", hat, hat)
    return bias, variance


def shared_eigendecomposition(z, eigenvalues, targets, ridges):
    """One eigendecomposition for every ridge and target: the method of himalaya and RidgeCV."""
    n = len(z)
    x, y = z * np.sqrt(eigenvalues), z * eigenvalues
    d, u = linalg.eigh(x @ x.T, driver="evd", check_finite=False)
    gain = 1 / (d + n * np.asarray(ridges)[:, None])
    variance = gain**2 @ np.einsum("ij,ij->j", u, (y @ y.T) @ u)
    labels = u.T @ (x @ targets.T)
    dual = u @ (gain.T[:, :, None] * labels[:, None, :]).reshape(n, -1)
    fits = (y.T @ dual).reshape(-1, len(gain), len(targets))
    miss = (np.sqrt(eigenvalues) * targets).T[:, None, :] - fits
    return np.einsum("kbr,kbr->br", miss, miss), variance


def himalaya(z, eigenvalues, targets, ridges):
    """himalaya's own solver. It yields the bias only: the variance would cost n more targets."""
    from himalaya.kernel_ridge import solve_kernel_ridge_eigenvalues

    x = z * np.sqrt(eigenvalues)
    labels = np.tile(x @ targets.T, len(ridges))
    dual = solve_kernel_ridge_eigenvalues(
        x @ x.T, labels, alpha=len(z) * np.repeat(ridges, len(targets))
    )
    miss = np.tile(targets.T, len(ridges)) - x.T @ dual
    return (eigenvalues @ miss**2).reshape(len(ridges), -1), None
