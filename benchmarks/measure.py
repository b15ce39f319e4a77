"""Clocks and memory gauges for the benchmarks."""

import re
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# With these keys, `phase-diagram` has 1.2 million cells.
EQUAL_SEEDS = {"half_width": "inf", "seeds": 32}


class Usage(NamedTuple):
    """A command's time, and the peak memory of its own process and of its largest one."""

    seconds: float
    own_megabytes: float
    largest_megabytes: float


def chosen(*tables):
    """The functions that the command line names, or all of them if it names none."""
    by_name = {table.__name__: table for table in tables}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"choose among {', '.join(by_name)}")
    return [by_name[name] for name in sys.argv[1:] or by_name]


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def side_by_side(functions, rounds):
    """The median time of each. They take turns, to see the same machine and warm allocator."""
    times = [[seconds(function) for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def command(*arguments):
    """The `Usage` of `sweep` with these arguments."""
    start, peaks = time.perf_counter(), [0.0, 0.0]

    def watch(process):
        """Reads the kernel's high-water marks, seldom, to leave the cores to what is timed."""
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
    words = [sys.executable, "-m", "sweep", *map(str, arguments)]
    with subprocess.Popen(words, **quiet) as process:
        gauge = threading.Thread(target=watch, args=[process])
        gauge.start()
        assert process.wait() == 0, f"sweep {arguments} failed"
        elapsed = time.perf_counter() - start
    gauge.join()
    return Usage(elapsed, *peaks)


def equal_seeds(**keys):
    """The arguments for `phase-diagram` with equal seeds, and these keys."""
    settings = [f"{key}={value}" for key, value in (EQUAL_SEEDS | keys).items()]
    return ["phase-diagram", *(word for setting in settings for word in ("--set", setting))]


def _cell(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.3g}" if value < 1000 else f"{value:,.0f}"


def row(*cells):
    print(f"| {' | '.join(map(_cell, cells))} |", flush=True)
