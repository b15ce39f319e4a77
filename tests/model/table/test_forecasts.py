"""The forecast beside what is then measured, its statuses, and its figure."""

from pathlib import Path

import numpy as np
import pytest
from helpers import cli
from oracle import approx

import sweep
from sweep import Status

RNG = np.random.default_rng(0)
X = RNG.random((1000, 4))
Y = np.abs(X.sum(axis=1) - 2) + 0.05 * RNG.normal(size=1000)


@pytest.fixture(scope="module")
def ds():
    keys = {"features": "laplace", "n": [50, 100, 400, 800, 10**6], "ridge": [1e-6, 1]}
    return sweep.run(data=X, target=Y, pilot=100, seeds=12, workers=1, **keys)


def test_the_forecast_beats_the_pilot_and_its_interval_mostly_covers(ds):
    given = ds.sel(ridge=1e-6).dropna("seed", how="all", subset=["forecast"])
    assert given.sizes["seed"] >= 6
    beyond, own = given.sel(n=[400, 800]), given.loo_error.sel(n=100)
    truth = beyond.test_error
    miss, pilots_miss = (abs(np.log(x / truth)).median() for x in (beyond.forecast, own))
    assert miss < pilots_miss / 2
    assert ((beyond.forecast_p10 < truth) & (truth < beyond.forecast_p90)).mean() >= 0.75
    assert (beyond.forecast_p90 < given.constant_error.min() / 4).all()


def test_errors_end_with_the_table_and_forecasts_start_at_the_pilot(ds):
    for name, absent in [("test_error", 10**6), ("loo_error", 10**6), ("forecast_p10", 50)]:
        status = ds[f"{name}_status"]
        assert (status.sel(n=absent) == Status.ABSENT).all()
        assert (status.drop_sel(n=absent).sel(ridge=1) == Status.OK).all()
    fits = sweep.fit(ds)
    assert fits.test_error_exponent.sel(ridge=1e-6).item() < -0.3
    assert not fits.test_error_missing.any() and (fits.test_error_note == "").all()
    with pytest.raises(sweep.InputError, match="800 rows to train on"):
        sweep.problem(ds.sel(n=10**6, ridge=1, seed=0))


def test_repeated_inputs_with_noise_are_not_forecast_to_be_learned():
    rng = np.random.default_rng(1)
    x, noise = np.repeat(rng.random((600, 3)), 5, axis=0), rng.normal(size=3000)
    keys = {"features": "laplace", "n": 1000, "pilot": 250, "ridge": 1e-6, "seeds": 4}
    ds = sweep.run(data=x, target=noise, workers=1, **keys)
    assert ds.forecast.mean().item() == approx(ds.test_error.mean().item(), 0.25)
    assert ds.forecast.min() > 1  # the variance of the noise


def test_a_failed_backtest_is_final_and_no_error():
    """Least squares on 60 columns peaks at 60 rows, which smaller samples do not foresee."""
    x = np.random.default_rng(2).normal(size=(100, 61))
    np.save("t.npy", x)
    keys = 'features = "linear"\nn = [64, 500]\nridge = 0\npilot = 64\nseeds = 2'
    Path("flow.toml").write_text(f'data = "t.npy"\ntarget = 60\n{keys}')
    ds = sweep.run("flow.toml", out="mine", plots=False, workers=1)
    assert (ds.forecast_status == Status.BACKTEST_FAILED).all() and ds.forecast_p90.isnull().all()
    again = cli("run", "flow.toml", "--out", "mine", "--set", "precision_budget=1e12")
    said = again.stdout + again.stderr
    assert again.returncode == 0 and " 0 to compute" in said
    assert "4 backtest_failed" in said and "precision" not in said
    assert [path.name for path in Path("mine/figures").iterdir()] == ["forecast.png"]


@pytest.mark.parametrize(("chosen", "ridge"), [({}, 1e-6), ({"ridge": 1}, 1)])
def test_the_figure_shows_the_best_ridge_or_the_chosen_one(ds, chosen, ridge):
    (ax,) = sweep.plot.forecast(ds, **chosen).axes
    mean = ds.sel(ridge=ridge).mean("seed").squeeze()
    measured, forecast, constant, pilot = ax.lines
    np.testing.assert_array_equal(measured.get_ydata(), mean.test_error)
    np.testing.assert_array_equal(forecast.get_ydata(), mean.forecast)
    np.testing.assert_array_equal(constant.get_ydata(), mean.constant_error[[0, 1, 2, 3, 3]])
    assert pilot.get_xdata() == [100, 100]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (mean.forecast_p10.min(), mean.forecast_p90.max())
