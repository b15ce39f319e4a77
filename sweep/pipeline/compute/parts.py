"""A fixed share of a sweep's samples, for jobs that run without a client."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from sweep.cells import Array
from sweep.errors import InputError
from sweep.pipeline.jobs import SeedRanges


@dataclass(frozen=True)
class Part:
    """One of `count` shares, numbered from 1."""

    number: int
    count: int

    @classmethod
    def of(cls, text: str) -> Self:
        found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", str(text))
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"part: must be as in 3/16, counting from 1, not {text!r}")
        return cls(int(found[1]), int(found[2]))

    def share(self, seeds: Array, seconds: Array) -> SeedRanges:
        """The seeds that this part computes.

        seeds, seconds: each row's count, and the cost of one. Every part gets an equal run of a
        row's seeds. Those left over go, dearest first, to the parts that have least so far.
        """
        start, stop = np.zeros((2, *seeds.shape), dtype=int)
        load = np.zeros(self.count)
        for flat in np.argsort(-seconds, axis=None, kind="stable"):
            row = np.unravel_index(flat, seeds.shape)
            each, left = divmod(int(seeds[row]), self.count)
            counts = np.full(self.count, each)
            counts[np.argsort(load, kind="stable")[:left]] += 1
            load += (counts - each) * seconds[row]
            start[row], stop[row] = counts[: self.number - 1].sum(), counts[: self.number].sum()
        return SeedRanges(start, stop)
