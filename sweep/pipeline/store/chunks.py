"""The chunks of one generation of one store, as Zarr sees them."""

import copy
import json
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import WrapperStore

from sweep.hashing import short_hash
from sweep.pipeline.store.record import Record, root_document

# A stamp is a skippable Zstandard frame (RFC 8878), which every other reader passes over.
_STAMP_BYTES = 16
_FRAME = struct.pack("<II", 0x184D2A50, _STAMP_BYTES)


class Chunks(WrapperStore[Store]):
    """Stamps each chunk with its generation and key, and refuses one with another stamp.

    A chunk with none passes: xarray writes those, with our layout, when it rewrites a variable.
    The metadata comes from the record, whatever the files say.

    guard: called before each write. hidden: keys that read as absent, such as damaged ones.
    """

    def __init__(self, store: Store, record: Record, guard: Callable[[], None]) -> None:
        super().__init__(store)
        self.record, self.guard = record, guard
        self.hidden: set[str] = set()

    def _with_store(self, store: Store) -> Self:
        other = copy.copy(self)
        other._store = store
        return other

    def _stamp(self, key: str) -> bytes:
        return _FRAME + short_hash(f"{self.record.generation} {key}").encode()

    def is_stamped(self, path: Path, key: str) -> bool:
        """Whether the chunk's file ends with its own stamp. Only that end is read."""
        stamp = self._stamp(key)
        try:
            with (path / key).open("rb") as file:
                file.seek(-len(stamp), os.SEEK_END)
                return file.read() == stamp
        except OSError:  # it is missing, or shorter
            return False

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if key == "zarr.json":
            root = root_document(self.record.attrs, self.record.arrays)
            return prototype.buffer.from_bytes(json.dumps(root).encode())
        if key in self.hidden or "/c/" not in key:
            return None
        chunk: Any = await self._store.get(key, prototype, byte_range)
        end = chunk[-len(_FRAME) - _STAMP_BYTES :].to_bytes() if chunk else b""
        if end.startswith(_FRAME) and end != self._stamp(key):
            raise ValueError(f"the chunk {key} belongs to another store, or another generation")
        return chunk

    async def set(self, key: str, value: Buffer) -> None:
        self.guard()
        await self._store.set(key, value + value.from_bytes(self._stamp(key)))

    async def delete(self, key: str) -> None:
        self.guard()
        await self._store.delete(key)
