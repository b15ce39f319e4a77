"""Writing a file so that a kill leaves either the old one or the new."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that becomes `path` if all goes well."""
    temporary = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="surrogateescape")


def remove_torn_files(folder: Path) -> None:
    """The temporary files that a kill has left, ours and Zarr's."""
    for path in folder.rglob("*.partial"):
        if re.search(r"\.[0-9a-f]{32}\.partial$", path.name):
            path.unlink(missing_ok=True)
