"""The fingerprint of a user's code: its functions, and every value that they refer to."""

import sys
from collections.abc import Collection, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from sweep.hashing import short_hash
from sweep.model.identity.syntax import bytecode_hash, source_hash
from sweep.model.identity.walk import Walk

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Code(BaseModel):
    """What tells whether a user's code has changed.

    source: a hash of the functions' text, if all of it was at hand.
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
        walk = Walk(roots, skipped)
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
        return any(alike) if alike else True  # with nothing to compare, no change is known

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
