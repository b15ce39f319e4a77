"""Progress and time left, on standard error: a bar on a terminal, otherwise a plain line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sweep.pipeline.compute.missing import Job
from sweep.pipeline.compute.plan import Plan, seconds


def duration(span: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if span >= 2 * length:
            return f"{span / length:,.1f} {unit}"
    return f"{max(span, 1):.0f} s"


@contextmanager
def progress(plan: Plan) -> Iterator[Callable[[list[Job]], None]]:
    """Gives a function to call often, with the jobs stored since the last call."""
    start = printed = time.monotonic()
    cells, work, bar = 0, 0.0, None
    if sys.stderr and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
        )
        row = bar.add_task("starting", total=plan.work_seconds)
        bar.start()

    def advance(stored: list[Job]) -> None:
        nonlocal cells, work, printed
        cells, work, now = (
            cells + sum(job.cells for job in stored),
            work + sum(map(seconds, stored)),
            time.monotonic(),
        )
        line_due = now - printed > max(5, (now - start) / 10) and (stored or not work)
        if (bar and stored) or (line_due and not bar):
            left = (
                f"{duration((now - start) * (plan.work_seconds - work) / work)} left"
                if work
                else "waiting for the first result"
            )
            text = f"{cells:,} of {plan.new_cells:,} cells ({cells / plan.new_cells:.0%}), {left}"
            if bar:
                bar.update(row, completed=work, description=text)
            else:
                print(text, file=sys.stderr, flush=True)
                printed = now

    try:
        yield advance
    finally:
        if bar:
            bar.stop()
