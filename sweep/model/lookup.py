"""One design, one cell or one rate, by the names that workflows use."""

from __future__ import annotations  # or `help` would spell out ArrayLike

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sweep.cells import Array
from sweep.errors import InputError
from sweep.grid import Point
from sweep.inputs import real_array
from sweep.model.axes import choose
from sweep.model.experiment import Experiment
from sweep.model.features import FAMILIES, Family
from sweep.model.identity import compare
from sweep.model.identity.describe import describe, function_recipes
from sweep.model.identity.metadata import Metadata
from sweep.model.kernel.on_domain import KernelOnDomain
from sweep.model.linear.base import Linear
from sweep.model.linear.spectral import Spectral
from sweep.model.parse import parse
from sweep.model.problem import Problem
from sweep.model.restore import class_of
from sweep.model.table.split import Splitter
from sweep.theory.decay import DECAYS
from sweep.theory.rates import Rates, table_1

if TYPE_CHECKING:
    import xarray as xr

OwnFeatures = Callable[..., Any] | Family


def design(features: str | OwnFeatures, n: int, p: int | str, seed: int) -> Array:
    """The whitened features that a sweep draws for one sample.

    Parameters
    ----------
    features : str, function or Family
        As in `sweep.run`.
    n : int
        The sample size.
    p : int or str
        The rank, or a multiple of n such as "4n".
    seed : int
        The sample's label on the `seed` axis.

    Returns
    -------
    ndarray, (n, p)

    Examples
    --------
    >>> import sweep
    >>> sweep.design("rademacher", n=2, p="2n", seed=0).shape
    (2, 4)
    """
    sample = {"features": [features], "n": [n], "p": p, "seeds": [seed]}
    model = parse(Spectral, sample | {"a": 1, "b": 1, "r": 1})
    if model.p == "inf":
        raise InputError(
            "p: a design needs a finite p; `sweep.problem` gives arrays for a cell of infinite rank"
        )
    return model.design(next(iter(model.features)), model.n[0], model.seeds[0])


def problem(
    cell: xr.Dataset,
    features: OwnFeatures | None = None,
    *,
    domain: Callable[..., Any] | None = None,
) -> Problem:
    """The arrays on which `sweep.risk` gives a cell's numbers; for a kernel, its sample's points.

    For a table, the rows that it trained and tested on.
    At infinite rank the first 4n modes are the true ones, and n + 1 more stand in for all the rest.

    Parameters
    ----------
    cell : xarray.Dataset
        A result with one value selected on every axis.
    features : function or Family, optional
        Your own, if the sweep drew its features with them.
    domain : function, optional
        Your own, if the sweep drew a kernel's points with it.

    Returns
    -------
    Problem

    Examples
    --------
    >>> import sweep
    >>> ds = sweep.run(features="gaussian", n=[8, 16], a=1, b=1, r=1, seeds=2)
    >>> found = sweep.problem(ds.sel(n=8, seed=1))
    >>> risk = sweep.risk(found.design, found.eigenvalues, found.target, found.ridge)
    >>> round(float(risk.bias / ds.bias.sel(n=8, seed=1).item()), 9)
    1.0
    """
    if not (metadata := Metadata.from_attrs(getattr(cell, "attrs", {}))):
        raise InputError(
            "problem takes one cell of a whole dataset from `sweep.run`, "
            "as in ds.sel(n=64, seed=0, ...)"
        )
    kind = class_of(metadata)
    if metadata.model == "data":
        return _table_problem(cell, metadata)
    if not (kind and issubclass(kind, Linear | KernelOnDomain)):
        raise InputError(f"a cell of the {metadata.model} model has no design and spectrum")
    point = _point(cell, list(metadata.axes))
    if issubclass(kind, KernelOnDomain):
        return _kernel_problem(metadata, point, domain)
    keys = _workflow_keys(cell, metadata, point, features)
    experiment = Experiment.of(kind, {key: keys[key] for key in keys if key in kind.model_fields})
    _require_same_numbers(experiment, metadata, point["features"])
    model = experiment.model
    assert isinstance(model, Linear)
    return model.problem(point["features"], point["n"], point["seed"], experiment.own_axes)


def _point(cell: xr.Dataset, axes: list[str]) -> Point:
    if loose := [axis for axis in axes if axis not in cell.coords or cell[axis].size != 1]:
        raise InputError(f"problem takes one cell; select one value of {', '.join(loose)}")
    return {axis: cell[axis].item() for axis in axes}


def _table_problem(cell: xr.Dataset, metadata: Metadata) -> Problem:
    """The store has the groups, so the table itself is not needed."""
    from sweep.model.from_dataset import ridge_of  # it loads xarray, which `design` does without

    if not metadata.record:
        raise InputError("a result of version 0.1.0 does not record its rows; run the sweep again")
    point = _point(cell, [axis for axis in metadata.axes if axis != "k"])
    settings, n = metadata.settings_at(point), point["n"]
    splitter = Splitter.from_record(metadata.record, settings["test_rows"])
    order, test = splitter.split(point["seed"])
    if n > len(order):
        raise InputError(f"n: this seed has {len(order):,} rows to train on, not {n:,}")
    median = cell.median_distance.item() if "median_distance" in cell else None
    return Problem(
        ridge=ridge_of(cell).item(),
        train=splitter.positions(order[:n]),
        test=splitter.positions(test),
        bandwidth=settings.get("bandwidth") or median,
    )


def _kernel_problem(metadata: Metadata, point: Point, draw: Callable[..., Any] | None) -> Problem:
    """The points depend on neither the kernel nor the target, so any will do."""
    settings = metadata.settings_at(point) | point
    name, ridge_axis = settings["domain"], settings["ridge axis"]
    place = f"domain {name}"
    if (place in metadata.users_own()) != bool(draw):
        advice = "leave out domain=" if draw else "pass that function as domain="
        raise InputError(f"the cell's points were drawn from {name!r}; {advice}")
    keys = {key: settings[key] for key in ("n", "dimension", ridge_axis, "ridge_scale")}
    keys |= {"features": "laplace", "seeds": 1, "domain": {name: draw} if draw else name}
    model = parse(KernelOnDomain, keys)
    drawn = function_recipes([model])[place]
    if changes := list(compare.recipe_changes(metadata.functions[place], drawn, name)):
        raise InputError(f"domain: this is not the function that drew {name!r}; {changes[0]}")
    ridge = np.exp(model.log_ridges(point["n"], model.own_axes()))
    return Problem(
        ridge=float(ridge[0]),
        points=model.points(point["n"], point["seed"]),
        estimator=settings.get("estimator", "ridge"),
    )


def _workflow_keys(
    cell: xr.Dataset, metadata: Metadata, point: Point, features: OwnFeatures | None
) -> dict[str, Any]:
    """The workflow of one cell."""
    label = point["features"]
    if label not in metadata.recipes:
        raise InputError(f"the run that the cell's attributes describe had no features {label!r}")
    if not metadata.recipes[label].built_in and features is None:
        raise InputError(f"the features {label!r} came from a function; pass it as features=")
    keys = metadata.settings_at(point) | point | {"seeds": [point["seed"]]}
    arrays = "eigenvalues", "target", "test_eigenvalues"
    keys |= {key: cell[key].values for key in arrays if key in cell.coords}
    if features:
        keys["features"] = {label: features}
    return keys


def _require_same_numbers(experiment: Experiment, stored: Metadata, label: str) -> None:
    changes = compare.code_changes(stored, describe(experiment, "", {}), experiment.model)
    if label in changes:
        raise InputError(
            f"features: this is not the function that drew {label!r}; {changes[label][0]}"
        )


def rates(decay: str, features: str, a: ArrayLike, b: ArrayLike, r: ArrayLike) -> Rates:
    """The exponents of Table 1, as printed.

    Parameters
    ----------
    decay : {"polynomial", "exponential"}
    features : str
        A built-in family, "independent" or "generic".
    a, b, r : array_like
        Decay of the spectrum, of the ridge (inf for none) and of the target. They broadcast.

    Returns
    -------
    Rates

    Examples
    --------
    >>> import sweep
    >>> float(sweep.rates("polynomial", "gaussian", a=1, b=1, r=1).bias)
    -1.5
    """
    kinds = {name: family.independent for name, family in FAMILIES.items()}
    kinds |= {"independent": True, "generic": False}
    try:
        law, independent = DECAYS[choose(decay, DECAYS)], kinds[choose(features, kinds)]
    except ValueError as error:
        raise InputError(str(error)) from None
    return table_1(law, independent, *_checked_exponents(a, b, r))


def _checked_exponents(a: ArrayLike, b: ArrayLike, r: ArrayLike) -> tuple[Array, Array, Array]:
    a, b, r = real_array("a", a), real_array("b", b, finite=False), real_array("r", r)
    if a.min() <= 0 or r.min() <= 0 or b.min() < 0:
        raise InputError("a and r must be positive, and b must not be negative")
    try:
        np.broadcast_shapes(a.shape, b.shape, r.shape)
    except ValueError:
        raise InputError(
            f"a {a.shape}, b {b.shape} and r {r.shape} must broadcast; "
            "for a grid, give each its own axis, as a[:, None]"
        ) from None
    return a, b, r
