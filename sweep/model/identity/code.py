"""The fingerprint of a user's code: its functions, and every value that they refer to."""

import dis
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from sweep.hashing import short_hash
from sweep.model.identity.syntax import bytecode_hash, nested, source_hash

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_NOT_THE_USERS = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[2]}{os.sep}", "<frozen")
_BOOKKEEPING = ("model_config", "model_fields", "model_computed_fields", "_abc_impl")


class Code(BaseModel):
    """source: a hash of the functions' text, if all of it was at hand.

    bytecode: a hash of what ran, by version of Python. It is empty for the package's own code.
    values: what the functions refer to, by name. None marks what they change themselves, such as a
    cache or a counter, which is no setting.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    source: str | None = None
    bytecode: dict[str, str] = {}
    values: dict[str, str | None] = {}

    @classmethod
    def of(cls, roots: Mapping[str, Any], skipped: Collection[str] = ()) -> Self:
        """Of everything that the named objects lead to. skipped: methods that shape no number."""
        walk = _Walk(roots.values(), skipped)
        for name, root in roots.items():
            walk.record(name, root)
        if not walk.functions:
            return cls(values=walk.values)
        sources = [source_hash(code) for code in walk.functions]
        return cls(
            source=None if None in sources else short_hash(repr(sources)),
            bytecode={_PYTHON: short_hash(repr(list(map(bytecode_hash, walk.functions))))},
            values=walk.values,
        )

    def runs_alike(self, other: Self) -> bool:
        """Whether the functions are the same, by either hash that both sides have."""
        shared = self.bytecode.keys() & other.bytecode.keys()
        alike = [self.bytecode[version] == other.bytecode[version] for version in shared]
        if self.source and other.source:
            alike.append(self.source == other.source)
        return any(alike) or not alike

    def joined(self, later: Self) -> Self:
        """All that is known from two fingerprints of the same code."""
        changing = {name: None for name, value in self.values.items() if value is None}
        return type(self)(
            source=later.source or self.source,
            bytecode=self.bytecode | later.bytecode,
            values=self.values | later.values | changing,
        )

    def without_state(self, before: Self, after: Self) -> Self:
        """Less the values that changed while the code ran."""
        changing = {
            name: None for name, value in before.values.items() if after.values.get(name) != value
        }
        return self.model_copy(update={"values": self.values | changing})


def is_users_file(file: str) -> bool:
    """Whether it is neither Python's, nor an installed library's, nor this package's."""
    installed = "site-packages" in file or "dist-packages" in file
    return not (installed or file.startswith(_NOT_THE_USERS))


class _Walk:
    """Describes values as text, and gathers the user's functions that it meets on the way."""

    def __init__(self, roots: Collection[Any], skipped: Collection[str]) -> None:
        self.functions: list[CodeType] = []
        self.values: dict[str, str | None] = {}
        self._skipped = skipped
        self._definitions: list[Any] = []
        self._enclosing: set[int] = set()
        # What was handed over is the user's, even if they have installed it.
        definitions = (root for root in roots if isinstance(root, FunctionType | type))
        self._packages = {_package(root) for root in definitions} - {"sweep", ""}

    def record(self, name: str, value: Any) -> None:
        key, count = name, 1
        while key in self.values:
            count += 1
            key = f"{name} ({count})"
        self.values[key] = None  # holds the place, since describing may record more
        text = self.describe(value)
        self.values[key] = text if len(text) <= 40 else f"a value with hash {short_hash(text)}"

    def describe(self, value: Any) -> str:
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if id(value) in self._enclosing:
            return "itself"
        self._enclosing.add(id(value))
        try:
            return self._compound(value)
        finally:
            self._enclosing.remove(id(value))

    def _compound(self, value: Any) -> str:
        if isinstance(value, np.ndarray) and value.dtype != object:
            return f"{value.dtype} {value.shape} {short_hash(value.tobytes())}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.describe, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(map(self.describe, value)))}}}"
        if isinstance(value, dict):
            return self.describe(list(value.items()))
        return self.describe(_parts(value))

    def _is_users(self, file: str, package: str) -> bool:
        return package in self._packages or is_users_file(file)

    def _definition(self, definition: FunctionType | type) -> str:
        if isinstance(definition, FunctionType):
            file = definition.__code__.co_filename
        else:
            file = _file_of(definition.__module__)
        if not self._is_users(file, _package(definition)):
            # The package's own classes may move, and so may those inside a library.
            wrapped = self.describe(getattr(definition, "__wrapped__", None))
            return f"{_package(definition)} {definition.__name__} {wrapped}"
        if definition not in self._definitions:
            self._definitions.append(definition)
            is_class = isinstance(definition, type)
            for name, value in (self._members if is_class else self._referents)(definition):
                self.record(name, value)
        return f"definition {self._definitions.index(definition)}"

    def _members(self, kind: Any) -> Iterator[tuple[str, Any]]:
        for name, member in sorted(vars(kind).items()):
            # Of the special names, only methods written in the class count: the rest are generated.
            qualified = getattr(getattr(member, "__code__", None), "co_qualname", "")
            generated = name.startswith("__") and not qualified.endswith(f"{kind.__name__}.{name}")
            if not (generated or name in _BOOKKEEPING or name in self._skipped):
                yield name, member
        yield "base class", kind.__bases__

    def _referents(self, function: Any) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        self.functions.append(code)
        attributes = sorted({name for inner in nested(code) for name in inner.co_names})
        for name, value in sorted(self._names_used(function).items()):
            yield from self._entered(name, value, attributes)
        yield "a default argument", [function.__defaults__, function.__kwdefaults__]
        yield from sorted(vars(function).items())

    def _names_used(self, function: FunctionType) -> dict[str, Any]:
        used = {}
        for step in (s for code in nested(function.__code__) for s in dis.get_instructions(code)):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used[step.argval] = function.__globals__[step.argval]
            elif step.opname == "IMPORT_NAME":
                used |= _imported(step.argval)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):  # not assigned yet
                used[name] = cell.cell_contents
        return used

    def _entered(self, name: str, value: Any, attributes: list[str]) -> Iterator[tuple[str, Any]]:
        """The value itself; or for one of the user's modules, what the code may take from it."""
        package = getattr(value, "__name__", "") if isinstance(value, ModuleType) else ""
        if not (package and self._is_users(_file_of(package), package.partition(".")[0])):
            yield name, value
            return
        for attribute in attributes:
            if attribute in vars(value):
                rest = [other for other in attributes if other != attribute]
                yield from self._entered(f"{name}.{attribute}", vars(value)[attribute], rest)


def _package(definition: Any) -> str:
    return (definition.__module__ or "").partition(".")[0]


def _file_of(module: str) -> str:
    """A module's file. One without any is Python's if it is built in, or else typed at a prompt."""
    is_pythons = module.partition(".")[0] in sys.stdlib_module_names
    return "<frozen>" if is_pythons else getattr(sys.modules.get(module), "__file__", None) or ""


def _imported(name: str) -> dict[str, ModuleType]:
    """The module of an import inside a function, if it is the user's."""
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
        if spec and spec.has_location and is_users_file(spec.origin or ""):
            return {name: importlib.import_module(name)}
    return {}


def _parts(value: Any) -> Any:
    """What an object consists of, as far as that can shape a number."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | cached_property):
        return getattr(value, "fget", None) or getattr(value, "func", None)
    if hasattr(value, "__wrapped__"):  # static and class methods, and caches
        return value.__wrapped__
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return type(value)  # its state differs in every process
    return _pickled_parts(value)


def _pickled_parts(value: Any) -> Any:
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock, a file or the like
        return type(value)
    if isinstance(reduced, str):
        return reduced
    return [type(value), *reduced[1:3], *(list(items or ()) for items in reduced[3:5])]
