"""`width`, `estimator`, `test_a` and `s` as keys: axes, stores, claims, figures and refusals."""

import numpy as np
import pytest
from oracle import approx

import sweep

KEYS = {"features": "gaussian", "n": [8, 16, 32], "a": 1, "b": 1, "r": 1, "seeds": 4, "workers": 1}
ARRAYS = {"a": None, "r": None, "eigenvalues": [1, 0.5, 0], "target": [1, 1, 1]}


def run(**keys):
    return sweep.run(**KEYS | keys)


def test_the_choices_are_axes_over_the_same_samples():
    ds = run(p=64, estimator=["flow", "Ridge"], test_a=[1, 2], width=[4, "2n", "n^0.5"], n=16)
    assert ds.width.values.tolist() == ["2n", "4", "n^0.5"]
    assert ds.bias.sel(width="4").values == approx(ds.bias.sel(width="n^0.5").values, 1e-10)
    plain = run(p=64, n=16, width=4)
    same = ds.bias.sel(width="4", estimator="ridge", test_a=1)
    assert same.values == approx(plain.bias.values, 1e-9)
    cell = ds.sel(width="2n", estimator="flow", test_a=2, seed=3)
    found = {key: value for key, value in vars(sweep.problem(cell)).items() if value is not None}
    assert found["projection"].shape == (64, 32)
    assert (found["design"] == sweep.design("gaussian", 16, 64, 3)).all()
    assert sweep.risk(**found).bias == approx(cell.bias.item(), 1e-9)


@pytest.mark.parametrize("features", ["gaussian", "sine"])
def test_s_is_r_by_another_name_and_reaches_further(features):
    spectra = np.linspace(1, 3, 9)
    by_s = run(features=features, a=spectra, r=None, s=[0.25, 1.5])
    assert by_s.r.sel(a=1).values.tolist() == [-0.25, 1] and (by_s.bias_status == 1).all()
    by_r = run(features=features, a=3, r=1.5)
    assert by_s.bias.sel(a=[3], s=[1.5]).values == approx(by_r.bias.values, 1e-9)
    assert sweep.fit(by_s).bias_theory.sel(a=2).values.ravel() == approx([-0.25, -1.5], 1e-12)


def test_a_store_grows_into_a_list_of_estimators():
    before = run(out="mine", plots=False)
    after = run(out="mine", plots=False, estimator=["flow", "ridge"])
    assert (after.bias.sel(estimator="ridge") == before.bias).all()
    assert after.bias.sel(estimator="flow").values == approx(
        run(estimator="flow").bias.values, 1e-9
    )


@pytest.mark.parametrize("change", [{"estimator": "flow"}, {"test_a": 2}, {"width": [4, 8]}])
def test_a_store_refuses_another_choice(change):
    run(out="mine", plots=False, p=64)
    with pytest.raises(sweep.InputError, match=next(iter(change))):
        run(out="mine", plots=False, p=64, **change)


def test_a_store_refuses_other_test_eigenvalues():
    run(out="mine", plots=False, **ARRAYS)
    with pytest.raises(sweep.InputError, match="test_eigenvalues"):
        run(out="mine", plots=False, **ARRAYS, test_eigenvalues=[1, 1, 1])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 4}, "width: needs a fixed p"),
        ({"width": "inf", "p": 64}, "cannot be inf"),
        ({"width": "n^x", "p": 64}, "a width is a whole number"),
        ({"features": "sine", "p": "inf", "test_a": 1}, "test_a: needs a finite p"),
        ({"estimator": "iterated-0"}, "as in iterated-2"),
        ({"s": 1}, "exactly one of r and s"),
        ({"r": None}, "exactly one of r and s"),
        ({"model": "bounds", "estimator": "flow"}, "estimator: the master inequalities"),
        (ARRAYS | {"test_eigenvalues": [1, 1]}, "test_eigenvalues"),
        (ARRAYS | {"test_eigenvalues": [1, 1, 1], "width": 2}, "must be zero wherever"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        run(**keys)


def test_the_conjecture_is_labelled_and_noise_hides_it():
    ds = run(estimator="flow", r=None, s=5.5, b=[0.4, np.inf])
    fits = sweep.fit(ds, noise=1e-3).squeeze()
    assert fits.bias_label.values.tolist() == ["Conjecture", "Table 1"]
    assert fits.bias_theory.values == approx([-1.6, -4], 1e-12)
    assert fits.bias_equivalent.notnull().all("n").values.tolist() == [False, True]
    assert fits.risk_theory[0].item() == approx(-0.8, 1e-12)
    rough = sweep.fit(run(estimator="flow", r=None, s=0.5, b=0.4), noise=1e-3)
    assert rough.risk_label.item() == "Li et al." and rough.risk_theory.item() == approx(
        -0.2, 1e-12
    )


def test_the_best_ridge_of_an_estimator_has_its_own_rate():
    ds = run(estimator=["flow", "ridge"], r=None, s=4.5, b=[0.1, 0.5, 1])
    assert sweep.best_ridge(ds, 0.1).risk_theory.values.ravel() == approx([-0.9, -0.8], 1e-12)
    assert "risk_theory" not in sweep.best_ridge(run(test_a=2, b=[0.1, 0.5, 1]), 0.1)


def test_rates_are_claimed_along_n_and_along_a_narrow_width():
    ds = run(p=300, width=[3, 5, 8, 24], n=[16, 32, 64], b=np.inf, r=None, s=1.5).squeeze()
    np.testing.assert_array_equal(sweep.fit(ds).variance_theory, [-1, -1, -1, np.nan])
    along = sweep.fit(ds, over="width")
    np.testing.assert_array_equal(along.bias_theory, [np.nan, np.nan, -2])
    assert sweep.fit(ds, over="width", window=(1, 8)).bias_theory.values.tolist() == [-2] * 3


def test_a_phase_diagram_over_n_has_local_slopes_and_the_crossover():
    ds = run(n=[8, 16, 32, 64], noise=[1e-9, 1e-2, 3e-2, 10])
    fits = sweep.fit(ds).squeeze()
    for data in ds, fits:
        panel = sweep.plot.phase_diagram(data, "n", "noise", "risk").axes[0]
        slopes = np.diff(np.log(fits.risk_curve.transpose("noise", "n"))) / np.log(2)
        assert panel.collections[0].get_array().data == approx(slopes, 1e-9)
        assert fits.crossover.notnull().any()
        np.testing.assert_array_equal(panel.lines[0].get_xdata(), fits.crossover)
