"""The `[[figures]]` tables of a workflow: one class for each kind of figure."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from sweep.errors import InputError
from sweep.model.axes import choose, dimension_of, listed, suggestion
from sweep.model.parse import parse
from sweep.model.ridge import RIDGE_AXES
from sweep.plot.columns import COLUMNS

FORMATS = ("png", "pdf", "svg")

logger = logging.getLogger(__name__)


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be a file name of letters, digits, dots and hyphens")
    return name


def _words(value: object) -> tuple[str, ...]:
    return tuple(str(word) for word in listed(value))


def _columns(value: object) -> tuple[str, ...]:
    return tuple(choose(word, COLUMNS) for word in listed(value))


def axis_for(name: str, axes: Collection[str]) -> str:
    """The axis that a figure means by a name.

    One ridge axis stands for another, so that a workflow's figures survive a change of it.
    """
    if name in RIDGE_AXES:
        return next((axis for axis in RIDGE_AXES if axis in axes), name)
    return dimension_of(name, axes)


@dataclass(frozen=True)
class Panel:
    """The variables that one panel shows, and the values that it selects on the axes."""

    variables: tuple[str, ...]
    select: dict[str, Any]


class FigureSpec(BaseModel):
    """One `[[figures]]` table, with the keys that every kind has."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    # The keys whose value is the name of an axis that the figure runs along.
    axis_keys: ClassVar[tuple[str, ...]] = ()
    # Whether the figure shows fitted exponents, which use up the axis n.
    fitted: ClassVar[bool] = False

    name: Annotated[str, AfterValidator(_file_name)] = Field(
        description="The name of the file in `figures/`, without its suffix."
    )
    kind: str = Field(description="`phase`, `curves`, `exponents`, `ridge` or `forecast`.")
    caption: str = Field(default="", description="Stands under the figure on the result page.")
    variable: Annotated[tuple[str, ...], BeforeValidator(_words)] = Field(
        default=("bias",),
        description="What to draw. `curves` overlays a list; `ridge` draws the risk.",
    )
    hue: str = Field(
        default="features",
        description="The axis that gets a line, or a row of heatmaps, for each value.",
    )
    select: dict[str, Any] = Field(
        default={},
        description="A value for each other axis, or a list for an axis that the figure shows.",
    )
    panels: list[dict[str, Any]] = Field(
        default=[],
        description="Further selections, one for each panel. Each may name its own `variable`.",
    )

    def each_panel(self) -> list[Panel]:
        """The panels, each with the figure's own selection beneath its own."""
        panels = []
        for own in self.panels or [{}]:
            select = self.select | own
            variables = _words(select.pop("variable", self.variable))
            panels.append(Panel(variables, select))
        return panels

    def shown_axes(self) -> list[str]:
        """The axes of which the figure shows more than one value."""
        return [*(getattr(self, key) for key in self.axis_keys), self.hue]

    def check(self, variables: Mapping[str, Sequence[str]], axes: Sequence[str]) -> None:
        """Raise a ValueError unless the figure can be drawn from these variables on these axes."""
        along = [getattr(self, key) for key in self.axis_keys]
        is_local = isinstance(self, PhaseSpec) and "n" in along
        used_up = ("n", "seed") if self.fitted and not is_local else ("seed",)
        axes = [axis for axis in axes if axis not in used_up]
        shown = [axis_for(name, axes) for name in self.shown_axes()]
        _require("hue", axis_for(self.hue, axes), axes)
        for panel in self.each_panel():
            for name in panel.variables:
                _require("variable", name, variables)
            dims = [dim for dim in variables[panel.variables[0]] if dim not in used_up]
            for key in self.axis_keys:
                _require(key, axis_for(getattr(self, key), dims), dims)
            for name, value in panel.select.items():
                _require("select", axis_for(name, axes), axes)
                if len(listed(value)) > 1 and axis_for(name, axes) not in shown:
                    raise ValueError(
                        f"select: the figure shows one value of {name}; use panels for more"
                    )


class PhaseSpec(FigureSpec):
    """Heatmaps of an exponent over two axes; of local slopes if one of them is n."""

    axis_keys = ("x", "y")
    fitted = True

    kind: str = "phase"
    x: str = Field(description="The axis across.")
    y: str = Field(description="The axis up.")
    columns: Annotated[tuple[str, ...], BeforeValidator(_columns)] | None = Field(
        default=None, description=f"Any of {', '.join(f'`{name}`' for name in COLUMNS)}."
    )

    def check(self, variables: Mapping[str, Sequence[str]], axes: Sequence[str]) -> None:
        if self.panels or axis_for(self.x, axes) == axis_for(self.y, axes):
            raise ValueError("a phase diagram takes two different axes x and y, and no panels")
        super().check(variables, axes)


class CurvesSpec(FigureSpec):
    """Learning curves."""

    axis_keys = ("x",)

    kind: str = "curves"
    x: str = Field(default="n", description="The axis that the curves run along.")


class ExponentsSpec(FigureSpec):
    """Exponents with their intervals, along one axis."""

    axis_keys = ("x",)
    fitted = True

    kind: str = "exponents"
    x: str = Field(description="The axis across.")
    minus: str | float | None = Field(
        default=None,
        description="The value of `hue` whose exponent is subtracted from the others'.",
    )


class RidgeSpec(FigureSpec):
    """The risk along the ridge axis."""

    kind: str = "ridge"
    hue: str = Field(default="n", description="The axis that gets a line for each value.")

    def shown_axes(self) -> list[str]:
        return [*RIDGE_AXES, self.hue]

    def check(self, variables: Mapping[str, Sequence[str]], axes: Sequence[str]) -> None:
        if "risk" not in variables:
            raise ValueError("a figure of the best ridge needs the key noise")
        super().check(variables, axes)


class ForecastSpec(FigureSpec):
    """A table's measured learning curve beside its forecast."""

    kind: str = "forecast"

    def each_panel(self) -> list[Panel]:
        return [Panel(("test_error",), panel.select) for panel in super().each_panel()]

    def check(self, variables: Mapping[str, Sequence[str]], axes: Sequence[str]) -> None:
        if "forecast" not in variables:
            raise ValueError("a figure of the forecast needs the data model")
        super().check(variables, [axis for axis in axes if axis not in ("n", "k")])


KINDS: dict[str, type[FigureSpec]] = {
    "phase": PhaseSpec,
    "curves": CurvesSpec,
    "exponents": ExponentsSpec,
    "ridge": RidgeSpec,
    "forecast": ForecastSpec,
}


def parse_figures(value: object) -> list[FigureSpec]:
    """The value of the key `figures`. Messages leave that key for the caller to name."""
    if not isinstance(value, list | tuple) or not all(isinstance(t, Mapping) for t in value):
        raise InputError("must be a list of tables, each under a heading [[figures]]")
    return [_parse(table, f"{table.get('name', i)}: ") for i, table in enumerate(value, 1)]


def _parse(table: Mapping[str, Any], where: str) -> FigureSpec:
    every_key = {key for spec in KINDS.values() for key in spec.model_fields}
    if "kind" not in table:
        raise InputError(f"{where}kind: is required; choose from {', '.join(KINDS)}")
    try:
        kind = choose(table["kind"], KINDS)
    except ValueError as error:
        raise InputError(f"{where}kind: {error}") from None
    keys = {key: value for key, value in table.items() if value is not None}
    for key in sorted(keys.keys() & every_key - KINDS[kind].model_fields.keys()):
        logger.warning("figures: %s%s has no effect on the kind %s", where, key, kind)
        del keys[key]
    return parse(KINDS[kind], keys | {"kind": kind}, where=where)


def check_figures(
    specs: Sequence[FigureSpec],
    variables: Mapping[str, Sequence[str]],
    curves: Sequence[str],
    axes: Sequence[str],
    noisy: bool,
) -> None:
    """Refuse now what would only fail after the sweep.

    Parameters
    ----------
    variables
        All the dimensions of each of the model's variables.
    curves
        The variables whose exponents are fitted.
    axes
        The axes of the grid.
    noisy
        Whether the workflow has a `noise`, which adds the curve `risk` and the axis `noise`.
    """
    if noisy:
        variables = {**variables, "risk": (*variables["bias"], "noise")}
        curves = [*curves, "risk"]
        axes = [*axes, "noise"]
    names = [spec.name for spec in specs]
    for spec in specs:
        drawable = curves if spec.fitted else variables
        try:
            spec.check({name: variables[name] for name in drawable}, axes)
        except ValueError as error:
            raise InputError(f"figures: {spec.name}: {error}") from None
        if names.count(spec.name) > 1:
            raise InputError(f"figures: {spec.name}: name: two figures have it")


def _require(key: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f"{key}: {name!r} is unknown; {suggestion(name, known)}")
