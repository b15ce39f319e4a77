"""A table's curve over 13 ridges, beside scikit-learn's `KernelRidge` on the same rows.

`sweep.run` also gives the leave-one-out error, a forecast from n = 500, and with a `pilot` its
spectrum. Run it with one BLAS thread.
"""

from functools import partial

import numpy as np
from measure import row, side_by_side
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import mean_squared_error
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

import sweep

RIDGES = np.geomspace(1e-6, 1, 13)
X = np.random.default_rng(0).standard_normal((10_000, 10))
Y = np.sin(X[:, 0] * X[:, 1]) + X[:, 2] + 0.3 * np.random.default_rng(1).standard_normal(len(X))


def ours(n, seeds, pilot):
    keys = {"features": "gaussian", "n": n, "ridge": RIDGES, "seeds": seeds, "workers": 1}
    return sweep.run(data=X, target=Y, pilot=pilot, **keys)


def theirs(problems, precomputed):
    errors = []
    for rows in problems:
        scaler, centre = StandardScaler().fit(X[rows.train]), Y[rows.train].mean()
        train, test = scaler.transform(X[rows.train]), scaler.transform(X[rows.test])
        kernel = {"kernel": "rbf", "gamma": 0.5 / rows.bandwidth**2}
        if precomputed:
            train, test = (rbf_kernel(x, train, gamma=kernel["gamma"]) for x in (train, test))
            kernel = {"kernel": "precomputed"}
        for ridge in RIDGES:
            fit = KernelRidge(alpha=len(train) * ridge, **kernel).fit(train, Y[rows.train] - centre)
            errors.append(mean_squared_error(Y[rows.test], centre + fit.predict(test)))
    return np.reshape(errors, (len(problems), -1)).T


if __name__ == "__main__":
    row(
        "n",
        "seeds",
        "pilot",
        "sweep, s",
        "KernelRidge, s",
        "on one precomputed kernel, s",
        "difference",
    )
    for n, seeds, pilot, rounds in (200, 16, None, 5), (200, 16, 500, 3), (3000, 1, None, 3):
        ds = ours(n, seeds, pilot)
        problems = [sweep.problem(ds.isel(ridge=0, seed=seed)) for seed in range(seeds)]
        peers = [partial(theirs, problems, precomputed) for precomputed in (False, True)]
        found = ds.test_error.values[0, 0]
        difference = max(np.abs(peer() / found - 1).max() for peer in peers)
        assert difference < 1e-6, "the test errors differ"
        times = side_by_side([partial(ours, n, seeds, pilot), *peers], rounds)
        row(n, seeds, pilot or "not set", *times, difference)
