"""Scales and structures at the ends of float64."""

import numpy as np
import oracle
import pytest
from oracle import approx

import sweep
from sweep.solver import products

DESIGN = np.random.default_rng(0).standard_normal((4, 8))
SPECTRUM, TARGET = 4.0 ** -np.arange(8), np.ones(8)


def assert_each_ridge(design, spectrum, target, ridges):
    found = sweep.risk(design, spectrum, target, ridges)
    for j, ridge in enumerate(ridges):
        bias, variance = oracle.exact(lambda ridge=ridge: (design, spectrum, target, ridge))
        oracle.assert_cell(found.bias[j], found.bias_status[j], bias)
        oracle.assert_cell(found.variance[j], found.variance_status[j], variance)


@pytest.mark.parametrize("scale", [1e-150, 1e-80, 1e77, 1e80, 1e120, 1e150])
@pytest.mark.parametrize("ridges", [[0.0], [0, 1e-3, 1]])
def test_the_unit_of_the_design_scales_only_the_variance(scale, ridges):
    found = sweep.risk(DESIGN * scale, SPECTRUM, TARGET, np.multiply(ridges, scale**2))
    plain = sweep.risk(DESIGN, SPECTRUM, TARGET, ridges)
    assert found.bias == approx(plain.bias, 1e-6)
    assert found.variance * scale**2 == approx(plain.variance, 1e-6)


def test_a_variance_beyond_float64_is_out_of_range():
    for scale in 1e-200, 1e200:
        found = sweep.risk(DESIGN * scale, SPECTRUM, TARGET, 0)
        assert found.variance_status == sweep.Status.OUT_OF_RANGE
        assert found.bias == approx(sweep.risk(DESIGN, SPECTRUM, TARGET, 0).bias, 1e-6)


@pytest.mark.parametrize(
    ("design", "spectrum", "target"),
    [
        ([[1, 1], [1, 1], [2, 2]], [1, 1], [1, 1]),
        ([[1, 1, 0]], [2, 8, 3], [1, 2, 0]),
        ([[1, 1, 0, 0], [0, 0, 1, 3]], [2, 2, 3, 3], [1, 1, 5, 15]),
    ],
)
def test_a_target_in_the_span_of_the_sample_has_no_bias(design, spectrum, target):
    found = sweep.risk(design, spectrum, target, [0, 1e-200])
    assert found.bias[0] == 0
    assert found.bias_status.tolist() == [sweep.Status.OK, sweep.Status.OUT_OF_RANGE]


@pytest.mark.parametrize(
    ("spectrum", "target"), [([1, 1], [1, 1 + 2**-52]), ([1, 2], [1, np.sqrt(2)])]
)
def test_a_target_that_is_in_the_span_only_up_to_rounding_keeps_its_bias(spectrum, target):
    assert_each_ridge(np.array([[1.0, 1], [2, 2]]), spectrum, np.array(target), [0])


def test_a_rank_that_a_prime_hides_is_found():
    """The determinant is a multiple of 2⁶¹ − 1."""
    assert_each_ridge(np.array([[1, 1], [2.0**-61, 1], [1, 1]]), [1, 1e-40], np.ones(2), [0])


def test_a_strong_ridge_does_not_trust_a_basis_that_fails_a_weak_one():
    design = np.array([[-1.0, 1, 1], [-1, -1, 1], [1, -1, 1], [1, -1, -1], [-1, 1, 1], [-1, -1, 1]])
    spectrum, target = [1.2e-42, 1.8e-11, 7.2e-12], np.array([-8.3, 0.057, 0.83])
    assert_each_ridge(design, spectrum, target, [5e-21, 9e-26, 3e-5, 0])


@pytest.mark.parametrize("seed", range(8))
def test_rounding_in_a_tail_column_that_repeats_a_leading_one_is_counted(seed):
    pattern = [[1, 0, 1, 0, 0, 1], [0, 0, 1, 0, 0, 1], [0, 1, 0, 0, 1, 0], [1, 0, 1, 0, 0, 1]]
    design = pattern * np.random.default_rng(seed).standard_normal((4, 6))
    assert_each_ridge(design, [1e-2, 2e-3, 2e-4, 4e-6, 2e-10, 4e-24], np.ones(6), [0])


@pytest.mark.parametrize("seed", range(40))
def test_sparse_and_whole_designs_under_wild_spectra_have_six_digits(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 7), rng.integers(2, 10)
    design = rng.integers(-2, 3, (n, p)) * rng.standard_normal((n, p)) ** (seed % 2)
    spectrum, ridges = 10 ** rng.uniform(-60, 0, p), 10 ** rng.uniform(-60, 20, 3)
    assert_each_ridge(design, spectrum, 10 ** rng.uniform(-30, 30, p), ridges)


@pytest.mark.parametrize("features", ["gaussian", "sine"])
def test_matrices_too_long_for_one_blas_call_are_done_in_pieces(features, monkeypatch):
    """As if lengths overflowed past 50 and not 2³¹, where the routines silently do nothing."""
    keys = {"features": features, "n": 9, "a": 1, "b": 1, "r": 1, "seeds": 1, "workers": 1}
    expected, daxpy = sweep.run(**keys), products.blas.daxpy
    monkeypatch.setattr(products, "_LONGEST", 50, raising=False)
    monkeypatch.setattr(products.blas, "daxpy", lambda x, y, a: len(x) > 50 or daxpy(x, y, a=a))
    monkeypatch.setattr("scipy.linalg.lapack.dtpttr", None)
    found = sweep.run(**keys)
    for name in "bias", "variance":
        assert found[name].item() == approx(expected[name].item(), 1e-12)
