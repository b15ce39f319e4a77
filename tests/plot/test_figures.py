import io
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

import sweep


def meshes(figure):
    return [
        mesh
        for ax in figure.axes
        if ax.get_label() != "<colorbar>"
        for mesh in ax.findobj(QuadMesh)
    ]


def test_a_phase_diagram_shows_the_fits_on_one_scale_with_boundaries(small):
    fits = sweep.fit(small).sel(r=1, features="sine")
    figure = sweep.plot.phase_diagram(small, "a", "b", r=1, features="sine")
    measured, theory, difference = meshes(figure)
    np.testing.assert_allclose(measured.get_array(), fits.bias_exponent.T)
    np.testing.assert_allclose(
        difference.get_array(), (fits.bias_exponent - fits.bias_theory).T, atol=1e-12
    )
    assert measured.norm is theory.norm and difference.norm(0) == 0.5
    assert [text.get_text() for text in figure.axes[0].texts] == ["$b = 1 + a$"]
    assert r"$\infty$" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_missing_cells_show_as_missing(small):
    ds = small.sel(features="gaussian").copy(deep=True)
    ds.bias_status[:, 0] = 0
    (mesh,) = meshes(sweep.plot.phase_diagram(ds, "a", "r", ax=Figure().subplots()))
    assert mesh.get_array().mask.sum() == ds.r.size and mesh.axes.patch.get_hatch()
    assert "32 of 32 cells missing" in [
        text.get_text() for text in sweep.plot.learning_curves(ds, a=0.5).axes[0].texts
    ]


def test_curves_draw_on_your_axes(small):
    ax, cell = Figure().subplots(), small.sel(features="gaussian", a=1, b=1, r=1)
    assert sweep.plot.learning_curves(cell, ax=ax) is ax.figure
    mean, slope, equivalent = (line.get_ydata() for line in ax.lines)
    np.testing.assert_allclose(mean, cell.bias.mean("seed"))
    np.testing.assert_allclose(np.diff(np.log2(slope)), -1.5)
    np.testing.assert_allclose(equivalent, sweep.fit(cell).bias_equivalent)


def test_differences_of_exponents_are_drawn(small):
    fits = sweep.fit(small).sel(a=1, r=1)
    drawn = sweep.plot.exponents(fits, "b", minus="gaussian").axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn.astype(float), fits.bias_exponent.diff("features")[0])


def test_bounds_are_drawn_above_the_truth():
    arrays = sweep.design("gaussian", 10, 40, 0), np.arange(1.0, 41) ** -2, np.ones(40), 0.01
    bound, exact = (
        sweep.plot.master_bounds(sweep.bounds(*arrays), sweep.risk(*arrays)).axes[0].lines[:2]
    )
    assert min(bound.get_ydata()) > exact.get_ydata()[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"b": 7}, "b has no value 7; it has 1, 2, inf"),
        ({"bb": 1}, "did you mean 'b'"),
        ({"variable": "variance"}, "no 'r' here; choose from features, a, b"),
    ],
)
def test_a_bad_slice_is_named(small, keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.plot.phase_diagram(small, "a", "r", **keys)


def test_users_text_stays_text():
    name = r"=$\frac$ <b>|"
    features = {name: lambda rng, n, p: rng.standard_normal((n, p))}
    ds = sweep.run(**TINY | {"features": features}, description="<script>[x](y)", out="mine")
    sweep.plot.exponents(ds, "features").savefig(io.BytesIO())
    page = Path("mine/README.md").read_text(encoding="utf-8")
    assert "<script>" not in page and "[x](y)" not in page and "<b>" not in page
    assert Path("mine/exponents.csv").read_text().splitlines()[1].startswith("'" + name)


def test_the_best_ridge_is_marked_also_at_a_single_size(small):
    cell = small.sel(features="gaussian", n=64, a=1, r=1)
    marked = sweep.plot.ridge_curves(cell, 0.01).axes[0].lines[-1]
    assert marked.get_ydata() == sweep.best_ridge(cell, 0.01).risk.item()
