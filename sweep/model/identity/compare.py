"""Whether a store and a workflow mean the same numbers, and the metadata of the two together."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.grid import axis_of, union
from sweep.model.base import Model
from sweep.model.catalogue import MODELS
from sweep.model.experiment import Experiment, as_label
from sweep.model.identity import format_1
from sweep.model.identity.code import Code
from sweep.model.identity.describe import users_features
from sweep.model.identity.metadata import Metadata, Recipe, as_json


def with_defaults(stored: Metadata, kind: type[Model]) -> Metadata:
    """A store from before a setting existed holds the numbers of its default."""
    if not stored.fields and stored.model not in MODELS:  # format 1 kept no field of a user's
        return stored
    per_features = (key for recipe in stored.recipes.values() for key in recipe.settings)
    known = {*stored.fields, *stored.settings, *stored.store_axes, *per_features, "seeds"}
    defaults = {
        key: as_json(field.get_default(call_default_factory=True))
        for key, field in kind.model_fields.items()
        if key not in known and not (field.exclude or field.is_required())
    }
    return stored.changed(settings=stored.settings | defaults)


def aligned(experiment: Experiment, wanted: Metadata, stored: Metadata) -> Experiment:
    """The experiment with an axis for each setting that the store lists and it does not."""
    settings: dict[str, Any] = {}
    for key in set(stored.listed.values()) - set(wanted.listed.values()):
        values = _values_of(wanted, key)
        if len(values) > 1:
            raise InputError(f"{key}: the store lists it, so give it one value or a list")
        if values != {None}:
            settings[key] = values.pop()
    return experiment.also_listing(settings) if settings else experiment


def _values_of(metadata: Metadata, key: str) -> set[Any]:
    """The values that a setting which is not listed has among the kinds of features."""
    return {metadata.settings_at({"features": label}).get(key) for label in metadata.recipes}


def setting_changes(stored: Metadata, wanted: Metadata) -> Iterator[str]:
    yield from _table_changes(stored.settings, wanted.settings)
    shared_axes = [name for name in wanted.store_axes if name not in wanted.listed]
    before = [name for name in stored.store_axes if name not in stored.listed]
    if before != shared_axes:
        yield f"the axes were {before} and are now {shared_axes}"
    for label in sorted(stored.recipes.keys() & wanted.recipes.keys()):
        old, new = stored.recipes[label].settings, wanted.recipes[label].settings
        yield from _table_changes(old, new, owner=f" of {label}")


def code_changes(
    stored: Metadata, wanted: Metadata, model: Model | None = None
) -> dict[str | None, list[str]]:
    """For each kind of features whose code or draws have changed, how; under None, the model's."""
    found: dict[str | None, list[str]] = {
        None: list(_code_changes(stored.code, wanted.code, wanted.model))
    }
    for place in sorted(stored.functions.keys() & wanted.functions.keys()):
        old, new = stored.functions[place], wanted.functions[place]
        found[None] += recipe_changes(old, new, f"the {place}")
    for label in sorted(stored.recipes.keys() & wanted.recipes.keys()):
        function = users_features(model, label) if model else None
        found[label] = list(
            recipe_changes(stored.recipes[label], wanted.recipes[label], label, function)
        )
    return {owner: messages for owner, messages in found.items() if messages}


def recipe_changes(old: Recipe, new: Recipe, label: str, function: Any = None) -> Iterator[str]:
    if old.built_in != new.built_in:
        yield f"{label} was {'built in' if old.built_in else 'your own'}"
    yield from _code_changes(old.code, new.code, label)
    if text_hash := old.code.values.get(format_1.TEXT_HASH):
        hashes = format_1.text_hashes(function)
        if hashes and text_hash not in hashes:
            yield f"the code of {label} has changed"
    if differing := [key for key, value in new.draws.items() if old.draws.get(key, value) != value]:
        yield (
            f"the trial draw of {label} ({differing[0]}) has changed, "
            "as after an edit or with another version of NumPy"
        )


def _code_changes(old: Code, new: Code, owner: str) -> Iterator[str]:
    if not old.runs_alike(new):
        yield f"the code of {owner} has changed"
        return
    for name, value in new.values.items():
        if (before := old.values.get(name)) not in (None, value):
            yield f"{name}, which {owner} uses, was {before} and is now {value}"


def _table_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], owner: str = ""
) -> Iterator[str]:
    for key, value in new.items():
        if old.get(key, value) != value:
            now = f"not set (to go on, set {key} = {old[key]!r})" if value is None else repr(value)
            yield f"{key}{owner} was {old[key]!r} and is now {now}"


def joined(stored: Metadata, wanted: Metadata, replaced: Collection[str | None]) -> Metadata:
    """The metadata of a store that holds both.

    replaced: the kinds of features whose stored code no longer counts; None stands for the model.
    """
    listed = set(wanted.listed.values())

    def unlisted(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in listed}

    recipes = stored.recipes | {
        label: recipe if label in replaced else _joined_recipe(stored.recipes.get(label), recipe)
        for label, recipe in wanted.recipes.items()
    }
    functions = stored.functions | {
        place: new if None in replaced else _joined_recipe(stored.functions.get(place), new)
        for place, new in wanted.functions.items()
    }
    return wanted.changed(
        settings=unlisted(stored.settings | wanted.settings),
        code=wanted.code if None in replaced else stored.code.joined(wanted.code),
        recipes={
            label: recipe.model_copy(update={"settings": unlisted(recipe.settings)})
            for label, recipe in recipes.items()
        },
        functions=functions,
        store_axes={
            name: as_json(union(_stored_values(stored, wanted, name), values).tolist())
            for name, values in wanted.axes.items()
        },
        precision_budget=stored.precision_budget,
        failures=[
            (reason, [_on_new_axes(stored, wanted, sample) for sample in samples])
            for reason, samples in stored.failures
        ],
        seeds_asked=stored.seeds_asked,
        seeds_chosen={} if replaced else stored.seeds_chosen,
        parts=sorted({*stored.parts, *wanted.parts}),
        versions=wanted.versions | stored.versions,
    )


def merged(first: Metadata, second: Metadata) -> Metadata:
    """The metadata of two stores together. Its name and workflow are those of the second."""
    listed = first.listed | second.listed
    order = [*second.fields, *first.fields]
    listed = {axis: listed[axis] for axis in sorted(listed, key=lambda x: order.index(listed[x]))}
    unlisted = [axis for axis in second.store_axes if axis not in listed]
    wider = second.changed(
        listed=listed, sample_axes=[*dict.fromkeys(["features", *listed, *second.sample_axes])]
    )
    axes = {axis: _stored_values(second, wider, axis) for axis in ["features", *listed, *unlisted]}
    wider = wider.changed(store_axes={axis: as_json(x.tolist()) for axis, x in axes.items()})
    both = joined(first, wider, replaced=())
    failures = [*both.failures, *joined(second, wider, replaced=()).failures]
    both = both.changed(
        failures=failures,
        precision_budget=min(first.precision_budget, second.precision_budget),
        seeds_chosen={},
    )
    if first.seeds_asked or second.seeds_asked:
        for each in first, second:
            counts = np.minimum(each.asked_counts(each.axes), each.axes["seed"][-1] + 1)
            both = both.asking(each.row_axes, counts)
    return with_versions(both, second.versions)


def _joined_recipe(old: Recipe | None, new: Recipe) -> Recipe:
    if old is None:
        return new
    code = old.code.joined(new.code)
    code.values.pop(format_1.TEXT_HASH, None)  # the present fingerprint takes over
    return new.model_copy(update={"code": code, "draws": old.draws | new.draws})


def _stored_values(stored: Metadata, wanted: Metadata, axis: str) -> np.ndarray:
    """The store's values on an axis, which until now may have been a setting."""
    if axis in stored.axes:
        return stored.axes[axis]
    key = wanted.listed[axis]
    values = _values_of(stored, key)
    if None in values and key in stored.settings:
        raise InputError(
            f"{key}: the store's cells have none, which has no place in a list; use a new --out"
        )
    if None in values:
        raise InputError(
            f"{key}: the store does not record which value it had; "
            "run once with that one value, and then with the list"
        )
    return axis_of(map(as_label, values))


def _on_new_axes(stored: Metadata, wanted: Metadata, sample: tuple[Any, ...]) -> tuple[Any, ...]:
    point = dict(zip(stored.sample_axes, sample))
    settings = stored.settings_at(point)
    return tuple(
        point[axis] if axis in point else as_label(settings[wanted.listed[axis]])
        for axis in wanted.sample_axes
    )


def with_versions(metadata: Metadata, present: Mapping[str, str]) -> Metadata:
    """Note the versions that are about to compute cells, after those that have."""
    versions = {
        name: ", ".join(dict.fromkeys([*known.split(", "), *present.get(name, known).split(", ")]))
        for name, known in metadata.versions.items()
    }
    return metadata.changed(versions=versions)
