"""Following a user's code to every function of theirs that it reaches, and every value it uses."""

import copyreg
import dis
import gc
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from sweep.hashing import short_hash
from sweep.model.identity.syntax import nested

_NOT_THE_USERS = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[2]}{os.sep}", "<frozen")
_BOOKKEEPING = ("model_config", "model_fields", "model_computed_fields", "_abc_impl")
_MOST_ENTRIES = 100  # of a dict whose entries are recorded one by one


def is_users_file(file: str) -> bool:
    """Whether it is neither Python's, nor an installed library's, nor this package's."""
    installed = "site-packages" in file or "dist-packages" in file
    return not (installed or file.startswith(_NOT_THE_USERS))


class Walk:
    """functions: the user's, in the order met. values: a description of each value, by name.

    The entries of a dict, and so the attributes of an object, have names of their own. A counter
    among them can then be ignored without the settings beside it.
    """

    def __init__(self, roots: Mapping[str, Any], skipped: Collection[str]) -> None:
        self.functions: list[CodeType] = []
        self.values: dict[str, str | None] = {}
        self._skipped = skipped
        self._definitions: list[Any] = []
        self._modules: list[ModuleType] = []
        self._enclosing: set[int] = set()
        # What was handed over is the user's, even if they have installed it.
        definitions = (root for root in roots.values() if isinstance(root, FunctionType | type))
        self._packages = {_package(root) for root in definitions} - {"sweep", ""}
        for name, root in roots.items():
            self._record(name, root)
        self._enter_modules()

    def _record(self, name: str, value: Any) -> None:
        key, count = name, 1
        while key in self.values:
            count += 1
            key = f"{name} ({count})"
        self.values[key] = None  # holds the place, since describing may record more
        text = self._describe(key, value)
        self.values[key] = text if len(text) <= 40 else f"a value with hash {short_hash(text)}"

    def _describe(self, name: str, value: Any) -> str:
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if isinstance(value, FunctionType | type):
            return self._definition(name, value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if id(value) in self._enclosing:
            return "itself"
        self._enclosing.add(id(value))
        try:
            return self._compound(name, value)
        finally:
            self._enclosing.remove(id(value))

    def _compound(self, name: str, value: Any) -> str:
        if isinstance(value, np.ndarray) and value.dtype != object:
            return f"{value.dtype} {value.shape} {short_hash(value.tobytes())}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._describe(name, item) for item in value)}]"
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(self._describe(name, item) for item in value))}}}"
        if not isinstance(value, dict | MappingProxyType):
            return self._describe(name, _parts(value))
        if len(value) > _MOST_ENTRIES:
            return self._describe(name, list(value.items()))
        keys = [self._describe(name, key) for key in value]
        for key, entry in zip(keys, list(value.values())):
            self._record(f"{name}[{key}]", entry)
        factory = self._describe(name, getattr(value, "default_factory", ""))
        return f"{{{', '.join(keys)}}} {factory}"

    def _is_users(self, file: str, package: str) -> bool:
        return package in self._packages or is_users_file(file)

    def _definition(self, name: str, definition: FunctionType | type) -> str:
        if isinstance(definition, FunctionType):
            file = definition.__code__.co_filename
        else:
            file = _file_of(definition.__module__)
        if not self._is_users(file, _package(definition)):
            # The package's own classes may move, and so may those inside a library.
            wrapping = vars(definition) if isinstance(definition, FunctionType) else {}
            inside = [wrapping.get("__wrapped__"), wrapping.get("registry")]
            return f"{_package(definition)} {definition.__name__} {self._describe(name, inside)}"
        if definition not in self._definitions:
            self._definitions.append(definition)
            contents = self._members if isinstance(definition, type) else self._referents
            for inner, value in contents(definition):
                self._record(inner, value)
        return f"definition {self._definitions.index(definition)}"

    def _members(self, kind: Any) -> Iterator[tuple[str, Any]]:
        for name, member in sorted(vars(kind).items()):
            # Of the special names, only methods written in the class count: the rest are generated.
            qualified = getattr(getattr(member, "__code__", None), "co_qualname", "")
            generated = name.startswith("__") and not qualified.endswith(f"{kind.__name__}.{name}")
            if not (generated or name in _BOOKKEEPING or name in self._skipped):
                yield name, member
        for name, private in vars(kind).get("__private_attributes__", {}).items():  # pydantic's
            yield name, [private.default, private.default_factory]
        yield "base class", kind.__bases__

    def _referents(self, function: Any) -> Iterator[tuple[str, Any]]:
        self.functions.append(function.__code__)
        yield from sorted(_names_used(function).items())
        yield "a default argument", [function.__defaults__, function.__kwdefaults__]
        yield from sorted(vars(function).items())

    def _module(self, module: ModuleType) -> str:
        package = module.__name__.partition(".")[0]
        if module not in self._modules and self._is_users(_file_of(module.__name__), package):
            self._modules.append(module)
        return module.__name__

    def _enter_modules(self) -> None:
        """Of the user's modules, whatever has a name that any of the functions spells."""
        entered: set[tuple[str, str]] = set()
        while True:
            codes = [inner for code in self.functions for inner in nested(code)]
            words = {word for code in codes for word in (*code.co_names, *code.co_consts)}
            found = {
                (module.__name__, name): value
                for module in self._modules
                for name, value in vars(module).items()
                if name in words and (module.__name__, name) not in entered
            }
            if not found:
                return
            entered |= found.keys()
            for place in sorted(found):
                self._record(".".join(place), found[place])


def _names_used(function: FunctionType) -> dict[str, Any]:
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


def _package(definition: Any) -> str:
    return (definition.__module__ or "").partition(".")[0]


def _file_of(module: str) -> str:
    """A module's file. One without any is Python's if it is built in, or else typed at a prompt."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return "<frozen>"
    found = vars(sys.modules[module]) if module in sys.modules else {}
    return found.get("__file__") or next(iter(found.get("__path__", [])), "")


def _imported(name: str) -> dict[str, ModuleType]:
    """The module of an import inside a function, if it is the user's."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name.partition(".")[0]):
            places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
            if any(is_users_file(str(place)) for place in places):
                return {name: importlib.import_module(name)}
    return {}


def _parts(value: Any) -> Any:
    """What an object consists of, as far as that can shape a number."""
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | cached_property):
        return getattr(value, "fget", None) or getattr(value, "func", None)
    if hasattr(value, "__wrapped__"):  # static and class methods, and caches
        return value.__wrapped__
    if isinstance(value, np.ufunc):  # one from `frompyfunc` has a function inside
        inside = gc.get_referents(value)
        return [value.__name__, *(part for part in inside if isinstance(part, FunctionType))]
    if isinstance(value, np.random.RandomState):  # SciPy's distributions hold the global one
        return type(value)
    return _pickled_parts(value)


def _pickled_parts(value: Any) -> Any:
    """Its type, and the arguments, state and items from which pickle would rebuild it."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock, a file or the like
        return type(value)
    if isinstance(reduced, str):
        return reduced
    return [type(value), *reduced[1:3], *(list(items or ()) for items in reduced[3:5])]
