"""Chunks, writers and readers belong to one generation of one store."""

import json
import shutil
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import QUIET, TINY, TOY, Toy, cli, stored

import sweep

THREE_SIZES = TINY | {"n": [16, 32, 64]}
METADATA = ["zarr.json", "bias/zarr.json", "n/zarr.json", "ridge/zarr.json", "seed/sweep.json"]


def repairing(**keys):
    with pytest.warns(RuntimeWarning, match="Damaged"):
        return sweep.run(**keys)


def test_a_grown_store_copied_over_its_older_copy_serves_no_old_chunk():
    sweep.run(**THREE_SIZES, **QUIET)
    shutil.copytree("mine", "copy")
    sweep.run(**TINY | {"features": "sine", "n": 24}, **QUIET)
    shutil.copytree("mine", "copy", dirs_exist_ok=True)
    report = json.loads(cli("status", "copy", "--json").stdout)
    assert report["damaged"] == ["bias_status/c/0/1/0/0/0/0", "variance_status/c/0/1/0/0/0"]
    assert report["cells"] == json.loads(cli("status", "mine", "--json").stdout)["cells"]
    again = repairing(**TINY | {"n": 24} | QUIET | {"out": "copy"})
    xr.testing.assert_equal(again, sweep.run(**TINY | {"n": 24}))


def test_a_chunk_in_another_place_is_named():
    sweep.run(**TINY, **QUIET)
    shutil.copy("mine/risk.zarr/bias/c/0/0/0/0/0/0", "mine/risk.zarr/bias/c/0/1/0/0/0/0")
    with pytest.raises(sweep.RunError, match="damaged chunk bias/c/0/1/0/0/0/0"):
        sweep.open("mine")


def remove_and_start_again():
    shutil.rmtree("mine")
    sweep.run(**TOY | {"log": "other.log", "n": [1, 2, 4], "seeds": 1}, **QUIET)


def grow():
    sweep.run(**TOY | {"n": [1], "seeds": 1}, **QUIET)


def join_in():
    sweep.run(**TOY | {"seeds": [3]}, **QUIET)


@pytest.mark.parametrize(
    "meddle", [remove_and_start_again, grow, join_in, lambda: Path("mine").rename("elsewhere")]
)
def test_a_run_stops_once_its_store_is_no_longer_its_own(meddle, monkeypatch):
    """The lock is taken out, as it is in effect where locks are local to a node."""
    monkeypatch.setattr("filelock.BaseFileLock.acquire", lambda *_, **__: nullcontext())
    compute, left = Toy.compute, []
    meddler = threading.Thread(target=meddle)

    def meddling(self, features, n, seed, grid):
        if (n, seed) == (4, 1) and not meddler.ident:
            meddler.start()
            meddler.join()
            left.extend(files_of("mine"))
        return compute(self, features, n, seed, grid)

    monkeypatch.setattr("helpers.Toy.compute", meddling)
    monkeypatch.setattr("sweep.model.identity.describe._NOT_NUMBERS", ("compute",), raising=False)
    with pytest.raises(sweep.RunError, match="so this one stops"):
        sweep.run(**TOY, **QUIET)
    assert files_of("mine") == left


def files_of(folder):
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return [(path, path.read_bytes()) for path in paths]


@pytest.mark.parametrize("wider", [{"n": 8}, {"a": 0.5}, {"features": "rademacher", "n": 8}])
@pytest.mark.parametrize("name", ["bias", "bias_status"])
def test_a_lazy_dataset_raises_rather_than_read_a_later_generation(wider, name):
    sweep.run(**THREE_SIZES, **QUIET)
    lazy = xr.open_zarr("mine/risk.zarr")
    sweep.run(**THREE_SIZES | wider, **QUIET)
    with pytest.raises(ValueError, match=r"reshape|larger than"):  # by the version of Zarr
        lazy[name].variable.load()


def test_open_gives_all_that_a_folder_holds_and_stays_as_it_is():
    first = sweep.run(**TINY, **QUIET)
    opened = sweep.open("mine")
    sweep.run(**TINY | {"n": 4}, **QUIET)
    xr.testing.assert_identical(opened, first)
    xr.testing.assert_identical(sweep.open("mine/risk.zarr"), stored("mine"))
    with pytest.raises(sweep.InputError, match=r"holds no risk\.zarr"):
        sweep.open("nowhere")


@pytest.mark.parametrize("file", METADATA)
@pytest.mark.parametrize("harm", ["empty", "delete", "edit"])
def test_any_one_metadata_file_is_restored(file, harm):
    sweep.run(**TINY, **QUIET)
    before, path = stored("mine"), Path("mine/risk.zarr", file)
    text = path.read_text()
    path.unlink()
    if harm != "delete":
        path.write_text(text.replace("3", "4") if harm == "edit" else "")
    xr.testing.assert_identical(sweep.open("mine"), before)
    repairing(**TINY, **QUIET)
    xr.testing.assert_equal(stored("mine"), before)
    sweep.run(**TINY, **QUIET)  # which would raise a warning of any damage


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("whole", [False, True])
def test_appending_with_xarray_costs_nothing_and_the_array_is_kept(whole):
    ds = sweep.run(**TOY, **QUIET)
    Path("calls.log").unlink()
    addition = (ds if whole else xr.Dataset()).assign(double=2 * ds.height)
    addition.to_zarr("mine/risk.zarr", mode="a")
    with nullcontext() if whole else pytest.warns(RuntimeWarning, match="zarr.json"):
        xr.testing.assert_equal(sweep.run(**TOY, **QUIET), ds)
    assert not Path("calls.log").exists()
    np.testing.assert_array_equal(stored("mine").double, 2 * ds.height)
    with pytest.raises(sweep.InputError, match="your own array 'double'"):
        sweep.run(**TOY | {"n": 16}, **QUIET)
    np.testing.assert_array_equal(stored("mine").double, 2 * ds.height)


def test_a_linked_store_grows_where_it_is():
    sweep.run(**TINY, **QUIET)
    Path("scratch").mkdir()
    Path("mine/risk.zarr").rename("scratch/big.zarr")
    Path("mine/risk.zarr").symlink_to("../scratch/big.zarr")
    for n in 20, 24:
        sweep.run(**TINY | {"n": n}, **QUIET)
    assert Path("mine/risk.zarr").is_symlink()
    assert [path.name for path in Path("scratch").iterdir()] == ["big.zarr"]
    assert stored("mine").bias.notnull().all() and stored("mine").n.size == 5


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}])
def test_a_result_can_be_saved_in_other_chunks_and_formats(options):
    ds = sweep.run(**TINY, **QUIET)
    ds.chunk(seed=1).to_zarr("copy.zarr", **options)
    xr.testing.assert_equal(xr.open_zarr("copy.zarr").load(), ds)
