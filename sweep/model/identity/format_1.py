"""The attributes of store format 1, whose `settings` were one table keyed by phrases."""

import ast
import copy
import re
from types import FunctionType
from typing import Any

from sweep.hashing import short_hash
from sweep.model.identity.syntax import definitions, is_docstring

# Format 1 named a built-in model by its class if it was passed as one.
_CLASSES = {
    "Spectral": "spectral",
    "Bounded": "bounds",
    "Arrays": "arrays",
    "RandomFeatures": "random-features",
    "KernelOnDomain": "kernel",
    "KernelSpectrum": "spectrum",
    "Data": "data",
}
_WITH_THEORY = ("spectral", "bounds", "arrays", "random-features", "kernel", "spectrum")
TEXT_HASH = "code in format 1"
# Models whose numbers have changed since, and how. Their stores are read, but do not grow.
SUPERSEDED = {"data": "its inputs were scaled on the whole table, and now on the training rows"}


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Metadata`, from the decoded attributes."""
    settings, model = dict(fields["settings"]), _CLASSES.get(fields["model"], fields["model"])
    recipes = {name: _take_recipe(settings, name) for name in fields["store_axes"]["features"]}
    if model == "spectrum" and "ntk" in recipes:  # for the other kernels, the two orders are one
        recipes["ntk"]["settings"]["order of the modes"] = "by degree"
    own = [axis for axis in fields["store_axes"] if axis not in ("features", "n", "seed")]
    return fields | {
        "model": model,
        "has_theory": model in _WITH_THEORY,
        "settings": settings | {"model": model},
        "recipes": recipes,
        "functions": {place: {} for place in _built_in_places(model, settings, fields)},
        "dims": {
            name: [axis for axis in own if not (axis in ("r", "target") and "variance" in name)]
            for name in fields["curves"]
        },
        "sample_axes": ["features", "n", "seed"],
    }


def _built_in_places(model: str, settings: dict[str, Any], fields: dict[str, Any]) -> list[str]:
    """The kernel model took no functions."""
    if model != "kernel":
        return []
    targets = (f"target {name}" for name in fields["store_axes"]["target"])
    return [f"domain {settings['domain']}", *targets]


def _take_recipe(settings: dict[str, Any], name: str) -> dict[str, Any]:
    """Remove from the settings what they say of one kind of features."""

    def take(phrases: dict[str, str]) -> dict[str, Any]:
        return {key: settings.pop(phrase) for key, phrase in phrases.items() if phrase in settings}

    trial = re.compile(rf"trial draw of {re.escape(name)} at (n = \d+, p = \d+)")
    trials = {found[1]: found[0] for found in map(trial.fullmatch, settings) if found}
    return {
        "settings": take({"p": f"p of {name}", "independent": f"independence of {name}"}),
        "built_in": settings.pop(f"features {name}", "built in") == "built in",
        "code": {"values": take({TEXT_HASH: f"code of {name}"})},
        "draws": take(trials),
    }


def text_hashes(function: Any) -> set[str]:
    """The hashes that format 1 would keep of a function, with and without its docstring."""
    hashes = set()
    for node in definitions(function.__code__) if isinstance(function, FunctionType) else []:
        if isinstance(node, ast.FunctionDef):
            bare = copy.copy(node)
            bare.body = [statement for statement in node.body if not is_docstring(statement)]
            hashes |= {short_hash(ast.unparse(node)), short_hash(ast.unparse(bare))}
    return hashes
