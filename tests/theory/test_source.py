"""The estimates on Gaussian features with planted exponents."""

import numpy as np
import pytest
from oracle import approx

import sweep
from sweep.theory.source import source_condition

K = np.arange(1.0, 6001)


def pilots(a, r, rows=150, seeds=9):
    for seed in range(seeds):
        x = sweep.design("gaussian", rows, len(K), seed) * K ** (-(1 + a) / 2)
        yield source_condition(*np.linalg.eigh(x @ x.T), (x @ K**-r)[None])


@pytest.mark.parametrize(("a", "r"), [(1, 0.5), (2, 0.25)])
def test_planted_exponents_are_found(a, r):
    """The tolerances are about three standard errors of a median over nine pilots."""
    found = list(pilots(a, r))
    assert np.median([each.a for each in found]) == approx(a, 0.15)
    assert np.median([each.s for each in found]) == approx((2 * r + a) / (1 + a), 0.15)
    assert found[0].s == approx((2 * found[0].r + found[0].a) / (1 + found[0].a), 1e-12)
