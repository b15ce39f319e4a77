"""The command line from start to end, the gain from a second worker, and how good `sweep plan` is."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import command, overrides, row


def commands(folder):
    out = folder / "phase-diagram"
    row("command", "seconds", "largest process, MB")
    for name, arguments in {
        "run phase-diagram": ["run", "phase-diagram", "--out", out],
        "the same again, --no-plots": ["run", "phase-diagram", "--out", out, "--no-plots"],
        "status": ["status", out],
        "fit": ["fit", out],
        "plot": ["plot", out],
        "one more a and one more seed, --no-plots": [
            *["run", "phase-diagram", "--out", out, "--no-plots"],
            *overrides(seeds=33, a="[{from=0.125, to=2, count=16}, 0.7]"),
        ],
        "run quickstart": ["run", "quickstart", "--out", folder / "quickstart"],
        "--help": ["--help"],
    }.items():
        elapsed, _, memory = command(*arguments)
        row(name, elapsed, memory)


def workers(folder):
    row("sweep", "1 worker, s", "2 workers, s", "gain")
    keys = overrides(features="gaussian", n=256, a="{from=0.125, to=2, count=32}", seeds=220)
    one, two = (
        command(
            "run", "phase-diagram", *keys, "--no-plots", "--workers", k, "--out", folder / str(k)
        )[0]
        for k in (1, 2)
    )
    row("n = 256, 32 values of a, 220 seeds", one, two, one / two)


def plans(folder):
    row("n", "planned time", "seconds", "planned memory", "MB")
    for n, seeds in (128, 64), (2000, 1):
        arguments = [
            "phase-diagram",
            *overrides(n=n, seeds=seeds, a="[0.5, 1, 1.5, 2]"),
            "--out",
            folder / f"n{n}",
        ]
        text = subprocess.check_output(
            [sys.executable, "-m", "sweep", "plan", *arguments], text=True
        )
        planned = {
            line.split()[0]: " ".join(line.split()[1:3]).rstrip(",") for line in text.splitlines()
        }
        elapsed, _, memory = command("run", *arguments)
        row(n, planned["time"], elapsed, planned["memory"], memory)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in commands, workers, plans:
            if table.__name__ in sys.argv or len(sys.argv) == 1:
                table(Path(scratch))
