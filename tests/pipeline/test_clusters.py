import logging
import os
import pickle
import platform
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import psutil
import pytest
import xarray as xr
from distributed import Client
from helpers import (
    ROOT,
    SWEEP,
    TINY,
    TOY,
    Toy,
    assert_closed,
    cli,
    pids,
    wait_until,
    write_workflow,
)

import sweep
from sweep.model.base import Cost
from sweep.pipeline.compute.clusters import Cluster, local
from sweep.pipeline.compute.dispatch import check_workers
from sweep.pipeline.compute.plan import Plan

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def programs():
    """Starts `dask ...` as a separate program, and ends it with the test."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
            )
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def address(programs):
    programs("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
    with Client(scheduler_file="scheduler.json", set_as_default=False, timeout=60) as client:
        return client.scheduler.address


def test_workers_may_die_and_join_midway(programs, address):
    first = programs("worker", address, "--no-nanny", "--nthreads", "1")

    def replace():
        wait_until(pids)
        first.kill()
        programs("worker", address, "--no-nanny", "--nthreads", "2")

    (meddler := threading.Thread(target=replace)).start()
    ds = sweep.run(**TOY | {"seeds": 20}, pause=0.03, scheduler=address)
    meddler.join()
    assert len(pids()) == 2
    xr.testing.assert_equal(ds, sweep.run(**TOY | {"seeds": 20}, workers=1))
    with Client(address, set_as_default=False) as client:
        xr.testing.assert_allclose(
            sweep.run(**TINY, client=client), sweep.run(**TINY), rtol=1e-9, atol=0
        )
        assert client.status == "running"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "raise ImportError('no module named sweep')", "cannot import sweep"),
        (lambda text: text.replace("sys.version_info.minor", "99"), "on Python 3.99"),
    ],
)
def test_a_worker_with_another_sweep_is_refused_before_work_starts(
    programs, address, edit, message
):
    shutil.copytree(ROOT / "sweep", "other/sweep")
    task = Path("other/sweep/pipeline/compute/task.py")
    task.write_text(edit(task.read_text(encoding="utf-8")), encoding="utf-8")
    programs("worker", address, "--no-nanny", cwd="other")
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=60)
    result = cli("run", write_workflow(), "--scheduler", address)
    assert result.returncode == 2 and message in result.stderr
    assert not Path("results/flow/risk.zarr").exists()


def test_no_code_is_sent_to_a_worker_before_its_python_is_known():
    """Bytecode of another Python would crash it."""
    client = mock.Mock(status="running")
    client.run.return_value, client.scheduler_info.return_value = {}, {"workers": {}}
    check_workers(Cluster(client), Plan(cells=0))
    pickle.dumps(client.run.call_args.args)  # which takes functions only by name


def test_a_scheduler_without_workers_says_what_it_waits_for(address):
    command = [*SWEEP, "run", write_workflow(), "--scheduler", address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        line = run.stderr.readline()
        run.terminate()
    assert b"waiting for a worker to join the scheduler" in line


def test_the_local_scheduler_and_its_workers_turn_outsiders_away():
    with local(1, 1) as cluster:
        cluster.client.wait_for_workers(1, timeout=60)
        (worker,) = cluster.client.scheduler_info()["workers"]
        assert cluster.client.submit(abs, -1).result() == 1
        for address in cluster.client.scheduler.address, worker:
            assert_closed(address)
        key = Path(cluster.client.security.tls_client_key)
        assert key.stat().st_mode & 0o077 == key.parent.stat().st_mode & 0o077 == 0
    assert not key.parent.exists()


def test_a_job_that_kills_workers_kills_three():
    with pytest.warns(RuntimeWarning, match="worker died"):
        sweep.run(**TOY | {"model": Counted, "n": [2], "seeds": 6}, dies=[1], workers=2)
    assert Path("deaths").read_text() == "xxx"


def test_a_result_that_is_lost_on_its_way_is_computed_again(monkeypatch):
    from distributed import Client

    gather, losses = Client._gather, [OSError("its worker died")]

    async def losing(*arguments, **keywords):
        if losses:
            raise losses.pop()
        return await gather(*arguments, **keywords)

    monkeypatch.setattr(Client, "_gather", losing)
    assert sweep.run(**TOY, workers=2).height.notnull().all() and not losses


class Counted(Toy):
    def compute(self, features, n, seed, grid):
        if seed in self.dies:
            with Path("deaths").open("a") as deaths:
                deaths.write("x")
        return super().compute(features, n, seed, grid)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_under_a_nanny_temporaries_reuse_their_pages():
    script = """
import resource, numpy as np
from sweep.pipeline.compute.task import _blas
_blas()
np.ones(10**6)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(50):
    np.ones(10**5) + np.ones(10**5)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    nanny = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=nanny)) < 1000


def test_a_script_needs_no_guard_listens_on_loopback_and_leaves_nothing_behind():
    Path("script.py").write_text(f"""
import os, psutil, sweep
before = dict(os.environ)
ds = sweep.run({write_workflow(seeds=200)!r}, workers=2)
assert ds.bias.notnull().all() and not psutil.Process().children() and dict(os.environ) == before
""")
    listening = set()
    with subprocess.Popen(
        [sys.executable, "script.py"], stderr=subprocess.PIPE, text=True
    ) as script:

        def look():
            try:
                for process in [psutil.Process(script.pid), *psutil.Process(script.pid).children()]:
                    listening.update(
                        c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"
                    )
            except psutil.Error:
                pass
            return script.poll() is not None

        wait_until(look, 120)
        assert script.returncode == 0, script.stderr.read()
    assert listening == {"127.0.0.1"}


def test_it_runs_inside_an_event_loop_as_in_a_notebook():
    import asyncio

    async def cell():
        return sweep.run(**TINY, workers=2)

    xr.testing.assert_allclose(asyncio.run(cell()), sweep.run(**TINY, workers=1), rtol=1e-9, atol=0)


class Underrated(Toy):
    def cost(self, features, n, sizes):
        return Cost(0, 1e-5, 0)


def test_a_sweep_that_proves_long_moves_from_this_process_to_workers(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)
    monkeypatch.setattr("sweep.pipeline.compute.execute.START_SECONDS", 0.1)
    ds = sweep.run(**TOY | {"model": Underrated, "seeds": 20}, pause=0.02)
    calls = [line.rsplit(" ", 1) for line in Path("calls.log").read_text().splitlines()]
    assert calls[0][1] == str(os.getpid()) != calls[-1][1]
    assert len({cell for cell, _ in calls}) == len(calls) == ds.height.count() == ds.height.size


def test_dasks_client_is_silent_only_during_a_run(monkeypatch):
    logger, heard = logging.getLogger("distributed.client"), mock.Mock(level=0)
    monkeypatch.setattr(logger, "handlers", [heard])
    with local(workers=0, threads=1):
        logger.warning("Couldn't gather 1 keys")
    logger.warning("afterwards")
    assert [call.args[0].msg for call in heard.handle.call_args_list] == ["afterwards"]
