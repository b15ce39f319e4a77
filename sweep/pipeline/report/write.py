"""What a result folder holds besides its store: the table of exponents, the figures and the page."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.cells import Grid
from sweep.model.parse import parse
from sweep.pipeline.report.page import Drawn, page
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder, replacing
from sweep.pipeline.store.status import Tally
from sweep.pipeline.workflow.figures import FigureSpec
from sweep.pipeline.workflow.schema import Report

if TYPE_CHECKING:
    import xarray as xr


def report_of(store: Store, **overrides: object) -> Report:
    table = json.loads(store.attrs["workflow"]) | {
        key: value for key, value in overrides.items() if value is not None
    }
    return parse(Report, {key: value for key, value in table.items() if key in Report.model_fields})


def forget(folder: Folder) -> None:
    """Note that the exponents may no longer be those of the workflow and the store."""
    (folder.path / ".fitted").unlink(missing_ok=True)


def write(
    folder: Folder,
    store: Store,
    grid: Grid,
    counts: Tally,
    *,
    plots: bool,
    fresh: bool,
    say: Callable[[str], None],
) -> None:
    """After a run. The exponents are kept if nothing that they came from has changed."""
    report, stamp, table = report_of(store), folder.path / ".fitted", folder.path / "exponents.csv"
    code = sorted(
        (str(path), path.stat().st_mtime_ns) for path in Path(__file__).parents[2].rglob("*.py")
    )

    def state() -> str:
        sources = (
            store.attrs["workflow"],
            [values.tolist() for values in grid.values()],
            code,
            table.stat().st_mtime_ns,
        )
        return hashlib.sha256(repr(sources).encode()).hexdigest()

    if not (fresh and stamp.exists() and table.exists() and stamp.read_text() == state()):
        write_exponents(folder, store.dataset(grid), report)
        stamp.write_text(state())
    say(f"Wrote {table}")
    if plots:
        write_figures(folder, store, grid, counts, report, "png", say)
    elif not (folder.path / "README.md").exists():
        write_page(folder, page(store, grid, counts, report, []), say)


def write_exponents(folder: Folder, ds: "xr.Dataset", report: Report) -> None:
    """One row a curve, written tile by tile. What varies with n is only in `sweep.fit`."""
    from sweep.analysis.dataset import options_of
    from sweep.analysis.table import write_table

    with replacing(folder.path / "exponents.csv") as path:
        write_table(ds, options_of(ds, window=report.window, noise=report.noise), path)


def write_figures(
    folder: Folder,
    store: Store,
    grid: Grid,
    counts: Tally,
    report: Report,
    suffix: str,
    say: Callable[[str], None],
) -> None:
    from sweep.pipeline.report.figures import figures_for

    ds = store.dataset(grid)
    ds = ds.load() if ds.nbytes < 2**26 else ds
    specs = figures_for(ds, report.figures, report)
    drawn = [write_figure(folder, ds, spec, report, suffix) for spec in specs]
    write_page(folder, page(store, grid, counts, report, drawn), say)
    say(f"Wrote {len(specs)} figure(s) to {folder.path / 'figures'}")


def write_figure(
    folder: Folder, ds: "xr.Dataset", spec: FigureSpec, report: Report, suffix: str
) -> Drawn:
    from sweep.pipeline.report.figures import draw

    file = f"{spec.name}.{suffix}"
    with replacing(folder.path / "figures" / file) as path:
        return Drawn(spec.name, file, spec.caption, draw(ds, spec, report, path, suffix))


def write_page(folder: Folder, text: str, say: Callable[[str], None]) -> None:
    path = folder.path / "README.md"
    if path.exists() and not folder.page_is_ours():
        say(f"Left {path} as it is, since it has been taken over")
        return
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
