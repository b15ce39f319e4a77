"""What each command does. The command line only parses its arguments."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.pipeline.forecast import forecast_lines
from sweep.pipeline.merging import merged
from sweep.pipeline.report.ledger import Ledger
from sweep.pipeline.report.write import EXPONENTS, Outputs
from sweep.pipeline.result import Result
from sweep.pipeline.rounds import Rounds
from sweep.pipeline.run import completed
from sweep.pipeline.step import Step
from sweep.pipeline.store import integrity
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.store.reader import reading
from sweep.pipeline.store.status import Tally, tally
from sweep.pipeline.workflow.figures import FORMATS
from sweep.pipeline.workflow.schema import Report

log = logging.getLogger(__name__)
_FEW_VALUES = 2 * 10**7  # which `status` reads in under a second
_REMEDIES = {
    "pending": "not computed yet; `sweep run` on a workflow that covers them does it",
    "unresolved": "more precision or more nodes are needed; raise precision_budget and run again, "
    "or add a ridge if a function of yours limits the digits",
    "out_of_range": "the value is beyond float64",
    "failed": "the next run tries them again",
    "absent": "there is no such value, as past the table's last row or below rounding",
    "backtest_failed": "no forecast, since inside the pilot it missed by over a factor of two",
}


def _folder(out: Path | None, rounds: Rounds) -> Folder:
    name = rounds.workflow.metadata.name
    if rounds.part:
        name = f"{name}-part-{rounds.part.number}"
    return Folder(out or Path("results", name))


def run(rounds: Rounds, out: Path | None, *, plots: bool) -> bool:
    """Whether every sample was computed."""
    folder = _folder(out, rounds)
    with completed(rounds, folder, plots=plots) as result:
        _show(result.counts, result.store, Ledger.read(folder.path))
    if (part := rounds.part) and not result.counts.failures:
        log.info(f"Part {part.number}/{part.count} is complete. Pending cells belong to the others")
    return not result.counts.failures


def merge(out: Path, parts: list[Path], *, plots: bool) -> None:
    folder = Folder(out)
    with merged(folder, [Folder(part) for part in parts], plots=plots) as result:
        _show(result.counts, result.store, Ledger.read(folder.path))


def plan(rounds: Rounds, out: Path | None) -> None:
    folder = _folder(out, rounds)
    folder.require_ours()

    def against(store: Store) -> Step:
        integrity.hide_damage(store)
        return rounds.forecast(store)

    step = reading(folder, against) if folder.current() else rounds.forecast(None)
    for line in (*rounds.workflow.metadata.notes, *forecast_lines(step, rounds.workflow)):
        log.info(line)


@dataclass(frozen=True)
class _Inspection:
    """What `status` finds in a store. verified: whether the values were read too."""

    store: Store
    counts: Tally
    damaged: list[str]
    verified: bool


def status(directory: Path, as_json: bool, verify: bool) -> bool:
    """Whether no damage was found. verify: whether to read the values however many they are."""
    folder = Folder(directory)

    def inspect(store: Store) -> _Inspection:
        values = sum(store.arrays[name].size for name in store.variables)
        verified = verify or values <= _FEW_VALUES
        damaged = integrity.hide_damage(store, verified)
        return _Inspection(store, tally(store, store.axes), damaged, verified)

    found = reading(folder, inspect)
    counts, damaged, ledger = found.counts, found.damaged, Ledger.read(folder.path)
    if as_json:
        failures = [{"reason": why, "samples": samples} for why, samples in counts.failures.items()]
        summary = {"cells": counts.cells, "failures": failures, "damaged": damaged}
        log.info(json.dumps(summary | {"verified": found.verified, "verdicts": ledger.verdicts}))
    else:
        _show(counts, found.store, ledger)
        for key in damaged:
            log.info(f"Damaged {integrity.describe(key)}: `sweep run` restores it")
        if not found.verified:
            log.info("The values were not checked for damage, as they are many; --verify does it")
    return not damaged


def _show(counts: Tally, store: Store, ledger: Ledger) -> None:
    def listing(counted: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counted.items() if count)

    for name, by_status in counts.cells.items():
        log.info(f"{name}: {listing(by_status)}")
    for kind, remedy in _REMEDIES.items():
        if any(by_status.get(kind) for by_status in counts.cells.values()):
            log.info(f"{kind}: {remedy}")
    for reason, samples in list(counts.failures.items())[:10]:
        first = zip(store.metadata.sample_axes, samples[0])
        example = ", ".join(f"{axis} = {value}" for axis, value in first)
        log.info(f"  {len(samples):,} sample(s), such as {example}: {reason}")
    for name, verdicts in ledger.verdicts.items():
        log.info(f"verdicts on the {name}: {listing(verdicts)}")


def _show_missing(result: Result) -> None:
    for name, counts in result.missing().items():
        log.info(f"Missing from {name}: {counts}")


def _outputs(
    folder: Folder, store: Store, options: dict[str, Any], defaults: dict[str, Any]
) -> Outputs:
    """Of the whole store. The options that the user gave override defaults, and those the run's."""
    result = Result.whole(store)
    _show_missing(result)
    given = {key: value for key, value in options.items() if value is not None}
    return Outputs(folder, result, Report.of(store.metadata.run_keys() | defaults | given))


def fit(directory: Path, **options: Any) -> None:
    folder = Folder(directory)
    reading(folder, lambda store: _outputs(folder, store, options, {}).write_exponents())
    log.info(f"Wrote {folder.path / EXPONENTS}")


def plot(
    directory: Path,
    x: str | None,
    y: str | None,
    chosen: dict[str, Any],
    variable: str | None,
    suffix: str,
    **options: Any,
) -> None:
    """With no axis and no slice, the workflow's figures and the page; otherwise one figure.

    Options that are not given are those of exponents.csv.
    """
    from sweep.pipeline.report.figures import ad_hoc

    folder, suffix = Folder(directory), suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(f"--format: {suffix!r} is unknown; choose from {', '.join(FORMATS)}")
    if y and not x:
        raise InputError("--y needs --x")

    def read(store: Store) -> None:
        outputs = _outputs(folder, store, options, Ledger.read(folder.path).fitted_with)
        if x or chosen or variable:
            drawn = outputs.draw(ad_hoc(outputs.dataset, x, y, chosen, variable), suffix)
            log.info(f"Wrote {folder.path / 'figures' / drawn.file}")
        else:
            outputs.write_figures(suffix)
            outputs.align_exponents()

    reading(folder, read)


def explore(directory: Path, chosen: dict[str, Any]) -> None:
    """On the grid and with the options of exponents.csv, unless the store has changed since."""
    from sweep.explorer.selection import Selection

    folder = Folder(directory)

    def read(store: Store) -> None:
        ledger = Ledger.read(folder.path)
        report = Report.of(store.metadata.run_keys() | ledger.fitted_with)
        grid = dict(store.axes)
        for name, values in ledger.fitted_axes.items():
            if name in grid and np.isin(values, grid[name]).all():
                grid[name] = np.array(values)
        if narrower := [name for name in grid if len(grid[name]) < len(store.axes[name])]:
            log.info(
                f"Like {EXPONENTS}, this covers only the last run's values of "
                f"{', '.join(narrower)}; `sweep fit` takes in the whole store"
            )
        Selection.of(store.dataset(grid), report.fit_options(), chosen)  # before the slow checks
        integrity.require_whole(store)
        result = Result.of(store, grid, store.metadata.listed)
        _show_missing(result)
        Outputs(folder, result, report).write_explorer(chosen)

    reading(folder, read)
