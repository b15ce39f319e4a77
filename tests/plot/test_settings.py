"""Figures of real sweeps with a listed setting, or with unequal seeds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plot.drawn import error_bars, heights, legend_texts, measured, meshes, one_line, tick_labels

import sweep
from sweep.analysis.options import FitOptions
from sweep.pipeline.report.figures import figure_of, figures_for
from sweep.plot import exponents, learning_curves, phase_diagram

SPECTRAL = {"features": "gaussian", "n": [8, 16, 32], "a": 1, "b": [1, 2], "r": 1, "seeds": 4}
KERNEL = {
    "model": "kernel",
    "features": "laplace",
    "domain": "interval",
    "n": [8, 16, 32],
    "b": [1, 2],
    "test_points": 64,
    "seeds": 4,
}
# The keys of the sweep, and the last value of its listed setting as a title shows it.
LISTS = [
    (SPECTRAL, "p", ["2n", "8n"], "$p$ = 8n"),
    (SPECTRAL, "p", [50, 100, 200], "$p$ = 200"),
    (SPECTRAL | {"features": "sine"}, "p", [64, 128, np.inf], "$p$ = ∞"),
    (SPECTRAL, "ridge_scale", [0.1, 1, 10], "ridge scale = 10"),
    (SPECTRAL, "signs", ["positive", "random"], "signs = random"),
    (KERNEL, "bandwidth", [0.3, 1, 3], "bandwidth = 3"),
]


@pytest.mark.parametrize(("keys", "name", "values", "text"), LISTS, ids=[row[3] for row in LISTS])
def test_a_listed_setting_serves_as_any_axis_of_a_figure(keys, name, values, text):
    ds = sweep.run(**keys | {name: values}, workers=1)
    dim = "rank" if name == "p" else name
    slopes = sweep.fit(ds).bias_exponent.squeeze().transpose(dim, "b")
    means = ds.bias.mean("seed").sel(b=2).squeeze().transpose(dim, "n")

    (ax,) = learning_curves(ds, hue=name).axes
    assert_allclose([heights(line) for line in measured(ax)], means)
    assert legend_texts(ax)[len(values) - 1].startswith(text)
    (ax,) = learning_curves(ds, x=name, n=32).axes
    assert_allclose(heights(measured(ax)[0]), means.sel(n=32))
    (ax,) = learning_curves(ds, **{name: values[-1]}).axes
    assert_allclose(heights(measured(ax)[0]), means[-1])
    assert one_line(ax.get_title()).count(text) == 1

    (ax,) = exponents(ds, name).axes
    assert_allclose(error_bars(ax)[0], slopes.sel(b=2))
    assert tick_labels(ax.xaxis)[-1] == text.split(" = ")[1]
    (ax,) = exponents(ds, "b", hue=name, minus=values[-1]).axes
    assert_allclose(error_bars(ax)[0], slopes[0] - slopes[-1])
    assert_allclose(meshes(phase_diagram(ds, "b", name))[0].get_array(), slopes)

    default = next(spec for spec in figures_for(ds, None, FitOptions()) if spec.hue == dim)
    assert len(measured(figure_of(ds, default, FitOptions())[0].axes[0])) == len(values)


def test_seeds_that_were_never_asked_for_are_not_missing():
    ds = sweep.run(**SPECTRAL | {"seeds": 8}, half_width=0.2, max_seeds=200, workers=1)
    cell = ds.sel(features="gaussian", a=1, b=1, r=1).copy(deep=True)
    counts = cell.bias.count("seed").values
    assert len(set(counts)) > 1
    (ax,) = learning_curves(cell).axes
    assert_allclose(heights(measured(ax)[0]), cell.bias.mean("seed"))
    assert "missing" not in " ".join(legend_texts(ax))

    cell.bias_status[{"n": 0, "seed": 0}] = sweep.Status.PENDING
    assert f"1 of {counts.sum()} cells missing" in legend_texts(learning_curves(cell).axes[0])
