"""What a model declares. The runner, the store, the fits and the figures know nothing else."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sweep.cells import DEFAULT_BUDGET, Array, Cells, Grid
from sweep.model.axes import Budget, Seeds, Sizes, label, names

if TYPE_CHECKING:
    import xarray as xr

    from sweep.model.claims import Theory


@dataclass(frozen=True)
class Variable:
    """One quantity that a model stores for each sample.

    Attributes
    ----------
    dims : tuple of str
        The model's own axes that it spans, in the order in which `compute` returns them.
    description : str
        Its `long_name`.
    curve : bool
        Whether its exponent is fitted.
    exponential : bool
        Whether that exponent is a slope against n, not log n.
    per_n : bool
        False if it does not depend on n.
    """

    dims: tuple[str, ...]
    description: str
    curve: bool = True
    exponential: bool = False
    per_n: bool = True

    def all_dims(self, row_axes: Iterable[str]) -> tuple[str, ...]:
        """Its dimensions in a store, given the sample axes but `seed`."""
        return (*(axis for axis in row_axes if self.per_n or axis != "n"), *self.dims, "seed")


@dataclass(frozen=True)
class Coordinate:
    """A quantity that follows from the axes, such as λ from n and b."""

    dims: tuple[str, ...]
    values: Array
    description: str


@dataclass(frozen=True)
class Cost:
    """Of one sample: operations at the speed of a matrix product, other seconds, and peak bytes."""

    flops: float
    seconds: float
    memory: float


class Model(BaseModel):
    """Something to sweep. Its fields are its workflow keys.

    A subclass needs `variables` and `compute`. A field that holds one number, word or flag may be
    given a list, and is then an axis. A store refuses to go on once a field or the code has
    changed; `Field(exclude=True)` marks a field that does not shape the numbers.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )
    conventions: ClassVar[str] = ""
    # The axis of a listed setting has the field's name, unless a coordinate has taken it.
    axis_names: ClassVar[dict[str, str]] = {}

    features: Annotated[Any, names(label)] = Field(description="Names of the kinds of sample.")
    n: Sizes = Field(description="Sample sizes.")
    seeds: Seeds = Field(description="A count, meaning 0 to count − 1, or a list.")
    precision_budget: Budget = Field(
        default=DEFAULT_BUDGET,
        exclude=True,
        description="The most ball arithmetic, or nodes of an integral, to spend on a cell.",
    )

    def sample_axes(self) -> Grid:
        """The axes that pick a sample. `compute` gets a value of each, and `seed` comes last."""
        return {
            "features": np.array(list(self.features)),
            "n": np.array(self.n),
            "seed": np.array(self.seeds),
        }

    def own_axes(self) -> Grid:
        """The axes that one sample covers in full."""
        return {}

    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """What is stored for each cell."""

    @abstractmethod
    def compute(self, features: str, n: int, seed: int, grid: Grid) -> dict[str, Cells]:
        """Every variable of one sample, on part of the own axes. No cell may depend on which."""

    def cost(self, features: str, n: int, sizes: Mapping[str, int]) -> Cost:
        """A forecast for one call of `compute`, with this many values on each own axis."""
        return Cost(flops=0, seconds=1e-3 + 1e-5 * n, memory=16 * math.prod(sizes.values()))

    def theory(self, ds: "xr.Dataset") -> "dict[str, Theory]":
        """What is claimed for each curve of `ds`, which has one kind of features.

        Here `self` is rebuilt from the dataset, so it has only the fields with plain values.
        """
        return {}

    def coordinates(self, features: str, axes: Grid) -> dict[str, Coordinate]:
        """Derived coordinates on a store's axes. One may name `features` among its dimensions."""
        return {}

    def fingerprint(self) -> dict[str, Any]:
        """What shapes the numbers and is not in a field, such as a file's hash, as JSON values.

        Under a field's name, it replaces the field's value.
        """
        return {}

    def feature_settings(self, features: str) -> dict[str, Any]:
        """The same, for what may differ between the kinds of features in one store."""
        return {}

    def functions(self) -> dict[str, Any]:
        """The functions in use besides the features, by a label such as "target cosine".

        Each is the user's function, or None if it is built in. A store compares them one by one,
        so that more can be added, such as a value on an axis.
        """
        return {}

    def notes(self) -> list[str]:
        """Lines for the run's output and the result's page, such as how a file was read."""
        return []

    def record(self) -> dict[str, Any]:
        """JSON values that a store keeps for `sweep.problem`, and never compares."""
        return {}

    def trial_draws(self, features: str) -> dict[str, str]:
        """Digests of some random draws, which must come out alike wherever cells are computed."""
        return {name: digest_draw(draw(stream(0, "trial"))) for name, draw in _SAMPLERS.items()}

    @classmethod
    def restore(cls, features: str, settings: Mapping[str, Any]) -> Self:
        """The model as a store recorded it, for `theory` and `coordinates`. Nothing is checked.

        The setting `users_own` names the kinds of features and the `functions` that are the user's.
        """
        return cls.model_construct(**{**settings, "features": (features,)})


_SAMPLERS: dict[str, Callable[[np.random.Generator], Array]] = {
    "random": lambda rng: rng.random(64),
    "standard_normal": lambda rng: rng.standard_normal(64),
    "integers": lambda rng: rng.integers(1000, size=64),
    "standard_gamma": lambda rng: rng.standard_gamma(2.5, 64),  # behind Student's t, χ² and beta
    "standard_exponential": lambda rng: rng.standard_exponential(64),
    "permutation": lambda rng: rng.permutation(64),
}


def digest_draw(draw: Array) -> str:
    """Eight digits of a projection, so that another machine's rounding gives the same."""
    return f"{np.ravel(draw) @ np.cos(np.arange(np.size(draw))):.7e}"


def stream(seed: int, purpose: str, *sizes: int) -> np.random.Generator:
    """Random numbers that depend on these arguments alone."""
    key = (zlib.crc32(purpose.encode()), *sizes)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
