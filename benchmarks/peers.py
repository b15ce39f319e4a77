"""`sweep.run` and `sweep.risk` beside the usual methods, on one core. Both pay for the draw."""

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


def check_agreement():
    """Times compare only if the answers do. On this mild problem every peer keeps six digits."""
    problem = sweep.design("gaussian", 40, 160, 0), *arrays(40, 0.5, [0.5, 1.5], [0.2, 1, 2])
    ours = sweep.risk(*problem)
    for peer in PEERS:
        bias, variance = peer(*problem)
        np.testing.assert_allclose(bias, ours.bias, rtol=1e-6, err_msg=peer.__name__)
        if variance is not None:
            np.testing.assert_allclose(variance, ours.variance, rtol=1e-6, err_msg=peer.__name__)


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
        keys = {
            "features": "gaussian",
            "n": n,
            "a": a,
            "b": b,
            "r": R,
            "seeds": seeds,
            "workers": 1,
        }
        ours, *peers = side_by_side(
            [
                lambda keys=keys: sweep.run(**keys),
                lambda work=(n, a, b, seeds): by_peer(baselines.shared_eigendecomposition, *work),
                lambda work=(n, a[::4], b, seeds): by_peer(
                    baselines.himalaya, *work
                ),  # a quarter of the spectra
            ],
            rounds=3 if n < 1000 or count < 32 else 1,
        )
        row(n, count, ridges, 1e3 * ours / seeds / count, peers[0] / ours, 4 * peers[1] / ours)


def single_calls():
    row("n", "sweep.risk, ms", "over the time of solve_per_cell")
    for n, rounds in (100, 500), (1000, 5):
        z, (spectrum, target, ridge) = (
            np.random.default_rng(0).standard_normal((n, 4 * n)),
            arrays(n, 1, [1], [1]),
        )
        problem = z, spectrum, target, ridge
        ours, peer = side_by_side(
            [lambda x=problem: sweep.risk(*x), lambda x=problem: baselines.solve_per_cell(*x)],
            rounds,
        )
        row(n, 1e3 * ours, ours / peer)


def phase_diagram():
    """The whole grid for sweep. A peer's time depends on n alone: three cells stand for each n."""
    result = []
    elapsed = seconds(lambda: result.append(sweep.run("phase-diagram", **EQUAL_SEEDS, workers=1)))
    ours = result[0].bias.size / elapsed
    row("method on the phase-diagram grid", "cells a second", "sweep is faster by")
    row("sweep.run", ours, "")
    for method in baselines.solve_per_cell, baselines.paper_formula:
        problems = [
            (sweep.design("gaussian", n, 4 * n, 0), *arrays(n, 1, [1], R[:3]))
            for n in result[0].n.values
        ]
        rate = (
            3
            * len(problems)
            / side_by_side([lambda m=method, x=problems: [m(*each) for each in x]], 3)[0]
        )
        row(f"{method.__name__}, sampled", rate, ours / rate)


def matrix_products():
    """The solver's operations at n = 1000, with symmetry counted as saved, against dgemm's rate."""
    n, square = 1000, np.ones((2, 1000, 1000))
    keys = {
        "features": "gaussian",
        "n": n,
        "a": np.linspace(0.125, 2, 32),
        "r": R,
        "seeds": 1,
        "workers": 1,
    }
    peak = 2 * n**3 / side_by_side([lambda: square[0] @ square[1]], 5)[0]
    row("ridges", "GFLOP/s", "share of dgemm")
    shared = 8 / 3 + 6 + 14 * 3  # QR and Q, rotating the tail, 14 Grams
    for ridges, each in (1, 2 / 3 + 1 + 1), (7, 2 / 3 + 8 / 3 + 1 / 3 + 1):
        rate = (
            (shared + 32 * each)
            * n**3
            / seconds(lambda k=ridges: sweep.run(**keys, b=np.linspace(0.5, 3, k)))
        )
        row(ridges, rate / 1e9, f"{rate / peak:.0%} of {peak / 1e9:.0f}")


if __name__ == "__main__":
    check_agreement()
    sweep.run("quickstart", seeds=1)  # imports
    with threadpool_limits(1):
        for table in shapes, single_calls, phase_diagram, matrix_products:
            table()
