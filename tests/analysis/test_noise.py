import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.analysis.dataset import curves_of
from sweep.analysis.noise import with_risk

KEYS = {"features": "gaussian", "n": [16, 32, 64], "a": 1, "r": 1, "seeds": 4, "workers": 1}


@pytest.fixture(scope="module")
def ridges():
    keys = {"n": [32, 64, 128, 256], "b": np.linspace(0.5, 2, 31), "seeds": 16}
    return sweep.run(**KEYS | keys).squeeze(["features", "a", "r"])


def test_the_risk_crosses_from_the_bias_to_the_variance(ridges):
    ds = ridges.sel(b=1.25)
    fits = sweep.fit(ds, noise=1e-4)
    np.testing.assert_allclose(fits.risk_curve, (ds.bias + 1e-4 * ds.variance).mean("seed"))
    total = fits.bias_equivalent + 1e-4 * fits.variance_equivalent
    np.testing.assert_allclose(fits.risk_equivalent, total)
    assert fits.bias_exponent < fits.risk_exponent < fits.variance_exponent
    assert fits.risk_theory == fits.variance_theory
    gap = np.log(1e-4 * fits.variance_curve / fits.bias_curve)
    np.testing.assert_allclose(fits.crossover, np.exp(np.interp(0, gap, np.log(ds.n))))
    np.testing.assert_allclose(fits.crossover, fits.crossover_predicted, rtol=0.1)
    # n^(−1.875) = 10⁻⁴ n^(−0.375)
    np.testing.assert_allclose(fits.crossover_theory, 10 ** (4 / 1.5))
    assert sweep.fit(ds, noise=10).crossover.isnull()


def test_a_list_of_noises_gives_the_fits_of_each():
    ds = sweep.run(**KEYS, decay="exponential", b_ratio=[0, 0.5])
    fits = sweep.fit(ds, noise=[1e-6, 0])
    assert "noise" not in fits.bias_exponent.dims
    for noise in 0, 1e-6:
        xr.testing.assert_allclose(fits.sel(noise=noise, drop=True), sweep.fit(ds, noise=noise))
    kinds = [curves_of(with_risk(ds, noise))["risk"] for noise in (0, 1e-6)]
    assert kinds == [True, False]
    quiet, noisy = fits.sel(noise=0), fits.sel(noise=1e-6).squeeze()
    for part in "exponent", "high", "theory", "limit", "verdict":
        np.testing.assert_array_equal(quiet[f"risk_{part}"], quiet[f"bias_{part}"])
    # A fixed ridge leaves a constant bias. Otherwise the bias falls faster than any power.
    assert noisy.risk_theory.values.tolist() == [0, -0.5]
    assert noisy.risk_limit.values.tolist() == [0, 0]
    assert fits.crossover_theory.isnull().all()


def test_a_dataset_that_has_its_risk_is_fitted_at_that_noise(ridges):
    ds = ridges.isel(b=[0, 9])
    assert not curves_of(with_risk(ds, 0))["risk"]
    xr.testing.assert_equal(sweep.fit(with_risk(ds, [0.1, 1])), sweep.fit(ds, noise=[0.1, 1]))
    xr.testing.assert_equal(sweep.fit(with_risk(ds, [0.1, 1]), noise=2), sweep.fit(ds, noise=2))


def test_a_bias_that_underflows_adds_nothing_to_the_risk():
    ds = sweep.run(**KEYS | {"a": 16, "r": 20}, decay="exponential", b_ratio=0.5)
    assert (ds.bias_status.sel(n=64) == sweep.Status.OUT_OF_RANGE).all()
    fits = sweep.fit(ds, noise=[0, 0.5]).squeeze()
    np.testing.assert_allclose(fits.risk_curve.sel(noise=0.5), 0.5 * fits.variance_curve)
    assert fits.risk_points.values.tolist() == [2, 3]


def test_a_bias_that_overflows_leaves_the_risk_missing():
    arrays = {"eigenvalues": 0.9 ** np.arange(80), "target": np.full(80, 1e160)}
    ds = sweep.run(features="gaussian", n=[8, 16, 32], ridge=0.1, seeds=4, workers=1, **arrays)
    assert (ds.bias_status == sweep.Status.OUT_OF_RANGE).all()
    fits = sweep.fit(ds, noise=1)
    assert fits.risk_curve.isnull().all() and fits.risk_missing == 12


def test_the_risk_is_ok_only_where_its_parts_are_and_their_sum_is_finite():
    ds = xr.Dataset({"bias": ("n", [1, np.nan, 1, 1]), "variance": ("n", [2, 2, np.nan, 1e300])})
    found = with_risk(ds, [0, 1e10])
    assert found.risk_status.sel(noise=1e10).values.tolist() == [1, 0, 0, 3]
    np.testing.assert_array_equal(found.risk.sel(noise=1e10), [1 + 2e10, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(found.risk.sel(noise=0), ds.bias)
    with pytest.raises(sweep.InputError, match="both bias and variance"):
        with_risk(ds[["bias"]], 1)


def test_the_best_ridge_has_the_least_risk_and_the_papers_rate(ridges):
    best, risk = sweep.best_ridge(ridges, 1e-4), (ridges.bias + 1e-4 * ridges.variance).mean("seed")
    assert ((best.risk <= risk.min("b")) & (best.risk > 0.99 * risk.min("b"))).all()
    np.testing.assert_array_equal(best.nearest, risk.idxmin("b"))
    np.testing.assert_allclose(best.ridge, ((ridges.n - 0.5) * np.pi) ** -best.b)
    assert (best.ridge_theory, best.risk_theory) == (-0.5, -0.75)
    # At these sizes the rate is still faster than the paper's, in the equivalent too.
    predicted = np.log(sweep.fit(ridges, noise=1e-4).risk_equivalent.min("b"))
    assert best.risk_low < np.polyfit(np.log(ridges.n), predicted, 1)[0] < best.risk_high
    assert not best.on_edge.any()


def test_a_grid_of_decades_gives_the_best_ridge_of_a_fine_grid():
    keys = {"n": [32, 64, 128], "ridge": np.geomspace(1e-6, 1, 121), "ridge_scale": 2, "seeds": 16}
    fine = sweep.run(**KEYS | keys).squeeze()
    risk = (fine.bias + 1e-3 * fine.variance).mean("seed")
    best = sweep.best_ridge(fine.isel(ridge=slice(None, None, 20)), 1e-3)
    # The nearest decade is off by up to a factor of 3 in the ridge, and 30% in the risk.
    np.testing.assert_allclose(best.ridge, 2 * risk.idxmin("ridge"), rtol=0.15)
    np.testing.assert_allclose(best.risk, risk.min("ridge"), rtol=0.03)
    slope = np.polyfit(np.log(fine.n), np.log(risk.min("ridge")), 1)[0]
    assert abs(best.risk_exponent - slope) < 0.02


def test_the_best_ridge_stays_on_the_grid_without_two_neighbours(ridges):
    ds = ridges.sel(n=64).copy(deep=True)
    ends = sweep.best_ridge(ds.isel(b=slice(12)), [0, 10])
    assert ends.on_edge.all() and ends.b.values.tolist() == [1.05, 0.5]
    np.testing.assert_allclose(ends.risk[0], ds.bias.sel(b=1.05).mean())
    passed_over = sweep.best_ridge(ds, 1e-4).nearest.item()
    ds.bias_status.loc[{"b": passed_over, "seed": 0}] = sweep.Status.PENDING
    best = sweep.best_ridge(ds, 1e-4)
    assert best.b == best.nearest and abs(best.b - passed_over).round(9) == 0.05
    ds.bias_status[...] = sweep.Status.PENDING
    unknown = sweep.best_ridge(ds, 1e-4)
    assert unknown.ridge.isnull() and not unknown.on_edge


def test_the_best_ridge_needs_noise_and_ridges(ridges):
    with pytest.raises(sweep.InputError, match="noise: needs"):
        sweep.best_ridge(ridges)
    with pytest.raises(sweep.InputError, match="ridge axis"):
        sweep.best_ridge(ridges.isel(b=0), 1)
