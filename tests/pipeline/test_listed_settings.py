"""A list for a setting of one value is one more axis."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import QUIET, TINY, cli, write_workflow

import sweep
from sweep.model.linear.spectral import Spectral

SMALL = {"n": [6, 8, 12], "seeds": 2}
KERNEL = SMALL | {"model": "kernel", "features": "laplace", "domain": "ball", "dimension": 2}
KERNEL |= {"b": 1, "test_points": 64}
RELU = SMALL | {"model": "random-features", "features": "relu", "dimension": 5, "p": 16}
RELU |= {"b": 1, "r": [1, 2]}
TABLE = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["u", "v", "y"])
DATA = SMALL | {"data": TABLE, "target": "y", "features": "laplace", "b": 1, "pilot": 10}
SPECTRUM = {"model": "spectrum", "features": "laplace", "dimension": 3, "n": [4, 9, 16]}
CASES = [
    (TINY, "p", "rank", ["2n", "16n"]),
    (TINY, "p", "rank", [5, 40]),
    (TINY | {"features": "sine"}, "p", "rank", [64, np.inf]),
    (TINY, "ridge_scale", "ridge_scale", [0.1, 10]),
    (TINY | {"b": None, "ridge": [0, 0.1]}, "ridge_scale", "ridge_scale", [0.1, 10]),
    (TINY, "signs", "signs", ["positive", "random"]),
    (KERNEL, "bandwidth", "bandwidth", [0.5, 2]),
    (KERNEL, "dimension", "dimension", [2, 5]),
    (RELU, "p", "rank", [16, 24]),
    (RELU, "dimension", "dimension", [5, 6]),
    (DATA, "bandwidth", "bandwidth", [0.5, 2]),
    (SPECTRUM, "dimension", "dimension", [3, 4]),
]


class Doubling(Spectral):
    tilt: float = 1.0

    def fingerprint(self):
        return super().fingerprint() | {"twice": 2 * self.tilt}


@pytest.mark.parametrize(("keys", "key", "axis", "values"), CASES)
def test_each_value_has_the_cells_and_theory_of_its_own_run(keys, key, axis, values):
    ds = sweep.run(**keys | {key: values[::-1]})
    fits = sweep.fit(ds)
    assert ds[axis].values.tolist() == values
    for value in values:
        alone, part = sweep.run(**keys | {key: value}), ds.sel({axis: value}, drop=True)
        xr.testing.assert_equal(
            part.isel(mode=slice(int(alone.p.max()))) if "mode" in ds.dims else part, alone
        )
        expected = sweep.fit(alone).reset_coords(drop=True)
        found = fits.sel({axis: value}, drop=True), sweep.fit(ds.sel({axis: value}))
        for each in found:
            numbers = [name for name in expected if expected[name].dtype.kind == "f"]
            xr.testing.assert_allclose(
                each.reset_coords(drop=True)[numbers], expected[numbers], rtol=1e-9, atol=1e-13
            )


@pytest.mark.parametrize(("keys", "key", "axis", "values"), CASES)
def test_a_store_with_one_value_grows_into_a_list(keys, key, axis, values, caplog):
    before = sweep.run(**keys | {key: values[1]}, **QUIET)
    caplog.clear()
    with caplog.at_level("INFO", "sweep"):
        grown = sweep.run(**keys | {key: values}, **QUIET)
    counted = next(message for message in caplog.messages if "reused" in message)
    total, reused, _ = (word for word in counted.split() if word.isdecimal())
    assert int(total) == 2 * int(reused)
    xr.testing.assert_equal(grown, sweep.run(**keys | {key: values}))
    again = sweep.run(**keys | {key: values[1]}, **QUIET)
    assert again.sizes == before.sizes and again[axis] == values[1]


def test_kinds_of_features_keep_their_own_ranks_in_a_list():
    before = sweep.run(**TINY | {"features": ["gaussian", "sine"]}, **QUIET)
    sweep.run(**TINY | {"p": ["2n", 50]}, **QUIET)
    whole = sweep.open("mine")
    assert whole["rank"].values.tolist() == ["2n", "4n", "50", "inf"]
    for features, rank in ("gaussian", "4n"), ("sine", "inf"):
        kept = whole.sel(features=features, rank=rank, drop=True)
        xr.testing.assert_equal(kept, before.sel(features=features, drop=True))
    assert whole.bias.sel(features="sine", rank="4n").isnull().all()
    with pytest.raises(sweep.InputError, match="p: the store lists it"):
        sweep.run(**TINY | {"features": ["gaussian", "sine"]}, **QUIET)


def test_a_cell_of_a_list_gives_its_problem():
    cell = sweep.run(**TINY, p=[5, 40], ridge_scale=[1, 3]).isel(n=0, a=0, b=0, r=0, seed=1)
    cell = cell.sel(rank=40, ridge_scale=3)
    problem = sweep.problem(cell)
    found = sweep.risk(problem.design, problem.eigenvalues, problem.target, problem.ridge)
    assert found.bias == pytest.approx(cell.bias.item(), rel=1e-9, abs=0)


def test_the_commands_take_lists_and_ranges():
    scales = "ridge_scale={from=0.01, to=1, count=3, spacing=log}"
    arguments = write_workflow(p=["2n", "8n"]), "--set", scales
    assert "432: 432 new" in cli("plan", *arguments).stdout
    assert cli("run", *arguments, "--workers", 2).returncode == 0
    assert json.loads(cli("status", "results/flow", "--json").stdout)["cells"]["bias"]["ok"] == 432
    table = pd.read_csv("results/flow/exponents.csv")
    assert set(zip(table["rank"], table.ridge_scale)) == {
        (rank, scale) for rank in ("2n", "8n") for scale in (0.01, 0.1, 1)
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (TINY | {"decay": ["polynomial", "exponential"]}, "decay: cannot be a list"),
        (DATA | {"pilot": [10, 12]}, "pilot: cannot be a list"),
        (TINY | {"model": Doubling, "tilt": [1, 2]}, "since twice changes with it"),
        (TINY | {"p": ["2n", "2m"]}, "p: '2m' is not a number"),
        (TINY | {"ridge_scale": []}, "ridge_scale: has 0 values"),
        (TINY | {"ridge_scale": range(1, 20000)}, "19,999 settings are listed"),
    ],
)
def test_a_list_that_cannot_be_an_axis_is_named(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**keys)


@pytest.mark.parametrize(
    ("first", "second", "dim"),
    [
        ({"p": "2n"}, {"p": "16n"}, "run"),
        ({"p": "2n"}, {"p": "16n", "a": 3}, "a"),
        ({}, {"features": "sine"}, "features"),
        ({}, {"decay": "exponential"}, "run"),
        ({}, {"decay": "exponential", "r": 3}, "r"),
    ],
)
def test_joined_runs_do_not_get_the_theory_of_the_first(first, second, dim):
    runs = [sweep.run(**TINY | keys) for keys in (first, second)]
    joined = xr.concat(runs, dim, data_vars="all", coords="different", compat="equals")
    with pytest.raises(sweep.InputError, match="seems to join runs with different settings"):
        sweep.fit(joined[["bias", "bias_status"]])
    assert sweep.fit(joined[["bias"]].drop_attrs()).bias_exponent.notnull().all()


def test_joined_runs_of_the_same_settings_keep_their_theory():
    runs = [sweep.run(**TINY | {"a": a}) for a in (1, 2)]
    joined = xr.concat(runs, "a", data_vars="all", coords="different", compat="equals")
    expected = sweep.fit(sweep.run(**TINY)).bias_theory
    np.testing.assert_array_equal(sweep.fit(joined).bias_theory, expected)


def test_a_store_from_before_a_setting_existed_has_its_default(monkeypatch):
    class Later(Spectral):
        tilt: float = 1.0

    Later.__module__, Later.__name__ = Spectral.__module__, Spectral.__name__
    before = sweep.run(**TINY, **QUIET)
    monkeypatch.setattr("sweep.model.linear.spectral.Spectral", Later)
    with pytest.raises(sweep.InputError, match=r"tilt was 1\.0 and is now 2\.0"):
        sweep.run(**TINY, tilt=2, **QUIET)
    xr.testing.assert_equal(sweep.run(**TINY, tilt=[1, 2], **QUIET).sel(tilt=1, drop=True), before)


def test_a_fit_along_a_listed_p_takes_either_name():
    ds = sweep.run(**TINY | {"n": 8, "p": [16, 32, 64]})
    fits = sweep.fit(ds, over="p")
    assert fits.variance_exponent.notnull().all()
    xr.testing.assert_identical(fits, sweep.fit(ds, over="rank"))
