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
    for key in table if kind.model_config.get("extra") != "allow" else ():
        if key not in kind.model_fields:
            raise InputError(
                f"{where}{key}: unknown key; {suggestion(key, [*kind.model_fields, *also])}"
            )
    try:
        return kind(**table)
    except ValidationError as error:
        first = error.errors()[0]
        message = (
            "is required"
            if first["type"] == "missing"
            else first["msg"].removeprefix("Value error, ")
        )
        raise InputError(where + ": ".join([*map(str, first["loc"][:1]), message])) from None
