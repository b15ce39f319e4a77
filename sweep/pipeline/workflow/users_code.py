"""Functions and models that a workflow names as "file.py:name"."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from sweep.errors import InputError
from sweep.model.axes import suggestion

_REFERENCE = re.compile(r"\s*(.+\.py):\s*(\w+)\s*")


class Loader:
    """Runs each file once, and afresh, so that an edit is never missed."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def resolved(self, key: str, value: Any, folder: Path) -> Any:
        """The value of a key, with each such name replaced. Files are relative to `folder`."""
        if isinstance(value, list | tuple) and any(isinstance(x, str | Mapping) for x in value):
            return [self.resolved(key, item, folder) for item in value]
        if isinstance(value, Mapping):
            return {name: self.resolved(key, item, folder) for name, item in value.items()}
        if not (isinstance(value, str) and (reference := _REFERENCE.fullmatch(value))):
            return value
        path, name = folder / Path(reference[1]).expanduser(), reference[2]
        if not path.is_file():
            raise InputError(f"{key}: there is no file {path}")
        names = vars(self._module(path.resolve()))
        if name not in names:
            hint = suggestion(name, (each for each in names if callable(names[each])))
            raise InputError(f"{key}: {path} defines no {name!r}; {hint}")
        return names[name]

    def _module(self, path: Path) -> ModuleType:
        """As for a script, the file may import those beside it."""
        import cloudpickle

        if path not in self._modules:
            module = self._modules[path] = ModuleType("workflow_" + re.sub(r"\W", "_", path.stem))
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            # No worker could import it, even if it lies among the installed packages.
            cloudpickle.register_pickle_by_value(module)
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))
            try:
                code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
            except SyntaxError as error:
                raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
            exec(code, vars(module))
        return self._modules[path]
