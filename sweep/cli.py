"""The command line: arguments in, text out. Each command imports what it needs, so `--help` is instant."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sweep import __version__
from sweep.errors import InputError, RunError
from sweep.pipeline.workflow import files as source

if TYPE_CHECKING:
    from sweep.pipeline.store.status import Tally

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

WorkflowName = Annotated[
    str, typer.Argument(metavar="WORKFLOW", help="A TOML file, or a name from `sweep list`.")
]
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The result folder.  [default: results/<name>]")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, in TOML syntax. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes.  [default: one for each core]")
]
Window = Annotated[
    tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Fit only these values of n.")
]
Noise = Annotated[
    float | None, typer.Option(metavar="VARIANCE", help="Add the total risk for this label noise.")
]

_REMEDIES = {
    "pending": "not computed yet; `sweep run` on a workflow that covers them does it",
    "unresolved": "six digits need more precision; raise precision_budget and run again",
    "out_of_range": "the value is beyond float64",
    "failed": "the next run tries them again",
}


def _version(asked: bool) -> None:
    if asked:
        print(f"sweep {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact learning curves and phase diagrams of kernel ridge regression.

    Exit status: 0 done, 1 some cells failed or the run broke off, 2 bad input, 130 interrupted.
    """


def _say(line: str) -> None:
    print(line, flush=True)


def _show(counts: "Tally") -> None:
    for name, by_status in counts.cells.items():
        print(
            f"{name}: "
            + ", ".join(f"{count:,} {status}" for status, count in by_status.items() if count)
        )
    for status, remedy in _REMEDIES.items():
        if any(by_status[status] for by_status in counts.cells.values()):
            print(f"{status}: {remedy}")
    for reason, samples in list(counts.failures.items())[:10]:
        features, n, seed = samples[0]
        print(f"  {len(samples):,} sample(s), such as {features}, n = {n}, seed {seed}: {reason}")


@app.command()
def run(
    workflow: WorkflowName,
    out: Out = None,
    overrides: Set = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler.")
    ] = None,
    no_plots: Annotated[bool, typer.Option("--no-plots", help="Skip the figures.")] = False,
) -> None:
    """Compute the missing cells, fit exponents and draw figures."""
    from sweep.pipeline.compute.execute import Venue
    from sweep.pipeline.run import completed
    from sweep.pipeline.store.folder import Folder
    from sweep.pipeline.workflow.schema import load

    checked = load(workflow, source.assignments("--set", overrides or []))
    folder = Folder(out or Path("results", checked.name))
    with completed(checked, folder, Venue(workers, scheduler), not no_plots, _say) as (_, counts):
        _show(counts)
    raise typer.Exit(1 if counts.failures else 0)


@app.command()
def plan(
    workflow: WorkflowName, out: Out = None, overrides: Set = None, workers: Workers = None
) -> None:
    """Forecast a run's cells, time, memory and disk. Writes nothing."""
    from sweep.pipeline.compute.execute import Venue
    from sweep.pipeline.compute.plan import size
    from sweep.pipeline.compute.progress import duration
    from sweep.pipeline.run import survey
    from sweep.pipeline.store.folder import Folder
    from sweep.pipeline.workflow.schema import load

    checked = load(workflow, source.assignments("--set", overrides or []))
    (folder := Folder(out or Path("results", checked.name))).require_ours()
    found = survey(checked, folder, Venue(workers)).plan
    print(
        f"cells    {found.cells:,}: {found.new_cells:,} new, {found.cells - found.new_cells:,} reused"
    )
    print(
        f"workers  {found.workers or 'none, in this process'}, with {found.threads} thread(s) each"
    )
    seconds = found.seconds + checked.report.seconds(found.cells)
    print(f"time     {duration(seconds)}, and more if cells need ball arithmetic")
    print(f"memory   {size(found.memory)} a process at the peak")
    print(f"disk     {size(found.disk)}")


@app.command()
def status(
    directory: Directory,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count a store's cells by status, with reasons. Works during a run."""
    from sweep.pipeline.store.folder import Folder
    from sweep.pipeline.store.reader import reading
    from sweep.pipeline.store.status import tally

    def read(store: Any) -> tuple[list[str], "Tally"]:
        return (damaged := store.damage()), tally(store, store.axes, frozenset(damaged))

    damaged, counts = reading(Folder(directory), read)
    if as_json:
        failures = [
            {"reason": reason, "samples": samples} for reason, samples in counts.failures.items()
        ]
        print(json.dumps({"cells": counts.cells, "failures": failures, "damaged": damaged}))
    else:
        _show(counts)
        for key in damaged:
            print(f"Damaged chunk {key}: `sweep run` computes it again")
    raise typer.Exit(1 if damaged else 0)


@app.command()
def fit(directory: Directory, window: Window = None, noise: Noise = None) -> None:
    """Fit the whole store again, into exponents.csv."""
    from sweep.pipeline import commands as redo

    redo.fit(directory, _say, window=window, noise=noise)


@app.command()
def plot(
    directory: Directory,
    x: Annotated[
        str | None,
        typer.Option(
            "--x",
            "-x",
            metavar="AXIS",
            help="Draw one figure over this axis; n gives learning curves.",
        ),
    ] = None,
    y: Annotated[
        str | None,
        typer.Option("--y", "-y", metavar="AXIS", help="With --x, draw a phase diagram."),
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=VALUE", help="The slice to show. Repeatable.")
    ] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to show with --x.  [default: bias]")
    ] = None,
    suffix: Annotated[
        str, typer.Option("--format", metavar="png|pdf|svg", help="The kind of file.")
    ] = "png",
    window: Window = None,
    noise: Noise = None,
) -> None:
    """Draw the figures again from the whole store, or one of your own."""
    from sweep.pipeline import commands as redo

    chosen = source.assignments("--select", select or [])
    redo.plot(directory, _say, x, y, chosen, variable, suffix, window=window, noise=noise)


@app.command("list")
def list_workflows() -> None:
    """Show the bundled workflows."""
    width = max(map(len, source.bundled()))
    for name, path in source.bundled().items():
        print(f"{name:{width}}  {source.read(path)['description']}")


@app.command()
def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `sweep list`.")],
) -> None:
    """Copy a bundled workflow, with its comments, to edit."""
    original = source.bundled().get(name) or source.locate(name)
    try:
        with Path(original.name).open("xb") as copy:
            copy.write(original.read_bytes())
    except OSError as error:
        raise InputError(f"cannot create {original.name}: {error.strerror}") from None
    print(f"Wrote {original.name}. Edit it, then: sweep run {original.name}")


class _Interrupted(BaseException):
    """Unlike KeyboardInterrupt, Typer lets this through."""


def main() -> None:
    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait
        raise _Interrupted

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, interrupt)
    try:
        app(prog_name="sweep")
    except _Interrupted:
        print("Interrupted. Finished cells are kept; the same command carries on.", file=sys.stderr)
        sys.exit(130)
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
