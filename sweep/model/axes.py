"""Axes as users type them: a number, a list or a range becomes sorted, rounded, unique values."""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

MAX_VALUES = 1_000_000


def suggestion(word: Any, known: Iterable[str]) -> str:
    """The end of a message about a word that is not among the known ones."""
    known = list(known)
    close = get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def dimension_of(name: str, axes: Container[Hashable]) -> str:
    """The axis that a user means by a name. A list for `p` makes the dimension `rank`."""
    return "rank" if name == "p" and "rank" in axes else name


def choose(word: Any, known: Iterable[str]) -> str:
    """The known name that the word spells, in any case."""
    name = str(word).strip().lower()
    if name not in known:
        raise ValueError(f"{word!r} is unknown; {suggestion(word, known)}")
    return name


def choice(known: Iterable[str]) -> BeforeValidator:
    return BeforeValidator(lambda word: choose(word, known))


def label(word: Any) -> str:
    if not isinstance(word, str):
        raise ValueError(f"{word!r} is not a name")
    return word


def number(value: Any) -> float:
    readable = isinstance(value, Real | str) and not isinstance(value, bool)
    try:
        parsed = float(value) if readable else math.nan
    except (ValueError, OverflowError):
        parsed = math.nan
    if math.isnan(parsed):
        raise ValueError(f"{value!r} is not a number")
    return parsed


def rounded(value: float) -> float:
    """To 12 significant digits, so that 0.1 * 3 and 0.3 are one coordinate."""
    return float(f"{value:.12g}") + 0.0  # which turns −0.0 into 0.0


def listed(value: Any) -> list[Any]:
    """One value or several, as a list that is not empty."""
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    items = value if isinstance(value, list | tuple | range | set) else [value]
    if not 0 < len(items) <= MAX_VALUES:
        raise ValueError(f"has {len(items):,} values, but needs from 1 to {MAX_VALUES:,}")
    return list(items)


def expanded(value: Any, *, whole: bool) -> list[Any]:
    """The same, with each range written out. Ranges of whole numbers are rounded."""
    values: list[Any] = []
    for item in listed(value):
        if not isinstance(item, Mapping):
            values.append(item)
        elif whole:
            values += [round(x) for x in _range(item).tolist()]
        else:
            values += _range(item).tolist()
    return listed(values)


def scalar(
    low: float, high: float, *, above: bool = False, whole: bool = False
) -> Callable[[Any], Any]:
    """A parser of one number in [low, high], or in (low, high] if `above`."""

    def parse(value: Any) -> Any:
        x = number(value)
        if x < low or (above and x == low):
            relation = "greater than" if above else "at least"
            raise ValueError(f"must be {relation} {low:g}, not {x:g}")
        if x > high:
            raise ValueError(f"must be at most {high:,.12g}, not {x:g}")
        if whole and not rounded(x).is_integer():
            raise ValueError(f"must be a whole number, not {x:.12g}")
        return round(x) if whole else rounded(x)

    return parse


def axis(
    low: float, high: float, *, above: bool = False, whole: bool = False
) -> Callable[[Any], tuple[Any, ...]]:
    """A parser of an axis whose values pass `scalar`."""
    check = scalar(low, high, above=above, whole=whole)
    return lambda value: tuple(sorted({check(item) for item in expanded(value, whole=whole)}))


def _range(table: Mapping[str, Any]) -> np.ndarray:
    required = ["from", "to", "count"]
    keys = [*required, "spacing"]
    for key in table:
        if key not in keys:
            raise ValueError(f"a range has no key {key!r}; {suggestion(key, keys)}")
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"a range needs {missing[0]!r}, as in {{ from = 1, to = 2, count = 5 }}")
    start, stop, count = (number(table[key]) for key in required)
    if not (count.is_integer() and 1 <= count <= MAX_VALUES):
        raise ValueError(
            f"a range's count must be a whole number from 1 to {MAX_VALUES:,}, not {count:g}"
        )
    if math.isinf(start) or math.isinf(stop):
        raise ValueError(
            "a range must have finite ends; add inf in a list, as in "
            "[{ from = 1, to = 2, count = 5 }, inf]"
        )
    if choose(table.get("spacing", "linear"), ["linear", "log"]) == "linear":
        return np.linspace(start, stop, int(count))
    if min(start, stop) <= 0:
        raise ValueError("a range with log spacing must have positive ends")
    return np.geomspace(start, stop, int(count))


def _seeds(value: Any) -> tuple[int, ...]:
    if isinstance(value, Real | str):
        return tuple(range(scalar(1, MAX_VALUES, whole=True)(value)))
    return axis(0, 2**32 - 1, whole=True)(value)


def _budget(value: Any) -> float:
    return min(scalar(0, math.inf)(value), 1e300)  # JSON has no inf


def names(parse: Callable[[Any], str]) -> BeforeValidator:
    """For a field of one name or several, which become sorted and unique."""
    return BeforeValidator(lambda value: tuple(sorted({parse(item) for item in listed(value)})))


def count(low: int, high: int) -> BeforeValidator:
    """For a field of one whole number in [low, high]."""
    return BeforeValidator(scalar(low, high, whole=True))


Sizes = Annotated[tuple[int, ...], BeforeValidator(axis(1, 10**7, whole=True))]
Seeds = Annotated[tuple[int, ...], BeforeValidator(_seeds)]
Exponents = Annotated[tuple[float, ...], BeforeValidator(axis(0, 1000, above=True))]
RidgeExponents = Annotated[tuple[float, ...], BeforeValidator(axis(0, math.inf))]
Ridges = Annotated[tuple[float, ...], BeforeValidator(axis(0, 1e100))]
Positive = Annotated[float, BeforeValidator(scalar(0, 1e100, above=True))]
Budget = Annotated[float, BeforeValidator(_budget)]
