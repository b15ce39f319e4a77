"""The kernel model beside scikit-learn's `KernelRidge`, and how often its stated errors hold.

Usage: python benchmarks/kernels.py [speed] [coverage]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measure import chosen, row, side_by_side
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_limits

import sweep
from sweep.model.base import stream
from sweep.model.kernel.domains import DOMAINS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kernel_oracle import KERNELS, TARGETS, dense_risk, rule_on_disk

RIDGES = np.logspace(-6, 0, 13)
D, NODES = 10, 2048
RULES = {
    "on the same nodes": ("sphere", NODES),
    "exact on the sphere": ("sphere", None),
    "to 1% in the ball": ("ball", None),
}


def by_sweep(domain, n, seeds, test_points=None):
    keys = {"features": "laplace", "domain": domain, "dimension": D, "target": "linear"}
    keys |= {"n": n, "ridge": RIDGES, "seeds": seeds, "test_points": test_points}
    return sweep.run(model="kernel", workers=1, **keys)


def by_peer(domain, n, seeds, nodes=NODES):
    """On the sweep's own points. Fitting the identity beside the labels gives the variance.

    The kernel is evaluated once for all ridges, which is the peer's fastest use.
    """
    found = np.empty((2, len(RIDGES), seeds))
    for seed in range(seeds):
        train = DOMAINS[domain].draw(stream(seed, "points", n), n, D)
        test = next(DOMAINS[domain].nodes(stream(seed, "nodes", n), D, 8, nodes))
        gram, cross = np.exp(-cdist(train, train)), np.exp(-cdist(test, train))
        labels = np.column_stack([train[:, 0], np.eye(n)])
        for j, ridge in enumerate(RIDGES):
            fitted = KernelRidge(alpha=n * ridge, kernel="precomputed").fit(gram, labels)
            predicted = fitted.predict(cross)
            found[0, j, seed] = np.mean((predicted[:, 0] - test[:, 0]) ** 2)
            found[1, j, seed] = np.sum(predicted[:, 1:] ** 2) / nodes
    return found


def distance(ds, peer):
    ours = np.reshape([ds.bias.values.ravel(), ds.variance.values.ravel()], peer.shape)
    return np.abs(peer / ours - 1).max()


def check_agreement():
    """Times compare only if the answers do: to six digits on the same nodes, and otherwise as far
    as the peer's 2,048 nodes can tell."""
    for name, (domain, nodes) in RULES.items():
        gap = distance(by_sweep(domain, 200, 2, nodes), by_peer(domain, 200, 2))
        assert gap < (1e-6 if nodes else 0.1), f"{name}: the peer differs by {gap:.2g}"
        print(f"{name}: the peer differs by at most {gap:.1g}")


def nodes_for_one_percent(n):
    """What the peer needs in the ball to be as accurate as the sweep is by default."""
    for nodes in NODES * 2 ** np.arange(8):
        ds = by_sweep("ball", n, 1, nodes)
        spread = max((ds[f"{name}_error"] / ds[name]).max() for name in ("bias", "variance"))
        if 2.5 * spread <= 0.01:
            break
    return int(nodes)


def speed():
    """On 2,048 nodes the peer takes as long in the ball as on the sphere."""
    check_agreement()
    row("n", "sweep's integral", "sweep, s", "peer's nodes", "peer, s", "times as fast")
    for n, seeds, rounds in (200, 16, 3), (2000, 1, 1):
        ours = [partial(by_sweep, domain, n, seeds, nodes) for domain, nodes in RULES.values()]
        more = nodes_for_one_percent(n)
        peers = [partial(by_peer, "ball", n, seeds, nodes) for nodes in (NODES, more)]
        coarse, fine, *times = np.array(side_by_side([*peers, *ours], rounds)) / seeds
        for name, time in zip(RULES, times):
            row(n, name, time, NODES, coarse, coarse / time)
        row(n, "to 1% in the ball", times[-1], more, fine, fine / times[-1])


def coverage(seeds=200):
    """The truth comes from a product rule with an edge at the step."""
    names = ["step", "cosine"]
    row("domain", "n", "ridge", "ok", *(f"{name} covered" for name in [*names, "variance"]))
    for domain, d, n, order in ("disk", 2, 16, 96), ("disk", 2, 64, 128), ("ball", 3, 32, 24):
        keys = {"features": "laplace", "domain": domain, "dimension": d, "n": n, "target": names}
        ds = sweep.run(model="kernel", **keys, ridge=[0, 1e-3], seeds=seeds, workers=1)
        ds, rule = ds.sel(target=names), rule_on_disk(order, d)
        for ridge in ds.ridge.values:
            covered, ok = [], []
            for seed in range(seeds):
                cell = ds.sel(ridge=ridge, seed=seed)
                x = sweep.problem(cell.isel(target=0)).points
                truth = dense_risk(KERNELS["laplace"](1), map(TARGETS.get, names), x, ridge, *rule)
                found = np.append(cell.bias, cell.variance)
                covered.append(
                    abs(found - truth) <= np.append(cell.bias_error, cell.variance_error)
                )
                ok.append(np.isfinite(found))
            shares = (f"{share:.1%}" for share in (np.mean(ok), *np.mean(covered, axis=0)))
            row(domain, n, f"{ridge:g}", *shares)


if __name__ == "__main__":
    with threadpool_limits(1):
        for table in chosen(speed, coverage):
            table()
