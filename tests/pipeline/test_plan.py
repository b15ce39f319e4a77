from pathlib import Path

from helpers import TINY, cli, write_workflow

import sweep
from sweep.pipeline.compute.missing import Work
from sweep.pipeline.compute.plan import plan
from sweep.pipeline.workflow.schema import load


def planned(workers=None, **keys):
    return plan(Work(load(None, TINY | keys).model, None, []), workers)


def test_plan_counts_new_and_reused_cells_and_writes_nothing():
    assert (
        "72: 72 new, 0 reused" in cli("plan", write_workflow()).stdout
        and not Path("results").exists()
    )
    sweep.run("flow.toml", out="results/flow", plots=False)
    before = {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}
    assert "144: 72 new, 72 reused" in cli("plan", "flow.toml", "--set", "a=[1, 1.5, 2, 3]").stdout
    assert before == {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}


def test_workers_follow_the_work_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 8)
    monkeypatch.setattr("sweep.pipeline.compute.plan.free_memory", lambda _: 8e9)

    def layout(*arguments, **keys):
        return (found := planned(*arguments, **keys)).workers, found.threads

    assert layout() == layout(1, n=1000) == (0, 1)
    assert layout(2) == (2, 1)
    assert layout(n=1000, seeds=64) == (8, 1)
    assert layout(n=3000, seeds=1) == (0, 8)
    assert layout(n=5000, seeds=64) == (2, 4)
