"""Every other feature from Python, small and large, on one core; beside scikit-learn if it can."""

import io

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
    "bounds, by n": (
        lambda n: sweep.bounds(
            sweep.design("gaussian", n, 4 * n, 0),
            np.arange(1.0, 4 * n + 1) ** -2,
            np.ones(4 * n),
            1e-3,
        ),
        40,
        400,
    ),
}

if __name__ == "__main__":
    small = sweep.run("quickstart", seeds=8)
    large = sweep.run("phase-diagram", **EQUAL_SEEDS, n=[8, 11, 16, 23, 32])
    WORK["fit, by cells"] = (
        lambda size: sweep.fit(small if size == small.bias.size else large),
        small.bias.size,
        large.bias.size,
    )
    WORK["phase diagram as PNG, by cells"] = (
        lambda size: sweep.plot.phase_diagram(
            small if size == small.bias.size else large, "a", "r"
        ).savefig(io.BytesIO()),
        small.bias.size,
        large.bias.size,
    )
    row("work", "small", "seconds", "large", "seconds")
    with threadpool_limits(1):
        for name, (work, *sizes) in WORK.items():
            work(sizes[0] // 2)  # imports
            row(
                name,
                *(
                    cell
                    for size in sizes
                    for cell in (size, seconds(lambda work=work, size=size: work(size)))
                ),
            )
