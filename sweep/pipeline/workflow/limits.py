"""The largest grid that a store may hold."""

import math
from collections.abc import Mapping

from sweep.errors import InputError
from sweep.model.experiment import Experiment

MAX_CELLS, MAX_SAMPLE_CELLS, MAX_SAMPLES = 10**9, 4 * 10**6, 10**7


def check_size(experiment: Experiment, sizes: Mapping[str, int], what: str = "the grid") -> None:
    """sizes: of each of the experiment's axes, which in a store may have more values."""
    for dims, limit, unit in (
        (list(experiment.own_axes), MAX_SAMPLE_CELLS, "cells in each sample"),
        (list(experiment.sample_axes), MAX_SAMPLES, "samples"),
        *((experiment.dims(name), MAX_CELLS, "cells") for name in experiment.variables),
    ):
        if (total := math.prod(sizes[dim] for dim in dims)) > limit:
            factors = " × ".join(f"{sizes[d]:,} {'seeds' if d == 'seed' else d}" for d in dims)
            raise InputError(
                f"{what} is too large: {factors} is {total:,} {unit}, and the limit is {limit:,}"
            )
