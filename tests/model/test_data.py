from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracle import approx
from sklearn.gaussian_process.kernels import Matern

import sweep
from sweep.model.base import stream

KEYS = {
    "target": "y",
    "features": "laplace",
    "n": [10, 20, 40],
    "ridge": [0, 0.01],
    "seeds": 2,
    "pilot": 20,
}


def frame(rows=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"u": rng.random(rows), "v": rng.random(rows), "kind": rng.choice(["None", "some"], rows)}
    )
    return table.assign(y=np.sin(4 * table.u) + table.v * (table.kind == "some"))


def test_the_test_error_is_that_of_a_dense_fit_even_with_repeated_rows():
    table = frame()[["u", "v", "y"]]
    table.loc[30:, ["u", "v"]] = table.loc[:29, ["u", "v"]].to_numpy()
    ds = sweep.run(data=table, **KEYS, bandwidth=2, test_rows=15)
    x, y = (
        ((table - table.mean()) / table.std(ddof=0))[["u", "v"]].to_numpy(),
        (table.y - table.y.mean()).to_numpy(),
    )
    order, kernel = stream(1, "rows").permutation(60), Matern(2, nu=0.5)
    train, test = order[:40], order[-15:]
    for ridge in 0, 0.01:
        alpha = np.linalg.pinv(kernel(x[train]) + 40 * ridge * np.eye(40), rcond=1e-12) @ y[train]
        expected = np.mean((kernel(x[test], x[train]) @ alpha - y[test]) ** 2)
        assert ds.test_error.sel(n=40, seed=1, ridge=ridge).item() == approx(expected, rel=1e-9)
    pilot = np.linalg.eigvalsh(kernel(x[order[:20]]))[::-1] / 20
    np.testing.assert_allclose(ds.eigenvalue.sel(seed=1)[0, :10], pilot[:10], rtol=1e-9)


def test_the_forecast_beats_the_pilot_and_finds_the_decay():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 4))
    table = pd.DataFrame(x).assign(y=np.abs(x.sum(axis=1) - 2))
    ds = sweep.run(
        data=table, **KEYS | {"n": [200, 800], "ridge": 1e-6, "pilot": 200, "seeds": 6}, workers=1
    )
    mean = ds[["test_error", "forecast", "a_estimate"]].mean("seed").squeeze()
    assert (
        abs(np.log(mean.forecast[1] / mean.test_error[1]))
        < np.log(mean.test_error[0] / mean.test_error[1]) / 2
    )
    assert 0.1 < mean.a_estimate < 0.6  # the Laplace kernel has a = 1/d


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";"},
        {"sep": "\t"},
        {"index": True},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"quoting": 1},
    ],
)
def test_ways_of_saving_a_table_give_one_result(options):
    frame().to_csv("table.csv", **{"index": False} | options)
    saved, original = (sweep.run(data=data, **KEYS).test_error for data in ("table.csv", frame()))
    np.testing.assert_allclose(
        saved, original, rtol=1e-10
    )  # some versions of pandas parse the last digit loosely


def test_npz_columns_may_be_a_matrix_and_a_path_is_relative_to_its_workflow():
    Path("study").mkdir()
    np.savez("study/table.npz", x=frame()[["u", "v"]], y=frame().y)
    Path("study/flow.toml").write_text('data = "table.npz"')
    expected = sweep.run(data=frame(), ignore="kind", **KEYS)
    np.testing.assert_array_equal(
        sweep.run("study/flow.toml", **KEYS).test_error, expected.test_error
    )


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("u", "", "column 'u', row 7: the cell is empty"),
        ("u", "n/a", "column 'u', row 7: 'n/a' is not a number"),
        ("v", "1,5", "column 'v', row 7: '1,5' is not a number"),
        ("y", "inf", "column 'y', row 7: inf is not a finite"),
    ],
)
def test_a_bad_cell_is_named(column, cell, message):
    table = frame().astype(object)
    table.loc[5, column] = cell
    table.to_csv("table.csv", index=False)
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(data="table.csv", **KEYS)


def test_identifiers_missing_columns_and_too_few_rows_are_named():
    for keys, message in [
        (
            {"data": frame().assign(name=[f"item {i}" for i in range(60)])},
            "'name' holds 60 different texts",
        ),
        ({"target": "yy"}, "did you mean 'y'"),
        ({"n": 59}, "n: needs 59 rows"),
    ]:
        with pytest.raises(sweep.InputError, match=message):
            sweep.run(**{"data": frame()} | KEYS | keys)


def test_a_changed_table_is_refused():
    sweep.run(data=frame(), **KEYS | {"features": ["ntk", "matern-1"]}, out="mine")
    assert Path("mine/figures/eigenvalue.png").exists()
    with pytest.raises(sweep.InputError, match="data was"):
        sweep.run(data=frame().assign(y=frame().u), **KEYS, out="mine")
