"""Kernels at the ends of float64: a value is right, or is not `ok`."""

import numpy as np
import pandas as pd
import pytest
from oracle import approx

import sweep
from sweep.model.kernel.functions import Laplace
from sweep.model.kernel.matrices import evaluate

OK, OUT_OF_RANGE = sweep.Status.OK, sweep.Status.OUT_OF_RANGE
LINE = {"model": "kernel", "domain": "interval", "target": "linear", "seeds": 1, "test_points": 64}


@pytest.mark.parametrize("name", ["matern-20", "matern-19.5", "matern-0.3", "laplace", "gaussian"])
@pytest.mark.parametrize("bandwidth", [1e-17, 1e-200])
def test_a_kernel_that_reaches_no_test_point_predicts_zero(name, bandwidth):
    cell = sweep.run(**LINE, features=name, bandwidth=bandwidth, n=2, ridge=0.1)
    assert cell.variance.item() == cell.variance_error.item() == 0
    assert cell.bias.item() == approx(1 / 3, 0.03)  # the integral of x², on 64 points


def test_a_huge_ridge_gives_a_variance_and_its_error_until_they_underflow():
    ds = sweep.run(**LINE, features="laplace", n=4, ridge=[1e-70, 1e20, 1e100], ridge_scale=1e90)
    for name in "variance", "variance_error":
        moderate, tiny, _ = ds[name].values.ravel()
        assert tiny == approx(moderate * 1e-180, 1e-9)
        assert ds[f"{name}_status"].values.ravel().tolist() == [OK, OK, OUT_OF_RANGE]


def test_a_sample_that_covers_the_hypercube_has_no_bias_until_there_is_a_ridge():
    keys = LINE | {"domain": "hypercube", "dimension": 2, "ridge_scale": 1e-100}
    ds = sweep.run(**keys, features="laplace", n=40, ridge=[0, 1e-300])
    assert ds.bias.values.ravel()[0] == 0
    assert ds.bias_status.values.ravel().tolist() == [OK, OUT_OF_RANGE]


@pytest.mark.parametrize("unit", [1e-140, 1e-160, 1e-170])
def test_the_unit_of_the_labels_scales_the_test_error(unit):
    u = np.random.default_rng(0).random(80)
    keys = {"target": "y", "features": "laplace", "n": 64, "ridge": 0.1, "seeds": 1}
    plain = sweep.run(data=pd.DataFrame({"u": u, "y": u * u}), **keys)
    scaled = sweep.run(data=pd.DataFrame({"u": u, "y": u * u * unit}), **keys)
    for name in "test_error", "forecast":
        if unit**2 > 1e-300:
            assert scaled[name].item() == approx(plain[name].item() * unit**2, 1e-6)
        else:
            assert scaled[f"{name}_status"].item() == OUT_OF_RANGE


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_the_unit_of_the_points_does_not_matter(unit):
    x = np.random.default_rng(0).random((4, 2))
    plain, scaled = (evaluate(Laplace(), x * u, x * u, u, False) for u in (1, unit))
    assert scaled == approx(plain, 1e-12)


def test_an_eigenvalue_below_float64_is_out_of_range_and_one_that_vanishes_is_zero():
    """On the circle, degree ℓ of a wide Gaussian kernel is about (2 bandwidth²)^(−ℓ)/ℓ!."""
    ds = sweep.run(model="spectrum", features="gaussian", dimension=2, n=[3, 16], bandwidth=1e20)
    assert ds.eigenvalue_status.values.ravel().tolist() == [OK, OUT_OF_RANGE]
    assert sweep.spectrum("ntk", "sphere", 2, 3).eigenvalues[3] == 0


def test_the_spectrum_of_a_narrow_kernel_is_not_missed():
    """On the circle, every low degree of the Laplace kernel tends to bandwidth/π."""
    found = sweep.spectrum("laplace", "sphere", 2, 1, bandwidth=1e-60)
    assert found.eigenvalues == approx([1e-60 / np.pi] * 2, 1e-10)
