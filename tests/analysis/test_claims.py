import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.analysis import dataset
from sweep.analysis.arithmetic import Expression
from sweep.analysis.options import FitOptions
from sweep.analysis.table import write_table

AXES = {"a": np.array([0.1, 2.0]), "b": np.array([0.3, np.inf]), "features": np.array(["x", "y"])}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-a * min(b, 2, 5)", [-0.03, -4]),
        ("1 + 2 * a^2 - a / 2", [0.97, 8]),
        ("+max(a, 1) ** 3", [1, 8]),
        ("abs(-sqrt(exp(2 * log(a))))", [0.1, 2]),
        ("pi * (a > 1)", [0, np.pi]),
        ("9 ** 9 ** 9 ** 9", np.inf),
    ],
)
def test_arithmetic(text, value):
    np.testing.assert_allclose(Expression.parse(text).number(AXES), value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("b == 3 * a", [True, False]),  # although 3 · 0.1 is not 0.3 in float64
        ("b >= 3 * a", [True, True]),
        ("3 * a <= b", [True, True]),
        ("b < 3 * a or 3 * a > b", [False, False]),
        ("0 < a < 1", [True, False]),
        ("b != inf", [True, False]),
        ("features == 'y' and not a < 1", [False, True]),
        ("features != 'y' or a == 'y'", [True, False]),
    ],
)
def test_conditions(text, value):
    assert Expression.parse(text).condition(AXES).tolist() == value


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"exponent": "open('made', 'w')"}, "text can only be compared"),
        ({"exponent": "print(1)"}, "no function print"),
        ({"exponent": "a.real"}, "not arithmetic"),
        ({"exponent": "[a][0]"}, "not arithmetic"),
        ({"exponent": "a // 2"}, "not arithmetic"),
        ({"exponent": "min(a)"}, "no function min of 1"),
        ({"exponent": "abs(a, b)"}, "no function abs of 2"),
        ({"exponent": "-2 *"}, "not arithmetic"),
        ({"exponent": "-" * 5000 + "1"}, "limit is 400"),
        ({"exponent": "-" * 399 + "x"}, "cannot depend on 'x'"),
        ({"exponent": "2 * features"}, "text can only be compared"),
        ({"exponent": lambda a: -a}, "not a function"),
        ({"exponent": np.nan}, "not nan"),
        ({"exponent": "-n"}, "cannot depend on 'n'; it can on"),
        ({"exponent": "-s", "variable": "variance"}, "cannot depend on 's'"),
        ({"exponent": "-r", "variable": "variance"}, "cannot depend on 'r'"),
        ({"where": "a + 1"}, "needs a condition"),
        ({"where": 1}, "condition in quotes"),
        ({"variable": "bais"}, "did you mean 'bias'"),
        ({"variable": "risk"}, "needs the key noise"),
        ({"lable": "mine"}, "did you mean 'label'"),
    ],
)
def test_a_bad_claim_gets_one_message_at_load_and_in_a_fit(small, keys, words):
    claims = [{"variable": "bias", "exponent": -1} | keys]
    with pytest.raises(sweep.InputError, match=f"^claims: .*{words}"):
        sweep.fit(small, claims=claims)
    with pytest.raises(sweep.InputError, match=f"^claims: .*{words}"):
        sweep.run("quickstart", claims=claims)


def test_options_are_checked_against_a_models_curves():
    curves = {"bias": ("n", "r", "seed"), "variance": ("n", "seed"), "other": ("n", "seed")}
    axes = {"r": ["r"]}
    FitOptions(noise=1, claims={"risk": "noise * r"}, window=(4, 4)).check(curves, axes, [4])
    for keys, known, words in [
        ({"window": (5, 6)}, curves, "no n lies between 5 and 6"),
        ({"noise": 1}, {"bias": curves["bias"]}, "no bias and variance"),
        ({"claims": {"variance": "r"}}, curves, "cannot depend on 'r'"),
    ]:
        with pytest.raises(sweep.InputError, match=words):
            FitOptions(**keys).check(known, axes, [4, 8])


def test_the_options_load_no_heavy_library():
    code = "import sys, sweep.analysis.options; print({'xarray', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_claims_cover_their_own_curves_and_reach_the_risk(small):
    claims = [
        {"variable": "bias", "exponent": "-b * s / 100", "where": "b < 3", "label": "mine"},
        {"variable": "bias", "exponent": 3, "where": "b == 2 and a > 1", "bound": True},
    ]
    paper, fits = sweep.fit(small, noise=1), sweep.fit(small, noise=1, claims=claims)
    xr.testing.assert_equal(fits.sel(b=np.inf), paper.sel(b=np.inf))
    mine, bound = fits.sel(b=1), fits.sel(b=2, a=2)
    assert abs(mine.bias_theory + mine.s / 100).max() < 1e-12
    assert (mine.risk_theory == mine.bias_theory).all()
    assert (mine.risk_label == "mine").all() and (mine.risk_claim == "Theta").all()
    assert (bound.risk_theory == 3).all() and (bound.risk_claim == "O").all()
    assert (bound.bias_label == "claim").all() and (fits.variance_label == "Table 1").all()
    assert (sweep.fit(small, noise=1, claims={"risk": "-r"}).risk_theory == -small.r).all()
    with pytest.raises(sweep.InputError, match="must be tables under headings"):
        sweep.fit(small, claims=[-2])


def test_claims_compare_text_in_a_stored_result_and_say_if_they_cover_nothing():
    claims = [
        {
            "variable": "bias",
            "exponent": 7,
            "where": "features != 'sine' and rank == 40 and b == '1'",
        },
        {"variable": "variance", "exponent": 0, "where": "b > 5"},
    ]
    keys = {"n": [8, 12, 16], "p": [40, "4n"], "a": 1, "b": [1, 2], "r": 1, "seeds": 2}
    with pytest.warns(RuntimeWarning, match="on variance where b > 5 covers no curve"):
        ds = sweep.run(features=["gaussian", "sine"], **keys, claims=claims, out="o", plots=False)
    covered = sweep.fit(ds).bias_theory == 7
    assert covered.sum() == 1 and covered.sel(features="gaussian", rank="40", b=1).all()


def test_a_claim_may_be_an_array_over_the_axes(small):
    claim = -small.a.isel(a=slice(None, None, -1)).where(lambda a: a < 2)
    fits = sweep.fit(small, claims={"bias": claim, "variance": -3})
    np.testing.assert_array_equal(fits.bias_theory.max(["features", "b", "r"]), claim.sortby("a"))
    assert (fits.bias_label.sel(a=2) == "").all() and (fits.variance_theory == -3).all()
    assert (sweep.fit(small.sel(a=1), claims={"bias": claim}).bias_theory == -1).all()
    for name, bad, words in [
        ("bias", claim.isel(a=slice(2)), "lacks a = 0.5"),
        ("bias", claim.drop_vars("a"), "need a coordinate a"),
        ("bias", claim.astype(str), "must hold numbers"),
        ("variance", small.r, "cannot depend on 'r'"),
        ("bais", claim, "did you mean 'bias'"),
    ]:
        with pytest.raises(sweep.InputError, match=words):
            sweep.fit(small, claims={name: bad})


def test_the_table_holds_the_fits_and_counts_each_curve_once(small, tmp_path, monkeypatch):
    label = '=1+1, "mine"'
    keys = {"noise": [0.1, 1], "claims": [{"variable": "bias", "exponent": -1, "label": label}]}
    ds = small.isel(a=[0, 1], b=[0, 2])
    fits = sweep.fit(ds, **keys)
    monkeypatch.setattr(dataset, "piece_shape", lambda sizes, _: [1, 2, 2, 4])
    counts = write_table(ds, FitOptions(**keys), tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv").set_index(list(fits.risk_verdict.dims)).to_xarray()
    assert "independent" not in table and "bias_curve" not in table
    assert (table.bias_label == f"'{label}").all()
    assert (table.risk_reason == fits.risk_reason).all() and (table.s == fits.s).all()
    np.testing.assert_allclose(table.risk_exponent, fits.risk_exponent, rtol=1e-5)
    for name in "bias", "variance", "risk":
        assert counts[name] == fits[f"{name}_verdict"].to_series().value_counts().to_dict()


def test_the_table_of_a_run_is_its_fit():
    keys = {"features": "gaussian", "n": [8, 12, 16, 24], "a": 1, "b": 1, "r": 1, "seeds": 4}
    options = {"noise": 0.1, "window": [12, 24], "statistic": "median", "claims": {"risk": "-a"}}
    fits = sweep.fit(sweep.run(**keys, **options, out="run", plots=False, workers=1))
    row = pd.read_csv("run/exponents.csv").iloc[0]
    assert (row.risk_theory, row.risk_n_min, row.risk_statistic) == (-1, 12, "median")
    np.testing.assert_allclose(row.risk_exponent, fits.risk_exponent, rtol=1e-5)


def test_a_claim_that_is_only_near_the_limit_is_told_so():
    ds = sweep.run(features="gaussian", n=[32, 64, 128], a=1, b=1, r=1, seeds=32, workers=1)
    true, near = (sweep.fit(ds, claims={"variance": claim}).squeeze() for claim in (-0.5, -0.46))
    assert true.variance_verdict == near.variance_verdict == "matches"
    assert "its limit is the claim" in true.variance_reason.item()
    assert "limit is 0.04 from the claim" in near.variance_reason.item()
    strict = sweep.fit(ds, claims={"variance": -0.46}, tolerance=0.06)
    assert strict.variance_verdict == "contradicts"
