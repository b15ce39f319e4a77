"""One design, one cell or one rate, by the names that workflows use."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.cells import Array
from sweep.errors import InputError
from sweep.model import MODELS, model_class
from sweep.model.axes import choose
from sweep.model.features import FAMILIES
from sweep.model.linear.base import Linear, Problem
from sweep.model.linear.spectral import Spectral
from sweep.model.parse import parse
from sweep.theory.decay import DECAYS
from sweep.theory.rates import Rates, table_1

if TYPE_CHECKING:
    import xarray as xr


def design(features: Any, n: int, p: int | str, seed: int) -> Array:
    """The whitened features, (n, p), that a sweep draws for this sample. `features` is a name or a function."""
    model = parse(
        Spectral,
        {"features": [features], "n": [n], "p": p, "seeds": [seed], "a": 1, "b": 1, "r": 1},
    )
    if model.p == "inf":
        raise InputError(
            "p: a design needs a finite p; `sweep.problem` gives arrays for a cell of infinite rank"
        )
    return model.design(next(iter(model.features)), model.n[0], model.seeds[0])


def problem(cell: "xr.Dataset", features: Any = None) -> Problem:
    """The arrays on which `sweep.risk` gives a cell's numbers. `cell` is a result with every axis selected.

    At infinite rank the first 4n modes are the true ones, and n + 1 more stand in, exactly, for all the rest.
    features: the function, if the sweep drew its features with one.
    """
    if cell.attrs.get("model") not in MODELS:
        raise InputError(
            "problem takes one cell of a whole dataset from `sweep.run`, as in ds.sel(n=64, seed=0, ...)"
        )
    kind, known = model_class(cell.attrs["model"]), json.loads(cell.attrs["settings"])
    if not issubclass(kind, Linear):
        raise InputError(f"a cell of the {cell.attrs['model']} model has no design and spectrum")
    axes = list(json.loads(cell.attrs["store_axes"]))
    if loose := [axis for axis in axes if axis not in cell.coords or cell[axis].size != 1]:
        raise InputError(f"problem takes one cell; select one value of {', '.join(loose)}")
    at = {axis: cell[axis].item() for axis in axes}
    name, seed = at["features"], at.pop("seed")
    if known[f"features {name}"] != "built in" and features is None:
        raise InputError(f"the features {name!r} came from a function; pass it as features=")
    table = known | {"p": known.get(f"p of {name}", known.get("p"))} | at | {"seeds": [seed]}
    table |= {key: cell[key].values for key in ("eigenvalues", "target") if key in cell.coords}
    table |= {"features": {name: features}} if features else {}
    model = parse(kind, {key: value for key, value in table.items() if key in kind.model_fields})
    if any(known.get(key, value) != value for key, value in model.fingerprint().items()):
        raise InputError(f"features: this is not the function that drew {name!r}")
    return model.problem(name, at["n"], seed, model.own_axes())


def rates(decay: str, features: str, a: Any, b: Any, r: Any) -> Rates:
    """Table 1 as printed. `features` is a family, "independent" or "generic"; a, b and r broadcast."""
    kinds = {name: family.independent for name, family in FAMILIES.items()} | {
        "independent": True,
        "generic": False,
    }
    try:
        law, independent = DECAYS[choose(decay, DECAYS)], kinds[choose(features, kinds)]
    except ValueError as error:
        raise InputError(str(error)) from None
    if not (
        np.all(np.greater(a, 0)) and np.all(np.greater(r, 0)) and np.all(np.greater_equal(b, 0))
    ):
        raise InputError("a and r must be positive, and b must not be negative")
    return table_1(law, independent, a, b, r)
