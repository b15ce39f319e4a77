"""Which rows a seed trains on and which it holds out. That takes the groups, and no cell."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sweep.cells import Array
from sweep.model.base import stream


@dataclass(frozen=True)
class Splitter:
    """groups, tested: as in `Table`. test_rows: the least to hold out."""

    groups: Array
    tested: Array
    test_rows: int

    def split(self, seed: int) -> tuple[Array, Array]:
        """The rows to train on, of which a sample takes the first n, and those held out.

        Both count usable rows only. Groups come in a random order, each of them whole.
        """
        groups = self.groups[self.groups >= 0]
        places = np.argsort(stream(seed, "rows").permutation(groups.max() + 1))[groups]
        order = np.argsort(places, kind="stable")
        if len(self.tested):
            return order, len(groups) + np.arange(self.tested.sum())
        first_held_out = max(1, places[order[-self.test_rows]])
        count = np.count_nonzero(places < first_held_out)
        return order[:count], order[count:]

    def positions(self, rows: Array) -> Array:
        """Where usable rows are in the table that they came from."""
        return np.append(np.flatnonzero(self.groups >= 0), np.flatnonzero(self.tested))[rows]

    def record(self) -> dict[str, Any]:
        """As JSON values. Steps between groups are mostly alike, and so take little room."""
        steps = np.diff(self.groups, prepend=0)
        return {"groups": _packed(steps), "tested": _packed(self.tested)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], test_rows: int) -> Self:
        return cls(_unpacked(record["groups"]).cumsum(), _unpacked(record["tested"]) > 0, test_rows)


def _packed(values: Array) -> str:
    return base64.b64encode(zlib.compress(values.astype("<i4").tobytes())).decode()


def _unpacked(text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype="<i4")
