"""Clocks and memory gauges for the benchmarks."""

import re
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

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
    start, peaks = time.perf_counter(), [0.0, 0.0]

    def watch(process):
        """Reads the kernel's high-water marks, seldom, so as not to take a core from what is timed."""
        while process.returncode is None:
            with suppress(psutil.Error, OSError, TypeError):  # a process has just ended
                marks = [
                    Path(f"/proc/{each.pid}/status").read_text()
                    for each in (process, *psutil.Process(process.pid).children())
                ]
                sizes = [int(re.search(r"VmHWM:\s*(\d+)", text)[1]) * 1.024e-3 for text in marks]
                peaks[:] = sizes[0], max(*peaks, *sizes)
            time.sleep(0.3)

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-m", "sweep", *map(str, arguments)], **quiet
    ) as process:
        gauge = threading.Thread(target=watch, args=[process])
        gauge.start()
        assert process.wait() == 0, f"sweep {arguments} failed"
        elapsed = time.perf_counter() - start
    gauge.join()
    return elapsed, *peaks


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
