"""Many cells, one large sample, and the rate of the one process that writes."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import chosen, command, equal_seeds, row

import sweep
from sweep.cells import Cells
from sweep.model.base import Cost
from sweep.model.linear.spectral import Spectral
from sweep.pipeline.compute.parts import Part
from sweep.pipeline.compute.place import Place
from sweep.pipeline.rounds import Rounds
from sweep.pipeline.run import completed
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.workflow.schema import load


def cells(folder):
    row("cells", "stage", "seconds", "the command's process, MB")
    grid = {"features": "gaussian", "n": [8, 10, 12, 14, 16], "a": "{from=0.1, to=2, count=25}"}
    grid |= {"b": "{from=0.5, to=3, count=20}", "r": "{from=0.1, to=3, count=200}"}
    for power, seeds in (7, 20), (8, 200):
        out = folder / str(power)
        options = "--out", out, "--no-plots"
        for stage, arguments in {
            "run": ["run", *equal_seeds(**grid, seeds=seeds), *options],
            "extend": ["run", *equal_seeds(**grid, seeds=seeds + 1), *options],
            "status": ["status", out],
            "status --verify": ["status", out, "--verify"],
            "fit": ["fit", out],
            "plot": ["plot", out],
        }.items():
            used = command(*arguments)
            row(f"10^{power}", stage, used.seconds, used.own_megabytes)


def large(folder):
    keys = equal_seeds(features="gaussian", n=8000, a=1, b=[0.5, 1, 2], seeds=1)
    elapsed, _, memory = command("run", *keys, "--no-plots", "--out", folder / "large")
    row("one sample at n = 8,000: seconds and MB", elapsed, memory)


class Instant(Spectral):
    """The phase diagram's block of cells for nothing, one Dask task each."""

    def cost(self, features, n, sizes):
        return Cost(0, 1, 0)

    def compute(self, features, n, seed, grid):
        values = np.random.default_rng(seed).random([len(values) for values in grid.values()])
        return {"bias": Cells.of(values), "variance": Cells.of(values[..., 0])}


def writer(folder):
    """Between two sweeps, so that start-up cancels. The client also holds the scheduler."""
    spent = []
    for seeds in 100, 2100:
        start = time.process_time()
        sweep.run(
            "phase-diagram",
            model=Instant,
            features="gaussian",
            n=[8, 16],
            seeds=seeds,
            half_width=np.inf,
            workers=2,
            plots=False,
            out=folder / str(seeds),
        )
        spent.append(time.process_time() - start)
    row("tasks a second of the client's CPU time", 4000 / (spent[1] - spent[0]))


def merge(folder):
    """64 parts of 10⁸ cells in all. A first merge is killed halfway through its copy."""
    axes = {
        "a": np.linspace(0.1, 2, 25),
        "b": np.linspace(0.5, 3, 20),
        "r": np.linspace(0.1, 3, 160),
    }
    keys = {
        "model": Instant,
        "features": "gaussian",
        "n": [8, 10, 12, 14, 16],
        "seeds": 256,
        **axes,
    }
    parts = [folder / f"part-{i}" for i in range(1, 65)]
    for i, out in enumerate(parts, start=1):
        rounds = Rounds(load(None, keys), Place(workers=1), part=Part(i, len(parts)))
        with completed(rounds, Folder(out), plots=False):  # `sweep.run` would load it too
            pass
    whole = folder / "whole"
    command("merge", whole, *parts[:8], "--no-plots")
    before = statuses(whole)
    with subprocess.Popen([sys.executable, "-m", "sweep", "merge", whole, *parts]) as killed:
        while not list(whole.glob("risk.zarr.next-*/bias/c/0/2")):
            time.sleep(0.05)
        killed.kill()
    assert statuses(whole) == before
    used = command("merge", whole, *parts, "--no-plots")
    row("merging 64 parts: seconds and MB", used.seconds, used.own_megabytes)
    row("cells", statuses(whole))


def statuses(folder):
    report = subprocess.check_output([sys.executable, "-m", "sweep", "status", folder, "--json"])
    return json.loads(report)["cells"]["bias"]


if __name__ == "__main__":
    for table in chosen(cells, large, writer, merge):
        with tempfile.TemporaryDirectory() as scratch:
            table(Path(scratch))
