import tracemalloc

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.analysis import dataset
from sweep.analysis.difference import exponent_difference
from sweep.model import from_dataset

N = np.geomspace(32, 256, 7)
TINY = {"features": "gaussian", "n": [8, 16, 32], "a": 1, "b": 1, "r": 1, "seeds": 6, "workers": 1}


def planted(noise, slope=-1.5):
    values = N[:, None] ** slope * noise
    return xr.Dataset({"bias": (("curve", "n", "seed"), values)}, coords={"n": N})


def lognormal(sigma, *shape):
    return np.random.default_rng(0).lognormal(0, sigma, shape)


def coverage(fits, slope=-1.5):
    return ((fits.bias_low <= slope) & (slope <= fits.bias_high)).mean()


@pytest.mark.parametrize("statistic", ["mean", "median"])
@pytest.mark.parametrize("seeds", [[4] * 7, [32] * 7, [128, 64, 16, 4, 4, 4, 4]])
@pytest.mark.parametrize("sigma", [0.1, 0.5])
def test_intervals_cover_a_planted_exponent(seeds, sigma, statistic):
    ds = planted(lognormal(sigma, 2000, 7, max(seeds)))
    ds = ds.where(ds.seed < xr.DataArray(seeds, dims="n"))
    # Over 2,000 curves chance moves the share by 0.01. A median of four errs on the wide side.
    most = 0.965 if statistic == "mean" else 0.985
    assert 0.935 <= coverage(sweep.fit(ds, statistic=statistic)) <= most


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_what_a_seed_shares_between_sizes_is_not_counted_as_noise(statistic):
    own = lognormal(0.1, 1000, 7, 32)
    shared = np.random.default_rng(1).lognormal(0, 0.5, (1000, 1, 32))
    together = sweep.fit(planted(own * shared), statistic=statistic)
    apart = sweep.fit(planted(lognormal(0.51, 1000, 7, 32)), statistic=statistic)
    widths = [(fits.bias_high - fits.bias_low).median() for fits in (together, apart)]
    assert coverage(together) > 0.93 and widths[0] < 0.6 * widths[1]


def test_rare_samples_seen_at_small_n_widen_the_interval_of_few_seeds_at_large_n():
    values = np.full((3, 400), np.nan)
    values[0] = np.repeat([1, 101], [380, 20])
    values[1:, :8] = np.tile([1 - 1e-6, 1 + 1e-6], 4)
    ds = xr.Dataset({"bias": (("n", "seed"), values)}, {"n": [10, 20, 40]})
    # The weights are ±1/log 4 at the ends. Four times n has a sixteenth of the excess spread.
    spread = np.var(values[0], ddof=1) / np.mean(values[0]) ** 2
    first, last = spread / 400, (spread - 1) / 16 / 8
    fits, turned = sweep.fit(ds), sweep.fit(ds.assign_coords(n=[40, 20, 10]))
    width = turned.bias_high - turned.bias_exponent
    np.testing.assert_allclose(width, 1.966 * np.sqrt(first) / np.log(4), rtol=0.03)
    width = fits.bias_high - fits.bias_exponent  # with about 12 degrees of freedom
    np.testing.assert_allclose(width, 2.18 * np.sqrt(first + last) / np.log(4), rtol=0.03)


def test_the_interval_of_the_mean_is_students_on_the_jackknife():
    from scipy.stats import t

    ds = planted(lognormal(0.7, 1, 7, 9))
    values = ds.bias.values[0]
    left_out = [np.delete(values, seed, axis=1).mean(axis=1) for seed in range(9)]
    slopes = np.polyfit(np.log(N), np.log(left_out).T, 1)[0]
    fits = sweep.fit(ds).squeeze()
    width = t.ppf(0.975, 8) * np.sqrt(8 / 9 * ((slopes - fits.bias_exponent.item()) ** 2).sum())
    ends = fits.bias_high - fits.bias_exponent, fits.bias_exponent - fits.bias_low
    np.testing.assert_allclose(ends, width, rtol=1e-9)


@pytest.mark.parametrize("seeds", [31, 32])
def test_the_chosen_statistic_is_fitted_however_skewed_the_seeds(seeds):
    ds = planted(lognormal(1, 2, 7, seeds))
    ds.bias[1, :, 0] *= N**4
    for statistic in "mean", "median":
        fits, curve = sweep.fit(ds, statistic=statistic), getattr(ds.bias, statistic)("seed")
        assert (fits.bias_statistic == statistic).all()
        np.testing.assert_allclose(fits.bias_curve, curve, rtol=1e-12)
        np.testing.assert_allclose(fits.bias_exponent, np.polyfit(np.log(N), np.log(curve.T), 1)[0])


def test_values_at_the_ends_of_float64_are_fitted():
    ds = planted(1e305 * lognormal(0.1, 1, 7, 32), slope=1)
    for statistic in "mean", "median":
        assert abs(sweep.fit(ds, statistic=statistic).bias_exponent - 1) < 0.05


def test_local_slopes_and_windows_follow_a_bend():
    ds = planted(np.maximum(N / N[3], 1)[None, :, None] * np.ones(4))
    np.testing.assert_allclose(sweep.fit(ds).bias_local[0], [-1.5] * 3 + [-0.5] * 3 + [np.nan])
    late = sweep.fit(ds.isel(n=slice(None, None, -1)), window=(N[3], N[6])).squeeze()
    found = late.bias_exponent, late.bias_points, late.bias_n_min, late.bias_n_max
    np.testing.assert_allclose(found, (-0.5, 4, N[3], N[6]))


def test_a_curve_that_is_not_random_gets_the_interval_of_its_scatter():
    from scipy.stats import linregress, t

    ds = planted(lognormal(0.2, 1, 7, 1) * np.ones(4))
    fits, line = sweep.fit(ds), linregress(np.log(N), np.log(ds.bias[0, :, 0]))
    np.testing.assert_allclose(fits.bias_high, line.slope + t.ppf(0.975, 5) * line.stderr)


def test_missing_cells_are_counted_and_hard_ones_cost_their_size():
    ds = planted(lognormal(0.1, 6, 7, 8)).isel(n=slice(4))
    ds["bias_status"] = xr.ones_like(ds.bias, dtype=np.uint8)
    ds.bias_status[0, :, 6:] = sweep.Status.PENDING
    ds.bias_status[1, 3, 0] = sweep.Status.UNRESOLVED
    ds.bias_status[2, 2:, 0] = sweep.Status.OUT_OF_RANGE
    ds.bias[3] = 0
    ds.bias_status[4, 3, 1:] = sweep.Status.FAILED
    fits = sweep.fit(ds)
    assert fits.bias_seeds.values.tolist() == [6, 8, 8, 8, 8, 8]
    assert fits.bias_points.values.tolist() == [4, 3, 2, 4, 3, 4]
    assert fits.bias_missing.values.tolist() == [8, 1, 2, 0, 7, 0]
    assert fits.bias_exponent.notnull().values.tolist() == [True, True, False, False, True, True]
    hard = "sizes with unresolved or out-of-range cells left out"
    assert fits.bias_note.values.tolist() == [
        "cells without a value left out",
        hard,
        f"fewer than three values of n; {hard}",
        "the value is zero or negative",
        "cells without a value left out",
        "",
    ]
    assert sweep.fit(ds.isel(curve=0)).bias_missing == 8


def test_all_sizes_are_used_on_unequal_seeds_and_only_asked_cells_are_missing(monkeypatch):
    ds = planted(lognormal(0.3, 1, 7, 32)).assign_coords(seed=range(32))
    counts = xr.DataArray([32, 32, 32, 32, 8, 8, 8], {"n": N})
    ds = ds.where(ds.seed < counts)
    monkeypatch.setattr(from_dataset, "asked", lambda ds: ds.seed < counts)
    fits = sweep.fit(ds).squeeze()
    assert (fits.bias_points, fits.bias_seeds, fits.bias_missing) == (7, 8, 0)
    assert fits.bias_note == ""
    np.testing.assert_array_equal(fits.bias_samples, counts)
    slope = np.polyfit(np.log(N), np.log(ds.bias[0].mean("seed")), 1)[0]
    np.testing.assert_allclose(fits.bias_exponent, slope)
    monkeypatch.setattr(from_dataset, "asked", lambda ds: ds.seed < counts + 1)
    assert sweep.fit(ds).bias_missing == 3


def test_one_seed_gives_exponents_without_intervals(small):
    many = sweep.run(**TINY | {"n": range(2, 10), "a": [1, 2], "seeds": 1})
    for ds in many, small.isel(seed=0):
        fits = sweep.fit(ds, noise=0.1)
        assert fits.risk_exponent.notnull().all() and fits.risk_high.isnull().all()
        assert (fits.bias_verdict == "undetermined").all()


def test_slices_and_tiles_give_the_fits_of_the_whole(small, monkeypatch):
    whole = sweep.fit(small, noise=[0.01, 1])
    part = {"a": 1, "features": "sine"}
    xr.testing.assert_allclose(sweep.fit(small.sel(part), noise=[0.01, 1]), whole.sel(part))
    alone = sweep.fit(small[["variance"]])
    xr.testing.assert_allclose(alone.variance_predicted, whole.variance_predicted)
    turned = sweep.fit(small.transpose(*list(small.bias.dims)[::-1]))
    xr.testing.assert_allclose(turned.bias_high.transpose(*whole.bias_high.dims), whole.bias_high)
    small, whole = (one.isel(a=[0, 1], b=[0, 2]) for one in (small, whole))
    monkeypatch.setattr(dataset, "piece_shape", lambda sizes, _: [1, 2, 1, 4])
    xr.testing.assert_allclose(sweep.fit(small.chunk(), noise=[0.01, 1]), whole)


def test_tiles_give_the_best_ridge_of_the_whole(small, monkeypatch):
    whole = sweep.best_ridge(small, [1e-4, 0.1])
    monkeypatch.setattr(dataset, "piece_shape", lambda sizes, _: [1, 3, 4])
    xr.testing.assert_allclose(sweep.best_ridge(small, [1e-4, 0.1]), whole)


def test_the_work_of_a_fit_does_not_grow_with_the_ridges():
    """Whole arrays of modes for each ridge took 150 kB a curve."""
    ds = sweep.run(**TINY | {"b": np.linspace(0, 3, 2000), "seeds": 1})
    tracemalloc.start()
    sweep.fit(ds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


def test_a_fit_starts_from_the_options_of_its_run():
    keys = {"noise": 0.1, "window": [16, 64], "statistic": "median", "tolerance": 0.5}
    keys["claims"] = {"risk": "-b / 2"}
    grid = TINY | {"n": [8, 16, 32, 64]}
    ds, plain = sweep.run(**grid, **keys), sweep.run(**grid)
    xr.testing.assert_equal(sweep.fit(ds), sweep.fit(plain, **keys))
    undone = {"noise": [], "window": (0, np.inf), "statistic": "mean", "tolerance": 0.15}
    xr.testing.assert_equal(sweep.fit(ds, claims=[], **undone), sweep.fit(plain))
    assert sweep.fit(ds[["variance"]]).variance_n_min == 16


def test_exponents_along_another_axis(small):
    ds = small.sel(features="gaussian", b=1, r=1)
    fits = sweep.fit(ds, over="a", noise=0.1, claims={"variance": -1})
    logs = np.log(ds.bias.mean("seed").transpose("a", "n"))
    np.testing.assert_allclose(fits.bias_exponent, np.polyfit(np.log(ds.a), logs, 1)[0])
    assert fits.bias_exponent.dims == ("n",) and (fits.bias_a_max == ds.a.max()).all()
    assert fits.bias_theory.isnull().all() and fits.bias_limit.isnull().all()
    assert fits.bias_predicted.notnull().all() and (fits.variance_theory == -1).all()
    assert "variance_exponent" not in sweep.fit(small, over="r")
    assert sweep.fit(small, over="b").b.values.tolist() == [1, 2]


def test_every_output_has_a_long_name(small):
    for found in sweep.fit(small, noise=0.1), sweep.best_ridge(small, 0.1):
        names = [array.attrs["long_name"] for array in found.data_vars.values()]
        assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"over": "features"}, "no numeric axis 'features'"),
        ({"over": "seed"}, "no numeric axis"),
        ({"window": (1, 2)}, "no n lies between 1 and 2"),
        ({"window": 64}, "window: must be the least and the greatest"),
        ({"statistic": "medain"}, "did you mean 'median'"),
        ({"tolerance": 0}, "tolerance: must be greater than 0"),
        ({"noise": -1}, "noise: must be at least 0"),
    ],
)
def test_bad_options_are_named(small, keys, words):
    with pytest.raises(sweep.InputError, match=words):
        sweep.fit(small, **keys)


def test_a_difference_of_exponents_keeps_the_other_axes(small, monkeypatch):
    monkeypatch.setattr(dataset, "piece_shape", lambda sizes, _: [1, 4, 4])
    fits = sweep.fit(small).bias_exponent
    found = exponent_difference(small, "bias", "b", 2)
    xr.testing.assert_allclose(found.difference, fits - fits.isel(b=2, drop=True))


def test_a_difference_of_exponents_has_the_interval_of_the_pair():
    shared = np.random.default_rng(1).lognormal(0, 0.5, (7, 16))
    ds = planted(shared * lognormal(0.02, 500, 7, 16))
    ds.bias[1:] *= N[:, None] ** 0.25
    found, alone = exponent_difference(ds, "bias", "curve", 0), sweep.fit(ds)
    np.testing.assert_allclose(found.difference, alone.bias_exponent - alone.bias_exponent[0])
    assert found.low[0] == found.high[0] == 0
    assert (found.high - found.low).mean() < 0.1 * (alone.bias_high - alone.bias_low).mean()
    pairs = planted(lognormal(0.5, 1000, 7, 16)).expand_dims(side=2)
    pairs["bias"] = pairs.bias * np.random.default_rng(2).lognormal(0, 0.02, pairs.bias.shape)
    found = exponent_difference(pairs, "bias", "side", 1).isel(side=0)
    assert 0.93 < ((found.low <= 0) & (found.high >= 0)).mean() < 0.97
