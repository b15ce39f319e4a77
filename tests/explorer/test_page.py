"""The explorer in a real browser."""

import os

import numpy as np
import pandas as pd
import pytest
from browser import CHROMIUM, Reader, chromium
from helpers import QUIET, TINY, TOY

import sweep
from sweep.pipeline.commands import explore, fit

ROWS = np.random.default_rng(0).random((60, 2))
FEW = {"n": [4, 8, 16], "seeds": 2}
RESULTS = {
    "exponential decay and noises": TINY | {"decay": "exponential", "b": 0.2, "noise": [0, 0.1]},
    "listed settings": TINY | {"a": 1, "b": 1, "r": 1, "p": [20, 40], "width": [10, "2n"]},
    "no axis": TINY | {"a": 1, "b": 1, "r": 1, "model": "bounds"},
    "one n": TINY | {"n": 8, "a": 1, "seeds": 1},
    "arrays": FEW
    | {"model": "arrays", "features": "gaussian", "ridge": [0, 1e-6]}
    | {"eigenvalues": 0.5 ** np.arange(20), "target": np.ones(20)},
    "random features": FEW
    | {"model": "random-features", "features": "relu", "dimension": 4, "p": 24, "b": 1, "r": 1},
    "kernel": FEW | {"model": "kernel", "features": "laplace", "domain": "interval", "b": [1, 2]},
    "spectrum": {"model": "spectrum", "features": "laplace", "domain": "sphere", "dimension": 3}
    | {"n": [4, 9, 16]},
    "data": {"data": ROWS, "target": ROWS.sum(axis=1), "features": "laplace", "ridge": [1e-4, 0.1]}
    | {"n": [8, 16, 32, 200], "seeds": 2},
    "a user's own": TOY,
}
# Every entry of the menus of variables and quantities. Returns the number of views.
TOUR = """async () => {
    let views = 0;
    async function choose(id, index) {
        const menu = document.getElementById(id);
        menu.selectedIndex = index;
        menu.dispatchEvent(new Event("change"));
        while (document.body.ariaBusy === "true") await new Promise(setTimeout);
        views += 1;
    }
    const count = (id) => document.getElementById(id)?.length ?? 0;
    for (let i = count("variable") - 1; i >= 0; i--) await choose("variable", i);
    for (let i = 1; i < count("quantity"); i++) await choose("quantity", i);
    return views;
}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        stop = pytest.fail if os.environ.get("SWEEP_REQUIRE_BROWSER") else pytest.skip
        stop("there is no chromium on the PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser):
    """Runs any keys and opens the explorer, which must make no request and log nothing."""
    readers = []

    def open_explorer(keys=None):
        if keys:
            sweep.run(**keys, **QUIET)
        explore("mine", {})
        readers.append(Reader(browser, "mine"))
        return readers[-1]

    yield open_explorer
    for reader in readers:
        reader.page.close()
        assert reader.troubles == []


def number(text):
    return float(text.replace("−", "-").split()[0])


def test_a_click_after_changing_slice_and_axes_reads_the_row_of_the_csv(opened):
    reader = opened(TINY | {"features": ["gaussian", "sine"], "r": [0.5, 1, 2], "seeds": 4})
    table = pd.read_csv("mine/exponents.csv").set_index(["features", "a", "b", "r"])
    reader.choose("at-features", "sine")
    reader.choose("x", "r")  # which was up, so a goes there
    reader.choose("y", "b")
    reader.choose("at-a", "1")
    expected = table.bias_exponent.loc["sine", 1].unstack("r").to_numpy()
    assert reader.traces("map")[0]["z"] == expected.tolist()

    row = table.loc["sine", 1, 1, 2]
    hover = reader.point_at(5 / 6, 1 / 4)
    assert hover[0] == "r = 2, b = 1 (s = 2.5)"
    assert number(hover[1].removeprefix("exponent:")) == float(f"{row.bias_exponent:.4g}")
    assert hover[2].startswith("95% interval: ") and hover[3] == "claim: at most −2 (O, Table 1)"
    reader.click()
    frame = reader.page.eval_on_selector("#map", "plot => plot.layout.shapes[0]")
    assert (frame["x0"], frame["y0"]) == (1.5, -0.5)
    numbers = reader.numbers()
    assert reader.text("curve-title") == "bias: sine, a = 1, b = 1, r = 2 (s = 2.5)"
    assert number(numbers["exponent"]) == row.bias_exponent
    assert [*map(number, numbers["95% interval"].split("to"))] == [row.bias_low, row.bias_high]
    assert reader.text("reason") == row.bias_reason
    cells = sweep.open("mine").bias.sel(features="sine", a=1, b=1, r=2)
    drawn = next(trace for trace in reader.traces("curve") if trace["name"].startswith("mean"))
    np.testing.assert_allclose(drawn["y"], cells.mean("seed"), rtol=2e-5)  # five decimals of log₁₀

    reader.choose("variable", "variance")  # which has no r
    reader.choose("y", "none")
    reader.choose("x", "b")
    reader.point_at(3 / 4)
    reader.click()
    assert number(reader.numbers()["exponent"]) == table.variance_exponent["sine", 1, np.inf, 2]


def test_html_in_the_users_words_stays_text(opened):
    words = '</script><img src="x.png"><a href="x.html">$a$ &amp; b</a><!--'
    claim = {"variable": "height", "exponent": "-power", "label": words}
    reader = opened(TOY | {"features": [words, "toy"], "description": words, "claims": [claim]})
    assert reader.text("description") == words
    assert reader.numbers()["claim"] == f"−2 (Θ, {words})"
    assert f"{words}, Θ" in reader.page.locator("#curve .legendtext").all_text_contents()
    assert words in reader.page.locator("#map .ytick").all_text_contents()
    assert words in reader.point_at(1 / 4, 1 / 4)[0]
    assert reader.page.locator("img, a[href], svg a").count() == 0


def test_missing_cells_are_hatched_counted_and_can_be_clicked(opened):
    sweep.run(**TOY | {"power": 3, "n": 2}, **QUIET)
    sweep.run(**TOY | {"features": ["toy", "top"]}, **QUIET)
    fit("mine")
    reader = opened()
    assert reader.text("warnings").startswith("Missing cells: ")
    hatched = next(trace for trace in reader.traces("map") if trace.get("name") == "no value")
    assert hatched["x"] == [2, 2]
    reader.point_at(5 / 6, 3 / 4)
    reader.click()
    assert reader.numbers()["exponent"] == "none"
    assert reader.page.locator("#curve .annotation").all_text_contents() == ["no value"] * 2


@pytest.mark.parametrize("keys", RESULTS.values(), ids=RESULTS)
def test_every_kind_of_result_can_be_browsed(opened, keys):
    reader = opened(keys)
    table = pd.read_csv("mine/exponents.csv")
    exponents = table[f"{reader.page.input_value('#variable')}_exponent"].dropna().tolist()
    shown = reader.numbers()["exponent"]
    assert number(shown) in exponents if exponents else shown == "none"
    assert reader.page.locator("#curve .point").count() > 0
    assert reader.page.evaluate(TOUR) > 0


def test_the_heading_says_what_state_the_page_shows(opened):
    state = opened(TINY).text("state")
    assert state.startswith("Written on 2") and " 108 finished cells" in state
    assert state.endswith("n = 8, 12, 16; features = gaussian; a = 1, 2; b = 1, ∞; r = 1, 2.")
