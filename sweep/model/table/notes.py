"""What a run tells the user about the rows of their table."""

import numpy as np

from sweep.model.table.pilot import LEAST_FOR_FORECAST
from sweep.model.table.sample import copies_among, is_centred
from sweep.model.table.table import Table


def on_rows(table: Table, test_rows: int, grouped: bool) -> list[str]:
    """How many there are, how many are held out, and how many were dropped."""
    if len(table.tested):
        held_out = f"and {test_rows:,} in the test table"
    elif grouped:
        held_out = f"of which each seed holds out whole groups with about {test_rows:,}"
    else:
        held_out = f"of which each seed holds out {test_rows:,}"
    groups = f" in {table.groups.max() + 1:,} groups" if grouped else ""
    notes = [f"{table.rows:,} rows{groups}, {held_out}"]
    if dropped := len(table.groups) + len(table.tested) - len(table.labels):
        notes.append(f"{dropped:,} more row(s) lack a value and are left out")
    return notes


def on_repeats(table: Table) -> list[str]:
    """Equal inputs on both sides of a split flatter the error."""
    copies = copies_among(table.inputs)
    of_data, of_test = copies[: table.rows], copies[table.rows :]
    distinct = len(np.unique(of_data))
    notes = []
    if repeats := table.rows - distinct:
        if len(set(zip(of_data.tolist(), table.usable_groups.tolist()))) == distinct:
            remark = ", each within its group"
        else:
            remark = "; a split may part them, unless groups keeps them together"
        notes.append(f"{repeats:,} row(s) repeat the inputs of an earlier row{remark}")
    if seen := np.isin(of_test, of_data).sum():
        notes.append(f"{seen:,} row(s) of the test table repeat the inputs of a row of data")
    return notes


def on_gram(table: Table) -> list[str]:
    """A row of a centred matrix is minus the sum of the others, and so is its centred label."""
    if not is_centred(table.inputs[: min(table.rows, 8)]):  # a few rows show it
        return []
    return [
        "the precomputed kernel is centred, so loo_error can be too low for an n just below "
        f"{table.rows:,}; pass it uncentred"
    ]


def on_sizes(largest_n: int, training_rows: int, pilot_rows: int) -> list[str]:
    """Where the measured errors end, and where the forecast starts."""
    notes = []
    if largest_n > training_rows:
        notes.append(f"errors are measured up to n = {training_rows:,}, and absent past it")
    if pilot_rows < LEAST_FOR_FORECAST:
        notes.append(f"no forecast: it needs a pilot of {LEAST_FOR_FORECAST} rows")
    else:
        notes.append(f"forecasts start at the pilot's size, n = {pilot_rows:,}")
    return notes
