"""A run that adds seeds until its intervals are narrow enough."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import QUIET, cli, write_workflow

import sweep
from sweep.model.linear.spectral import Spectral

KEYS = {"features": ["gaussian", "rademacher"], "n": [12, 24, 48], "a": 1, "b": [1, 2], "r": 1}
KEYS |= {"half_width": 0.1}


def seeds_of(ds):
    return (ds.variance_status == 1).all(["a", "b"]).sum("seed")


@pytest.fixture(scope="module")
def undisturbed():
    return sweep.run(**KEYS, workers=1)


def test_small_sizes_get_the_seeds_and_the_others_are_not_missing(undisturbed):
    fits, seeds = sweep.fit(undisturbed), seeds_of(undisturbed)
    assert (fits.bias_high - fits.bias_exponent).max() <= 0.1
    assert (seeds.sel(n=12) > seeds.sel(n=48)).all() and seeds.min() >= 8
    assert seeds.max() == undisturbed.sizes["seed"]
    assert (fits.bias_missing == 0).all()
    assert (sweep.fit(undisturbed.sel(features="gaussian", b=1)).bias_missing == 0).all()


def test_max_seeds_stops_it():
    assert seeds_of(sweep.run(**KEYS | {"half_width": 0.001}, max_seeds=20)).max() == 20


def test_the_commands_plan_run_and_resume_it(undisturbed):
    write_workflow(**KEYS, seeds=8)
    assert "seeds    about" in cli("plan", "flow.toml").stdout
    assert "widest interval ±0." in cli("run", "flow.toml", "--workers", 2, "--no-plots").stdout
    xr.testing.assert_allclose(sweep.open("results/flow"), undisturbed, rtol=1e-9, atol=0)
    report = json.loads(cli("status", "results/flow", "--json").stdout)
    assert report["cells"]["bias"]["pending"] == 0
    assert sum(report["verdicts"]["bias"].values()) == 4
    assert ": 0 new" in cli("plan", "flow.toml").stdout
    assert "pending" not in Path("results/flow/README.md").read_text().replace("| pending |", "")


@pytest.mark.parametrize("calls", [20, 48, 90])
def test_the_result_does_not_depend_on_where_a_run_was_stopped(calls, undisturbed, monkeypatch):
    compute, made = Spectral.compute, []

    def stopping(self, *call):
        made.append(call[:3])
        if len(made) == calls + 1:
            raise KeyboardInterrupt
        return compute(self, *call)

    monkeypatch.setattr(Spectral, "compute", stopping)
    with pytest.raises(KeyboardInterrupt):
        sweep.run(**KEYS, **QUIET)
    xr.testing.assert_equal(sweep.run(**KEYS, **QUIET), undisturbed)
    assert len(made) == seeds_of(undisturbed).sum() + 1


def test_it_extends_a_store_of_equal_seeds_and_is_extended_in_turn(undisturbed):
    equal = KEYS | {"half_width": np.inf, "seeds": 4}
    sweep.run(**equal | {"n": 6, "ridge_scale": [1]}, **QUIET)
    xr.testing.assert_equal(sweep.run(**KEYS, **QUIET).drop_vars("ridge_scale"), undisturbed)
    narrower = sweep.run(**KEYS | {"half_width": 0.07}, **QUIET)
    assert (seeds_of(narrower) >= seeds_of(undisturbed)).all()
    table = pd.read_csv("mine/exponents.csv")
    assert (table.bias_high - table.bias_exponent).max() <= 0.07
    sweep.run(**equal | {"n": 96}, **QUIET)
    assert (sweep.fit(sweep.open("mine")).bias_missing == 0).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seeds": [1, 5]}, "seeds: must be a count"),
        ({"seeds": 20, "max_seeds": 10}, "20 is more than max_seeds"),
        ({"half_width": 0}, "half_width: must be greater than 0"),
        ({"r": np.arange(1, 999), "max_seeds": 10**6}, "with max_seeds, the grid is too large"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**KEYS | keys)


def test_a_looser_run_on_a_wider_grid_keeps_the_seeds_and_leaves_none_pending():
    keys = {"features": "gaussian", "a": 1, "b": 1, "out": "out", "plots": False, "workers": 1}
    tight = sweep.run(n=[8, 16, 32], r=1, half_width=0.1, **keys)
    loose = sweep.run(n=[8, 12, 16, 32], r=[1, 2], half_width=0.3, **keys)
    before, after = (sweep.fit(ds).bias_samples for ds in (tight, loose))
    assert before.max() > 16 and (after.sel(n=tight.n) == before.sel(r=1)).all()
    assert not sweep.fit(loose).bias_missing.any()
    assert "pending" not in cli("status", "out").stdout


def test_a_run_says_why_exponents_stay_wider(caplog):
    caplog.set_level("INFO", logger="sweep")
    keys = {"features": "gaussian", "a": 1, "b": 1, "r": 1, "half_width": 0.001, "workers": 1}
    sweep.run(n=[8, 12, 16], max_seeds=9, **keys)
    assert "2 stay wider, since they need more than max_seeds = 9" in caplog.text
    sweep.run(n=8, **keys)
    assert "half_width added no seeds" in caplog.text
