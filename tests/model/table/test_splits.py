"""Held-out rows shape nothing that is fitted, chosen or forecast."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import approx
from sklearn.datasets import load_diabetes

import sweep

KEYS = {"target": "y", "features": "laplace", "n": 40, "ridge": 0.01, "seeds": 1, "workers": 1}


def frame(rows=100):
    u, v, noise = np.random.default_rng(0).random((3, rows))
    return pd.DataFrame({"u": u, "v": v, "y": np.sin(4 * u) + np.sin(4 * v) + noise})


@pytest.mark.parametrize("features", ["laplace", "ntk", "linear"])
def test_held_out_rows_move_only_the_test_errors(features):
    table, keys = frame(400), KEYS | {"features": features, "n": [320, 900], "ridge": 1e-3}
    before = sweep.run(data=table, **keys)
    table.iloc[sweep.problem(before.sel(n=320)).test[0]] = 9999
    after = sweep.run(data=table, **keys)
    assert before.forecast.notnull().all()
    assert after.test_error[0, 0].item() > 1e3 * before.test_error[0, 0].item()
    tested = ["test_error", "constant_error"]
    xr.testing.assert_allclose(after.drop_vars(tested), before.drop_vars(tested), 1e-10, atol=0)


def test_rounding_in_a_constant_column_is_not_scaled_up():
    plain = sweep.run(data=frame(), **KEYS)
    rounded = sweep.run(data=frame().assign(c=[0.3, 0.1 + 0.2] * 50), **KEYS)
    assert rounded.test_error.item() == approx(plain.test_error.item(), 1e-12)


def test_rows_are_positions_in_the_tables_as_they_came():
    table = frame().set_axis(np.arange(100)[::-1])
    table.iloc[::7, 0] = np.nan
    data, test = table[:70], table[70:]
    ds = sweep.run(data=data, test=test[["y", "v", "u"]], missing="drop", **KEYS)
    rows = sweep.problem(ds)
    assert rows.test.tolist() == [i for i in range(30) if i % 7]
    again = sweep.run(data=data.iloc[rows.train], test=test.iloc[rows.test], **KEYS)
    assert again.test_error.item() == approx(ds.test_error.item(), 1e-9)


def test_repeated_rows_are_counted_and_groups_keep_them_on_one_side(caplog):
    once = load_diabetes(as_frame=True).frame.rename(columns={"target": "y"})
    twice = pd.concat([once, once]).reset_index(names="patient")
    keys = KEYS | {"n": [50, 100, 200, 400], "ridge": 1e-6, "seeds": 4, "pilot": 8}
    with caplog.at_level("INFO", "sweep"):
        leaky = sweep.run(data=twice, ignore="patient", out="mine", plots=False, **keys)
    for text in caplog.text, Path("mine/README.md").read_text(encoding="utf-8"):
        assert "884 rows, of which each seed holds out 176" in text
        assert "inputs read as numbers: age, sex, bmi" in text
        assert "442 row(s) repeat the inputs of an earlier row; a split may part them" in text

    grouped = sweep.run(data=twice, groups="patient", **keys)
    assert "each within its group" in grouped.attrs["notes"]
    rows = sweep.problem(grouped.sel(n=400, seed=1))
    assert len(rows.test) == 176 and set(rows.train % 442).isdisjoint(rows.test % 442)
    # Whole groups come in the order of the single rows, so the two fits are one.
    single = sweep.run(data=once, **keys | {"n": [25, 50, 100, 200]})
    np.testing.assert_allclose(grouped.loo_error, single.loo_error, rtol=0.01, atol=0)
    assert leaky.test_error.sel(n=400).mean() < 0.7 * grouped.test_error.sel(n=400).mean()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": frame().assign(y=frame().u)}, "data was"),
        ({"groups": np.arange(100) // 2}, "groups was None"),
        ({"test": frame(20)}, "test was None"),
    ],
)
def test_a_store_refuses_another_table_or_split(change, message):
    keys = KEYS | {"data": frame(), "out": "mine", "plots": False}
    sweep.run(**keys)
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**keys | change)


def test_the_best_ridge_and_bandwidth_have_the_least_loo_error():
    ridges, widths = [1e-8, 1e-4, 1e-2, 10], [0.05, 1, 3, 100]
    keys = KEYS | {"features": "gaussian", "n": [30, 60, 500], "seeds": 3, "pilot": 8}
    ds = sweep.run(data=frame(), **keys | {"ridge": ridges, "bandwidth": widths, "ridge_scale": 2})
    best = sweep.best_ridge(ds).squeeze()
    for n in 30, 60:
        table = ds[["loo_error", "test_error"]].sel(n=n).to_dataframe()
        means = table.groupby(["bandwidth", "ridge"])[["loo_error", "test_error"]].mean()
        width, ridge = means.loo_error.idxmin()
        own = table.loc[table.groupby("seed").loo_error.idxmin()].test_error.mean()
        found = best.sel(n=n)
        assert (found.bandwidth, found.nearest, found.ridge) == (width, ridge, 2 * ridge)
        assert found.on_edge == (ridge in (1e-8, 10) or width in (0.05, 100))
        assert found.test_error.item() == approx(means.test_error[width, ridge], 1e-12)
        assert found.tuned_error.item() == approx(own, 1e-12)
    assert best.ridge.sel(n=500).isnull()
    blind = sweep.best_ridge(ds.assign(test_error=1 / ds.test_error)).squeeze()
    xr.testing.assert_equal(blind[["ridge", "bandwidth"]], best[["ridge", "bandwidth"]])
    one = sweep.best_ridge(ds.sel(n=30, bandwidth=1, seed=0).squeeze())
    assert one.nearest == ds.loo_error.sel(n=30, bandwidth=1, seed=0).idxmin("ridge")
