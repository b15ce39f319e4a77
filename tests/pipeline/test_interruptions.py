import errno
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import xarray as xr
import zarr
from filelock import Timeout
from helpers import QUIET, SWEEP, TINY, TOY, cli, stored, wait_until, write_workflow

import sweep
from sweep.pipeline.store.folder import Folder

LONG = {
    "features": ["gaussian", "sine"],
    "n": [24, 48, 96],
    "a": [0.5, 1, 2],
    "b": [1, 2, np.inf],
    "seeds": 120,
}


@contextmanager
def running(*arguments):
    command = [*SWEEP, "run", "flow.toml", "--out", "mine", "--no-plots", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def has_cells():
    return any(
        path.is_file() and path.suffix != ".partial"
        for path in Path("mine/risk.zarr/bias_status/c").rglob("*")
    )


def done_cells():
    """Those whose bias and variance are both stored."""
    if not Folder("mine").current():
        return 0
    ds = sweep.open("mine")
    return int(((ds.bias_status == 1) & (ds.variance_status == 1)).sum())


@pytest.fixture(scope="module")
def undisturbed():
    return sweep.run(**TINY | LONG, workers=1)


@pytest.mark.parametrize("trial", range(int(os.environ.get("SWEEP_KILLS", 4))))
def test_a_kill_at_any_moment_ends_in_the_undisturbed_store(trial, undisturbed, caplog):
    """Trials take turns at killing the client or a worker, in a first run or an extension."""
    of_worker, extending = trial % 2, trial // 2 % 2
    if extending:
        sweep.run(**TINY | LONG | {"a": 1, "seeds": 20}, **QUIET)
    write_workflow(**LONG)
    with running("--workers", "2") as process:
        wait_until(lambda: len(psutil.Process(process.pid).children()) == 2)
        workers = psutil.Process(process.pid).children()
        if trial % 8 < 4:  # the others may come before any cell is stored
            wait_until(lambda: done_cells() > 720)
        time.sleep(np.random.default_rng(trial).uniform(0, 1 if trial % 8 < 4 else 3))
        assert process.poll() is None, "the run ended before the kill"
        with suppress(psutil.NoSuchProcess):
            (workers[0] if of_worker else process).kill()
        assert process.wait(120) == (0 if of_worker else -signal.SIGKILL)
        wait_until(
            lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers)
        )
    if not of_worker:
        done = done_cells()
        assert done >= (720 if extending else 0)
        with caplog.at_level("INFO", "sweep"):
            sweep.run("flow.toml", **QUIET)
        assert f" {done:,} reused" in caplog.text
    xr.testing.assert_allclose(stored("mine"), undisturbed, rtol=1e-9, atol=0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_leaves_whole_curves_that_every_command_can_read(number):
    write_workflow(**LONG | {"seeds": 1000})
    with running("--workers", "1") as process:
        wait_until(has_cells)
        second, during = cli("run", "flow.toml", "--out", "mine"), cli("status", "mine", "--json")
        process.send_signal(number)
        assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
    assert second.returncode == 2 and "another run" in second.stderr
    assert (
        min(json.loads(during.stdout)["cells"]["bias"][status] for status in ("ok", "pending")) > 0
    )
    done = (stored("mine").bias_status == 1).mean(["features", "n", "a", "b", "r"]).values
    assert done[0] == 1 and np.count_nonzero(done % 1) <= 1
    for command in "fit", "plot":
        result = cli(command, "mine")
        assert result.returncode == 0 and "pending" in result.stdout


@pytest.mark.parametrize("survivors", range(0, 32, 3))
def test_a_full_disk_at_any_write_of_an_extension_loses_nothing(survivors, monkeypatch):
    old, wider = sweep.run(**TINY, **QUIET), TINY | {"a": [1, 1.5, 2]}
    write, writes = zarr.storage.LocalStore.set, iter(range(10**6))

    async def filling(store, key, value):
        if next(writes) >= survivors:
            raise OSError(errno.ENOSPC, "No space left on device")
        await write(store, key, value)

    with monkeypatch.context() as patch, pytest.raises(sweep.RunError, match="No space left"):
        patch.setattr(zarr.storage.LocalStore, "set", filling)
        sweep.run(**wider, **QUIET)
    xr.testing.assert_equal(stored("mine").reindex_like(old), old)
    xr.testing.assert_allclose(sweep.run(**wider, **QUIET), sweep.run(**wider), rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    "names",
    [
        ["risk.zarr", "risk.zarr.next"],
        ["risk.zarr.previous", "risk.zarr.next"],
        ["risk.zarr", "risk.zarr.previous"],
    ],
)
def test_a_swap_stopped_at_any_step_is_finished(names):
    before = sweep.run(**TOY, **QUIET)
    Path("calls.log").unlink()
    Path("mine/risk.zarr").rename("kept")
    names = [name if name == "risk.zarr" else f"{name}-{'0' * 32}" for name in names]
    for name in names:
        shutil.copytree("kept", Path("mine", name))
    assert Folder("mine").current().name in names
    xr.testing.assert_equal(sweep.run(**TOY, **QUIET), before)
    assert not Path("calls.log").exists() and [
        path.name for path in Path("mine").glob("risk*")
    ] == ["risk.zarr"]


@pytest.mark.parametrize(
    ("trouble", "workers", "reason"),
    [("raises", 1, "seed 1 is unlucky"), ("dies", 2, "worker died")],
)
def test_a_failing_task_is_recorded_spares_the_rest_and_is_tried_again(trouble, workers, reason):
    keys = TOY | QUIET | {"n": [2], "seeds": 12}
    with pytest.warns(RuntimeWarning, match=reason):
        ds = sweep.run(**keys | {trouble: [1], "workers": workers})
    assert ds.weight_status.values.ravel().tolist() == [1, sweep.Status.FAILED, *[1] * 10]
    assert reason in cli("status", "mine").stdout
    Path("calls.log").unlink()
    assert sweep.run(**keys).height.notnull().all() and stored("mine").attrs["failures"] == "[]"
    assert {line.split()[1] for line in Path("calls.log").read_text().splitlines()} == {"1"}


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (OSError(errno.ENOLCK, "No locks"), "has no locks; choose"),
        (Timeout(""), r"delete .*\.lock"),
    ],
)
def test_a_file_system_without_locks_is_named_with_the_remedy(error, remedy, monkeypatch):
    monkeypatch.setattr("filelock.BaseFileLock.acquire", mock.Mock(side_effect=error))
    with pytest.raises(sweep.InputError, match=remedy):
        sweep.run(**TINY, **QUIET)
