"""What every model must honour. A breach is one error that names it, and stops the run."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from sweep.cells import Cells, Grid, Status
from sweep.errors import InputError
from sweep.grid import points
from sweep.model.base import Model, Variable

Result = TypeVar("Result")


class ContractError(InputError):
    """Unlike any other error in a sample, this one would recur in all of them."""


def _breach(model: Model, problem: str) -> ContractError:
    return ContractError(f"model {type(model).__name__}: {problem}")


def check_declarations(model: Model) -> None:
    sample, own, variables = model.sample_axes(), model.own_axes(), model.variables()
    if list(sample)[:1] != ["features"] or "n" not in sample or list(sample)[-1] != "seed":
        raise _breach(model, "sample_axes must run from features, through n, to seed")
    for name, values in own.items():
        if name in sample:
            raise _breach(model, f"own_axes: {name!r} is the name of a sample axis")
        array = np.asarray(values)
        if array.ndim != 1 or not array.size or array.dtype.kind not in "biufU":
            raise _breach(model, f"own_axes: {name!r} must be a list of numbers or of names")
    if not any(getattr(variable, "curve", False) for variable in variables.values()):
        raise _breach(model, "variables must declare a Variable that is a curve")
    for name, variable in variables.items():
        _check_variable(model, name, variable, taken=[*sample, *own])


def _check_variable(model: Model, name: str, variable: Variable, taken: list[str]) -> None:
    if not name.isidentifier() or name in taken or name.endswith("_status"):
        raise _breach(model, f"variables: the name {name!r} is taken, or is no identifier")
    if isinstance(variable.dims, str) or not set(variable.dims) <= model.own_axes().keys():
        raise _breach(
            model,
            f"variables: {name} spans {variable.dims!r}, "
            f"which must be a tuple of own axes, out of {tuple(model.own_axes())}",
        )


def check_order_of_axes(model: Model) -> None:
    """Axes of equal length would hide a transposed result, so try one sample with them unequal."""
    own = {name: np.asarray(values) for name, values in model.own_axes().items()}
    sample = next(points(model.sample_axes()))
    ambiguous = {
        dim
        for variable in model.variables().values()
        for i, dim in enumerate(variable.dims)
        if any(len(own[dim]) == len(own[other]) > 1 for other in variable.dims[:i])
    }
    for dim in sorted(ambiguous):
        grid, result = own | {dim: own[dim][:1]}, None
        with suppress(Exception):  # a failing sample is the run's to report
            result = model.compute(*sample.values(), grid)  # type: ignore[call-arg]
        if result is not None:
            checked_cells(model, result, grid)


def checked_cells(model: Model, result: Any, grid: Grid) -> dict[str, Cells]:
    """What `compute` returned, in the declared shapes. Only axes of length one may differ."""
    variables = model.variables()
    if not isinstance(result, Mapping) or result.keys() != variables.keys():
        found = list(result) if isinstance(result, Mapping) else type(result).__name__
        raise _breach(model, f"compute must return {list(variables)}, but returned {found}")
    shaped = {}
    for name, variable in variables.items():
        cells, shape = result[name], tuple(len(grid[dim]) for dim in variable.dims)
        if not isinstance(cells, Cells) or np.iscomplexobj(cells.values):
            raise _breach(model, f"compute must return {name} as Cells.of(values), all real")
        if not all(_same_shape(np.shape(part), shape) for part in (cells.values, cells.status)):
            raise _breach(
                model,
                f"compute returned {name} with shape {np.shape(cells.values)}, "
                f"but its axes {variable.dims} have shape {shape}",
            )
        shaped[name] = _consistent(np.reshape(cells.values, shape), np.reshape(cells.status, shape))
    return shaped


def checked(model: Model, method: str, result: Result, kind: type) -> Result:
    """What a method of the model returned, if it is of this kind."""
    if not isinstance(result, kind):
        raise _breach(model, f"{method} must give a {kind.__name__}, not {result!r:.60}")
    return result


def _same_shape(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """With another number of axes, those of length one do not count."""
    if len(found) == len(shape):
        return found == shape
    return [size for size in found if size != 1] == [size for size in shape if size != 1]


def _consistent(values: np.ndarray, status: np.ndarray) -> Cells:
    """Cells that were put together by hand may call NaN `ok`, or hold a value that is not."""
    ok = status == Status.OK.value
    if np.array_equal(ok, np.isfinite(values)):
        return Cells(values, status)
    usable = Cells.of(values, ok)
    return Cells(usable.values, np.where(ok, usable.status, status))
