import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, TINY
from numpy.testing import assert_allclose
from plot.drawn import (
    assert_legends_are_clear,
    assert_legible_on_a_page,
    error_bars,
    guides,
    heights,
    legend_texts,
    measured,
    meshes,
    panels,
)

import sweep
from sweep.analysis.dataset import options_of
from sweep.analysis.fit import fit_if_small
from sweep.analysis.options import FitOptions
from sweep.pipeline.report.figures import ad_hoc, draw, figure_of, figures_for
from sweep.pipeline.workflow.figures import KINDS, FigureSpec, check_figures, parse_figures
from sweep.plot import prepare

WORKFLOWS = sorted((ROOT / "workflows").glob("*.toml"))
AXES = ["features", "rank", "n", "a", "b", "r", "seed"]
VARIABLES = {"bias": AXES, "variance": [axis for axis in AXES if axis != "r"]}


def snapped(ds, options=None, **table):
    return figures_for(ds, parse_figures([{"name": "f", **table}]), options or FitOptions())[0]


def check(noisy=False, **table):
    specs = parse_figures([{"name": "f", **table}])
    check_figures(specs, VARIABLES, list(VARIABLES), AXES, noisy)


def assert_shows_data(figure):
    heatmaps = meshes(figure)
    for ax in panels(figure):
        if heatmaps:
            # One panel of a column may be empty, since ridgeless sines have no equivalent.
            column = ax.get_subplotspec().colspan
            same = [mesh for mesh in heatmaps if mesh.axes.get_subplotspec().colspan == column]
            values = [mesh.get_array().compressed() for mesh in same]
        else:
            values = [heights(line) for line in measured(ax) if line.get_marker() != "None"]
            assert ax.get_xlabel() and ax.get_ylabel() and ax.get_title()
        assert np.isfinite(np.concatenate(values)).sum() >= 3


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.stem)
def test_every_bundled_workflow_draws_its_data(path):
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    sizes = {"n": [8, 12, 16], "seeds": 2, "window": None}
    sizes |= {"test_points": 64} if "test_points" in table else {}
    sizes |= {key: None for key in ("half_width", "max_seeds") if key in table}
    ds = sweep.run(path.stem, **sizes, workers=1)
    specs, options = parse_figures(table["figures"]), options_of(ds)
    for spec, on_grid in zip(specs, figures_for(ds, specs, options), strict=True):
        assert on_grid.caption == spec.caption  # so every selected value is on the grid
        figure, _ = figure_of(ds, on_grid, options)
        assert_shows_data(figure)
        assert_legends_are_clear(figure)
        assert_legible_on_a_page(figure)


def test_a_run_shows_its_figures_on_its_page_and_users_text_stays_text():
    name = r"=$\frac$ <b>|"
    features = {name: lambda rng, n, p: rng.standard_normal((n, p))}
    figures = [{"name": "mine", "kind": "exponents", "x": "features", "caption": "<i>"}]
    keys = TINY | {"features": features, "figures": figures, "description": "<script>[x](y)"}
    sweep.run(**keys, out="out", workers=1)
    page = Path("out/README.md").read_text(encoding="utf-8")
    assert [path.name for path in Path("out/figures").glob("*.png")] == ["mine.png"]
    assert "figures/mine.png" in page
    assert not any(markup in page for markup in ("<script>", "[x](y)", "<b>", "<i>"))
    assert Path("out/exponents.csv").read_text().splitlines()[1].startswith("'" + name)


def test_figures_start_from_the_runs_own_options():
    claims = [{"variable": "risk", "exponent": -1, "label": "mine"}]
    options = {"noise": 0.5, "window": [12, 24], "statistic": "median", "claims": claims}
    ds = sweep.run(**TINY | {"n": [8, 12, 16, 24]}, **options, workers=1)
    (ax,) = sweep.plot.exponents(ds, "a", "risk", b=1, r=1).axes
    fits = sweep.fit(ds, **options).sel(features="gaussian", b=1, r=1)
    assert_allclose(error_bars(ax)[0], fits.risk_exponent)
    assert guides(ax, "mine, Θ") and ax.get_ylabel() == "exponent of the median risk"
    assert r"$\sigma^2$ = 0.5" in ax.get_title()


def test_a_figure_is_saved_where_asked_and_fitted_once(result, monkeypatch):
    calls = []
    monkeypatch.setattr(prepare, "fit", lambda *a, **k: calls.append(a) or sweep.fit(*a, **k))
    spec = snapped(result, kind="curves", select={"b": 1})
    counts = draw(result, spec, FitOptions(), Path("partial.tmp"), "pdf")
    assert Path("partial.tmp").read_bytes().startswith(b"%PDF") and len(calls) == 1
    verdicts = sweep.fit(result.sel(a=1, b=1, r=1)).bias_verdict.values.tolist()
    assert counts == {verdict: verdicts.count(verdict) for verdict in verdicts}


@pytest.mark.parametrize(
    ("noise", "keys"),
    [
        (0.5, {"x": "a", "y": "r", "variable": "risk", "select": {"noise": 0.5}}),
        ([1e-5, 1e-4, 1e-3], {"x": "n", "y": "noise", "variable": "risk"}),
        ([0.1, 1], {"x": "a", "y": "b", "variable": "variance"}),
    ],
)
def test_a_diagram_from_the_fits_of_the_whole_result_is_the_same(result, noise, keys):
    options = FitOptions(noise=noise, statistic="median")
    spec = snapped(result, options, kind="phase", **keys)
    whole = fit_if_small(result, options)
    own, shared = (figure_of(result, spec, options, fits)[0] for fits in (None, whole))
    assert (own.get_suptitle(), legend_texts(own)) == (shared.get_suptitle(), legend_texts(shared))
    for one, other in zip(meshes(own), meshes(shared), strict=True):
        assert_allclose(one.get_array().filled(np.nan), other.get_array().filled(np.nan), atol=1e-9)


@pytest.mark.parametrize(
    ("select", "found", "caption"),
    [
        ({"b": "inf", "features": "Sine"}, {"b": [np.inf], "features": ["sine"]}, ""),
        ({"ridge": 0}, {"b": [np.inf]}, ""),
        ({"b": 7}, {"b": [2]}, "The grid has no b = 7, so this shows b = 2."),
        ({"b_ratio": 1}, {}, "The grid has no b_ratio = 1, since its ridge axis is b."),
        ({"features": "sin"}, {}, "The grid has no features = sin; did you mean 'sine'?"),
    ],
)
def test_a_selection_that_the_grid_lacks_is_said_in_the_caption(result, select, found, caption):
    spec = snapped(result, kind="curves", select=select)
    assert (spec.select, spec.caption) == (found, caption)


def test_a_misspelt_minus_is_not_dropped_silently(result, caplog):
    spec = snapped(result, kind="exponents", x="a", minus="gausian")
    assert "did you mean 'gaussian'" in spec.caption and "exponents themselves" in spec.caption
    assert spec.caption in caplog.text
    assert snapped(result, kind="exponents", x="a", hue="b", minus=2).minus == 2


def test_the_default_figures_show_every_axis_that_varies(result, planted):
    specs = figures_for(result, None, FitOptions(noise=[0.1, 1]))
    assert {spec.name: spec.shown_axes() for spec in specs} == {
        "bias-phase": ["a", "r", "features"],
        "bias-curves": ["n", "features"],
        "variance-phase": ["a", "b", "features"],
        "variance-curves": ["n", "features"],
        "risk-phase": ["a", "r", "features"],
        "risk-curves": ["n", "features"],
        "risk-curves-by-noise": ["n", "noise"],
    }
    specs = figures_for(planted, None, FitOptions())
    assert {spec.hue for spec in specs} >= {"width", "kind", "power"}
    for spec in specs:
        assert_shows_data(figure_of(planted, spec, FitOptions())[0])


def test_a_quantity_along_an_axis_of_its_own_gets_a_default_figure():
    rows = np.random.default_rng(0).random((80, 2))
    np.savetxt("table.csv", rows, delimiter=",", header="x,y", comments="")
    keys = {"features": "laplace", "n": [4, 8, 16], "ridge": 0.01, "seeds": 2, "pilot": 64}
    ds = sweep.run(data="table.csv", target="y", **keys, workers=1)
    ds = ds[["test_error", "test_error_status", "eigenvalue", "eigenvalue_status"]]
    spec = figures_for(ds, None, FitOptions())[-1]
    (ax,) = figure_of(ds, spec, FitOptions())[0].axes
    assert (spec.name, ax.get_xlabel()) == ("eigenvalue", "$k$")
    assert_allclose(heights(measured(ax)[0])[:5], ds.eigenvalue.mean("seed").squeeze()[:5])
    assert "$n$" not in ax.get_title()


@pytest.mark.parametrize(
    ("x", "y", "kind", "name"),
    [
        (None, None, "curves", "bias-n-b_inf"),
        ("a", None, "exponents", "bias-a-b_inf"),
        ("a", "r", "phase", "bias-a-r-b_inf"),
    ],
)
def test_the_axes_on_the_command_line_decide_the_kind(result, x, y, kind, name):
    spec = ad_hoc(result, x, y, {"b": np.inf}, None)
    assert (spec.kind, spec.name) == (kind, name)


@pytest.mark.parametrize(
    "table",
    [
        {"kind": "Curves", "y": "a", "minus": "sine", "columns": "prior", "x": None},
        {"kind": "curves", "x": "p", "hue": "n"},
        {"kind": "phase", "x": "rank", "y": "b_ratio", "select": {"features": ["a", "b"]}},
        {"kind": "exponents", "x": "noise", "variable": "risk", "hue": "rank", "minus": "2n"},
        {"kind": "ridge", "x": "a", "panels": [{"r": 1}, {"noise": 0.1}]},
    ],
)
def test_a_table_is_accepted(table):
    check(noisy=True, **table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "f: kind: is required"),
        ({"kind": "curve"}, "did you mean 'curves'"),
        ({"kind": "curves", "hew": "a"}, "hew: unknown key"),
        ({"kind": "phase", "x": "a"}, "f: y: is required"),
        ({"kind": "phase", "x": "b", "y": "ridge"}, "two different axes"),
        ({"kind": "phase", "x": "a", "y": "r", "columns": ["measure"]}, "did you mean 'measured'"),
        ({"kind": "exponents", "x": "r", "variable": "variance"}, "x: 'r' is unknown"),
        ({"kind": "exponents", "x": "n"}, "x: 'n' is unknown"),
        ({"kind": "curves", "variable": "risk"}, "variable: 'risk' is unknown"),
        ({"kind": "curves", "select": {"a": [1, 2]}}, "shows one value of a"),
        ({"kind": "curves", "panels": [{"aa": 1}]}, "select: 'aa' is unknown"),
        ({"kind": "ridge"}, "needs the key noise"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises(sweep.InputError, match=message):
        check(**table)


def test_checking_figures_loads_no_heavy_library():
    code = (
        "import sys, sweep.pipeline.workflow.figures\n"
        "assert not {'matplotlib', 'xarray', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("spec", [FigureSpec, *KINDS.values()])
def test_the_docs_describe_each_key_in_its_own_words(spec):
    page = (ROOT / "docs/figures.md").read_text(encoding="utf-8")
    for key, field in spec.model_fields.items():
        assert not field.description or f"| `{key}` | {field.description} |" in page


@pytest.mark.parametrize(("held", "axes"), [({}, ["b", "a"]), ({"b": [1]}, ["a", "r"])])
def test_with_one_size_the_default_curves_run_along_an_axis_that_varies(result, held, axes):
    ds = result.sel(features=["gaussian"], n=[64], **held)
    specs = figures_for(ds, None, FitOptions(noise=[0.1, 1]))
    assert specs[0].shown_axes() == axes and {spec.x for spec in specs} == {axes[0]}
    assert_shows_data(figure_of(ds, specs[-1], FitOptions(noise=[0.1, 1]))[0])
