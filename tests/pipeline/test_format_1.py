"""What version 0.1.0 stored opens whole, and grows with the same draws."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import xarray as xr
from helpers import REFERENCE, cli, stored

import sweep
from sweep.model.catalogue import MODELS

UNCHANGED = [model for model in MODELS if model != "data"]
QUIET = {"out": "result", "plots": False, "workers": 1}
FUNCTION = {"features": "own.py:clipped", "n": [6, 9, 12], "a": 1, "b": 1, "r": 1, "seeds": 2}
# Their old pages and tables cannot be told from edited ones, and so are set aside.
pytestmark = pytest.mark.filterwarnings("ignore:Moved .* since it may hold your own work")


def unpack(name):
    with tarfile.open(REFERENCE / "format-1-models" / f"{name}.tar.gz") as archive:
        archive.extractall(filter="data")
    return stored("result")


@pytest.mark.parametrize("model", UNCHANGED)
def test_every_model_opens_without_a_change(model):
    old = unpack(model)
    files = {path: path.read_bytes() for path in Path("result/risk.zarr").rglob("*.json")}
    xr.testing.assert_identical(sweep.open("result"), old)
    assert {path: path.read_bytes() for path in Path("result/risk.zarr").rglob("*.json")} == files
    curve = next(iter(json.loads(old.attrs["curves"])))
    fresh = sweep.fit(sweep.run("workflow.toml"))
    for part in "exponent", "theory", "predicted":
        name = f"{curve}_{part}"
        xr.testing.assert_allclose(sweep.fit(old)[name], fresh[name], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("model", UNCHANGED)
def test_every_model_is_migrated_whole_and_grows(model, caplog):
    old = unpack(model)
    with caplog.at_level("INFO", "sweep"):
        xr.testing.assert_equal(sweep.run("workflow.toml", **QUIET), old)
    assert " 0 to compute" in caplog.text and stored("result").attrs["format_version"] == 2
    wider = {"n": [2, *old.n.values], "seeds": 3}
    grown = sweep.run("workflow.toml", **wider, **QUIET)
    xr.testing.assert_equal(grown.reindex_like(old), old)
    xr.testing.assert_allclose(grown, sweep.run("workflow.toml", **wider), rtol=1e-9, atol=0)


def test_an_old_table_opens_fits_and_plots_but_takes_no_new_numbers():
    old = unpack("data")
    xr.testing.assert_identical(sweep.open("result"), old)
    assert sweep.fit(old).test_error_exponent.notnull().all()
    assert cli("plot", "result").returncode == 0
    assert Path("result/figures/forecast-curves.png").exists()
    for recompute in False, True:
        with pytest.raises(
            sweep.InputError, match=r"scaled on the whole table.*Choose another out"
        ):
            sweep.run("workflow.toml", recompute=recompute, **QUIET)
    xr.testing.assert_identical(sweep.open("result"), old)
    for needs_more in sweep.problem, sweep.best_ridge, sweep.plot.forecast:
        with pytest.raises(sweep.InputError, match=r"version 0\.1\.0"):
            needs_more(old)


def test_the_commands_read_an_old_store_and_keep_its_old_page():
    unpack("spectral")
    page = Path("result/README.md").read_bytes()
    for command in "status", "fit", "plot":
        assert cli(command, "result").returncode == 0
    assert Path("result/kept/README.md").read_bytes() == page


def test_an_old_store_still_refuses_other_settings_and_grows_into_a_list():
    old = unpack("spectral")
    with pytest.raises(sweep.InputError, match="p of sine was 'inf' and is now '4n'"):
        sweep.run("workflow.toml", p="4n", **QUIET)
    grown = sweep.run("workflow.toml", ridge_scale=[1, 2], **QUIET)
    xr.testing.assert_equal(grown.sel(ridge_scale=2, drop=True), old)


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [("-15, 15", "-99, 99", True), ("p):\n", 'p):\n    """A docstring."""\n', False)],
)
def test_an_old_store_still_knows_its_function(before, after, refused):
    old = unpack("function")
    Path("own.py").write_text(Path("own.py").read_text().replace(before, after))
    if refused:
        with pytest.raises(sweep.InputError, match="the code of clipped has changed"):
            sweep.run(**FUNCTION, **QUIET)
    else:
        xr.testing.assert_equal(sweep.run(**FUNCTION, **QUIET), old)


def test_damage_in_an_old_store_costs_only_its_chunk():
    old = unpack("spectral")
    Path("result/risk.zarr/bias/c/0/1/0/0/0/0").write_bytes(b"")
    with pytest.warns(RuntimeWarning, match="bias/c/0/1/0/0/0/0"):
        ds = sweep.run("workflow.toml", **QUIET)
    xr.testing.assert_allclose(ds, old, rtol=1e-9, atol=0)
    xr.testing.assert_equal(ds.sel(features="sine"), old.sel(features="sine"))


def test_an_old_swap_that_was_killed_between_its_renames_is_finished():
    old = unpack("spectral")
    shutil.copytree("result/risk.zarr", "result/risk.zarr.previous")
    Path("result/risk.zarr").rename("result/risk.zarr.next")
    xr.testing.assert_equal(sweep.open("result"), old)
    xr.testing.assert_equal(sweep.run("workflow.toml", **QUIET), old)


def test_the_first_reference_store_opens_and_grows():
    shutil.copytree(REFERENCE / "format-1", "result")
    old = stored("result")
    new = sweep.run("result/workflow.toml", seeds=3, a=[1, 1.5, 2], **QUIET)
    xr.testing.assert_equal(new.reindex_like(old), old)
    xr.testing.assert_allclose(sweep.run("result/workflow.toml"), old, rtol=1e-9, atol=0)
    assert new.bias.notnull().all()


def test_old_ntk_eigenvalues_in_order_of_degree_are_not_mixed_with_the_largest():
    unpack("spectrum")
    root = Path("result/risk.zarr/zarr.json")
    root.write_text(root.read_text().replace("laplace", "ntk"))
    with pytest.raises(sweep.InputError, match="order of the modes of ntk was 'by degree'"):
        sweep.run("workflow.toml", features="ntk", **QUIET)
