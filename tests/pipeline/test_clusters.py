import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import xarray as xr
from distributed import Client
from helpers import TINY, TOY, Toy, cli, wait_until, write_workflow

import sweep
from sweep.model.base import Cost
from sweep.pipeline.workflow.queue import Queue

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


def pids():
    return (
        {line.split()[-1] for line in Path("calls.log").read_text().splitlines()}
        if Path("calls.log").exists()
        else set()
    )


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
    ("task", "message"),
    [("raise ImportError", "cannot import sweep"), ("build = lambda: '0.0.1'", "has sweep 0.0.1")],
)
def test_a_worker_with_another_sweep_is_refused_before_work_starts(
    programs, address, task, message
):
    Path("other/sweep/pipeline/compute").mkdir(parents=True)
    for name, text in (
        ("__init__", ""),
        ("pipeline/__init__", ""),
        ("pipeline/compute/__init__", ""),
        ("pipeline/compute/task", task),
    ):
        Path(f"other/sweep/{name}.py").write_text(text)
    programs("worker", address, "--no-nanny", cwd="other")
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=60)
    result = cli("run", write_workflow(), "--scheduler", address)
    assert (
        result.returncode == 2
        and message in result.stderr
        and not Path("results/flow/risk.zarr").exists()
    )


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


def test_a_queue_job_that_ends_is_replaced(monkeypatch):
    """`sbatch` is a stand-in that runs the job script here, until it is cancelled or killed."""
    Path("bin").mkdir()
    Path("bin/sbatch").write_text(
        "#!/bin/bash\ncp $1 job.sh\nsetsid bash job.sh >/dev/null 2>&1 &\necho $! | tee -a jobs\n"
    )
    Path("bin/scancel").write_text("#!/bin/bash\nkill -9 -- -$1 2>/dev/null || true\n")
    for path in Path("bin").iterdir():
        path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("sweep.pipeline.compute.queue_jobs._GRACE", 0.5)
    cluster = {"kind": "slurm", "cores": 1, "memory": "2GB", "walltime": "00:01:00", "nanny": False}
    cluster |= {"scheduler_options": {"host": "127.0.0.1"}, "worker_extra_args": LOOPBACK}

    def time_limit():
        wait_until(pids)
        os.killpg(int(Path("jobs").read_text()), 9)

    (limit := threading.Thread(target=time_limit)).start()
    ds = sweep.run(**TOY | {"seeds": 20}, pause=0.03, cluster=cluster)
    limit.join()
    assert ds.height.notnull().all() and len(Path("jobs").read_text().split()) == 2
    assert "#SBATCH -t 00:01:00" in Path("job.sh").read_text()


@pytest.mark.parametrize(("kind", "directive"), [("pbs", "#PBS"), ("sge", "#$"), ("lsf", "#BSUB")])
def test_other_queues_get_their_job_scripts(kind, directive):
    queue = Queue.of(
        {"kind": kind, "cores": 4, "memory": "8GB", "queue": "short"}
        | ({"use_stdin": True} if kind == "lsf" else {})
    )
    script = (
        queue.cluster_class()
        .job_cls("tcp://127.0.0.1:1", name="job", **queue.options())
        .job_script()
    )
    assert (
        f"{directive} -q short" in script and "--nthreads 1" in script and "--nworkers 4" in script
    )


def test_a_queue_that_refuses_the_job_gives_one_message(monkeypatch):
    Path("sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    table = "cluster={kind='slurm', cores=1, memory='2GB', scheduler_options={host='127.0.0.1'}}"
    result = cli("run", write_workflow(), "--set", table)
    assert (
        result.returncode == 1
        and "invalid partition" in result.stderr
        and result.stderr.count("\n") == 1
    )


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
