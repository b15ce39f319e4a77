"""Every other feature from Python, small and large, on one core."""

import io
from functools import partial

import numpy as np
from measure import EQUAL_SEEDS, row, seconds
from threadpoolctl import threadpool_limits

import sweep

GRID = {"a": np.linspace(0.3, 1.7, 11), "b": [0.7, 1.3, 2.1, np.inf], "r": [0.4, 1.1, 2.3]}
KERNEL = {"model": "kernel", "test_points": 2048}
ONE = {"a": 1.3, "b": np.inf, "r": 1.1}
RIDGES = np.geomspace(1e-7, 1e-1, 13)


def run(**keys):
    return sweep.run(**{"seeds": 1, "workers": 1} | keys)


def predict(p):
    k = np.arange(1.0, p + 1)
    sweep.predict(k**-2.3, 1 / k, RIDGES[:, None], np.geomspace(10, p / 2, 20))


def bounds(n):
    p = 4 * n
    sweep.bounds(sweep.design("gaussian", n, p, 0), np.arange(1.0, p + 1) ** -2, np.ones(p), 1e-3)


def png(ds):
    sweep.plot.phase_diagram(ds, "a", "r").savefig(io.BytesIO())


# A function of the size, with the small size and the large one.
WORK = {
    "Gaussian, 132 cells": (lambda n: run(features="gaussian", n=n, **GRID), 90, 700),
    "sines at p = 4n, 132 cells": (lambda n: run(features="sine", p="4n", n=n, **GRID), 90, 700),
    "sines at infinite rank, 132 cells": (lambda n: run(features="sine", n=n, **GRID), 90, 700),
    "exponential decay, 132 cells": (
        lambda n: run(features="gaussian", decay="exponential", n=n, **GRID),
        90,
        400,
    ),
    "one cell by the pivoted route": (
        lambda n: run(features="gaussian", decay="exponential", n=n, **ONE | {"a": 7}),
        90,
        700,
    ),
    "one cell in balls": (lambda n: run(features="sine", decay="exponential", n=n, **ONE), 40, 120),
    "Laplace kernel, 13 ridges": (
        lambda n: run(**KERNEL, features="laplace", domain="ball", dimension=5, n=n, ridge=RIDGES),
        90,
        1500,
    ),
    "NTK on the disk in balls": (
        lambda n: run(**KERNEL, features="ntk", domain="disk", n=n, ridge=0),
        40,
        160,
    ),
    "predict, 260 cells, by p": (predict, 500, 100_000),
    "spectrum of the NTK, by degree": (
        lambda top: sweep.spectrum("ntk", "sphere", 5, top),
        10,
        100,
    ),
    "bounds, by n": (bounds, 40, 400),
}


def main():
    quickstart = sweep.run("quickstart", seeds=8)
    grid = sweep.run("phase-diagram", **EQUAL_SEEDS, n=[8, 11, 16, 23, 32])
    row("work", "small", "seconds", "large", "seconds")
    with threadpool_limits(1):
        for name, (work, small, large) in WORK.items():
            work(small // 2)  # imports
            row(name, small, seconds(partial(work, small)), large, seconds(partial(work, large)))
        for name, work in {
            "fit, by cells": sweep.fit,
            "phase diagram as PNG, by cells": png,
        }.items():
            work(grid)  # imports
            short, long = seconds(partial(work, quickstart)), seconds(partial(work, grid))
            row(name, quickstart.bias.size, short, grid.bias.size, long)


if __name__ == "__main__":
    main()
