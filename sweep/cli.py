"""The command line. Each command imports what it needs, so `--help` is instant."""

import gc
import io
import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sweep import __version__
from sweep.errors import InputError, RunError
from sweep.pipeline.terminal import Printer, write_line
from sweep.pipeline.workflow import files

if TYPE_CHECKING:
    from sweep.pipeline.rounds import Rounds

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger("sweep")

WorkflowName = Annotated[
    str, Argument(metavar="WORKFLOW", help="A TOML file, or a name from `sweep list`.")
]
Directory = Annotated[Path, Argument(metavar="DIR", help="A result folder.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The result folder.  [default: results/<name>]")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key, in TOML syntax. Repeatable."),
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Local processes.  [default: one for each core]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")]
NoPlots = Annotated[bool, Option("--no-plots", help="Skip the figures.")]
Recompute = Annotated[
    bool, Option("--recompute", help="Compute the workflow's cells again, even if they are stored.")
]
Share = Annotated[
    str | None, Option(metavar="I/N", help="Only this share of the samples, for `sweep merge`.")
]
Window = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="Fit only these values of n.")
]
Noise = Annotated[
    list[float] | None,
    Option(metavar="VARIANCE", help="Add the total risk for this label noise. Repeatable."),
]
Statistic = Annotated[str | None, Option(metavar="mean|median", help="What to fit, over seeds.")]
Tolerance = Annotated[float | None, Option(metavar="GAP", help="What a verdict treats as equal.")]
X = Annotated[
    str | None,
    Option("--x", "-x", metavar="AXIS", help="Draw one figure over this axis; n gives curves."),
]
Y = Annotated[
    str | None, Option("--y", "-y", metavar="AXIS", help="With --x, draw a phase diagram.")
]
Select = Annotated[
    list[str] | None, Option(metavar="AXIS=VALUE", help="The slice to show. Repeatable.")
]
Variable = Annotated[
    str | None, Option(metavar="NAME", help="What to show with --x.  [default: bias]")
]
Format = Annotated[str, Option("--format", metavar="png|pdf|svg", help="The kind of file.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"sweep {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    _: Annotated[
        bool, Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact learning curves and phase diagrams of kernel ridge regression.

    Exit status: 0 done, 1 some cells failed or the run broke off, 2 bad input, 130 interrupted.
    """
    log.setLevel(logging.INFO)
    printer = Printer()
    log.addHandler(printer)
    context.call_on_close(lambda: log.removeHandler(printer))


def _rounds(
    workflow: str,
    overrides: list[str] | None,
    part: str | None,
    workers: int | None,
    scheduler: str | None = None,
    recompute: bool = False,
) -> "Rounds":
    from sweep.pipeline.compute.parts import Part
    from sweep.pipeline.compute.place import Place
    from sweep.pipeline.rounds import Rounds
    from sweep.pipeline.workflow.schema import load

    place = Place(workers, scheduler)
    share = None if part is None else Part.of(part)
    checked = load(workflow, files.assignments("--set", overrides or []))
    return Rounds(checked, place, recompute, share)


def _levels(noise: list[float] | None) -> float | list[float] | None:
    """One `--noise` is a number, and so gives the fits no dimension."""
    if not noise:
        return None
    return noise[0] if len(noise) == 1 else noise


@app.command()
def run(
    workflow: WorkflowName,
    out: Out = None,
    overrides: Set = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    no_plots: NoPlots = False,
    recompute: Recompute = False,
    part: Share = None,
) -> None:
    """Compute the missing cells, fit exponents and draw figures."""
    from sweep.pipeline import commands

    rounds = _rounds(workflow, overrides, part, workers, scheduler, recompute)
    raise typer.Exit(0 if commands.run(rounds, out, plots=not no_plots) else 1)


@app.command()
def plan(
    workflow: WorkflowName,
    out: Out = None,
    overrides: Set = None,
    workers: Workers = None,
    part: Share = None,
) -> None:
    """Forecast a run's cells, time, memory and disk. Writes nothing."""
    from sweep.pipeline import commands

    commands.plan(_rounds(workflow, overrides, part, workers), out)


@app.command()
def merge(
    out: Annotated[Path, Argument(metavar="OUT", help="The result folder, new or not.")],
    parts: Annotated[list[Path], Argument(metavar="PART...", help="Result folders to read.")],
    no_plots: NoPlots = False,
) -> None:
    """Join the cells of stores with the same settings, then fit and draw."""
    from sweep.pipeline import commands

    commands.merge(out, parts, plots=not no_plots)


@app.command()
def status(
    directory: Directory,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    verify: Annotated[
        bool, Option("--verify", help="Check the values for damage, even in a large store.")
    ] = False,
) -> None:
    """Count a store's cells by status, and its verdicts. Works during a run."""
    from sweep.pipeline import commands

    raise typer.Exit(0 if commands.status(directory, as_json, verify) else 1)


@app.command()
def fit(
    directory: Directory,
    window: Window = None,
    noise: Noise = None,
    statistic: Statistic = None,
    tolerance: Tolerance = None,
) -> None:
    """Fit the whole store again, into exponents.csv."""
    from sweep.pipeline import commands

    commands.fit(
        directory, window=window, noise=_levels(noise), statistic=statistic, tolerance=tolerance
    )


@app.command()
def plot(
    directory: Directory,
    x: X = None,
    y: Y = None,
    select: Select = None,
    variable: Variable = None,
    suffix: Format = "png",
    window: Window = None,
    noise: Noise = None,
    statistic: Statistic = None,
    tolerance: Tolerance = None,
) -> None:
    """Draw the figures again from the whole store, or one of your own."""
    from sweep.pipeline import commands

    chosen = files.assignments("--select", select or [])
    options = {"window": window, "statistic": statistic, "tolerance": tolerance}
    commands.plot(directory, x, y, chosen, variable, suffix, noise=_levels(noise), **options)


@app.command()
def explore(directory: Directory, select: Select = None) -> None:
    """Write explore.html: one file to browse the result in, offline."""
    from sweep.pipeline import commands

    commands.explore(directory, files.assignments("--select", select or []))


@app.command("list")
def list_workflows() -> None:
    """Show the bundled workflows."""
    width = max(map(len, files.bundled()))
    for name, path in files.bundled().items():
        log.info(f"{name:{width}}  {files.read(path)['description']}")


@app.command()
def init(name: Annotated[str, Argument(metavar="NAME", help="A name from `sweep list`.")]) -> None:
    """Copy a bundled workflow, with its comments, to edit."""
    copies = files.copy_here(name)
    log.info(f"Wrote {' and '.join(map(str, copies))}. Edit it, then: sweep run {copies[0]}")


class _Interrupted(BaseException):
    """Unlike KeyboardInterrupt, Typer lets this through."""


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait
    raise _Interrupted


def _prepare_process() -> None:
    gc.set_threshold(50_000)  # at the default of 700, collecting takes a seventh of the report
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _prepare_process()
    try:
        app(prog_name="sweep")
    except _Interrupted:
        sequel = "starts anew, with --recompute" if "--recompute" in sys.argv else "carries on"
        write_line(sys.stderr, f"Interrupted. Finished cells are kept; the same command {sequel}.")
        sys.exit(130)
    except (InputError, RunError, OSError) as error:
        write_line(sys.stderr, f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
