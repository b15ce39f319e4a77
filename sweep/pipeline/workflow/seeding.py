"""The keys with which a run chooses its own seeds."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sweep.errors import InputError
from sweep.grid import sizes
from sweep.model.axes import MAX_VALUES, count, scalar
from sweep.model.experiment import Experiment
from sweep.model.parse import parse
from sweep.pipeline.workflow.limits import check_size

LEAST_SEEDS = 8  # at each size, unless `seeds` is given


class Seeding(BaseModel):
    """How narrow the intervals are to be, and how many seeds that may take."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    half_width: Annotated[float, BeforeValidator(scalar(0, math.inf, above=True))] = Field(
        default=math.inf,
        description="Adds seeds, size by size, until the exponents' 95% intervals have this "
        "half-width. `seeds` is then the least at each size, 8 by default.",
    )
    max_seeds: Annotated[int, count(1, MAX_VALUES)] = Field(
        default=1000, description="The most seeds that `half_width` may ask for at any size."
    )

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Seeding | None":
        """None if every size is to have the same seeds."""
        seeding = parse(cls, {key: value for key, value in keys.items() if key in cls.model_fields})
        return seeding if seeding.half_width < math.inf else None

    def check(self, experiment: Experiment) -> None:
        seeds = experiment.sample_axes["seed"]
        if seeds[-1] >= len(seeds):
            raise InputError(
                "seeds: must be a count, since half_width adds to it; "
                "for a list of seeds, set half_width to inf"
            )
        if len(seeds) > self.max_seeds:
            raise InputError(f"seeds: {len(seeds):,} is more than max_seeds, {self.max_seeds:,}")
        most = sizes(experiment.axes) | {"seed": self.max_seeds}
        check_size(experiment.variables, experiment.sample_axes, most, "with max_seeds, the grid")
