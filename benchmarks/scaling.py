"""Widths and gradient flow beside plain NumPy, and how many cells need no balls. On one core.

Plain NumPy takes one `eigh` for all ridges and targets. Both sides pay for their draws.
"""

from functools import partial
from itertools import count, islice, product

import numpy as np
from measure import chosen, row, side_by_side
from threadpoolctl import threadpool_limits

import sweep

R, B = np.linspace(0.2, 3.2, 16), np.linspace(0.5, 3, 7)
SEEDS = count()


def arrays(n, p, a):
    omega = (np.arange(p) + 0.5) * np.pi
    return omega ** (-1 - a), omega ** -R[:, None], ((n - 0.5) * np.pi) ** -B


def risks(fits, gains, labels, c):
    """Bias (B, R) and variance (B,), from the fit (p, m) to each eigenvector."""
    duals = (gains[:, None] * labels).reshape(-1, fits.shape[1])
    miss = (duals @ fits.T).reshape(len(gains), *c.shape) - c
    return np.vecdot(miss, miss), gains**2 @ np.einsum("km,km->m", fits, fits)


def plain_width(z, eigenvalues, targets, ridges, projection, features=None):
    """The smaller of the two Grams is decomposed. features: ZΣ^½F, if that is known already."""
    n, c = len(z), targets * np.sqrt(eigenvalues)
    learnable, y = np.sqrt(eigenvalues)[:, None] * projection, c @ z.T
    features = z @ learnable if features is None else features
    if features.shape[1] < n:
        d, v = np.linalg.eigh(features.T @ features)
        fits, labels = learnable @ (v * np.sqrt(d)), y @ features @ v / np.sqrt(d)
    else:
        d, u = np.linalg.eigh(features @ features.T)
        fits, labels = learnable @ (features.T @ u), y @ u
    return risks(fits, 1 / (d + n * ridges[:, None]), labels, c)


def plain_flow(z, eigenvalues, targets, ridges):
    n, x, weighted = len(z), z * np.sqrt(eigenvalues), z * eigenvalues
    d, u = np.linalg.eigh(x @ x.T)
    gains = -np.expm1(-d / (n * ridges[:, None])) / d
    duals = (gains[:, None] * (targets @ x.T @ u)).reshape(-1, n) @ u.T
    miss = (duals @ weighted).reshape(len(ridges), *targets.shape) - targets * np.sqrt(eigenvalues)
    return np.vecdot(miss, miss), gains**2 @ np.einsum("ij,ij->j", u, weighted @ weighted.T @ u)


def check_agreement():
    """Times compare only if the answers do. On this mild problem NumPy keeps six digits."""
    problem = sweep.design("gaussian", 40, 160, 0), *arrays(40, 160, 0.5)
    keys = {"features": "gaussian", "n": 40, "p": 160, "a": 0.5, "b": B, "r": R, "seeds": 1}
    pairs = [(plain_flow(*problem), sweep.run(**keys, estimator="flow"))]
    by_width = sweep.run(**keys, width=[20, 80])
    for ds in (by_width.sel(width=width) for width in by_width.width.values):
        pairs.append((plain_width(*problem, sweep.problem(ds.isel(b=0, r=0)).projection), ds))
    for (bias, variance), ours in pairs:
        np.testing.assert_allclose(bias, ours.bias.squeeze(), rtol=1e-6)
        np.testing.assert_allclose(variance, ours.variance.squeeze(), rtol=1e-6)


def widths_by_numpy(n, widths, seeds, share):
    """share: whether the product ZΣ^½F is made once, for the widest."""
    p = 4 * n
    for rng in map(np.random.default_rng, range(seeds)):
        z, f, laws = (
            rng.standard_normal((n, p)),
            rng.standard_normal((p, widths[-1])),
            arrays(n, p, 1),
        )
        widest = (z * np.sqrt(laws[0])) @ f if share else None
        for width in widths:
            features = widest[:, :width] / np.sqrt(width) if share else None
            plain_width(z, *laws, f[:, :width] / np.sqrt(width), features)


def flow_by_numpy(n, spectra, seeds):
    for rng in map(np.random.default_rng, range(seeds)):
        z = rng.standard_normal((n, 4 * n))
        for a in spectra:
            plain_flow(z, *arrays(n, 4 * n, a))


def run(**keys):
    """On new seeds each time, so that nothing is left over from the last round."""
    keys["seeds"] = list(islice(SEEDS, keys["seeds"]))
    ds = sweep.run(features="gaussian", b=B, r=R, workers=1, **keys)
    assert ds.bias.notnull().all() and ds.variance.notnull().all()


def speed():
    check_agreement()
    row("sweep", "n", "seconds a seed", "× NumPy", "× NumPy with a shared product")
    for n, seeds in (256, 32), (1000, 1):
        widths = np.geomspace(n / 8, 2 * n, 12).round().astype(int)
        ours, *theirs = side_by_side(
            [
                partial(run, n=n, p=4 * n, a=1, width=widths, seeds=seeds),
                partial(widths_by_numpy, n, widths, seeds, share=False),
                partial(widths_by_numpy, n, widths, seeds, share=True),
            ],
            rounds=3,
        )
        row("12 widths", n, ours / seeds, *(other / ours for other in theirs))
    spectra = np.linspace(0.125, 2, 32)
    for n, seeds in (256, 3), (1000, 1):
        ours, theirs = side_by_side(
            [
                partial(run, n=n, a=spectra, estimator="flow", seeds=seeds),
                partial(flow_by_numpy, n, spectra, seeds),
            ],
            rounds=3 if n < 1000 else 1,
        )
        row("flow, 32 values of a", n, ours / seeds, theirs / ours, "")


def resolved():
    """The share of cells that are `ok` in float64, at n = 256 and p = 1,024."""
    grid = {
        "features": ["gaussian", "rademacher", "sine"],
        "a": [0.25, 1, 2, 3, 4],
        "b_ratio": [0.1, 0.4, 0.7, 1, 1.3, np.inf],
        "s": [0.3, 1, 2, 5],
        "estimator": ["ridge", "iterated-2", "flow"],
    }
    row("width", "test_a", "cells", "% ok")
    for width, test_a in product([None, [64, 256, 512]], [None, [0.5, 4]]):
        choices = {"width": width, "test_a": test_a, "precision_budget": 0}
        ds = sweep.run(n=256, p=1024, seeds=2, signs="random", workers=1, **grid, **choices)
        status = np.append(ds.bias_status, ds.variance_status)
        row(width, test_a, status.size, f"{100 * np.mean(status == sweep.Status.OK):.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        for table in chosen(speed, resolved):
            table()
