import numpy as np
import pytest
import xarray as xr

import sweep
from sweep import tiling

N = np.geomspace(32, 256, 7)


def planted(noise, slope=-1.5):
    return xr.Dataset(
        {"bias": (("curve", "n", "seed"), N[:, None] ** slope * noise)}, coords={"n": N}
    )


@pytest.mark.parametrize("seeds", [8, 32])
@pytest.mark.parametrize("sigma", [0.1, 0.5, 1])
def test_intervals_cover_a_planted_exponent(seeds, sigma):
    fits = sweep.fit(planted(np.random.default_rng(0).lognormal(0, sigma, (2000, 7, seeds))))
    assert 0.90 <= ((fits.bias_low <= -1.5) & (fits.bias_high >= -1.5)).mean() <= 0.99


def test_the_mean_or_the_median_is_fitted_as_asked():
    noise = np.ones((2, 7, 32))
    noise[0, :, :8] = N[:, None]  # skewed: the mean has another slope than the logs or the median
    noise[1, :, 0] = N**4
    mean = sweep.fit(planted(noise)).bias_exponent[0]
    np.testing.assert_allclose(mean, np.polyfit(np.log(N), np.log(N + 3), 1)[0] - 1.5)
    np.testing.assert_allclose(sweep.fit(planted(noise), statistic="median").bias_exponent, -1.5)


def test_local_slopes_and_windows_follow_a_bend():
    ds = planted(np.maximum(N / N[3], 1)[None, :, None] * np.ones(4))
    np.testing.assert_allclose(sweep.fit(ds).bias_local[0], [-1.5] * 3 + [-0.5] * 3 + [np.nan])
    late = sweep.fit(ds, window=(90, 300)).squeeze()
    assert (late.bias_exponent, late.bias_points, late.bias_n_min) == pytest.approx((-0.5, 4, N[3]))


def test_missing_cells_are_counted_and_hard_ones_cost_their_size(small):
    ds = small.sel(features="gaussian", a=1, b=1).isel(r=slice(4)).copy(deep=True)
    ds.bias_status[:, 0, 6:] = sweep.Status.PENDING
    ds.bias_status[3, 1, 0] = ds.bias_status[2:, 2, 0] = sweep.Status.UNRESOLVED
    ds.bias[:, 3] = 0
    fits = sweep.fit(ds)
    assert fits.bias_seeds.values.tolist() == [6, 8, 8, 8]
    assert fits.bias_points.values.tolist() == [4, 3, 2, 4]
    assert fits.bias_missing.values.tolist() == [8, 1, 2, 0]
    assert fits.bias_exponent.notnull().values.tolist() == [True, True, False, False]
    for note, words in zip(
        fits.bias_note.values, ["unfinished", "unresolved", "fewer than three", "zero"]
    ):
        assert words in note


def test_slices_and_tiles_give_the_fits_of_the_whole(small, monkeypatch):
    whole = sweep.fit(small, noise=0.01)
    xr.testing.assert_allclose(
        sweep.fit(small.sel(a=1, features="sine"), noise=0.01), whole.sel(a=1, features="sine")
    )
    xr.testing.assert_allclose(
        sweep.fit(small[["variance"]]).variance_predicted, whole.variance_predicted
    )
    monkeypatch.setattr(
        "sweep.analysis.dataset.piece_shape",
        lambda sizes, _: tiling.piece_shape(sizes, 2**22 // 40),
    )
    xr.testing.assert_allclose(sweep.fit(small, noise=0.01), whole)
