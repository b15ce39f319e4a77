"""Shared by tests: the command line, reference tables, and a model that is not the package's."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pydantic import Field

from sweep.cells import Cells
from sweep.model.axes import Exponents
from sweep.model.base import Cost, Model, Variable

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
SWEEP = [sys.executable, "-m", "sweep"]
TINY = {
    "features": "gaussian",
    "n": [8, 12, 16],
    "a": [1, 2],
    "b": [1, np.inf],
    "r": [1, 2],
    "seeds": 3,
}


QUIET = {"out": "mine", "plots": False, "workers": 1}


def cli(*arguments, **options):
    return subprocess.run(
        [*SWEEP, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )


def reference(name):
    return pd.read_csv(REFERENCE / f"{name}.csv")


def stored(folder):
    return xr.open_zarr(Path(folder) / "risk.zarr", chunks=None).load()


def write_workflow(path="flow.toml", **keys):
    Path(path).write_text("".join(f"{key} = {value!r}\n" for key, value in (TINY | keys).items()))
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def pids():
    """Of the processes in which `Toy` has computed."""
    log = Path("calls.log")
    return {line.split()[-1] for line in log.read_text().splitlines()} if log.exists() else set()


def assert_closed(address):
    """A Dask server on loopback answers neither without TLS nor to the holder of another key."""
    from distributed import Security, rpc
    from distributed.comm.core import FatalCommClosedError

    async def ask(address, security):
        async with rpc(
            address, connection_args=security.get_connection_args("client"), timeout=1
        ) as server:
            return await asyncio.wait_for(server.identity(), 2)

    assert address.startswith("tls://127.0.0.1:")
    attempts = (address, Security.temporary()), (address.replace("tls", "tcp"), Security())
    for attempt in attempts:
        with pytest.raises((OSError, FatalCommClosedError)):
            asyncio.run(ask(*attempt))


class Toy(Model):
    """height = (1 + seed) · n^(−power). It logs each cell, and can be told to misbehave."""

    power: Exponents
    raises: tuple[int, ...] = Field((), exclude=True)
    dies: tuple[int, ...] = Field((), exclude=True)
    pause: float = Field(0.0, exclude=True)
    log: str = "calls.log"

    def own_axes(self):
        return {"power": np.array(self.power)}

    def variables(self):
        return {
            "height": Variable(("power",), "a height"),
            "weight": Variable((), "a weight", curve=False),
        }

    def cost(self, features, n, sizes):
        return Cost(0, 0.01 + self.pause, 0)

    def compute(self, features, n, seed, grid):
        if seed in self.raises:
            raise ArithmeticError(f"seed {seed} is unlucky")
        if seed in self.dies:
            os._exit(1)
        time.sleep(self.pause)
        with Path(self.log).open("a") as log:
            log.write("".join(f"{n} {seed} {power} {os.getpid()}\n" for power in grid["power"]))
        return {
            "height": Cells.of((1 + seed) * float(n) ** -grid["power"]),
            "weight": Cells.of(float(seed)),
        }


TOY = {"model": Toy, "features": ["toy"], "n": [2, 4, 8], "power": [1, 2], "seeds": 4}
