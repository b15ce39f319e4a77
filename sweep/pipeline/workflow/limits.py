"""The largest grid that a store may hold."""

import math
from collections.abc import Iterable, Mapping

from sweep.errors import InputError
from sweep.model.base import Variable

MAX_CELLS = 10**9
MAX_SAMPLE_CELLS = 4 * 10**6
MAX_SAMPLES = 10**7


def check_size(
    variables: Mapping[str, Variable],
    sample_axes: Iterable[str],
    sizes: Mapping[str, int],
    what: str,
) -> None:
    """what: the grid, as a message should call it."""
    *rows, seed = sample_axes
    own = [axis for axis in sizes if axis not in (*rows, seed)]
    for dims, limit, unit in (
        (own, MAX_SAMPLE_CELLS, "cells in each sample"),
        ([*rows, seed], MAX_SAMPLES, "samples"),
        *((variable.all_dims(rows), MAX_CELLS, "cells") for variable in variables.values()),
    ):
        if (total := math.prod(sizes[dim] for dim in dims)) > limit:
            factors = " × ".join(f"{sizes[d]:,} {'seeds' if d == 'seed' else d}" for d in dims)
            raise InputError(
                f"{what} is too large: {factors} is {total:,} {unit}, and the limit is {limit:,}"
            )
