"""A queue that delays, refuses and loses jobs. `sbatch` is a stand-in that runs them here."""

import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import dask
import psutil
import pytest
from helpers import SWEEP, TOY, assert_closed, cli, pids, wait_until, write_workflow

import sweep
from sweep.pipeline.workflow.queue import Queue

# The file `call-N` holds what the N-th call does first, and `job-N` what its job does first.
SBATCH = """#!/bin/bash
call=$(flock calls sh -c 'echo >> calls; wc -l < calls')
[ -f call-$call ] && . ./call-$call
cp $1 script-$call
setsid bash -c "exec > slurm-\\$\\$.out 2>&1; . ./job-$call; . ./script-$call" > /dev/null 2>&1 &
echo $! | tee -a jobs
"""
SCANCEL = "#!/bin/bash\necho $1 >> cancelled\nkill -9 -- -$1 2> /dev/null\ntrue\n"
DOOM = """
import os, threading, time

def dask_setup(worker):
    def kill_job():
        while worker.status.name != "running":
            time.sleep(0.001)
        os.killpg(0, 9)

    threading.Thread(target=kill_job).start()
"""
LOOPBACK = {
    "scheduler_options": {"host": "127.0.0.1"},
    "worker_extra_args": ["--host", "127.0.0.1"],
}
CLUSTER = {"kind": "slurm", "cores": 1, "memory": "2GB", "nanny": False} | LOOPBACK
TABLE = "cluster={kind=slurm, cores=1, memory=2GB, scheduler_options={host='127.0.0.1'}}"


@pytest.fixture(autouse=True)
def queue(monkeypatch):
    Path("bin").mkdir()
    for name, text in ("sbatch", SBATCH), ("scancel", SCANCEL):
        Path("bin", name).write_text(text)
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    yield
    assert set(numbers("jobs")) <= set(numbers("cancelled")), "a job was left behind"
    assert not list(Path().glob(".*.sweep")), "the keys were left behind"


def numbers(file):
    return list(map(int, Path(file).read_text().split())) if Path(file).exists() else []


def during_run(action, **keys):
    """Run a sweep, and call `action` once a worker has computed something."""
    errors = []

    def meddle():
        wait_until(pids)
        try:
            action()
        except BaseException as error:
            errors.append(error)

    (meddler := threading.Thread(target=meddle)).start()
    ds = sweep.run(**TOY | {"seeds": 20}, pause=0.05, **keys)
    meddler.join()
    assert not errors and ds.height.notnull().all()


def test_a_killed_job_is_replaced_even_if_the_next_one_waits(capsys):
    Path("job-2").write_text("sleep 8")
    during_run(lambda: os.killpg(numbers("jobs")[0], signal.SIGKILL), cluster=CLUSTER)
    assert len(numbers("jobs")) == len(pids()) == 2
    assert "waiting for 1 job(s) in the queue" in capsys.readouterr().err


def test_a_job_that_is_killed_the_moment_its_worker_connects_is_replaced(monkeypatch):
    monkeypatch.setattr("sweep.pipeline.compute.queue_job._GRACE", 1)
    Path("doom.py").write_text(DOOM)
    Path("job-1").write_text("export DASK_DISTRIBUTED__WORKER__PRELOAD=\"['doom.py']\"")
    assert sweep.run(**TOY, cluster=CLUSTER).height.notnull().all()
    assert len(numbers("jobs")) == 2


def test_outsiders_are_turned_away_and_the_sites_settings_are_used():
    def knock():
        script = Path("script-1").read_text()
        assert_closed(re.search(r"tls://\S+", script)[0])
        key = Path(re.search(r"--tls-key (\S+)", script)[1])
        assert key.parent.parent.name == "shared" and key.parent.stat().st_mode & 0o077 == 0
        assert "export SITE=1" in script

    Path("shared").mkdir()
    site = {"cores": 1, "memory": "2GB", "shared_temp_directory": "shared"} | LOOPBACK
    site["job_script_prologue"] = ["export SITE=1"]
    Queue.of(CLUSTER)  # loads dask-jobqueue's defaults
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        during_run(knock, cluster={"kind": "slurm"})
    assert not list(Path("shared").iterdir())


def test_a_run_outlasts_a_refusal_a_dead_job_and_a_cap(caplog):
    Path("call-1").write_text("echo Socket timed out >&2; exit 1")
    Path("call-3").write_text("echo job limit reached >&2; exit 1")
    Path("job-2").write_text("BROKEN=1")
    prologue = ['[ -n "$BROKEN" ] && echo no such module && exit 3']
    cluster = CLUSTER | {"jobs": 3, "security": False, "job_script_prologue": prologue}
    with caplog.at_level("INFO", "sweep"):
        assert sweep.run(**TOY, cluster=cluster).height.notnull().all()
    for words in "Socket timed out", "job limit reached", "exit status 3", "ends: no such module":
        assert words in caplog.text
    assert "tcp://127.0.0.1" in Path("script-2").read_text()


def test_jobs_that_always_die_end_the_run_with_their_log():
    prologue = "cluster.job_script_prologue=['echo no such module', 'exit 1']"
    done = cli("run", write_workflow(), "--set", TABLE, "--set", prologue)
    assert done.returncode == 1 and len(numbers("jobs")) == 3
    assert f"its log slurm-{numbers('jobs')[-1]}.out ends: no such module" in done.stderr


def test_a_queue_that_takes_no_job_gives_one_message():
    Path("bin/sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
    done = cli("run", write_workflow(), "--set", TABLE)
    assert done.returncode == 1
    assert done.stderr.endswith("error: the queue did not take a job: invalid partition\n")


def test_a_job_that_was_cancelled_in_the_queue_is_replaced(monkeypatch):
    monkeypatch.setattr("sweep.pipeline.compute.queue_job._ASK_EVERY", 0.5)
    Path("bin/squeue").write_text("#!/bin/sh\n[ $3 = $(head -1 jobs) ] || echo $3\n")
    Path("bin/squeue").chmod(0o755)
    Path("job-1").write_text("exit")
    assert sweep.run(**TOY, cluster=CLUSTER).height.notnull().all()
    assert len(numbers("jobs")) == 2


def test_a_closed_terminal_cancels_the_waiting_jobs():
    Path("job-1").write_text("sleep 100")
    command = [*SWEEP, "run", write_workflow(), "--set", TABLE]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        wait_until(lambda: numbers("jobs"))
        ports = psutil.Process(run.pid).net_connections()
        assert {port.laddr.ip for port in ports if port.status == "LISTEN"} == {"127.0.0.1"}
        run.send_signal(signal.SIGHUP)
        assert run.wait(60) == 130


def test_ctrl_c_during_a_slow_submission_cancels_the_job_and_is_no_success():
    Path("bin/sbatch").write_text(SBATCH.replace("| tee -a jobs", ">> jobs; sleep 2; echo $!"))
    Path("job-1").write_text("sleep 100")
    command = [*SWEEP, "run", write_workflow(), "--set", TABLE]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as run:
        wait_until(lambda: numbers("jobs"))
        os.killpg(run.pid, signal.SIGINT)
        assert b"Interrupted" in run.communicate(timeout=60)[1] and run.returncode == 130


@pytest.mark.parametrize(("kind", "directive"), [("pbs", "#PBS"), ("sge", "#$"), ("lsf", "#BSUB")])
def test_other_queues_get_their_job_scripts(kind, directive):
    table = {"kind": kind, "cores": 4, "memory": "8GB", "queue": "short"}
    queue = Queue.of(table | ({"use_stdin": True} if kind == "lsf" else {}))
    options = {key: value for key, value in queue.options().items() if key != "scheduler_options"}
    script = queue.cluster_class().job_cls("tcp://127.0.0.1:1", name="job", **options).job_script()
    assert f"{directive} -q short" in script
    assert "--nthreads 1" in script and "--nworkers 4" in script
