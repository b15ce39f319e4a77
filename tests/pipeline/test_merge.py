"""Parts that run by themselves, and their union."""

import errno
import itertools
import shutil
import tarfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from helpers import REFERENCE, TINY, TOY, cli, write_workflow
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.cells import Status
from sweep.model.linear.spectral import Spectral
from sweep.pipeline.compute.parts import Part


def run(out, keys=TINY, **more):
    return sweep.run(**keys | more, out=out, plots=False, workers=1)


def merge(out, *parts):
    return sweep.merge(out, *parts, plots=False)


def files_of(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


@given(st.lists(st.tuples(st.integers(1, 30), st.floats(0.01, 10)), min_size=1), st.integers(1, 20))
def test_parts_cover_each_sample_once_and_differ_by_at_most_one_in_cost(rows, count):
    seeds, seconds = map(np.array, zip(*rows))
    shares = [Part(i + 1, count).share(seeds, seconds) for i in range(count)]
    start = np.array([share.start for share in shares])
    stop = np.array([share.stop for share in shares])
    np.testing.assert_array_equal(np.vstack([start, seeds]), np.vstack([0 * seeds, stop]))
    assert np.ptp((stop - start) @ seconds) <= seconds.max() * (1 + 1e-9)


def test_parts_merge_into_the_undivided_run_and_are_left_as_they_are():
    write_workflow(seeds=[0, 3, 4, 9], noise=0.1)
    for part in 1, 2:
        sweep.run("flow.toml", part=f"{part}/3", out=f"results/flow-part-{part}")
    assert "32 to compute" in cli("run", "flow.toml", "--part", "3/3").stdout
    assert "32: 0 new" in cli("plan", "flow.toml", "--part", "3/3").stdout
    before = files_of("results")
    assert cli("merge", "whole", *Path("results").iterdir()).returncode == 0
    xr.testing.assert_equal(sweep.open("whole"), sweep.run("flow.toml", out="one", plots=False))
    assert Path("whole/exponents.csv").read_bytes() == Path("one/exponents.csv").read_bytes()
    assert list(Path("whole/figures").iterdir()) and files_of("results") == before


def test_other_axes_and_lists_join_in_any_order_and_with_repeats():
    runs = {
        "x": run("x", features="sine", p="4n", n=[4, 8]),
        "y": run("y", a=[1.5, 2], seeds=[2, 7]),
        "z": run("z", ridge_scale=[1, 3]),
    }
    first = merge("first", "x", "y", "z")
    for name, ds in runs.items():
        part = first if name == "z" else first.sel(ridge_scale=1, drop=True)
        xr.testing.assert_allclose(part.reindex_like(ds), ds, rtol=1e-9, atol=0)
    assert first.bias.sel(features="sine", ridge_scale=3).isnull().all()
    xr.testing.assert_equal(merge("second", ["z", "y", "y", "x"]), first)
    for part in "z", "x", "third", "y":
        stepwise = merge("third", part)
    xr.testing.assert_equal(stepwise, first)
    assert run("third", n=4).bias.notnull().all()  # a run goes on from a merge


def test_a_finished_cell_wins_over_a_failed_one():
    with pytest.warns(RuntimeWarning, match="unlucky"):
        run("failed", TOY, raises=[1, 2])
    run("mended", TOY, seeds=[1])
    for order in itertools.permutations(["failed", "mended"]):
        status = merge("-".join(order), *order).height_status
        assert status.max(["features", "n", "power"]).values.tolist() == [1, 1, 4, 1]
    assert "seed 2 is unlucky" in cli("status", "failed-mended").stdout


def test_cells_that_disagree_stop_it_with_nothing_changed(monkeypatch):
    before = run("mine")
    monkeypatch.setattr(Spectral, "target_signs", lambda self, seed, p: (-1.0) ** np.arange(p))
    run("theirs", n=[16, 20])
    with pytest.raises(
        sweep.InputError, match=r"theirs.* has bias .* at features = gaussian, n = 16"
    ):
        merge("mine", "theirs")
    xr.testing.assert_equal(sweep.open("mine"), before)
    assert "was stopped" not in Path("mine/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"p": "2n"}, "p of gaussian was"),
        ({"model": "bounds"}, "model was"),
        ({"signs": "random"}, "signs was"),
    ],
)
def test_other_settings_are_refused_before_anything_is_made(keys, message):
    run("x")
    run("y", **keys)
    with pytest.raises(sweep.InputError, match=message) as refusal:
        merge("whole", "x", "y")
    assert "x/risk.zarr" in str(refusal.value) and "y/risk.zarr" in str(refusal.value)
    assert not Path("whole").exists()


def test_a_part_that_was_killed_before_it_had_a_store_is_left_out():
    ds = run("x")
    Path("y").mkdir()
    Path("y/.lock").touch()
    with pytest.warns(RuntimeWarning, match="y is left out"):
        xr.testing.assert_equal(merge("whole", "x", "y"), ds)


def test_missing_parts_are_named_until_their_cells_are_there():
    for part in 1, 2, 4:
        run(f"part-{part}", part=f"{part}/4", seeds=4)
    with pytest.warns(RuntimeWarning, match="some of part 2/4, 3/4, so"):
        merge("whole", "part-1", "part-4")
    assert "some of part 3/4, so" in cli("merge", "whole", "part-2", "--no-plots").stdout
    run("undivided", seeds=4)
    assert merge("whole", "undivided").bias.notnull().all()  # a warning would fail the test


def test_a_part_that_was_stopped_is_named_until_it_has_finished(monkeypatch):
    run("part-1", part="1/2", seeds=4)
    with monkeypatch.context() as stopped, pytest.raises(KeyboardInterrupt):
        stopped.setattr("sweep.pipeline.compute.task.compute", Mock(side_effect=KeyboardInterrupt))
        run("part-2", part="2/2", seeds=4)
    with pytest.warns(RuntimeWarning, match="some of part 2/2, so"):
        merge("whole", "part-1", "part-2")
    run("part-2", part="2/2", seeds=4)
    assert merge("whole", "part-2").bias.notnull().all()


def test_a_long_list_of_missing_parts_is_cut_short():
    run("x", part="1/1000")
    with pytest.warns(RuntimeWarning, match="11/1000 and 989 more"):
        merge("whole", "x")


def test_a_damaged_or_missing_part_is_named():
    run("x")
    with pytest.raises(sweep.InputError, match=r"y holds no risk\.zarr"):
        merge("whole", "x", "y")
    Path("x/risk.zarr/bias/c/0/0/0/0/0/0").write_bytes(b"")
    with pytest.raises(sweep.RunError, match=r"damaged chunk bias/c/0/0/0/0/0/0 in x"):
        merge("whole", "x")


@pytest.mark.parametrize("survivors", [0, 9, 14, 25])
def test_a_merge_that_stops_at_any_write_loses_nothing(survivors, monkeypatch):
    before, write, writes = run("mine"), zarr.storage.LocalStore.set, itertools.count()
    run("theirs", n=20)

    async def stopping(store, key, value):
        if next(writes) == survivors:
            shutil.copytree("mine", "killed")  # as a kill would leave it
            raise OSError(errno.ENOSPC, "No space left on device")
        await write(store, key, value)

    with monkeypatch.context() as patch, pytest.raises(sweep.RunError, match="No space left"):
        patch.setattr(zarr.storage.LocalStore, "set", stopping)
        merge("mine", "theirs")
    for folder in "mine", "killed":
        xr.testing.assert_equal(sweep.open(folder), before)
        xr.testing.assert_equal(merge(folder, "theirs"), sweep.run(**TINY | {"n": [8, 12, 16, 20]}))


@pytest.mark.parametrize("model", ["arrays", "random-features", "kernel"])
def test_a_store_of_format_1_is_a_part_like_any_other(model):
    with tarfile.open(REFERENCE / "format-1-models" / f"{model}.tar.gz") as archive:
        archive.extractall(filter="data")
    sweep.run("workflow.toml", seeds=[2], out="more", plots=False)
    whole = sweep.run("workflow.toml", seeds=3)
    xr.testing.assert_allclose(merge("whole", "result", "more"), whole, rtol=1e-9, atol=0)


def test_with_half_width_parts_take_the_forecast_and_a_run_adds_the_rest():
    keys = TINY | {"n": [12, 24, 48], "a": 1, "r": 1, "seeds": 8, "half_width": 0.15}
    done = [run(f"part-{part}", keys, part=f"{part}/2").bias.count() for part in (1, 2)]
    whole = merge("whole", "part-1", "part-2")
    assert whole.bias.count() == sum(done) > 2 * 3 * 8
    assert (sweep.fit(whole).bias_missing == 0).all()
    run("whole", keys)
    table = pd.read_csv("whole/exponents.csv")
    assert (table.bias_high - table.bias_exponent).max() <= 0.15


@pytest.mark.parametrize("part", ["0/4", "5/4", "3", "1/2/3"])
def test_a_bad_part_is_named(part):
    with pytest.raises(sweep.InputError, match="must be as in 3/16"):
        sweep.run(**TINY, part=part)


def test_parts_of_a_table_merge_with_their_absent_cells():
    x = np.random.default_rng(0).standard_normal((60, 2))
    keys = {"model": "data", "data": x, "target": x[:, 0] ** 2, "features": "gaussian", "seeds": 2}
    keys |= {"n": [10, 500], "ridge": 0.01, "workers": 1, "plots": False}
    whole = sweep.run(**keys, out="undivided")
    for i in 1, 2:
        sweep.run(**keys, part=f"{i}/2", out=f"part-{i}")
    assert (whole.test_error_status.sel(n=500) == Status.ABSENT).all()
    xr.testing.assert_equal(merge("whole", "part-1", "undivided", "part-2"), whole)


def test_an_interrupted_merge_says_so_in_one_line(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("part")
    monkeypatch.setattr("sweep.pipeline.merging.mark_unfinished", interrupt)
    with pytest.raises(KeyboardInterrupt, match="Nothing is lost") as caught:
        sweep.merge("whole", "part", plots=False)
    assert len(caught.value._render_traceback_()) == 1
