"""`sweep.run` and `sweep.risk` beside the usual methods, on one core. Both pay for the draw."""

from functools import partial

import baselines
import numpy as np
from measure import EQUAL_SEEDS, row, seconds, side_by_side
from threadpoolctl import threadpool_limits

import sweep

R = np.linspace(0.2, 3.2, 16)
PEERS = (
    baselines.paper_formula,
    baselines.solve_per_cell,
    baselines.shared_eigendecomposition,
    baselines.himalaya,
)


def arrays(n, a, b, r):
    omega = (np.arange(4 * n) + 0.5) * np.pi
    return omega ** (-1 - a), omega ** -np.asarray(r)[:, None], omega[n - 1] ** -np.asarray(b)


def by_sweep(n, spectra, b, seeds):
    return sweep.run(features="gaussian", n=n, a=spectra, b=b, r=R, seeds=seeds, workers=1)


def check_agreement():
    """Times compare only if the answers do. On these mild problems every peer keeps six digits.

    The run has a grid of spectra, and one ridge or several, so it takes the steps that are timed.
    """
    n, spectra = 40, np.linspace(0.125, 1, 32)
    z = sweep.design("gaussian", n, 4 * n, 0)
    for b in [1.0], [0.5, 1.0, 1.5]:
        ds = by_sweep(n, spectra, b, seeds=1).isel(features=0, n=0, seed=0)
        for a in spectra[[0, -1]]:
            problem = z, *arrays(n, a, b, R)
            for peer in PEERS:
                bias, variance = peer(*problem)
                same = partial(np.testing.assert_allclose, rtol=1e-6, err_msg=peer.__name__)
                for ours in ds.sel(a=a), sweep.risk(*problem):
                    same(bias, ours.bias)
                    if variance is not None:
                        same(variance, ours.variance)


def by_peer(method, n, spectra, b, seeds):
    for seed in range(seeds):
        z = np.random.default_rng(seed).standard_normal((n, 4 * n))
        for a in spectra:
            method(z, *arrays(n, a, b, R))


def shapes():
    row(
        "n",
        "values of a",
        "ridges",
        "sweep, ms for each a",
        "× shared eigendecomposition",
        "× himalaya",
    )
    for n, count, ridges, seeds in [
        (64, 32, 7, 32),
        (256, 32, 1, 12),
        (256, 32, 7, 12),
        (1000, 32, 1, 1),
        (1000, 32, 7, 1),
        (1000, 4, 50, 1),
    ]:
        a, b = np.linspace(0.125, 2, count), np.linspace(0.5, 3, ridges)
        ours, shared, himalaya = side_by_side(
            [
                partial(by_sweep, n, a, b, seeds),
                partial(by_peer, baselines.shared_eigendecomposition, n, a, b, seeds),
                # It shares nothing between spectra, so a quarter of them are timed.
                partial(by_peer, baselines.himalaya, n, a[::4], b, seeds),
            ],
            rounds=3 if n < 1000 or count < 32 else 1,
        )
        row(n, count, ridges, 1e3 * ours / seeds / count, shared / ours, 4 * himalaya / ours)


def single_calls():
    row("n", "sweep.risk, ms", "over the time of solve_per_cell")
    for n, rounds in (100, 500), (1000, 5):
        problem = np.random.default_rng(0).standard_normal((n, 4 * n)), *arrays(n, 1, [1], [1])
        calls = [partial(method, *problem) for method in (sweep.risk, baselines.solve_per_cell)]
        ours, peer = side_by_side(calls, rounds)
        row(n, 1e3 * ours, ours / peer)


def phase_diagram():
    """The whole grid for sweep. A peer's time depends on n alone: three cells stand for each n."""
    result = []
    elapsed = seconds(lambda: result.append(sweep.run("phase-diagram", **EQUAL_SEEDS, workers=1)))
    ours = result[0].bias.size / elapsed
    row("method on the phase-diagram grid", "cells a second", "sweep is faster by")
    row("sweep.run", ours, "")
    problems = [
        (sweep.design("gaussian", n, 4 * n, 0), *arrays(n, 1, [1], R[:3]))
        for n in result[0].n.values
    ]
    for method in baselines.solve_per_cell, baselines.paper_formula:
        (spent,) = side_by_side([partial(solve_all, method, problems)], rounds=3)
        rate = 3 * len(problems) / spent
        row(f"{method.__name__}, sampled", rate, ours / rate)


def solve_all(method, problems):
    for problem in problems:
        method(*problem)


def matrix_products():
    """The solver's operations at n = 1000, with symmetry counted as saved, against dgemm's rate."""
    n, spectra = 1000, np.linspace(0.125, 2, 32)
    left, right = np.ones((2, n, n))
    peak = 2 * n**3 / side_by_side([lambda: left @ right], rounds=5)[0]
    row("ridges", "GFLOP/s", "share of dgemm")
    # Operations in units of n³, for the sample and then for each spectrum.
    shared = 8 / 3 + 6 + 14 * 3  # QR and Q, rotating the tail, 14 Grams
    by_cholesky = 2 / 3 + 1 + 1  # K and M, the inverse, its square
    by_tridiagonal = 2 / 3 + 8 / 3 + 1 / 3 + 1  # K and M, T and Q, M = LLᵀ, LᵀQ
    for ridges, each in (1, by_cholesky), (7, by_tridiagonal):
        spent = seconds(partial(by_sweep, n, spectra, np.linspace(0.5, 3, ridges), seeds=1))
        rate = (shared + len(spectra) * each) * n**3 / spent
        row(ridges, rate / 1e9, f"{rate / peak:.0%} of {peak / 1e9:.0f}")


if __name__ == "__main__":
    check_agreement()
    sweep.run("quickstart", seeds=1)  # imports
    with threadpool_limits(1):
        for table in shapes, single_calls, phase_diagram, matrix_products:
            table()
