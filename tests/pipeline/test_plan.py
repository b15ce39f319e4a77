import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import QUIET, TINY, cli, stored, write_workflow

import sweep
from sweep.pipeline.compute.place import Place
from sweep.pipeline.rounds import Rounds
from sweep.pipeline.workflow.schema import load

ONE_CELL = {"features": "gaussian", "n": 4, "a": 1, "b": 1, "r": 1, "seeds": 1}


def test_plan_counts_new_and_reused_cells_and_writes_nothing():
    assert "72: 72 new, 0 reused" in cli("plan", write_workflow()).stdout
    assert not Path("results").exists()
    sweep.run("flow.toml", out="results/flow", plots=False)
    before = {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}
    assert "144: 72 new, 72 reused" in cli("plan", "flow.toml", "--set", "a=[1, 1.5, 2, 3]").stdout
    assert before == {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}


def test_workers_follow_the_work_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 8)
    monkeypatch.setattr("sweep.pipeline.compute.machine.free_memory", lambda: 8e9)

    def layout(workers=None, **keys):
        plan = Rounds(load(None, TINY | keys), Place(workers)).first(None).plan
        return plan.workers, plan.threads

    assert layout() == layout(1, n=1000) == (0, 1)
    assert layout(2) == (2, 1)
    assert layout(n=1000, seeds=64) == (8, 1)
    assert layout(n=3000, seeds=1) == (0, 8)
    assert layout(n=5000, seeds=64) == (2, 4)


def test_scans_in_one_folder_are_planned_and_limited_as_their_union():
    scan = np.arange(1, 301) / 100
    sweep.run(**ONE_CELL | {"a": scan}, **QUIET)
    write_workflow(**ONE_CELL | {"b": scan.tolist()})
    planned = cli("plan", "flow.toml", "--out", "mine").stdout
    assert re.search(r"disk +1\.5 MB, and \d+ kB more while it grows", planned)  # 2 × 300² values
    assert "90,000 cells" in planned
    sweep.run("flow.toml", **QUIET)
    with pytest.raises(sweep.InputError, match="300 a × 300 b × 300 r is 27,000,000 cells"):
        sweep.run(**ONE_CELL | {"r": scan}, **QUIET)
    assert stored("mine").r.size == 1


@pytest.mark.parametrize("growing", [False, True])
def test_a_store_that_the_disk_cannot_hold_is_refused_first(growing, monkeypatch):
    if growing:
        sweep.run(**TINY, **QUIET)
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(sweep.RunError, match=r"needs about 1\.\d kB of disk, and 1\.0 kB is free"):
        sweep.run(**TINY | {"a": [1, 2, 3]}, **QUIET)
    assert stored("mine").a.size == 2 if growing else not Path("mine").exists()


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/job", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_the_jobs_own_control_group_counts(line, file, monkeypatch):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text("300000000\n")
    Path("cgroup").write_text(line)
    monkeypatch.setattr("sweep.pipeline.compute.machine._CGROUPS", Path("cgroup"))
    monkeypatch.setattr("sweep.pipeline.compute.machine._SYS", Path.cwd())
    with pytest.raises(sweep.InputError, match="300 MB is free"):
        sweep.run(**ONE_CELL | {"n": 2000})


def test_a_job_uses_the_cores_that_slurm_gave_it(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    workflow = load(None, TINY | {"n": 400, "seeds": 640})
    assert Rounds(workflow, Place()).first(None).plan.workers == 3


def test_a_sample_must_fit_below_the_level_at_which_dask_pauses():
    keys = ONE_CELL | {"n": 2000}
    needed = Rounds(load(None, keys), Place()).first(None).plan.memory
    with pytest.raises(sweep.InputError, match="before Dask pauses"):
        sweep.run(**keys, cluster={"kind": "slurm", "cores": 1, "memory": 1.1 * needed})
