"""What `sweep explore` puts into its page, and how the file lives beside the folder's others."""

import base64
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, TINY, TOY, cli

import sweep
from sweep.explorer import selection
from sweep.explorer.words import readable
from sweep.pipeline.commands import explore, fit, plot
from sweep.plot.curves import prepare_curves
from sweep.plot.labels import phrase
from sweep.plot.prepare import Request
from sweep.plot.styles import EQUIVALENT

FILE = Path("mine/explore.html")
WIDER = {"n": [2, 4, 8, 16]}
OWN_MODEL = """
import numpy as np
from sweep import Theory
from sweep.cells import Cells
from sweep.model.axes import Exponents
from sweep.model.base import Model, Variable

class Falling(Model):
    power: Exponents
    def own_axes(self):
        return {"power": np.array(self.power)}
    def variables(self):
        return {"height": Variable(("power",), "height"), "width": Variable((), "width")}
    def compute(self, features, n, seed, grid):
        return {"height": Cells.of(float(n) ** -grid["power"]), "width": Cells.of(1 / n)}
    def theory(self, ds):
        return {"height": Theory(claim=-ds.power.clip(max=2), tight=True)}
"""


def content():
    packed = re.search(r'id="content".*?>(.*?)<', FILE.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def variable(name):
    return next(each for each in content()["variables"] if each["name"] == name)


def page():
    return Path("mine/README.md").read_text(encoding="utf-8")


def assert_as_in_csv(name, rows="index >= 0"):
    table, fits = pd.read_csv("mine/exponents.csv").query(rows), variable(name)["fits"]
    for part in "exponent", "low", "high", "theory", "predicted", "missing":
        np.testing.assert_array_equal(np.array(fits[part], float), table[f"{name}_{part}"])
    for part in "verdict", "reason", "label":
        assert fits[part] == [text if pd.notna(text) else "" for text in table[f"{name}_{part}"]]


@pytest.mark.parametrize(
    "keys",
    [
        {"statistic": "median", "window": [8, 64]},
        {"decay": "exponential", "a": 0.25, "b": 0.2, "p": "4n", "window": [16, 64]},
    ],
)
def test_curves_are_those_of_the_figures(keys):
    grid = {"n": [4, 8, 16, 32, 64], "a": 1, "b": [1, 3], "r": 1, "p": 40, "seeds": 16}
    ds = sweep.run(**TINY | grid | {"noise": [0, 1e-4]} | keys, **QUIET)
    explore("mine", {})
    risk = variable("risk")
    lines = [
        line
        for b in ds.b.values
        for line in prepare_curves(ds, Request(["risk"], {"x": "n"}, "noise", {"b": b})).lines
    ]
    assert risk["fits"]["bent"] == [line.curve.slope == "not straight" for line in lines]
    assert any(risk["fits"]["bent"]) and not all(risk["fits"]["bent"])
    for index, curve in enumerate(line.curve for line in lines):
        expected = {"centre": curve.centre, "bottom": curve.low, "top": curve.high}
        expected |= dict.fromkeys(["equivalent", "claimed"], np.full(5, np.nan))
        for guide, values in curve.guides.items():
            expected["equivalent" if guide == EQUIVALENT else "claimed"] = values
        for part, values in expected.items():
            shown = np.array(risk["points"][part][index], float)
            np.testing.assert_allclose(shown, np.log10(values), rtol=0, atol=6e-6)  # as rounded


def test_it_follows_the_grid_and_the_options_of_the_csv():
    sweep.run(**TINY | {"n": [6, 24]}, **QUIET)
    sweep.run(**TINY | {"seeds": 4, "claims": {"bias": "-a"}}, **QUIET)
    explore("mine", {})
    assert content()["n"] == TINY["n"]
    assert_as_in_csv("bias")
    fit("mine", window=(8, np.inf), noise=[0.1, 1], statistic="median")
    assert content()["n"] == [6, 8, 12, 16, 24]
    assert_as_in_csv("risk")
    explore("mine", {"noise": 1, "b": "inf", "a": [1, 2]})
    assert_as_in_csv("risk", "noise == 1 and b > 1")
    assert "(explore.html)" in page()


def test_it_opens_on_the_workflows_phase_diagram_and_the_page_links_to_it():
    figure = {"name": "it", "kind": "phase", "x": "r", "y": "a", "select": {"b": np.inf}}
    sweep.run(**TINY | {"b": [1, 2, np.inf]}, figures=[figure], **QUIET)
    explore("mine", {})
    first = content()["first"]
    assert (first["x"], first["y"], first["at"]["b"]) == ("r", "a", 2)
    assert "(explore.html)" in page() and "(exponents.csv)" in page()


def test_a_later_run_renews_it_or_says_that_it_is_out_of_date(monkeypatch):
    sweep.run(**TOY, **QUIET)
    explore("mine", {"power": 2})
    sweep.run(**TOY | WIDER, **QUIET)
    assert content()["n"] == WIDER["n"] and "(explore.html)" in page()
    assert_as_in_csv("height", "power == 2")
    with pytest.warns(RuntimeWarning, match="explore.html is out of date: .* no value 2"):
        sweep.run(**TOY | {"power": 3}, **QUIET)
    assert "(explore.html)" not in page() and "of another state" in page()


def test_a_users_file_of_that_name_is_kept():
    sweep.run(**TOY, **QUIET)
    FILE.write_text("mine")
    sweep.run(**TOY | WIDER, **QUIET)
    assert FILE.read_text() == "mine" and "explore.html" not in page()
    explore("mine", {})
    assert Path("mine/kept/explore.html").read_text() == "mine" and content()["n"] == WIDER["n"]


def test_the_verdicts_of_a_model_whose_code_is_not_loaded_come_from_the_csv():
    Path("own.py").write_text(OWN_MODEL)
    sweep.run(**TOY | {"model": "own.py:Falling", "power": [1, 2, 3]}, **QUIET)
    assert cli("explore", "mine", "--select", "power=[2,3]").returncode == 0
    assert variable("height")["fits"]["verdict"] == ["matches", "contradicts"]
    assert_as_in_csv("height", "power > 1")
    assert "without the code of Falling" in content()["warnings"][0]


@pytest.mark.parametrize("limit", [("MOST_CURVES", 11), ("MOST_POINTS", 35)])
def test_too_many_curves_are_refused_before_any_cell_is_read(monkeypatch, limit):
    sweep.run(**TINY, **QUIET)
    monkeypatch.setattr(selection, *limit)
    with monkeypatch.context() as patch:
        patch.delattr("sweep.pipeline.result.tally")
        with pytest.raises(sweep.InputError, match=r"12 curves of 3 sizes .* --select a=1"):
            explore("mine", {})
    explore("mine", {"a": 1})
    assert_as_in_csv("bias", "a == 1")


def test_a_selection_that_would_change_the_exponents_or_is_not_there_is_refused():
    sweep.run(**TOY, **QUIET)
    for chosen, message in {"n": "every n", "seed": "every seed", "powr": "'power'"}.items():
        with pytest.raises(sweep.InputError, match=message):
            explore("mine", {chosen: 2})
    with pytest.raises(sweep.InputError, match=r"choose from features, power$"):
        explore("mine", {"q": 2})
    assert not FILE.exists()


def test_figures_exponents_and_explorer_come_to_one_state():
    def assert_all_agree(statistic):
        assert "(figures/" in page() and "(exponents.csv)" in page() and "(explore.html)" in page()
        assert set(pd.read_csv("mine/exponents.csv").height_statistic) == {statistic}
        assert content()["statistic"] == statistic

    sweep.run(**TOY | WIDER, **QUIET)
    explore("mine", {})
    plot("mine", None, None, {}, None, "png", window=(4, 16), statistic="median")
    assert_all_agree("median")
    explore("mine", {})
    assert_all_agree("median")
    fit("mine", window=(2, 8))
    assert "`sweep plot` on this folder draws" in page()
    plot("mine", None, None, {}, None, "png")
    assert_all_agree("mean")
    assert variable("height")["fits"]["n_max"] == [8, 8]


def test_with_one_size_no_claim_is_drawn_through_the_point():
    sweep.run(**TINY | {"n": 8}, **QUIET)
    explore("mine", {})
    bias = variable("bias")
    assert None not in bias["fits"]["theory"] and bias["points"]["claimed"] == [[None]] * 8


def test_labels_of_figures_become_plain_text():
    labels = [phrase("ridge", 2.5e-7), phrase("noise", 1e6), phrase("b_ratio", "$x^2$")]
    assert [*map(readable, labels)] == ["λ = 2.5×10⁻⁷", "σ² = 10⁶", "b/b_crit = $x^2$"]
