"""The explorer of `phase-diagram`, and one at the limit: the time to write, open and click.

A folder as the argument keeps the results, and reuses any that it has.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import command, equal_seeds, row, seconds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import Reader, chromium

# 49,952 curves of 10 sizes, all in one heatmap but for the variances.
AT_THE_LIMIT = equal_seeds(
    features="gaussian",
    n="{from=8, to=44, count=10}",
    a="{from=0.125, to=2, count=224}",
    b="inf",
    r="{from=0.2, to=3.2, count=222}",
    seeds=4,
)
RESULTS = {"phase-diagram": ["phase-diagram"], "limit": AT_THE_LIMIT}


def visit(folder):
    """Seconds until both plots are drawn in a new browser, and from a click to its curve."""
    readers = []
    with chromium() as browser:
        opening = seconds(lambda: readers.append(Reader(browser, folder)))
        readers[0].point_at(0.2, 0.2)
        return opening, seconds(readers[0].click)


def main(scratch):
    row("result", "writing, s", "memory, MB", "file, MB", "opening, s", "a click, s")
    for name, arguments in RESULTS.items():
        folder = scratch / name
        command("run", *arguments, "--out", folder, "--no-plots")
        writing, _, memory = command("explore", folder)
        size = (folder / "explore.html").stat().st_size / 1e6
        visits = [visit(folder) for _ in range(3)]
        row(name, writing, memory, size, *map(statistics.median, zip(*visits)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
