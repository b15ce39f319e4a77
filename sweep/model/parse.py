"""From a table of keys to a checked object, or one message that names the key."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sweep.errors import InputError
from sweep.model.axes import suggestion

Checked = TypeVar("Checked", bound=BaseModel)


def parse(
    kind: type[Checked], table: Mapping[str, Any], also: Iterable[str] = (), where: str = ""
) -> Checked:
    """also: keys read elsewhere, to suggest for a misspelt one. where: a prefix for messages."""
    unknown = [key for key in table if key not in kind.model_fields]
    if unknown and kind.model_config.get("extra") != "allow":
        hint = suggestion(unknown[0], [*kind.model_fields, *also])
        raise InputError(f"{where}{unknown[0]}: unknown key; {hint}")
    try:
        return kind(**table)
    except ValidationError as error:
        first = error.errors()[0]
        missing = first["type"] == "missing"
        message = "is required" if missing else first["msg"].removeprefix("Value error, ")
        key = f"{first['loc'][0]}: " if first["loc"] else ""  # a check of several keys names them
        raise InputError(f"{where}{key}{message}") from None
