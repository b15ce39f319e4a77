import doctest
import io
import sys

import numpy as np
import pytest
import xarray as xr
from plot.drawn import heights, legend_texts, measured, one_line

import sweep
from sweep import plot


def title_of(figure):
    return one_line(figure.axes[0].get_title())


def test_a_title_names_the_slice_p_and_the_changed_settings(result):
    assert title_of(plot.learning_curves(result, b=np.inf)) == (
        "$a$ = 1, $b$ = ∞, $r$ = 1, $s$ = 1.5, $p$ = 4$n$ (gaussian), ∞ (sine), signs = random"
    )
    assert title_of(plot.exponents(result, "a", "variance", features="sine", r=2)) == (
        "sine, $b$ = 2, $p$ = ∞, signs = random, $n$ = 16 to 64"
    )


@pytest.mark.parametrize(("p", "text"), [(50, "$p$ = 50"), ("0.5n", "$p$ = 0.5$n$")])
def test_a_title_gives_p_as_it_was_asked_for(p, text):
    keys = {"features": "gaussian", "n": [7, 11, 45], "a": 1, "b": 1, "r": 1, "seeds": 1}
    title = title_of(plot.learning_curves(sweep.run(**keys, p=p, ridge_scale=3, workers=1)))
    assert text in title and "ridge scale = 3" in title and "signs" not in title


def test_the_nearest_of_two_close_values_is_selected():
    errors = [[1.0, 2.0], [1.0, 2.0]]
    ds = xr.Dataset({"error": (("n", "b"), errors)}, {"n": [1, 2], "b": [1.99995, 2]})
    assert heights(measured(plot.learning_curves(ds, "error", b=2).axes[0])[0])[0] == 2
    both = plot.learning_curves(ds, "error", hue="b").axes[0]
    assert legend_texts(both) == ["$b$ = 1.99995", "$b$ = 2"]


def test_many_numbers_are_thinned_unless_they_were_chosen():
    ds = xr.Dataset({"error": (("n", "c"), np.ones((2, 20)))}, {"n": [1, 2], "c": np.arange(20)})
    assert len(measured(plot.learning_curves(ds, "error", hue="c").axes[0])) == 8
    assert len(measured(plot.learning_curves(ds, "error", hue="c", c=range(10)).axes[0])) == 10


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"b": 7}, "b has no value 7; it has 1, 2, inf"),
        ({"b": [1, 2]}, "shows one value of b"),
        ({"b": []}, "b has 0 values"),
        ({"bb": 1}, "did you mean 'b'"),
        ({"hue": "bb"}, "hue: .* did you mean 'b'"),
        ({"variable": "variance"}, "x: there is no 'r' here; choose from features, a, b"),
        ({"variable": "risk"}, "noise: the risk needs"),
        ({"minus": "gausian"}, "minus: features has no value gausian; it has gaussian, sine"),
        ({"minus": "sine", "features": "sine"}, "minus: features has no other value"),
        ({"minus": 1, "hue": None}, "minus: needs a hue"),
        ({"statistic": "mode"}, "statistic: "),
    ],
)
def test_a_bad_request_is_named(result, keys, message):
    with pytest.raises(sweep.InputError, match=message):
        plot.exponents(result, "r", **keys)


@pytest.mark.parametrize("modes", [0, slice(5)])
def test_a_result_that_has_lost_modes_is_drawn_without_its_theory(modes, caplog):
    arrays = {"eigenvalues": np.arange(1.0, 21) ** -2, "target": np.ones(20), "ridge": 0.1}
    ds = sweep.run(model="arrays", features="gaussian", n=[4, 6, 8], seeds=2, workers=1, **arrays)
    assert sweep.fit(ds).bias_predicted.notnull().all()
    assert sweep.fit(ds.isel(mode=modes)).bias_predicted.isnull().all()
    (ax,) = plot.learning_curves(ds.isel(mode=modes)).axes
    assert len(ax.lines) == 1 and "dropped modes" in caplog.text
    assert np.allclose(heights(ax.lines[0]), ds.bias.mean("seed").squeeze())


def test_a_dropped_axis_is_drawn_and_an_empty_one_is_named(result):
    assert "best ridge" in legend_texts(plot.ridge_curves(result.isel(a=0, drop=True), 1).axes[0])
    with pytest.raises(sweep.InputError, match="a selection has left no b"):
        plot.exponents(result.sel(b=slice(5, 6)), "a")


def test_an_option_that_fits_cannot_follow_is_refused(result):
    with pytest.raises(sweep.InputError, match="window: these exponents are fitted already"):
        plot.exponents(sweep.fit(result.sel(a=1, b=1)), "r", window=(16, 32))


def test_users_text_stays_text(planted):
    name = r"_$\frac$"
    ds = planted.assign_coords(kind=[name, "b"]).rename(kind="features", power=r"$\power$")
    claims = [{"variable": "error", "exponent": -1, "label": name}]
    for figure in (
        plot.learning_curves(ds, "error", claims=claims),
        plot.exponents(ds, "features", "error", hue=r"$\power$", claims=claims),
        plot.phase_diagram(ds, "width", r"$\power$", "error", claims=claims),
    ):
        figure.savefig(io.BytesIO())  # mathtext would refuse each of these
    assert legend_texts(plot.learning_curves(ds, "error").axes[0])[0].startswith(r" _\$\frac\$")


@pytest.mark.parametrize("name", plot.__all__)
def test_the_example_in_each_docstring_runs(name):
    results = doctest.testmod(sys.modules[getattr(plot, name).__module__])
    assert results.attempted and not results.failed
