"""The part of a workflow that is about analysis and figures. It is kept in the store, for `fit` and `plot`."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from sweep.errors import InputError
from sweep.model.axes import choice, choose, listed, number, scalar, suggestion
from sweep.model.base import RIDGE_AXES, Model
from sweep.model.parse import parse

FORMATS = ("png", "pdf", "svg")
_NEEDS = {"phase": ("x", "y"), "curves": (), "exponents": ("x",), "ridge": ()}


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be a file name of letters, digits, dots and hyphens")
    return name


def _window(value: Any) -> tuple[float, float]:
    ends = [number(end) for end in listed(value)]
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise ValueError("must be the least and the greatest n to fit, as in [64, 256]")
    return ends[0], ends[1]


def _words(value: Any) -> tuple[str, ...]:
    return tuple(map(str, listed(value)))


def _columns(value: Any) -> tuple[str, ...]:
    return tuple(
        choose(word, ["measured", "theory", "prior", "difference"]) for word in listed(value)
    )


class FigureSpec(BaseModel):
    """One `[[figures]]` table. Each of `panels` adds to `select`, and may name its own `variable`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: Annotated[str, AfterValidator(_file_name)]
    kind: Annotated[str, choice(_NEEDS)]
    caption: str = ""
    variable: Annotated[tuple[str, ...], BeforeValidator(_words)] = ("bias",)
    x: str | None = None
    y: str | None = None
    hue: str = "features"
    minus: str | None = None
    columns: Annotated[tuple[str, ...], BeforeValidator(_columns)] | None = None
    select: dict[str, Any] = {}
    panels: list[dict[str, Any]] = []

    def views(self) -> list[tuple[tuple[str, ...], dict[str, Any]]]:
        """The variables and the selection of each panel."""
        merged = [self.select | panel for panel in self.panels or [{}]]
        return [(_words(chosen.pop("variable", self.variable)), chosen) for chosen in merged]


def _figures(value: Any) -> list[FigureSpec]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(table, Mapping) for table in value
    ):
        raise ValueError("must be a list of tables, each under a heading [[figures]]")
    return [
        parse(FigureSpec, table, where=f"{table.get('name', i + 1)}: ")
        for i, table in enumerate(value)
    ]


class Report(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    description: str = ""
    noise: Annotated[float, BeforeValidator(scalar(0, 1e100))] | None = None
    window: Annotated[tuple[float, float], BeforeValidator(_window)] | None = None
    figures: Annotated[list[FigureSpec], BeforeValidator(_figures)] | None = None

    def seconds(self, cells: int) -> float:
        """A forecast of the time to start, fit and draw."""
        return 2 + 1e-6 * cells + (4 if self.figures is None else len(self.figures))

    def check(self, model: Model) -> None:
        """Refuse now what would only fail after the sweep."""
        variables = {name: variable.all_dims for name, variable in model.variables().items()}
        curves = [name for name, variable in model.variables().items() if variable.curve]
        if self.noise is not None:
            if not {"bias", "variance"} <= set(variables):
                raise InputError("noise: this model has no bias and variance to add it to")
            variables["risk"], curves = variables["bias"], [*curves, "risk"]
        low, high = self.window or (0, math.inf)
        if not any(low <= n <= high for n in model.n):
            raise InputError(f"window: no n lies between {low:g} and {high:g}")
        for spec in self.figures or []:
            try:
                _check_figure(spec, variables, curves, list(model.axes()))
                if sum(other.name == spec.name for other in self.figures or []) > 1:
                    raise ValueError("name: two figures have it")
            except ValueError as error:
                raise InputError(f"figures: {spec.name}: {error}") from None


def _check_figure(
    spec: FigureSpec, variables: dict[str, tuple[str, ...]], curves: list[str], axes: list[str]
) -> None:
    def known(key: str, name: Any, names: Any) -> None:
        # One ridge axis stands for another, so that a workflow's figures survive a change of it.
        if name not in names and not (name in RIDGE_AXES and set(names) & set(RIDGE_AXES)):
            raise ValueError(f"{key}: {name!r} is unknown; {suggestion(name, names)}")

    if spec.kind == "ridge" and "risk" not in variables:
        raise ValueError("a figure of the best ridge needs the key noise")
    if spec.kind == "phase" and (spec.panels or spec.x == spec.y):
        raise ValueError("a phase diagram takes two different axes x and y, and no panels")
    known("hue", spec.hue, [axis for axis in axes if axis not in ("n", "seed")])
    for names, chosen in spec.views():
        for name in names:
            known("variable", name, variables if spec.kind == "curves" else curves)
        for key in _NEEDS[spec.kind]:
            known(
                key,
                getattr(spec, key),
                [dim for dim in variables[names[0]] if dim not in ("n", "seed")],
            )
        if spec.kind == "curves":
            known("x", spec.x or "n", variables[names[0]][1:-1])
        for axis, value in chosen.items():
            known("select", axis, [axis for axis in axes if axis not in ("n", "seed")])
            if len(listed(value)) > 1 and axis not in (spec.x, spec.y, spec.hue):
                raise ValueError(
                    f"select: the figure shows one value of {axis}; use panels for more"
                )
