"""Fitting and plotting from a store alone, finished or not."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweep.cells import Status
from sweep.errors import InputError
from sweep.pipeline.report import write as outputs
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.reader import reading, require_whole
from sweep.pipeline.store.status import Tally, tally
from sweep.pipeline.workflow.figures import FORMATS


def _checked(store: Store, say: Callable[[str], None]) -> Tally:
    require_whole(store)
    counts = tally(store, store.axes)
    for name, by_status in counts.cells.items():
        if missing := [
            f"{count:,} {status}"
            for status, count in by_status.items()
            if count and status != Status.OK.name.lower()
        ]:
            say(f"Missing from {name}: {', '.join(missing)}")
    return counts


def fit(directory: Path, say: Callable[[str], None], **options: Any) -> None:
    folder = Folder(directory)

    def read(store: Store) -> None:
        _checked(store, say)
        outputs.write_exponents(folder, store.dataset(), outputs.report_of(store, **options))

    reading(folder, read)
    say(f"Wrote {folder.path / 'exponents.csv'}")


def plot(
    directory: Path,
    say: Callable[[str], None],
    x: str | None,
    y: str | None,
    chosen: dict[str, Any],
    variable: str | None,
    suffix: str,
    **options: Any,
) -> None:
    """With no axis and no slice, the workflow's figures and the page; otherwise one figure, by default curves."""
    from sweep.pipeline.report.figures import ad_hoc

    folder, suffix = Folder(directory), suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(f"--format: {suffix!r} is unknown; choose from {', '.join(FORMATS)}")
    if y and not x:
        raise InputError("--y needs --x")

    def read(store: Store) -> None:
        counts, report = _checked(store, say), outputs.report_of(store, **options)
        if not (x or chosen or variable):
            outputs.write_figures(folder, store, store.axes, counts, report, suffix, say)
            return
        ds = store.dataset()
        drawn = outputs.write_figure(folder, ds, ad_hoc(ds, x, y, chosen, variable), report, suffix)
        say(f"Wrote {folder.path / 'figures' / drawn.file}")

    reading(folder, read)
