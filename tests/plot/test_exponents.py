import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from plot.drawn import (
    assert_legends_are_clear,
    error_bars,
    guides,
    heights,
    legend_texts,
    meshes,
    one_line,
    panels,
    tick_labels,
)
from scipy import stats

import sweep
from sweep.plot import exponents, phase_diagram


def test_exponents_have_the_fits_intervals_and_no_line_to_infinity(result):
    fits = sweep.fit(result).sel(features="gaussian", a=1, r=1)
    (ax,) = exponents(result, "b", features="gaussian").axes
    centres, widths = error_bars(ax)
    assert_allclose(centres, fits.bias_exponent)
    assert_allclose(widths, fits.bias_high - fits.bias_exponent)
    assert_allclose(heights(guides(ax, "Table 1, Θ")[0]), [-1.5, -3, -3])
    assert_allclose(heights(guides(ax, "deterministic equivalent")[0]), fits.bias_predicted)
    assert np.isnan(ax.containers[0][0].get_xdata()[-2])
    assert tick_labels(ax.xaxis) == ["1", "2", "∞"]
    assert ax.get_ylabel() == "exponent of the mean bias"


def test_no_line_joins_a_ridge_to_none(planted):
    ds = planted.rename(kind="ridge").assign_coords(ridge=[0, 0.01])
    (ax,) = exponents(ds, "ridge", "error").axes
    assert np.isnan(ax.containers[0][0].get_xdata()[1]) and ax.get_xscale() == "log"
    assert sorted(tick_labels(ax.xaxis)) == ["0", "0.01"]


def test_a_difference_has_the_interval_of_paired_seeds(result):
    ds = result.sel(features="gaussian", a=1, b=[2, np.inf])
    (ax,) = exponents(ds, "r", hue="b", minus=2).axes
    centres, widths = error_bars(ax)

    def difference(cells):
        logs = np.log(cells.bias.mean("seed")).transpose("b", "n", "r").values
        ridged, ridgeless = (np.polyfit(np.log(ds.n), curves, 1)[0] for curves in logs)
        return ridgeless - ridged

    left_out = np.array([difference(ds.drop_isel(seed=seed)) for seed in range(8)])
    jackknife = stats.t.ppf(0.975, 7) * np.sqrt(7 * left_out.var(axis=0))
    assert_allclose(centres, difference(ds))
    # The fit does not centre the seeds' influences, and may take fewer degrees of freedom.
    assert_allclose(widths, jackknife, rtol=0.1)
    assert one_line(ax.get_ylabel()).endswith("minus that for $b$ = 2")


def test_a_difference_of_fits_says_that_it_is_unpaired(result):
    fits = sweep.fit(result).sel(a=1, r=1)
    (ax,) = exponents(fits, "b", minus="gaussian").axes
    centres, widths = error_bars(ax)
    assert_allclose(centres, fits.bias_exponent.diff("features")[0])
    assert_allclose(widths, np.hypot(*(fits.bias_high - fits.bias_exponent).values))
    assert ax.get_ylabel().endswith("(unpaired)")


def test_a_phase_diagram_shows_the_fits_on_shared_scales(result):
    fits = sweep.fit(result).sel(r=1, features="sine").transpose("b", "a", ...)
    figure = phase_diagram(result, "a", "b", r=1, features="sine")
    exponent, theory, difference, residual = meshes(figure)
    assert_allclose(exponent.get_array(), fits.bias_exponent)
    assert_allclose(theory.get_array(), fits.bias_theory)
    assert_allclose(difference.get_array(), fits.bias_exponent - fits.bias_theory)
    gap = (fits.bias_exponent - fits.bias_predicted).where(fits.bias_valid)
    assert_allclose(residual.get_array().filled(np.nan), gap)
    assert gap.isnull().any() and gap.notnull().any()
    assert exponent.norm is theory.norm and difference.norm is residual.norm
    assert difference.norm(0) == 0.5
    assert [ax.get_title() for ax in panels(figure)][2:] == [
        "Measured − Table 1",
        "Measured − equivalent",
    ]
    assert_legends_are_clear(figure)


def test_boundaries_lie_on_their_equations_and_are_named_in_the_legend(result):
    figure = phase_diagram(result, "a", "r", features="gaussian")
    ax = figure.axes[0]
    lines = {line.get_label(): line.get_paths()[0].vertices.T for line in ax.collections[1:]}
    for text, s in ("$s = 1$", 1), ("$s = 2$", 2):
        a, r = lines[text]
        assert_allclose((2 * r + a) / (1 + a), s, rtol=2e-3)  # interpolated on a mesh
    assert_allclose(lines["$b = 1 + a$"][0], 1, rtol=2e-3)  # at b = 2
    assert set(lines) <= set(legend_texts(figure)) and not ax.texts


def test_no_exponent_is_clipped_by_the_colour_scale(result):
    exponent, bound, *_ = meshes(phase_diagram(result, "a", "b", "variance", features="sine"))
    assert bound.norm.vmax == bound.get_array().max() == 4
    colours = exponent.norm(exponent.get_array())
    assert colours.min() >= 0 and np.ptp(colours) > 0.4  # and the bound leaves it some contrast


@pytest.mark.parametrize("layout", ["constrained", None])
def test_a_diagram_on_one_axes_keeps_its_verdicts(result, layout):
    ax = Figure(layout=layout).subplots()
    phase_diagram(result, "a", "r", features="gaussian", claims={"bias": 5}, ax=ax)
    verdicts = sweep.fit(result.sel(features="gaussian", b=2), claims={"bias": 5}).bias_verdict
    marked = sum(len(line.get_xdata()) for line in ax.lines)
    assert marked == (verdicts != "matches").sum() == 9
    assert "contradicts" in legend_texts(ax)
    assert_legends_are_clear(ax.figure)


@pytest.mark.parametrize("layout", ["constrained", None])
def test_three_axes_a_row_get_three_columns(result, layout):
    axes = Figure(figsize=(8, 5.5), layout=layout).subplots(2, 3)
    assert_legends_are_clear(phase_diagram(result, "a", "r", ax=axes))
    assert axes[0, 2].get_title() == "Measured − Table 1"
    assert [ax.get_ylabel() for ax in axes[:, 0]] == ["gaussian\n$r$", "sine\n$r$"]


def test_a_users_claim_is_headed_by_its_label(result):
    claims = [{"variable": "bias", "exponent": "-a", "label": "Guess {1}", "bound": True}]
    figure = phase_diagram(result, "a", "r", features="gaussian", claims=claims)
    assert [ax.get_title() for ax in figure.axes[1:3]] == ["Guess {1} (O)", "Measured − Guess {1}"]
    assert_allclose(meshes(figure)[1].get_array()[0], -result.a)
    (ax,) = exponents(result, "a", features="gaussian", claims=claims).axes
    assert_allclose(heights(guides(ax, "Guess {1}, O (bound on the slope)")[0]), -result.a)


def test_of_several_claims_the_legend_names_each_and_marks_show_its_cells(result):
    claims = [{"variable": "bias", "exponent": -1, "where": "a == 2", "label": "mine"}]
    figure = phase_diagram(result, "a", "r", features="gaussian", claims=claims)
    assert [ax.get_title() for ax in figure.axes[1:3]] == ["Claim (Θ)", "Measured − claim"]
    assert {"unmarked claim: Table 1", "claim: mine"} <= set(legend_texts(figure))
    (marks,) = figure.axes[1].lines
    assert marks.get_xdata().tolist() == [2, 2, 2]


def test_missing_cells_are_hatched(result):
    ds = result.sel(features="gaussian").copy(deep=True)
    ds.bias_status[{"a": 0}] = sweep.Status.PENDING
    (mesh,) = meshes(phase_diagram(ds, "a", "r", ax=Figure().subplots()))
    assert mesh.get_array().mask.tolist() == [[True, False, False]] * 3
    assert mesh.axes.patch.get_hatch()


def test_any_axis_serves_as_x_y_or_hue(planted):
    rows = meshes(phase_diagram(planted, "kind", "power", "error", hue="width"))
    assert len(rows) == 3
    assert_allclose(rows[0].get_array(), [[-1, -1], [-2, -2], [-3, -3]])
    (ax,) = exponents(planted, "width", "error", hue="power", kind="wide").axes
    assert_allclose(error_bars(ax, 2)[0], [-3, -3, -3])


def test_fits_along_another_axis_are_drawn(planted):
    fits = sweep.fit(planted, over="width")
    (mesh,) = meshes(phase_diagram(fits, "n", "kind", "error"))
    assert_allclose(mesh.get_array(), [[-1] * 3, [-2] * 3])
    (ax,) = exponents(fits, "kind", "error", n=10).axes
    assert_allclose(error_bars(ax)[0], [-1, -2])
    assert ax.get_title() == "$n$ = 10, power = 2, width = 50 to 200"


def test_noise_is_an_axis_of_results_and_of_fits(result):
    fits = sweep.fit(result, noise=[0.01, 1])
    expected = fits.risk_exponent.sel(features="sine", b=2, r=1)
    (ax,) = exponents(result, "noise", "risk", noise=[0.01, 1], features="sine").axes
    assert_allclose(error_bars(ax)[0], expected.sel(a=1))
    (ax,) = exponents(fits, "a", "risk", noise=0.01, features="sine").axes
    assert_allclose(error_bars(ax)[0], expected.sel(noise=0.01))


def test_the_legend_names_claims_only_where_they_are_shown(result):
    claims = [{"variable": "bias", "exponent": -1, "where": "a == 2", "label": "mine"}]
    local = phase_diagram(result, "n", "a", features="gaussian", claims=claims)
    texts = legend_texts(local) if local.legends else []
    assert not any("claim" in text for text in texts)
    judged = phase_diagram(result, "a", "r", features="gaussian", columns="measured", claims=claims)
    assert "claims: Table 1; mine" in legend_texts(judged.axes[0])
