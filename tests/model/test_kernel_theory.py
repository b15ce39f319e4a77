"""Spectra with their tails, and the deterministic equivalent beside the kernel model."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from kernel_oracle import KERNELS
from oracle import approx
from sklearn.metrics.pairwise import laplacian_kernel

import sweep

SPHERE = {"model": "kernel", "domain": "sphere", "workers": 1}


def test_the_tail_of_a_spectrum_acts_as_a_ridge_in_predict():
    found = sweep.spectrum("ntk", "sphere", 20, 3)
    assert found.tail == approx(2 - found.eigenvalues @ found.multiplicities, 1e-12)

    def variance(eigenvalues, **more):
        counts = found.multiplicities
        return sweep.predict(
            eigenvalues, np.ones(4), 0, 210, multiplicities=counts, **more
        ).variance

    assert variance(found.eigenvalues) == approx(0.53, 0.005)
    assert variance(pickle.loads(pickle.dumps(found)).eigenvalues) == variance(found.eigenvalues)
    assert variance(2 * found.eigenvalues, tail=2 * found.tail) == approx(0.53, 0.005)
    assert variance(found.eigenvalues, tail=0) == approx(10.6, 0.005)


@pytest.mark.parametrize("name", ["laplace", "ntk-3", "polynomial-3"])
@pytest.mark.parametrize("domain", ["sphere", "hypercube"])
def test_a_function_has_the_spectrum_of_its_name(name, domain):
    named = sweep.spectrum(name, domain, 6, 4)
    with nullcontext() if named.eigenvalues.all() else pytest.warns(match="of degree 4\\."):
        own = sweep.spectrum(KERNELS[name](1.0), domain, 6, 4)
    assert own.eigenvalues == approx(named.eigenvalues, 1e-6)
    assert own.tail == approx(named.tail, 1e-6)


def test_eigenvalues_that_floats_do_not_resolve_are_named_in_a_warning():
    with pytest.warns(
        RuntimeWarning, match="degree 10, 11, 12, 13, 14, 15, 16. They are given as 0"
    ):
        own = sweep.spectrum(KERNELS["gaussian"](1.0), "sphere", 3, 16)
    named = sweep.spectrum("gaussian", "sphere", 3, 9)
    assert own.eigenvalues[:10] == approx(named.eigenvalues, 1e-6)


def test_a_function_of_more_than_the_angle_has_no_spectrum_by_degree():
    with pytest.raises(sweep.InputError, match="more than the angle"):
        sweep.spectrum(laplacian_kernel, "sphere", 3, 4)
    with pytest.raises(sweep.InputError, match=r"sweep\.spectrum"):
        sweep.run(model="spectrum", features=laplacian_kernel, dimension=3, n=4)


@pytest.mark.parametrize("domain", ["sphere", "hypercube"])
@pytest.mark.parametrize("name", ["ntk", "polynomial-2"])
def test_the_equivalent_follows_the_mean_in_high_dimension(name, domain):
    """To 15%: eight seeds leave a few percent, and the equivalent is off by about 1/d."""
    keys = {"features": name, "dimension": 24, "n": [40, 80, 160], "ridge": [0, 1e-2], "seeds": 8}
    ds = sweep.run(**SPHERE | keys | {"domain": domain}, target=["step", "degree-2"])
    fits = sweep.fit(ds)
    for curve in "bias", "variance":
        assert fits[f"{curve}_valid"].all()
        assert (abs(fits[f"{curve}_equivalent"] / ds[curve].mean("seed") - 1) < 0.15).all()


def test_what_a_kernel_of_finite_rank_cannot_learn_acts_as_noise():
    keys = {"features": "linear", "dimension": 10, "n": [20, 40, 80], "ridge": 0, "seeds": 1}
    fits = sweep.fit(sweep.run(**SPHERE, **keys, target="degree-2"))
    assert fits.bias_equivalent.values.ravel() == approx([20 / 10, 40 / 30, 80 / 70], 1e-9)


def test_a_users_function_borrows_no_theory_from_the_built_in_of_its_name():
    keys = SPHERE | {"dimension": 9, "n": [4, 8, 16], "ridge": 0.1, "seeds": 1, "test_points": 64}
    ds = sweep.run(**keys, features="laplace", target=["kink", {"linear": lambda x: x[:, 0] ** 2}])
    assert sweep.fit(ds).bias_equivalent.notnull().all("n").values.ravel().tolist() == [True, False]
    for more in {"features": {"laplace": KERNELS["gaussian"](1)}}, {"test_domain": "ball"}:
        fits = sweep.fit(sweep.run(**keys | {"features": "laplace"} | more))
        assert fits.variance_equivalent.isnull().all()


def test_the_equivalent_is_not_called_valid_for_a_smooth_interpolant_in_low_dimension():
    keys = {"features": "matern-3.5", "dimension": 3, "n": [10, 20, 40], "seeds": 1}
    fits = sweep.fit(sweep.run(**SPHERE, **keys, ridge=[0, 1e-2]))
    assert fits.variance_valid.values.ravel().tolist() == [False, True]


def test_multiple_descent_peaks_where_the_equivalent_does():
    n = [6, 11, 24, 44, 54, 66, 81, 100, 130]
    ds = sweep.run("multiple-descent", dimension=[10], n=n, seeds=12, workers=1)
    for curve in ds.variance.mean("seed"), sweep.fit(ds).variance_equivalent:
        values = curve.values.ravel()
        peaks = (values[1:-1] > values[:-2]) & (values[1:-1] > values[2:])
        assert np.compress(peaks, n[1:-1]).tolist() == [11, 66]


def test_the_spiky_kernel_interpolates_benignly():
    ds = sweep.run("spiky-smooth", n=[64, 128, 256], seeds=1, workers=1).squeeze()
    laplace, spiky = (ds.bias + 0.25 * ds.variance).transpose("features", "n").values
    assert laplace[-1] > 0.9 * laplace[0] and spiky[-1] < 0.4 * spiky[0]
    assert spiky[-1] < laplace[-1] / 3
