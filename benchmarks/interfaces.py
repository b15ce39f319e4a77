"""Each kind of workflow from the command line and from Python, at a usual size and at ten times it.

Both write the whole folder, with its fits and figures, on one worker. Name rows to time only those.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command, row, seconds
from threadpoolctl import threadpool_limits

import sweep

LAWS = """features = "rademacher"
n = [24, 37, 55, 83]
a = [0.45, 0.9, 1.7]
b = [0.8, 1.4, inf]
r = [0.35, 1.2]
"""
KERNEL = """model = "kernel"
ridge = [1e-5, 1e-3, 1e-1]
seeds = 4
"""
TABLE = """target = "y"
features = "laplace"
ridge = [1e-5, 1e-3, 1e-1]
seeds = 4
"""
MINE = """import numpy as np
from scipy.spatial.distance import cdist

def cauchy(X, Y):
    return 1 / (1 + cdist(X, Y, "sqeuclidean"))

def uniform(rng, n, p):
    return rng.uniform(-3**0.5, 3**0.5, (n, p))
"""


def spread(low, high, count):
    return f'{{ from = {low}, to = {high}, count = {count}, spacing = "log" }}'


def sizes(k):
    return f"n = {spread(12, 70 * k, 4)}\n"


def claims(count):
    claim = '[[claims]]\nvariable = "bias"\nexponent = "-b * s"\nwhere = "a > {}"\n'
    return "".join(claim.format(least) for least in np.linspace(0, 1.5, count))


def table(rows):
    rng = np.random.default_rng(rows)
    x = pd.DataFrame(rng.random((rows, 12)), columns=list("abcdefghijkl"))
    y = np.sin(3 * x.a) + x.b * x.c + 0.1 * rng.standard_normal(rows)
    x.assign(site=rng.choice(list("uvwxyz"), rows), y=y).to_csv(f"{rows}.csv", index=False)
    return f'data = "{rows}.csv"\n'


# What grows tenfold, from which size, and the workflow for the factor k.
WORK = {
    "listed": (
        "values of `ridge_scale`, from 4",
        lambda k: f"{LAWS}seeds = 8\nridge_scale = {spread(0.1, 10, 4 * k)}",
    ),
    "own features": (
        "seeds, from 30",
        lambda k: f"{LAWS.replace('rademacher', 'mine.py:uniform')}seeds = {30 * k}",
    ),
    "half_width": ("seeds, by ±0.1 and ±0.032", lambda k: f"{LAWS}half_width = {0.1 / k**0.5}"),
    "claims": (
        "claims and noises, from 3 each",
        lambda k: (
            f"{LAWS}seeds = 8\nnoise = {np.geomspace(1e-6, 1, 3 * k).tolist()}\n{claims(3 * k)}"
        ),
    ),
    "width": (
        "p and the widths, from 150",
        lambda k: f"{LAWS}seeds = 4\np = {150 * k}\nwidth = {spread(9, 140 * k, 6)}",
    ),
    "estimators": (
        "seeds, from 10",
        lambda k: f'{LAWS}seeds = {10 * k}\nestimator = ["ridge", "iterated-3", "flow"]',
    ),
    "shift": (
        "values of `test_a`, from 3",
        lambda k: f"{LAWS}seeds = 8\ntest_a = {spread(0.3, 2.2, 3 * k)}",
    ),
    "interval": (
        "n, from 70",
        lambda k: f'{KERNEL}{sizes(k)}features = "matern-1.5"\ndomain = "interval"',
    ),
    "sphere": (
        "n, from 70",
        lambda k: f'{KERNEL}{sizes(k)}features = "ntk-3"\ndomain = "sphere"\ndimension = 7',
    ),
    "hypercube": (
        "n, from 70",
        lambda k: f'{KERNEL}{sizes(k)}features = "gaussian"\ndomain = "hypercube"\ndimension = 13',
    ),
    "own kernel": (
        "n, from 70",
        lambda k: (
            f'{KERNEL}{sizes(k)}features = "mine.py:cauchy"\ndomain = "gaussian"\n'
            'test_domain = "ball"\ndimension = 6'
        ),
    ),
    "CSV": ("rows, from 30,000", lambda k: f"{TABLE}{table(30_000 * k)}{sizes(1)}"),
    "forecast": (
        "`pilot`, from 150",
        lambda k: f"{TABLE}{table(3000)}pilot = {150 * k}\nn = [40, 90, 5000, 30000]",
    ),
}


def both_ways(workflow):
    Path("flow.toml").write_text(workflow)
    shell = command("run", "flow.toml", "--out", "shell", "--workers", 1)[0]
    python = seconds(lambda: sweep.run("flow.toml", out="python", workers=1))
    for folder in "shell", "python":
        shutil.rmtree(folder)
    return shell, python


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), threadpool_limits(1):
        Path("mine.py").write_text(MINE)
        both_ways(f"{LAWS}seeds = 4")  # imports
        row("workflow", "what grows", "command, s", "Python, s", "tenfold: command", "Python")
        for name in sys.argv[1:] or WORK:
            grows, workflow = WORK[name]
            row(name, grows, *both_ways(workflow(1)), *both_ways(workflow(10)))
