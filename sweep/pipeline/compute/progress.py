"""A run's progress: one bar in a notebook or on a terminal, otherwise a line now and then."""

import html
import sys
import time
from contextlib import suppress
from typing import Any, Protocol, Self

from sweep.pipeline.compute import machine
from sweep.pipeline.compute.plan import Plan
from sweep.pipeline.jobs import Job
from sweep.pipeline.terminal import write_line

_REDRAW_SECONDS = 0.2


def duration(span: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if span >= 2 * length:
            return f"{span / length:,.1f} {unit}"
    return f"{max(span, 1):.0f} s"


class Progress:
    """Over all the rounds of a run. It shows nothing until there are cells to compute."""

    def __init__(self) -> None:
        self._view: _View | None = None
        self._cells = self._total = 0

    def begin_round(self, plan: Plan, remark: str) -> None:
        """remark: shown after the time left."""
        self._plan, self._remark = plan, remark
        self._start, self._work, self._awaited = time.monotonic(), 0.0, ""
        self._total += plan.new_cells
        self._view = self._view or _new_view()
        self.advance([])

    def wait_for(self, awaited: str) -> None:
        """What stands between the run and its workers; nothing, if it has some."""
        self._awaited = awaited

    def advance(self, stored: list[Job]) -> None:
        """To call often, with the jobs that were stored since the last call."""
        assert self._view
        self._cells += sum(job.cells for job in stored)
        self._work += sum(machine.seconds(job.cost) for job in stored)
        if stored or self._awaited or not self._work:
            # Only the end says 100%, since another round may follow.
            self._view.show(*self._state(self._outlook() + self._remark, most=99))

    def _outlook(self) -> str:
        if self._awaited:
            return f"waiting for {self._awaited}"
        if not self._work:
            return "waiting for the first result"
        share_left = self._plan.work_seconds / self._work - 1
        left = f"{duration((time.monotonic() - self._start) * share_left)} left"
        return f"{left} in this round" if self._remark else left

    def _state(self, outlook: str, most: int) -> tuple[int, str]:
        percent = min(most, 100 * self._cells // self._total)
        return percent, f"{self._cells:,} of {self._total:,} cells ({percent}%), {outlook}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._view:
            self._view.end(*(self._state("stopped", 99) if error else self._state("done", 100)))


class _View(Protocol):
    def show(self, percent: int, text: str) -> None: ...

    def end(self, percent: int, text: str) -> None: ...


def _new_view() -> _View:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _NotebookBar(ipython.display.DisplayHandle())
    return _TerminalBar() if sys.stderr and sys.stderr.isatty() else _Lines()


class _NotebookBar:
    """One output that is replaced. Unlike a widget, it needs no extension and is saved."""

    def __init__(self, handle: Any) -> None:
        self._handle, self._due = handle, 0.0
        handle.display(self._output(0, "starting"), raw=True)

    def show(self, percent: int, text: str) -> None:
        if time.monotonic() >= self._due:
            self.end(percent, text)
            self._due = time.monotonic() + _REDRAW_SECONDS

    def end(self, percent: int, text: str) -> None:
        self._handle.update(self._output(percent, text), raw=True)

    @staticmethod
    def _output(percent: int, text: str) -> dict[str, str]:
        bar = f'<progress max="100" value="{percent}"></progress> {html.escape(text)}'
        return {"text/plain": text, "text/html": bar}


class _TerminalBar:
    def __init__(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            # Messages are printed above the bar, unless they are meant for a pipe or a file.
            redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),
        )
        self._row = self._bar.add_task("starting", total=100)
        self._bar.start()

    def show(self, percent: int, text: str) -> None:
        self._bar.update(self._row, completed=percent, description=text)

    def end(self, percent: int, text: str) -> None:
        self.show(percent, text)
        with suppress(OSError):  # the terminal has gone
            self._bar.stop()


class _Lines:
    """For a log: ever more seldom, and none for a short run."""

    def __init__(self) -> None:
        self._start = self._printed = time.monotonic()

    def show(self, percent: int, text: str) -> None:
        now = time.monotonic()
        if now - self._printed > max(5, (now - self._start) / 10):
            write_line(sys.stderr, text)
            self._printed = now

    def end(self, percent: int, text: str) -> None:
        if self._printed > self._start:
            write_line(sys.stderr, text)
