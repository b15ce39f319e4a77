"""Projected features of deficient rank, where rounding leaves a false singular value."""

import numpy as np
import pytest
from oracle import approx

import sweep

DESIGN, ONES = [[1, 2, 3], [2, -1, 1], [0, 1, -2]], [1, 1, 1]


def test_a_singular_sample_keeps_its_variance_as_the_ridge_vanishes():
    keys = {"features": "rademacher", "n": 8, "p": 8, "width": 16, "a": 1, "r": 1}
    ds = sweep.run(**keys, b=[12, 14, 16, 18, 20, np.inf], seeds=[0, 3], workers=1)
    for seed, variance in (0, 2.478438885421), (3, 7.81462264222):
        assert ds.variance.sel(seed=seed).values.ravel() == approx([variance] * 6, 1e-7)


@pytest.mark.parametrize("ridge", [0, 1e-40, 1e-32, 1e-28, 1e-20, 1e-12])
@pytest.mark.parametrize("column", [[1, 2, 3], [0, 0, 0]])
@pytest.mark.parametrize("copies", [1, 2, 3])
def test_dependent_columns_of_a_projection_add_nothing(ridge, column, copies):
    projection = np.transpose([column] * copies + [[1, 2, 3]])
    found = sweep.risk(DESIGN, ONES, ONES, ridge, projection=projection)
    assert (found.bias, found.variance) == approx((0.4287176757232653, 14 / 221), 1e-7)


@pytest.mark.parametrize("ridge", [1e-13, 1e-18, 1e-22, 1e-26, 1e-30])
@pytest.mark.parametrize("scale", [1, 2.0**30])
def test_repeated_rows_under_an_identity_projection(ridge, scale):
    design = np.random.default_rng(0).standard_normal((4, 6)) * scale
    design[-1] = design[0]
    problem = design, 0.1 ** np.arange(6), np.ones(6), ridge * scale**2
    found, plain = sweep.risk(*problem, projection=np.eye(6)), sweep.risk(*problem)
    assert (found.bias, found.variance) == approx((plain.bias, plain.variance), 1e-6)


@pytest.mark.parametrize("width", [1, 2])
def test_a_target_in_the_span_of_the_projection_has_no_bias(width):
    found = sweep.risk(DESIGN, ONES, ONES, 0, projection=np.ones((3, width)))
    assert found.bias == 0
    assert found.variance == approx(3 / 41, 1e-7)
