"""The command line from start to end, its report, a second worker, and how good plans are."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import chosen, command, equal_seeds, row


def commands(folder):
    out, wider = folder / "equal", equal_seeds(seeds=33, a="[{from=0.125, to=2, count=16}, 0.7]")
    bundled = ["run", "phase-diagram", "--out", folder / "phase-diagram"]
    row("command", "seconds", "largest process, MB")
    for name, arguments in {
        "run phase-diagram with 32 equal seeds": ["run", *equal_seeds(), "--out", out],
        "the same again, --no-plots": ["run", *equal_seeds(), "--out", out, "--no-plots"],
        "status": ["status", out],
        "fit": ["fit", out],
        "plot": ["plot", out],
        "one more a and one more seed, --no-plots": ["run", *wider, "--out", out, "--no-plots"],
        "run phase-diagram": bundled,
        "that again, --no-plots": [*bundled, "--no-plots"],
        "run quickstart": ["run", "quickstart", "--out", folder / "quickstart"],
        "--help": ["--help"],
    }.items():
        elapsed, _, memory = command(*arguments)
        row(name, elapsed, memory)


def report(folder):
    row("phase-diagram, from its last cell", "to exponents.csv, s", "to the last figure, s")
    for name, arguments in {"32 equal seeds": equal_seeds(), "bundled": ["phase-diagram"]}.items():
        out = folder / f"report of {name}"
        command("run", *arguments, "--out", out)
        last_cell, exponents, last_figure = (
            max(path.stat().st_mtime for path in out.glob(pattern) if path.is_file())
            for pattern in ("risk.zarr/*_status/c/**/*", "exponents.csv", "figures/*.png")
        )
        row(name, exponents - last_cell, last_figure - last_cell)


def workers(folder):
    row("sweep", "1 worker, s", "2 workers, s", "gain")
    keys = equal_seeds(features="gaussian", n=256, a="{from=0.125, to=2, count=32}", seeds=220)
    run = ["run", *keys, "--no-plots"]
    one, two = (
        command(*run, "--workers", count, "--out", folder / str(count)).seconds for count in (1, 2)
    )
    row("n = 256, 32 values of a, 220 seeds", one, two, one / two)


def plans(folder):
    row("n", "planned time", "seconds", "planned memory", "MB")
    for n, seeds in (128, 64), (2000, 1):
        arguments = [*equal_seeds(n=n, seeds=seeds, a=[0.5, 1, 1.5, 2]), "--out", folder / f"n{n}"]
        plan = [sys.executable, "-m", "sweep", "plan", *arguments]
        lines = [line.split() for line in subprocess.check_output(plan, text=True).splitlines()]
        planned = {words[0]: " ".join(words[1:3]).rstrip(",") for words in lines}
        elapsed, _, memory = command("run", *arguments)
        row(n, planned["time"], elapsed, planned["memory"], memory)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in chosen(commands, report, workers, plans):
            table(Path(scratch))
