import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import QUIET, TINY, TOY, cli, stored
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

import sweep
from sweep.model.linear.spectral import Spectral
from sweep.pipeline import commands
from sweep.pipeline.compute.missing import boxes


@pytest.fixture
def computed(monkeypatch):
    """How often each cell of the spectral model is computed."""
    counts, compute = Counter(), Spectral.compute

    def counting(self, features, n, seed, grid):
        counts.update(
            (features, n, seed, a, b, r) for a in grid["a"] for b in grid["b"] for r in grid["r"]
        )
        return compute(self, features, n, seed, grid)

    monkeypatch.setattr(Spectral, "compute", counting)
    return counts


def test_plain_xarray_reads_the_documented_dataset():
    returned = sweep.run(**TINY, **QUIET)
    ds = xr.open_zarr("mine/risk.zarr")
    xr.testing.assert_identical(ds.load(), returned)
    assert ds.bias.dims == ds.bias_status.dims == ("features", "n", "a", "b", "r", "seed")
    assert ds.variance.dims == ("features", "n", "a", "b", "seed")
    assert {"p", "s", "ridge"} <= set(ds.coords) and ds.attrs["format_version"] == 2
    assert ds.bias_status.dtype == np.uint8 and ds.bias_status.flag_meanings.split()[1] == "ok"
    json.loads(Path("mine/risk.zarr/zarr.json").read_text(), parse_constant=pytest.fail)


def test_a_model_from_outside_is_stored_fitted_and_drawn():
    ds = sweep.run(**TOY, out="mine")
    assert ds.height.sel(n=4, power=2, seed=1).item() == 2 / 16 and ds.weight.dims == (
        "features",
        "n",
        "seed",
    )
    assert pd.read_csv("mine/exponents.csv").height_exponent.tolist() == [-1, -2]
    assert Path("mine/figures/height-curves.png").exists()
    Path("calls.log").unlink()
    sweep.run(**TOY, out="mine", plots=False)
    assert not Path("calls.log").exists()


def test_extending_every_axis_keeps_old_cells_and_computes_only_new_ones(computed):
    old = sweep.run(**TINY | {"seeds": [0, 2]}, **QUIET)
    wider = {
        "features": ["gaussian", "sine"],
        "n": [6, 8, 10, 12, 16],
        "a": [1, 1.5, 2],
        "seeds": 4,
    }
    wider |= {"b": [0.5, 1, 2, "inf"], "r": [0.5, 1, 2, 3]}
    new = sweep.run(**wider, **QUIET)
    xr.testing.assert_equal(new.reindex_like(old), old)
    assert len(computed) == new.bias.size and set(computed.values()) == {1}
    xr.testing.assert_allclose(new, sweep.run(**wider), rtol=1e-9, atol=0)


def test_a_narrower_workflow_deletes_nothing_and_implied_cells_stay_pending():
    first = sweep.run(**TINY, **QUIET)
    assert sweep.run(**TINY | {"a": 3, "r": 3}, **QUIET).bias.shape == (1, 3, 1, 2, 1, 3)
    assert set(pd.read_csv("mine/exponents.csv").a) == {3}
    xr.testing.assert_equal(stored("mine").sel(a=[1, 2], r=[1, 2]), first)
    assert (stored("mine").bias_status.sel(a=3, r=1) == sweep.Status.PENDING).all()
    sweep.run(**TINY, **QUIET)
    assert set(pd.read_csv("mine/exponents.csv").a) == {1, 2}


@given(arrays(bool, array_shapes(max_dims=3, max_side=4)))
def test_boxes_cover_a_mask_exactly_once(mask):
    covered = np.zeros(mask.shape, dtype=int)
    for box in boxes(mask):
        covered[np.ix_(*box)] += 1
    np.testing.assert_array_equal(covered, mask)


def test_a_store_cut_into_many_chunks_grows_alike(monkeypatch):
    monkeypatch.setattr(
        "sweep.pipeline.store.layout.piece_shape", lambda sizes, _: [2] * len(sizes)
    )
    sweep.run(**TINY, **QUIET)
    wider = TINY | {"a": [0.5, 1, 1.5, 2, 3], "r": [0.5, 2, 3], "n": 8, "seeds": [1, 5]}
    xr.testing.assert_allclose(sweep.run(**wider, **QUIET), sweep.run(**wider), rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"decay": "exponential"}, "decay was 'polynomial' and is now 'exponential'"),
        ({"p": "2n"}, "p of gaussian was '4n' and is now '2n'"),
        ({"signs": "random"}, "signs was 'positive'"),
        ({"ridge_scale": 2}, "ridge_scale was 1.0 and is now 2.0"),
        ({"b": None, "ridge": 1}, "ridge axis was 'b' and is now 'ridge'"),
        ({"model": "bounds"}, "model was 'spectral'"),
    ],
)
def test_a_setting_that_would_alter_numbers_is_refused(keys, message):
    before = sweep.run(**TINY, **QUIET)
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**TINY | keys, **QUIET)
    xr.testing.assert_identical(stored("mine"), before)


def test_a_newer_format_is_refused_by_name():
    sweep.run(**TINY, **QUIET)
    path = Path("mine/risk.zarr/zarr.json")
    path.write_text(path.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(sweep.InputError, match="format_version 3"):
        sweep.run(**TINY, **QUIET)


@pytest.mark.parametrize("key", ["bias/c/0/1/0/0/0/0", "variance_status/c/0/1/0/0/0", "a/c/0"])
@pytest.mark.parametrize("harm", ["flip", "empty"])
def test_a_damaged_chunk_is_named_and_only_its_cells_are_redone(key, harm, computed):
    before, path = sweep.run(**TINY, **QUIET), Path("mine/risk.zarr", key)
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data if harm == "flip" else b"")
    computed.clear()
    with pytest.warns(RuntimeWarning, match=key):
        xr.testing.assert_equal(sweep.run(**TINY, **QUIET), before)
    assert {cell[1] for cell in computed} == (set() if key == "a/c/0" else {12})


def test_a_deleted_chunk_is_named_by_every_command():
    sweep.run(**TINY, **QUIET)
    Path("mine/risk.zarr/bias/c/0/1/0/0/0/0").unlink()
    for command in "status", "fit":
        result = cli(command, "mine")
        assert result.returncode == 1 and "bias/c/0/1/0/0/0/0" in result.stdout + result.stderr


@pytest.mark.parametrize("harm", ["flip", "cut", "remove", "misplace"])
def test_the_status_of_a_large_store_says_what_it_left_unread(harm, monkeypatch, caplog):
    monkeypatch.setattr("sweep.pipeline.commands._FEW_VALUES", 0)
    sweep.run(**TINY, **QUIET)
    path, other = (Path(f"mine/risk.zarr/bias/c/0/{i}/0/0/0/0") for i in (1, 0))
    data = path.read_bytes()
    path.unlink()
    flipped = data[:20] + bytes([data[20] ^ 1]) + data[21:]
    if harmed := {"flip": flipped, "cut": data[:-30], "misplace": other.read_bytes()}.get(harm):
        path.write_bytes(harmed)
    for verify in False, True:
        caplog.clear()
        with caplog.at_level("INFO", "sweep"):
            whole = commands.status(Path("mine"), as_json=False, verify=verify)
        assert whole == (harm == "flip" and not verify)
        assert ("bias/c/0/1/0/0/0/0" in caplog.text) != whole
        assert ("--verify" in caplog.text) != verify


def test_raising_the_budget_retries_only_unresolved_cells(computed):
    keys = {
        "features": "sine",
        "decay": "exponential",
        "n": 40,
        "a": 2,
        "b": [0.1, "inf"],
        "r": 1,
        "seeds": 1,
    }
    for _ in range(2):
        assert sweep.run(
            **keys, precision_budget=0, **QUIET
        ).bias_status.values.ravel().tolist() == [1, 2]
    assert sweep.run(**keys, **QUIET).bias.notnull().all()
    assert {cell[4]: count for cell, count in computed.items()} == {0.1: 1, np.inf: 2}


def test_recompute_replaces_the_cells_that_it_covers_and_no_others(computed, monkeypatch):
    right = sweep.run(**TINY)
    with monkeypatch.context() as patch:
        patch.setattr(
            Spectral, "target_signs", lambda self, seed, p: np.full(p, -1.0) ** np.arange(p)
        )
        wrong = sweep.run(**TINY, **QUIET)
    computed.clear()
    sweep.run(**TINY | {"b": np.inf}, recompute=True, **QUIET)
    assert {cell[4] for cell in computed} == {np.inf}
    xr.testing.assert_allclose(stored("mine").sel(b=np.inf), right.sel(b=np.inf), rtol=1e-9, atol=0)
    xr.testing.assert_equal(stored("mine").sel(b=1), wrong.sel(b=1))
    assert (wrong.bias != right.bias).all()


def test_every_variable_and_coordinate_has_a_long_name():
    ds = sweep.run(**TINY, p=["2n"])
    for result in ds, sweep.fit(ds, noise=0.1):
        assert [
            name for name, array in result.variables.items() if "long_name" not in array.attrs
        ] == []


def test_a_sample_that_fails_when_computed_again_loses_its_old_value():
    sweep.run(**TOY, **QUIET)
    with pytest.warns(RuntimeWarning, match="unlucky"):
        ds = sweep.run(**TOY, raises=[1], recompute=True, **QUIET)
    assert (ds.height_status.sel(seed=1) == sweep.Status.FAILED).all()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_an_axis_that_was_written_over_is_named():
    sweep.run(**TINY, **QUIET)
    xr.Dataset(coords={"a": [3.0, 4.0]}).to_zarr("mine/risk.zarr", mode="a")
    with pytest.raises(sweep.RunError, match="damaged chunk a/c/0"):
        sweep.open("mine")
