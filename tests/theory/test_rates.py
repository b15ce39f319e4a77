import dataclasses

import numpy as np
import pytest
from oracle import approx

import sweep
from sweep.theory.rates import best_b, prior_bias


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (("polynomial", "gaussian", 1, 1, 1), (-1.5, True, -0.5, True)),
        (("polynomial", "rademacher", 1, np.inf, 3), (-4, True, 0, True)),
        (("polynomial", "sine", 0.1, 1.1, 3), (-2.2, False, 0, False)),
        (("polynomial", "sine", 1, 3, 1), (-3, True, 2, False)),
        (("polynomial", "generic", 1, 3, 3), (-4, False, 2, False)),
        (("polynomial", "sine", 0.25, np.inf, 0.375), (-0.25, False, 0.5, False)),
        (("exponential", "gaussian", 1, 0.5, 0.25), (-0.75, True, -0.5, True)),
        (("exponential", "gaussian", 1, 2, 1), (-2, False, np.nan, False)),
    ],
)
def test_table_1(cell, expected):
    assert dataclasses.astuple(sweep.rates(*cell)) == pytest.approx(
        expected, rel=1e-12, abs=0, nan_ok=True
    )


@pytest.mark.parametrize(("a", "r"), [(1, 1), (0.5, 0.25), (3, 9)])
def test_the_best_ridge_balances_bias_and_variance(a, r):
    rates = sweep.rates("polynomial", "gaussian", a, best_b(a, r), r)
    assert rates.bias == approx(rates.variance, 1e-12)


def test_the_prior_bound_is_capped_and_never_grows():
    assert prior_bias(0.5, np.array([0.25, 1, 3])).tolist() == [0, -1, -1.5]


@pytest.mark.parametrize(
    ("exponents", "message"),
    [
        (("one", 1, 1), "a must be an array of real numbers"),
        ((1, None, 1), "b must be an array of real numbers"),
        ((np.inf, 1, 1), "a holds NaN or infinity"),
        ((1, np.nan, 1), "b holds NaN"),
        ((1, 1, 0), "must be positive"),
        (([1, 2], [1, 2, 3], 1), "must broadcast"),
    ],
)
def test_exponents_that_have_no_rates_are_refused(exponents, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.rates("polynomial", "gaussian", *exponents)
