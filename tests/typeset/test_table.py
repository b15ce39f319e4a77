import doctest
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.plot.labels import estimate_text
from sweep.typeset import exponents

AWKWARD = ["[my_λ] 5% & $x^2$", r"*\input{a}|<b>#~"]


@pytest.fixture(scope="module")
def fits(small):
    return sweep.fit(small, noise=[1e-5, 0.01])


def interval(text):
    centre, reach = (float(part.replace("−", "-")) for part in text.split(" ± "))
    return centre - reach, centre + reach


def test_each_cell_holds_the_interval_of_its_own_curve(fits):
    table = sweep.table(fits, rows="r", columns="a", features="sine", b=np.inf)
    assert isinstance(table, pd.DataFrame) and table.shape == (6, 4)
    for (r, a), text in table.stack().items():
        curve = fits.sel(features="sine", b=np.inf, r=r, a=a)
        low, high = interval(text)
        assert 0 <= curve.bias_low - low < 0.02 and 0 <= high - curve.bias_high < 0.02


@given(st.floats(-100, 100), st.floats(1e-8, 100))
def test_rounding_never_narrows_an_interval_and_widens_it_by_at_most_half(value, half_width):
    low, high = interval(estimate_text(value, half_width))
    slack = 1e-5 * half_width  # of float64 on values up to 100
    assert low <= value - half_width + slack and value + half_width - slack <= high
    assert (high - low) / 2 <= 1.5 * half_width + slack


@pytest.mark.parametrize(
    ("value", "half_width", "text"),
    [
        (-2.51, 0.07, "−2.51 ± 0.07"),
        (-2.5104, 0.0241, "−2.510 ± 0.025"),
        (-0.001, 0.3, "0.00 ± 0.31"),
        (1.5, np.inf, "1.50 ± ∞"),
        (-2.2, np.nan, "−2.20"),
        (-12.345678, np.nan, "−12.35"),
        (-0.00412345, 0, "−0.00412"),
        (-1e-17, 0, "0.00"),
    ],
)
def test_the_digits_follow_the_interval(value, half_width, text):
    assert estimate_text(value, half_width) == text


def test_axes_that_are_left_over_become_outer_rows(fits):
    table = sweep.table(fits, rows="a", columns="r", b=[1, 2])
    assert table.index.names == ["features", "b", "a"] and table.shape == (16, 6)
    assert table.loc["sine", 2].equals(sweep.table(fits, "a", "r", features="sine", b=2))


def test_variables_claims_and_verdicts_stand_side_by_side(fits):
    keys = {"variable": ["bias", "variance"], "beside": ["claim", "verdict"], "a": 1, "r": 1}
    table = sweep.table(fits, "b", "features", **keys)
    assert table["gaussian"]["bias"]["claim"].tolist() == ["−1.5", "−3", "−3"]
    row, curve = table.loc[np.inf, "sine"]["variance"], fits.sel(features="sine", a=1, b=np.inf)
    assert row["claim"] == "≤ 2"
    assert row["verdict"] == curve.variance_verdict.item().replace("_", " ")
    assert row["exponent"] == sweep.table(curve, variable="variance").iloc[0, 0]


def test_a_result_is_fitted_and_a_missing_exponent_is_a_dash(small):
    ds = small.sel(features="gaussian", b=1, r=1).copy(deep=True)
    ds.bias_status[{"a": 0}] = sweep.Status.PENDING
    table = sweep.table(ds, rows="a", columns="features")
    assert (table.gaussian == "—").tolist() == [True, False, False, False]
    assert r"$0.5$ & --- \\" in table.to_latex()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": "aa"}, "rows: .* did you mean 'a'"),
        ({"rows": "a", "columns": "a"}, "columns: a is named twice"),
        ({"columns": "r", "variable": "variance"}, "columns: there is no 'r'"),
        ({"variable": "bais"}, "did you mean 'bias'"),
        ({"beside": "claims"}, "did you mean 'claim'"),
        ({"variable": []}, "variable: name at least one of bias"),
        ({"q": 1}, "choose from features, a, b, r, noise$"),
        ({"b": 7}, "b has no value 7"),
        ({"n": 32}, "n: the exponents are fitted along it"),
    ],
)
def test_a_bad_request_is_named(fits, keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.table(fits, **keys)


@pytest.fixture
def awkward(fits):
    named = fits.assign_coords(features=AWKWARD).rename(r="my_r")
    return sweep.table(
        named, ["features", "b"], "noise", "risk", beside="claim", a=1, my_r=[1, 2]
    ).T


def test_latex_is_ascii_and_users_text_stays_text(awkward):
    text = awkward.to_latex()
    assert text.isascii() and r"\input" not in text and "multirow" not in text
    assert r"{[}my\_\ensuremath{\lambda}] 5\% \& \$x\textasciicircum{}2\$" in text
    assert all(part in text for part in (r"my\_r", r"$\infty$", "$10^{-5}$", r"$\sigma^2$"))
    assert "${}$".format(awkward.iloc[0, 0].replace("−", "-").replace("±", r"\pm")) in text
    assert "$B_1$" in awkward.rename(index={"claim": "$B_1$"}).to_latex(escape=False)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(awkward):
    body = awkward.to_latex() + awkward.T.to_latex(caption="Exponents", label="exponents")
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(preamble + body + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    compiled = subprocess.run(command, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stdout


def test_markdown_has_one_cell_for_each_label_and_value(awkward):
    lines = awkward.T.to_markdown().splitlines()
    head, _, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines
    )
    assert head[:4] == ["my_r", "features", "b", "noise = 1e−05, exponent"]
    assert [row[3:] for row in rows] == awkward.T.to_numpy().tolist()
    assert rows[-1][:3] == ["2", r"\*\\input{a}\|&lt;b&gt;#\~", "∞"]


@pytest.mark.parametrize(("noise", "per_n"), [(0, True), (0.1, False)])
def test_an_exponential_rate_is_per_n(noise, per_n):
    keys = {"features": "gaussian", "n": [8, 12, 16], "a": 0.5, "b": 0.25, "r": 1, "seeds": 3}
    ds = sweep.run(decay="exponential", noise=noise, workers=1, **keys)
    table = sweep.table(ds, variable=["bias", "variance", "risk"], beside="claim")
    row = table.iloc[0]
    assert (row["bias", "claim"], row["variance", "claim"]) == ("−0.5 per n", "−0.5")
    assert [text.endswith(" per n") for text in row[:, "exponent"]] == [True, False, per_n]
    assert "$-0.5$ per $n$" in table.to_latex()


def test_values_keep_the_users_order_and_only_the_digits_that_tell_them_apart(fits):
    keys = {"rows": "a", "features": "sine", "b": 1, "r": 1}
    assert sweep.table(fits, a=[2, 0.5], **keys).equals(sweep.table(fits, **keys).loc[[2, 0.5]])
    close = fits.assign_coords(a=[1.0000001, 1.0000002, 2, 3])
    assert "$1.0000001$ &" in sweep.table(close, **keys).to_latex()


def test_a_float_is_centred(awkward):
    assert awkward.to_latex("table.tex", caption="Rates", position="t") is None
    assert Path("table.tex").read_text().startswith("\\begin{table}[t]\n\\centering\n\\caption")
    assert "centering" not in awkward.to_latex()


def test_the_example_runs():
    results = doctest.testmod(exponents)
    assert results.attempted and not results.failed
