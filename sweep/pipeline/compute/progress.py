"""Progress, on standard error: a bar on a terminal, otherwise a plain line now and then."""

import sys
import time
from contextlib import suppress

from sweep.pipeline.compute import machine
from sweep.pipeline.compute.plan import Plan
from sweep.pipeline.jobs import Job
from sweep.pipeline.terminal import write_line


def duration(span: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if span >= 2 * length:
            return f"{span / length:,.1f} {unit}"
    return f"{max(span, 1):.0f} s"


class Progress:
    """remark: shown after the time left."""

    def __init__(self, plan: Plan, remark: str = "") -> None:
        self._plan, self._remark = plan, remark
        self._start = self._printed = time.monotonic()
        self._cells, self._work = 0, 0.0
        self._awaited = ""
        self._bar = None
        if sys.stderr and sys.stderr.isatty():
            from rich import console, progress

            columns = progress.BarColumn(), progress.TextColumn("{task.description}")
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True
            )
            self._row = self._bar.add_task("starting", total=plan.work_seconds)
            self._bar.start()

    def wait_for(self, awaited: str) -> None:
        """What stands between the run and its workers; nothing, if it has some."""
        self._awaited = awaited

    def advance(self, stored: list[Job]) -> None:
        """To call often, with the jobs that were stored since the last call."""
        self._cells += sum(job.cells for job in stored)
        self._work += sum(machine.seconds(job.cost) for job in stored)
        now = time.monotonic()
        is_due = now - self._printed > max(5, (now - self._start) / 10)
        if self._bar:
            self._bar.update(self._row, completed=self._work, description=self._text(now))
        elif is_due and (stored or self._awaited or not self._work):
            write_line(sys.stderr, self._text(now))
            self._printed = now

    def _text(self, now: float) -> str:
        total, left = self._plan.new_cells, "waiting for the first result"
        if self._awaited:
            left = f"waiting for {self._awaited}"
        elif self._work:
            share_left = self._plan.work_seconds / self._work - 1
            left = f"{duration((now - self._start) * share_left)} left"
        return (
            f"{self._cells:,} of {total:,} cells ({self._cells / total:.0%}), {left}{self._remark}"
        )

    def close(self) -> None:
        if self._bar:
            with suppress(OSError):  # the terminal has gone
                self._bar.stop()
