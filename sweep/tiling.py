"""Cutting a grid into pieces. Chunks and the fits' tiles share this, so a chunk is read once."""

import itertools
from collections.abc import Iterator, Sequence

_MOST_CURVES = 2**14
_MOST_CELLS = 2**22


def piece_shape(sizes: Sequence[int], samples: int) -> list[int]:
    """A piece of the curves' axes, whole along the last ones, that is quick to load."""
    room = max(1, min(_MOST_CURVES, _MOST_CELLS // max(samples, 1)))
    shape = []
    for size in reversed(sizes):
        shape.append(max(1, min(size, room)))
        room = max(1, room // max(size, 1))
    return shape[::-1]


def pieces(sizes: Sequence[int], shape: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    cuts = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(sizes, shape)
    ]
    return itertools.product(*cuts)
