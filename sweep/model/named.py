"""A `features` key: built-in names and the user's own objects, as objects by name."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sweep.model.axes import listed

Held = TypeVar("Held")


def by_name(
    value: Any, look_up: Callable[[Any], tuple[str, Held]], wrap: Callable[[Any], Held]
) -> dict[str, Held]:
    """From names, objects, and tables of objects by name.

    look_up: gives a name's one spelling, and its object. wrap: checks an object of the user's.
    """
    found: dict[str, Held] = {}
    given: dict[str, Any] = {}
    for item in listed(value):
        for name, held, source in _entries(item, look_up, wrap):
            if given.setdefault(name, source) is not source:
                raise ValueError(
                    f"two kinds are called {name!r}; name them, as in {{'first': f, 'second': g}}"
                )
            found[name] = held
    return found


def _entries(
    item: Any, look_up: Callable[[Any], tuple[str, Held]], wrap: Callable[[Any], Held]
) -> list[tuple[str, Held, Any]]:
    """Name, object, and what the user gave for it, which is None for a name."""
    if isinstance(item, Mapping):
        if not item:
            raise ValueError("has an empty table")
        return [(str(name), wrap(own), own) for name, own in item.items()]
    if isinstance(item, str | int | float):
        return [(*look_up(item), None)]
    name = getattr(item, "__name__", "custom" if callable(item) else type(item).__name__)
    return [(name.strip("<>"), wrap(item), item)]
