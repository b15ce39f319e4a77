"""Clocks and memory gauges for the benchmarks."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def side_by_side(functions, rounds):
    """The median time of each, taking turns so that all see the same machine and the same warm allocator."""
    times = [[seconds(function) for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def command(*arguments):
    """Seconds, peak megabytes of the command's own process, and of its largest process."""
    start, own, largest = time.perf_counter(), 0, 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, "-m", "sweep", *map(str, arguments)], **quiet) as process:
        while True:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss / 1e6 for each in (process, *process.children())]
                own, largest = max(own, sizes[0]), max(largest, *sizes)
            with suppress(psutil.TimeoutExpired):
                assert process.wait(0.1) == 0, f"sweep {arguments} failed"
                return time.perf_counter() - start, own, largest


def overrides(**keys):
    return [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]


def row(*cells):
    print(
        "| "
        + " | ".join(
            f"{cell:,.3g}"
            if isinstance(cell, float) and cell < 1000
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        )
        + " |",
        flush=True,
    )
