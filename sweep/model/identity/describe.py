"""The metadata of an experiment: every setting, piece of code and draw that shapes its numbers."""

import platform
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from sweep import __version__
from sweep.errors import InputError
from sweep.model.base import Model
from sweep.model.catalogue import is_built_in, name_of
from sweep.model.experiment import Experiment
from sweep.model.identity.code import Code
from sweep.model.identity.metadata import Metadata, Recipe, as_json

# Members of a user's model that shape no number, and so may be edited freely.
_NOT_NUMBERS = ("theory", "cost", "conventions", "notes")


@cache
def _packages() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "scipy", "python-flint", "zarr")}


def describe(experiment: Experiment, name: str, workflow: Mapping[str, Any]) -> Metadata:
    model, labels = experiment.model, experiment.sample_axes["features"].tolist()
    models, listed = list(experiment.models.values()), list(experiment.listed.values())
    code = codes(experiment)  # before any draw can change what the code refers to
    functions = function_recipes(models)
    recipes = {
        label: Recipe(
            settings=_shared([each.feature_settings(label) for each in models], listed),
            built_in=users_features(model, label) is None,
            code=code[label],
            draws=draws,
        )
        for label, draws in trial_draws(experiment).items()
    }
    per_features = recipes[labels[0]].settings
    settings = _shared([_settings(each) for each in models], listed, per_features)
    curves = {name: variable for name, variable in experiment.variables.items() if variable.curve}
    return Metadata(
        name=name,
        workflow=as_json(workflow),
        model=name_of(type(model)),
        fields=list(type(model).model_fields),
        has_theory=type(model).theory is not Model.theory,
        conventions=model.conventions,
        settings={"model": name_of(type(model))} | settings,
        code=code[None],
        recipes=recipes,
        functions=functions,
        notes=list(dict.fromkeys(note for each in models for note in each.notes())),
        record=model.record(),
        curves={name: "exponential" if v.exponential else "power" for name, v in curves.items()},
        dims={name: list(variable.dims) for name, variable in curves.items()},
        precision_budget=model.precision_budget,
        versions={"sweep": __version__, "python": platform.python_version()} | _packages(),
    ).on_axes_of(experiment)


def codes(experiment: Experiment) -> dict[str | None, Code]:
    """The user's code in each kind of features, and under None that of the model."""
    model = experiment.model
    found: dict[str | None, Code] = {}
    for label in experiment.sample_axes["features"].tolist():
        own = users_features(model, label)
        found[label] = Code() if own is None else Code.of({"the features": own})
    if is_built_in(type(model)):
        return found | {None: Code()}
    objects = {key: value for key, value in _fields(model).items() if not _is_plain(value)}
    return found | {None: Code.of({"the model": type(model)} | objects, _NOT_NUMBERS)}


def function_recipes(models: Iterable[Model]) -> dict[str, Recipe]:
    """One for each of `Model.functions`."""
    found = {place: own for model in models for place, own in model.functions().items()}
    return {
        place: Recipe() if own is None else Recipe(built_in=False, code=Code.of({place: own}))
        for place, own in found.items()
    }


def class_code(kind: type[Model]) -> Code:
    return Code.of({"the model": kind}, _NOT_NUMBERS)


def users_features(model: Model, label: str) -> Any:
    """The user's function or object behind a kind of features, if there is one."""
    if not isinstance(model.features, Mapping):
        return None
    held = model.features[label]
    return getattr(held, "own", None) if is_built_in(type(held)) else held


def trial_draws(experiment: Experiment) -> dict[str, dict[str, str]]:
    return {
        label: {
            trial: digest
            for model in experiment.models.values()
            for trial, digest in model.trial_draws(label).items()
        }
        for label in experiment.sample_axes["features"].tolist()
    }


def _settings(model: Model) -> dict[str, Any]:
    plain = {key: value for key, value in _fields(model).items() if _is_plain(value)}
    return plain | model.fingerprint()


def _fields(model: Model) -> dict[str, Any]:
    """The fields that are neither axes nor excluded."""
    axes, fields = model.sample_axes() | model.own_axes(), type(model).model_fields
    # An axis may be named differently from its field, which is then known by its values.
    unnamed = [np.asarray(axes[name]).tolist() for name in axes.keys() - {*fields, "seed"}]
    found = {}
    for key, field in fields.items():
        if key in axes or key == "seeds" or field.exclude:
            continue
        value = getattr(model, key)
        if not (_is_plain(value) and as_json(value) in as_json(unnamed)):
            found[key] = value
    return found


def _is_plain(value: Any) -> bool:
    """Whether JSON can hold it."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def _shared(
    tables: list[dict[str, Any]], listed: list[str], elsewhere: Iterable[str] = ()
) -> dict[str, Any]:
    """The settings on which the models of a list agree, as all must but the listed ones."""
    first, *others = as_json(tables)
    shared = {key: value for key, value in first.items() if key not in (*listed, *elsewhere)}
    for key, value in shared.items():
        if any(table.get(key) != value for table in others):
            raise InputError(
                f"{', '.join(listed)}: cannot be a list, since {key} changes with it; "
                f"fix {key}, or run one sweep for each value"
            )
    return shared
