import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from plot.drawn import (
    assert_legends_are_clear,
    guides,
    heights,
    legend_texts,
    measured,
    one_line,
    tick_labels,
)

import sweep
from sweep.plot import learning_curves, master_bounds, ridge_curves

EQUIVALENT = "deterministic equivalent"


def test_a_curve_is_the_mean_beside_the_claim_and_the_equivalent(cell):
    ax, fits = Figure().subplots(), sweep.fit(cell)
    assert learning_curves(cell, ax=ax) is ax.figure
    (mean,), (claim,), (equivalent,) = (
        measured(ax),
        guides(ax, "Table 1, Θ"),
        guides(ax, EQUIVALENT),
    )
    assert_allclose(mean.get_xdata(), cell.n)
    assert_allclose(heights(mean), cell.bias.mean("seed"))
    assert_allclose(heights(claim), heights(mean)[0] * (cell.n / 16) ** -1.5)
    assert_allclose(heights(equivalent), fits.bias_equivalent)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(band), np.unique(cell.bias.quantile([0.1, 0.9], "seed")))
    assert legend_texts(ax)[0] == f"slope {sweep.table(fits).iloc[0, 0]}"
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$n$", "bias (mean)")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


def test_the_chosen_statistic_is_drawn(cell):
    (ax,) = learning_curves(cell, statistic="median").axes
    assert_allclose(heights(measured(ax)[0]), cell.bias.median("seed"))
    assert ax.get_ylabel() == "bias (median)"


def test_a_users_claims_are_drawn_from_one_point_in_two_styles(result):
    claims = [
        {"variable": "bias", "exponent": -1, "where": "b == 1", "label": "mine"},
        {"variable": "bias", "exponent": -2, "where": "b == 2", "label": "ours", "bound": True},
    ]
    (ax,) = learning_curves(result, hue="b", b=[1, 2], features="gaussian", claims=claims).axes
    (tight,), (bound,) = guides(ax, "mine, Θ"), guides(ax, "ours, O (bound on the slope)")
    for line, curve, exponent in zip((tight, bound), measured(ax), (-1, -2)):
        assert_allclose(heights(line), heights(curve)[0] * (result.n / 16) ** exponent)
    assert len({line.get_linestyle() for line in (tight, bound, *guides(ax, EQUIVALENT))}) == 3
    assert "Table 1" not in " ".join(legend_texts(ax))


def test_two_claims_of_one_kind_look_different(result):
    claims = [{"variable": "bias", "exponent": -1, "where": "b == 1", "label": "mine"}]
    (ax,) = learning_curves(result, hue="b", features="gaussian", claims=claims).axes
    keys = dict(zip(legend_texts(ax), ax.get_legend().legend_handles))
    assert keys["mine, Θ"].get_marker() != keys["Table 1, Θ"].get_marker()
    for text in "mine, Θ", "Table 1, Θ":
        assert {line.get_marker() for line in guides(ax, text)} == {keys[text].get_marker()}


def test_the_equivalent_stays_in_view_and_a_loose_bound_need_not(cell):
    (ax,) = learning_curves(cell.assign(bias=100 * cell.bias), claims={"bias": 9}).axes
    low, high = ax.get_ylim()
    assert low < heights(guides(ax, EQUIVALENT)[0]).min()
    assert high < heights(guides(ax, "claim, Θ")[0]).max()


def test_the_equivalent_is_not_drawn_where_it_does_not_hold(result):
    (ax,) = learning_curves(result, "variance", features="sine", b=np.inf).axes
    assert not guides(ax, EQUIVALENT)


def test_a_curve_that_is_no_power_law_gets_no_slope():
    n = [4, 8, 14, 16, 18, 32, 64]
    peak = sweep.run(features="gaussian", n=n, p=16, a=1, ridge=1e-7, r=1, seeds=16, workers=1)
    assert legend_texts(learning_curves(peak, "variance").axes[0])[0] == "not straight"


def test_a_bend_of_the_equivalent_counts_even_where_noise_hides_it():
    keys = {"features": "gaussian", "n": [8, 32, 128], "a": 1, "b": np.inf, "r": 1, "seeds": 2}
    ds = sweep.run(**keys, noise=1e-4, workers=1)  # the risk falls as n^−3, and then levels off
    assert legend_texts(learning_curves(ds, "bias").axes[0])[0].startswith("slope")
    assert legend_texts(learning_curves(ds, "risk").axes[0])[0] == "not straight"


def test_an_exponential_bias_is_drawn_against_n():
    keys = {"features": "gaussian", "n": [4, 8, 12], "a": 0.5, "b": 0.25, "r": 0.125, "seeds": 4}
    ds = sweep.run(decay="exponential", **keys, workers=1)
    (ax,) = learning_curves(ds).axes
    assert ax.get_xscale() == "linear" and "decay = exponential" in ax.get_title()
    slopes = np.diff(np.log(heights(guides(ax, "Table 1, Θ")[0]))) / 4
    assert legend_texts(ax)[0].endswith("per $n$")
    assert_allclose(slopes, -0.25 * 1.5)  # −b · s


def test_each_level_of_noise_gets_a_line(cell):
    (ax,) = learning_curves(cell, "risk", hue="noise", noise=[0.01, 1]).axes
    for line, noise in zip(measured(ax), [0.01, 1], strict=True):
        assert_allclose(heights(line), (cell.bias + noise * cell.variance).mean("seed"))
    assert legend_texts(ax)[0].startswith(r"$\sigma^2$ = 0.01")
    assert "sigma" not in ax.get_title()
    assert r"$\sigma^2$ = 0.5" in learning_curves(cell, "risk", noise=0.5).axes[0].get_title()
    assert "sigma" not in learning_curves(cell, "bias", noise=0.5).axes[0].get_title()


def test_overlaid_variables_are_named_in_words(cell):
    (ax,) = learning_curves(cell, ["risk", "variance"], noise=1).axes
    assert one_line(ax.get_ylabel()) == "excess risk, variance per unit noise (mean)"
    assert legend_texts(ax)[1].startswith("variance per unit noise, ")


def test_curves_run_along_any_axis(planted):
    (ax,) = learning_curves(planted, "error", x="width", hue="kind", n=10, power=1).axes
    for line, steepness in zip(measured(ax), [1.0, 2.0], strict=True):
        assert_allclose(heights(line), 0.1 * planted.width**-steepness)
    assert legend_texts(ax) == ["kind = narrow, slope −1.00", "kind = wide, slope −2.00"]
    assert (ax.get_xlabel(), ax.get_title()) == ("width", "$n$ = 10, power = 1")

    (ax,) = learning_curves(planted, "error", x="kind", n=10, power=1, width=100).axes
    assert_allclose(heights(measured(ax)[0]), [1e-3, 1e-5])
    assert tick_labels(ax.xaxis) == ["narrow", "wide"]


def test_a_curve_along_the_ridge_axis_keeps_its_ridgeless_point_apart(result):
    ds = result.sel(features="gaussian", n=32, a=1, r=1)
    (ax,) = learning_curves(ds, x="b").axes
    assert_allclose(heights(measured(ax)[0]), ds.bias.mean("seed"))
    assert np.isnan(measured(ax)[0].get_xdata()[-2]) and tick_labels(ax.xaxis)[-1] == "∞"


def test_cells_that_are_missing_are_counted(cell):
    ds = cell.copy(deep=True)
    ds.bias_status[{"n": 0, "seed": 0}] = sweep.Status.UNRESOLVED
    ds.bias_status[{"n": 1, "seed": 0}] = sweep.Status.PENDING
    (ax,) = learning_curves(ds).axes
    assert legend_texts(ax)[-2:] == ["without its unresolved seeds", "2 of 24 cells missing"]
    assert_allclose(heights(measured(ax)[0])[:2], cell.bias[:2, 1:].mean("seed"))

    ds.bias_status[:] = sweep.Status.PENDING
    (ax,) = learning_curves(ds).axes
    assert [text.get_text() for text in ax.texts] == ["no positive value to show"]


@pytest.mark.parametrize(
    ("low", "high"), [(5e-5, 2e-3), (0.31, 0.33), (1e-30, 1e5), (2.0, 900.0), (0.03, 0.14)]
)
def test_ticks_have_one_notation(low, high):
    ds = xr.Dataset({"error": ("n", [high, low])}, {"n": [1, 2]})
    figure = learning_curves(ds, "error")
    figure.draw_without_rendering()
    labels = tick_labels(figure.axes[0].yaxis)
    assert len(set(labels)) == len(labels) >= 3 and "e" not in "".join(labels).replace("times", "")
    assert len({"10^" in label for label in labels}) == 1


@pytest.mark.parametrize("layout", ["own", "constrained", None])
def test_a_long_legend_covers_nothing(result, layout):
    ax = None if layout == "own" else Figure(layout=layout).subplots()
    assert_legends_are_clear(learning_curves(result, ["bias", "variance"], hue="b", ax=ax))


def test_the_risk_is_drawn_along_the_ridge_with_the_best_marked(result):
    ds = result.sel(features="gaussian", a=1, r=1)
    (ax,) = ridge_curves(ds, 0.01).axes
    *lines, best = ax.lines
    risk = (ds.bias + 0.01 * ds.variance).mean("seed")
    for line, n in zip(lines, ds.n, strict=True):
        assert_allclose(heights(line), risk.sel(n=n))
        assert_allclose(line.get_xdata()[:2], ds.ridge.sel(n=n)[:2])
    assert "0" in tick_labels(ax.xaxis)
    assert_allclose(heights(best), sweep.best_ridge(ds, 0.01).risk)


def test_the_best_ridge_is_marked_also_at_a_single_size(result):
    ds = result.sel(features="gaussian", n=64, a=1, r=1)
    marked = ridge_curves(ds, 0.01).axes[0].lines[-1]
    assert_allclose(heights(marked), [sweep.best_ridge(ds, 0.01).risk])


def test_bounds_are_drawn_above_the_truth():
    arrays = sweep.design("gaussian", 10, 40, 0), np.arange(1.0, 41) ** -2, np.ones(40), 0.01
    bounds, exact = sweep.bounds(*arrays), sweep.risk(*arrays)
    figure = master_bounds(bounds, exact)
    bound, truth, best = figure.axes[0].lines[:3]
    assert_allclose(heights(bound), bounds.bias)
    assert truth.get_ydata()[0] == exact.bias < heights(best)[0] == bounds.bias.min()
    assert figure.axes[0].get_ylabel()
    assert_legends_are_clear(figure)


@pytest.mark.parametrize(("features", "lines"), [("gaussian", 1), ("sine", 0)])
def test_a_spectrum_of_ones_own_gets_the_equivalent_of_independent_features(features, lines):
    k = np.arange(1, 65)
    keys = {"features": features, "n": [8, 12, 16], "b": 1, "seeds": 2, "workers": 1}
    (ax,) = learning_curves(sweep.run(eigenvalues=k**-2.0, target=1 / k, **keys)).axes
    assert len(guides(ax, EQUIVALENT)) == lines


def test_a_window_is_named_and_the_points_outside_it_are_marked():
    ridges = np.logspace(-5, 0, 6)
    keys = {"features": "gaussian", "n": [8, 16, 32, 64], "a": 1, "r": 1, "seeds": 4}
    ds = sweep.run(**keys, ridge=ridges, noise=0.01, window=(16, 64), workers=1)
    (curves,), (best,) = learning_curves(ds, ridge=0.01).axes, ridge_curves(ds).axes
    expected = ds.bias.sel(ridge=0.01).mean("seed"), sweep.best_ridge(ds).risk
    for ax, values in zip((curves, best), expected):
        assert "fitted on $n$ = 16 to 64" in legend_texts(ax)
        assert_allclose(heights(guides(ax, "not in the fit")[0]), values.sel(n=8).item())
    assert all("±" in text for text in legend_texts(best) if "slope" in text)
    assert "not in the fit" not in legend_texts(learning_curves(ds, window=(8, 64)).axes[0])


def test_a_curve_with_no_fit_has_no_claim_that_starts_on_it(cell):
    assert legend_texts(learning_curves(cell.sel(n=[64])).axes[0]) == [EQUIVALENT]


@pytest.mark.parametrize(
    "label", ["Caponnetto and De Vito (2007), Theorem 1", "W" * 90, "costs $5 or $6, " * 8]
)
def test_a_long_label_of_a_claim_is_wrapped(result, label):
    claims = [{"variable": "bias", "exponent": -1, "label": label, "bound": True}]
    keys = {"features": "gaussian", "claims": claims}
    figure = learning_curves(result, **keys)
    assert_legends_are_clear(figure)
    shown = "".join(legend_texts(figure.axes[0])).replace("\\$", "$")
    assert "".join(label.split()) in "".join(shown.split())
    assert_legends_are_clear(sweep.plot.exponents(result, "a", **keys))
    columns = ["measured", "theory"]
    assert_legends_are_clear(sweep.plot.phase_diagram(result, "a", "r", columns=columns, **keys))
