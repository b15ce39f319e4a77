"""Joining the content, the template and plotly.js into one file."""

import base64
import gzip
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs

_SCRIPTS = ("result.js", "map.js", "curve.js", "controls.js")


def html(content: Mapping[str, Any]) -> str:
    """The content is packed as Base64, so no text of the user's ever stands in the markup."""
    packed = gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        content=base64.b64encode(packed).decode(),
        library=get_plotlyjs(),
        script="\n".join(map(_read, _SCRIPTS)),
    )


def _read(name: str) -> str:
    return (files("sweep.explorer") / "template" / name).read_text(encoding="utf-8")
