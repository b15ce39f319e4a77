"""The forecast on Gaussian features with planted exponents, where `predict` knows the answer."""

import numpy as np
import pytest
from oracle import approx

import sweep
from sweep.theory.forecast import forecast

K = np.arange(1.0, 6001)


def pilots(a, r, rows=150, seeds=9):
    for seed in range(seeds):
        x = sweep.design("gaussian", rows, len(K), seed) * K ** (-(1 + a) / 2)
        yield forecast(*np.linalg.eigh(x @ x.T), x @ K**-r)


@pytest.mark.parametrize(("a", "r"), [(1, 0.5), (2, 0.25)])
def test_planted_exponents_and_errors_are_found(a, r):
    """The tolerances are about three standard errors of a median over nine pilots."""
    found, ridges = list(pilots(a, r)), np.array([0, 1e-4, 1e-2])
    assert np.median([each.a for each in found]) == approx(a, 0.15)
    assert np.median([each.s for each in found]) == approx((2 * r + a) / (1 + a), 0.15)
    assert found[0].s == approx((2 * found[0].r + found[0].a) / (1 + found[0].a), 1e-12)
    for n, tolerance in (50, 0.15), (400, 0.4):
        errors = np.exp(np.median([each.log_test_error(n, ridges) for each in found], axis=0))
        assert errors == approx(sweep.predict(K ** (-1 - a), K**-r, ridges, n).bias, tolerance)
