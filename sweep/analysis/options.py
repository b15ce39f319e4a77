"""The keys of a workflow that shape its fits. Every run loads this, so it imports no xarray."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sweep.analysis.arithmetic import Expression
from sweep.cells import Array
from sweep.errors import InputError
from sweep.model.axes import axis, choice, listed, number, scalar, suggestion
from sweep.model.parse import parse


def _stand_ins(expression: Expression) -> dict[str, Array]:
    """Values to try an expression on. `features` is always text; other axes may be either."""
    known = {"features": np.array("gaussian"), "independent": np.array(True)}
    return {name: known.get(name, np.array(1.0)) for name in expression.names}


def _exponent(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return repr(float(value))
    if not isinstance(value, str):
        found = value if isinstance(value, Real) else f"a {type(value).__name__}"
        raise ValueError(f'must be a number, or arithmetic such as "-b * min(s, 2)", not {found}')
    expression = Expression.parse(value)
    expression.number(_stand_ins(expression))
    return value


def _where(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f'must be a condition in quotes, such as "b <= 1 + a", not {value!r}')
    expression = Expression.parse(value)
    expression.condition(_stand_ins(expression))
    return value


class Claim(BaseModel):
    """One `[[claims]]` table: an exponent to judge in place of the model's own."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    variable: str = Field(description="The curve that the claim is about, such as `bias`.")
    exponent: Annotated[str, BeforeValidator(_exponent)] = Field(
        description='A number, or arithmetic in the axes such as `"-b * min(s, 2)"`.'
    )
    where: Annotated[str, BeforeValidator(_where)] = Field(
        default="True",
        description='The curves that it covers, such as `"b <= 1 + a"`; by default all.',
    )
    label: str = Field(default="claim", description="What figures and tables call it.")
    bound: bool = Field(default=False, description="Whether it is only an upper bound, O.")

    @property
    def names(self) -> list[str]:
        """The coordinates that it refers to."""
        return [*Expression.parse(self.exponent).names, *Expression.parse(self.where).names]

    def check(self, curves: Collection[str], usable: Collection[str]) -> None:
        """Require that its variable is among `curves`, and its coordinates among `usable`."""
        if self.variable not in curves:
            remedy = suggestion(self.variable, curves)
            remedy = "it needs the key noise" if self.variable == "risk" else remedy
            raise InputError(f"claims: there is no curve {self.variable!r}; {remedy}")
        for name in self.names:
            if name not in usable:
                raise InputError(
                    f"claims: a claim on {self.variable} cannot depend on {name!r}; "
                    f"it can on {', '.join(usable) or 'no axis'}"
                )


def _claims(value: object) -> tuple[Claim, ...]:
    if isinstance(value, Mapping):
        if "variable" in value:  # a single table
            value = [value]
        else:
            value = [{"variable": name, "exponent": exponent} for name, exponent in value.items()]
    if not isinstance(value, list | tuple) or not all(
        isinstance(table, Mapping | Claim) for table in value
    ):
        raise ValueError('must be tables under headings [[claims]], or a dict such as {"bias": -2}')
    return tuple(
        parse(Claim, dict(table), where=f"{dict(table).get('variable', place)}: ")
        for place, table in enumerate(value, start=1)
    )


def _window(value: object) -> tuple[float, float]:
    ends = [number(end) for end in listed(value)]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("must be the least and the greatest n to fit, as in [64, 256]")
    return ends[0], ends[1]


def _noise(value: object) -> float | tuple[float, ...] | None:
    if value is None or (isinstance(value, list | tuple) and not value):
        return None
    levels = axis(0, 1e100)(value)
    is_scalar_array = getattr(value, "shape", None) == ()
    is_list = isinstance(value, Iterable) and not isinstance(value, str) and not is_scalar_array
    return levels if is_list else levels[0]


class FitOptions(BaseModel):
    """How curves are fitted and judged."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    window: Annotated[tuple[float, float], BeforeValidator(_window)] | None = Field(
        default=None, description="The least and the greatest n to fit; by default all."
    )
    noise: Annotated[float | tuple[float, ...] | None, BeforeValidator(_noise)] = Field(
        default=None,
        description="A label variance σ², which adds the total `risk` to fits and figures. "
        "A list gives the fits a dimension `noise`.",
    )
    statistic: Annotated[str, choice(["mean", "median"])] = Field(
        default="mean", description='What is fitted over the seeds: `"mean"` or `"median"`.'
    )
    tolerance: Annotated[float, BeforeValidator(scalar(0, 100, above=True))] = Field(
        default=0.15, description="The difference of exponents that a verdict treats as equal."
    )
    claims: Annotated[tuple[Claim, ...], BeforeValidator(_claims)] = Field(
        default=(), description="Your own exponents, to be judged in place of the paper's."
    )

    @property
    def noise_count(self) -> int:
        """How many times a curve is fitted: once for each level of noise, or once if none."""
        return len(self.noise) if isinstance(self.noise, tuple) else 1

    def check(
        self,
        curves: Mapping[str, Sequence[str]],
        coordinates: Mapping[str, Sequence[str]],
        n: Iterable[int],
    ) -> None:
        """Refuse now what would only fail after the sweep.

        `curves` has the dimensions of each curve, and `coordinates` those of each axis and derived
        coordinate.
        """
        low, high = self.window or (0, math.inf)
        if not any(low <= size <= high for size in n):
            raise InputError(f"window: no n lies between {low:g} and {high:g}")
        if self.noise is not None:
            if not {"bias", "variance"} <= set(curves):
                raise InputError("noise: this model has no bias and variance to add it to")
            curves = {**curves, "risk": [*curves["bias"], "noise"]}
            coordinates = {**coordinates, "noise": ["noise"]}
        for claim in self.claims:
            dims = set(curves.get(claim.variable, ())) - {"n", "seed"}
            claim.check(curves, [name for name, on in coordinates.items() if set(on) <= dims])
