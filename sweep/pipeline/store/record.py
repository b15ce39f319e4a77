"""A store's record of itself. It is kept twice, and every `zarr.json` follows from it.

The copies lie inside two arrays' folders, where Zarr and xarray neither list nor rewrite them.
"""

import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sweep.errors import InputError
from sweep.hashing import short_hash
from sweep.model.identity.metadata import Metadata, require_readable
from sweep.pipeline.atomic import write_text

COPIES = ("seed/sweep.json", "n/sweep.json")
_IN_AN_ARRAY = ("c", "zarr.json", "sweep.json")
Document = dict[str, Any]  # the content of a zarr.json


@dataclass(frozen=True)
class Record:
    """All that a store holds besides its chunks.

    writer: the run that may write. generation: new whenever chunks change their meaning. Both are
    empty in format 1. attrs: the metadata. arrays: each one's `zarr.json`.
    chunk_sizes: for each variable, the cells in a chunk in this and in earlier generations.
    """

    writer: str
    generation: str
    attrs: dict[str, Any]
    arrays: dict[str, Document]
    chunk_sizes: dict[str, list[int]] = field(default_factory=dict)

    @property
    def is_format_1(self) -> bool:
        """Such a store is never written to; a run copies it into the present format."""
        return not self.generation


def token() -> str:
    return uuid.uuid4().hex


def read(path: Path) -> Record:
    root = _document(path / "zarr.json")
    attrs = root.get("attributes", {})
    require_readable(attrs)
    for copy in COPIES:
        if record := _copy(path / copy):
            return record
    arrays = _consolidated(root)
    if attrs.get("format_version") == 1 and arrays and (metadata := Metadata.from_attrs(attrs)):
        ours = _arrays_of_format_1(arrays, metadata)
        return Record("", "", attrs, {name: arrays[name] for name in arrays if name in ours})
    raise InputError(f"{path} is not a store that sweep wrote, or its metadata is lost")


def _arrays_of_format_1(arrays: dict[str, Document], metadata: Metadata) -> set[str]:
    """Format 1 did not list its arrays, and a user may have added some."""
    names = set(metadata.store_axes)
    for name, document in arrays.items():
        attrs = document.get("attributes", {})
        if attrs.get("ancillary_variables") == f"{name}_status" and f"{name}_status" in arrays:
            names |= {name, f"{name}_status", *attrs.get("coordinates", "").split()}
    return names


def _document(file: Path) -> Document:
    """Empty if the file is missing or damaged."""
    try:
        document = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}


def _consolidated(root: Document) -> dict[str, Document]:
    """The arrays that a root `zarr.json` lists."""
    return (root.get("consolidated_metadata") or {}).get("metadata", {})


def _copy(file: Path) -> Record | None:
    fields = _document(file)
    checksum = fields.pop("checksum", None)
    return Record(**fields) if checksum == short_hash(json.dumps(fields)) else None


def writer_of(path: Path) -> str:
    """The record's first field. It is asked before every chunk, so only that is read."""
    try:
        with (path / COPIES[0]).open("rb") as file:
            found = re.match(rb'{"writer": "(\w+)"', file.read(64))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return found[1].decode() if found else ""


def root_document(attrs: dict[str, Any], arrays: dict[str, Document]) -> Document:
    consolidated = {"kind": "inline", "must_understand": False, "metadata": arrays}
    group = {"zarr_format": 3, "node_type": "group"}
    return group | {"attributes": attrs, "consolidated_metadata": consolidated}


def publish(path: Path, record: Record, root_before: Path | None = None) -> None:
    """Write the record, then the root `zarr.json`. Attributes and arrays of the user's stay.

    root_before: the store to take those attributes from, if it is another.
    """
    fields = asdict(record)
    text = json.dumps(fields | {"checksum": short_hash(json.dumps(fields))})
    for copy in COPIES:
        (path / copy).parent.mkdir(exist_ok=True)
        write_text(path / copy, text)
    attrs = _document((root_before or path) / "zarr.json").get("attributes", {}) | record.attrs
    ours = {name: _with_users_attributes(path, record, name) for name in record.arrays}
    root = root_document(attrs, users_nodes(path, record) | ours)
    write_text(path / "zarr.json", json.dumps(root, indent=1))


def users_entries(path: Path, record: Record) -> list[Path]:
    """The files and folders in a store that sweep did not put there."""
    ours = {*record.arrays, "zarr.json"}
    found = [entry for entry in path.iterdir() if entry.name not in ours]
    for folder in filter(Path.is_dir, (path / name for name in record.arrays)):
        found += [entry for entry in folder.iterdir() if entry.name not in _IN_AN_ARRAY]
    return sorted(found)


def users_nodes(path: Path, record: Record) -> dict[str, Document]:
    """The arrays and groups among them."""
    files = [file for entry in users_entries(path, record) for file in entry.rglob("zarr.json")]
    nodes = {file.parent.relative_to(path).as_posix(): _document(file) for file in files}
    return {name: document for name, document in nodes.items() if "node_type" in document}


def damaged_files(path: Path, record: Record) -> Iterator[str]:
    """The metadata files that do not say what the record says. Attributes may have been added."""
    if not record.is_format_1:
        for copy in COPIES:
            if not (found := _copy(path / copy)) or found.generation != record.generation:
                yield copy
    root = _document(path / "zarr.json")
    listed = _consolidated(root)
    axes = root.get("attributes", {}).get("store_axes")
    if axes != record.attrs["store_axes"] or not all(
        _same_array(listed.get(name, {}), document) for name, document in record.arrays.items()
    ):
        yield "zarr.json"
    for name, document in record.arrays.items():
        if not _same_array(_document(path / name / "zarr.json"), document):
            yield f"{name}/zarr.json"


def _same_array(found: Document, document: Document) -> bool:
    return all(found.get(key) == value for key, value in document.items() if key != "attributes")


def _with_users_attributes(path: Path, record: Record, name: str) -> Document:
    document = record.arrays[name]
    found = _document(path / name / "zarr.json").get("attributes", {})
    added = {key: value for key, value in found.items() if key not in ("coordinates", "_FillValue")}
    return document | {"attributes": added | document.get("attributes", {})}


def write_array_document(path: Path, record: Record, name: str, before: Path | None = None) -> None:
    """before: the store to take the user's attributes from, if it is another."""
    (path / name).mkdir(exist_ok=True)
    document = _with_users_attributes(before or path, record, name)
    write_text(path / name / "zarr.json", json.dumps(document, indent=1))
