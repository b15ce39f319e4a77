"""A design that is computed is not exact, and its rounding must not decide an `ok` value."""

from dataclasses import astuple
from itertools import product

import numpy as np
import oracle
import pytest
from flint import arb, ctx
from oracle import approx, balls

import sweep
from sweep.model.base import stream
from sweep.model.linear.random_features import _network

RELU = {"features": "relu", "dimension": 2, "r": 1, "workers": 1}
OK, UNRESOLVED = sweep.Status.OK, sweep.Status.UNRESOLVED


def relu_run(**keys):
    return sweep.run(model="random-features", **RELU | keys)


@pytest.mark.parametrize(
    ("p", "n", "seed", "bias", "variance"),
    [(4, 3, 5, 0.348324, 1.650363), (16, 8, 3, 2.52e-5, 290.813)],
)
def test_singular_relu_designs_get_their_minimum_norm_limit(p, n, seed, bias, variance):
    cell = relu_run(p=p, n=n, ridge=0, seeds=[seed])
    assert cell.bias.item() == approx(bias, 2e-3)  # as many digits as are written
    assert cell.variance.item() == approx(variance, 2e-6)


@pytest.mark.parametrize(("p", "n"), [(4, 3), (4, 4), (6, 9), (22, 8)])
def test_relu_cells_have_six_digits(p, n):
    ridges, seeds = [0, 1e-30, 1e-16, 1e-3], range(5)
    ds = relu_run(p=p, n=n, ridge=ridges, seeds=list(seeds)).squeeze()
    weights, spectrum, whitening = astuple(_network(2, p))
    for seed, ridge in product(seeds, ridges):
        x = stream(seed, "relu", n).standard_normal((n, 2))
        with ctx.workprec(1024):
            design = np.maximum(balls(x) @ balls(weights.T), 0) @ balls(whitening)
        problem = design, spectrum, ds.target.values, ridge
        oracle.assert_risk(ds.sel(seed=seed, ridge=ridge), problem)


def test_the_worst_whitening_that_is_accepted_keeps_six_digits():
    weights, spectrum, whitening = astuple(_network(2, 50))
    assert spectrum[-1] < 5e-10 * spectrum[0]
    with ctx.workprec(128):
        w, t, pi = balls(weights), balls(whitening), np.array(arb.pi())
        cosine, sine = w @ w.T, abs(np.outer(w[:, 0], w[:, 1]) - np.outer(w[:, 1], w[:, 0]))
        np.fill_diagonal(sine, arb(0))
        angle = np.frompyfunc(arb.atan2, 2, 1)(sine, cosine)
        covariance = t.T @ ((sine + (pi - angle) * cosine) / (2 * pi)) @ t
    assert np.linalg.norm(covariance.astype(float) - np.eye(50), 2) < 3e-7


def few_directions(dtype):
    """White on average, but each sample has rank 3, which rounding hides."""

    def features(rng, n, p):
        left, right = (rng.standard_normal(shape).astype(dtype) for shape in [(n, 3), (3, p)])
        return left @ right / dtype(np.sqrt(3))

    return features


@pytest.mark.parametrize("p", [4, 6, 20])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_function_is_unresolved_only_where_its_rounding_decides(p, dtype):
    ds = sweep.run(features=few_directions(dtype), n=6, p=p, a=1, r=1, ridge=[0, 1e-3], seeds=4)
    for status in ds.bias_status, ds.variance_status:
        assert (status.sel(ridge=0) == UNRESOLVED).all()
        assert (status.sel(ridge=1e-3) == OK).all()


def test_a_tiny_ridge_keeps_the_bias_where_rounding_decides_only_the_variance():
    keys = {"n": 6, "p": 20, "a": 1, "r": 1, "ridge": 1e-15, "seeds": 1}
    cell = sweep.run(features=few_directions(np.float64), **keys)
    assert (cell.bias_status.item(), cell.variance_status.item()) == (OK, UNRESOLVED)


def uniform(rng, n, p):
    return rng.uniform(-np.sqrt(3), np.sqrt(3), (n, p))


def repeated(rng, n, p):
    return uniform(rng, n // 2, p)[rng.integers(n // 2, size=n)]


def whole(rng, n, p):
    """The third row is the sum of the first two."""
    design = rng.choice([-3.0, -1, 0, 1, 3], (n, p), p=[0.03, 0.23, 0.48, 0.23, 0.03])
    design[2] = design[0] + design[1]
    return design


@pytest.mark.parametrize("function", [uniform, repeated, whole])
def test_a_function_stays_ok_in_balls_where_its_rounding_is_harmless(function, monkeypatch):
    monkeypatch.setattr("sweep.solver.graded_errors._SAFETY", 1e30)
    monkeypatch.setattr("sweep.solver.pivoted.NUDGE", 1e13)
    keys = {"decay": "exponential", "n": 12, "p": 24, "a": 6, "r": 1, "b": "inf", "seeds": 1}
    assert sweep.run(features=function, **keys, precision_budget=0).variance.isnull().all()
    cell = sweep.run(features=function, **keys).squeeze()
    k = np.arange(1.0, 25)
    oracle.assert_risk(cell, (sweep.design(function, 12, 24, 0), np.exp(-6 * k), np.exp(-k), 0))


def test_sines_under_a_given_spectrum_are_true_sines():
    spectrum, target = np.exp(-3.0 * np.arange(60)), np.ones(60)
    keys = {"features": "sine", "n": 56, "ridge": 0, "seeds": [2]}
    cell = sweep.run(eigenvalues=spectrum, target=target, **keys).squeeze()
    with ctx.workprec(8192):
        design = oracle.sines(stream(2, "sine", 56).random(56), 60)
    oracle.assert_risk(cell, (design, spectrum, target, 0))


def test_a_ridge_that_underflows_is_still_a_ridge():
    """λ = 1e-330 beside eigenvalues of 1e-300 leaves a bias of 1e-60 times the target's power."""
    spectrum, target = np.full(3, 1e-300), np.full(3, 1e150)
    keys = {"features": "gaussian", "n": 5, "ridge": 1e-300, "ridge_scale": 1e-30, "seeds": 1}
    cell = sweep.run(eigenvalues=spectrum, target=target, **keys)
    same = sweep.risk(sweep.design("gaussian", 5, 3, 0), np.ones(3), np.ones(3), 1e-30)
    assert cell.bias.item() == approx(same.bias, 1e-9)
