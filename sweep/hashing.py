"""Short hashes, to tell whether two things are the same."""

import hashlib
from pathlib import Path

import numpy as np


def short_hash(data: str | bytes | memoryview) -> str:
    raw = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def array_digest(array: np.ndarray) -> str:
    """Adding zero makes −0 and 0 alike."""
    return f"shape {array.shape}, hash {short_hash(np.ascontiguousarray(array + 0.0).data)}"
