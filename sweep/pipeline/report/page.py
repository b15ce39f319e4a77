"""The README of a result folder."""

import json
import re
from dataclasses import dataclass
from typing import Any

from sweep.cells import Grid
from sweep.pipeline.store.arrays import Store
from sweep.pipeline.store.folder import MARK
from sweep.pipeline.store.status import Tally
from sweep.pipeline.workflow.schema import Report


@dataclass(frozen=True)
class Drawn:
    """A figure's file, its caption, and the number of its curves with each verdict."""

    name: str
    file: str
    caption: str
    verdicts: dict[str, int]


def text(words: Any) -> str:
    """A user's words, which Markdown must show as they are."""
    escaped = re.sub(
        r"([\\`*\[\]|$~]|(?<!\w)_|_(?!\w)|^[#+=-])", r"\\\1", " ".join(str(words).split())
    )
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def table(header: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def _values(values: list[Any]) -> str:
    words = [f"{value:.4g}" if isinstance(value, float) else text(value) for value in values]
    return (
        ", ".join(words)
        if len(words) <= 8
        else f"{words[0]}, {words[1]}, …, {words[-1]} ({len(words):,} values)"
    )


def page(store: Store, grid: Grid, counts: Tally, report: Report, figures: list[Drawn]) -> str:
    parts = [f"{MARK}\n# {text(store.attrs['name'])}", text(report.description)]
    for figure in figures:
        image = "!" * (not figure.file.endswith(".pdf"))
        parts += [
            f"## {text(figure.name)}",
            f"{image}[{text(figure.name)}](figures/{figure.file})",
            text(figure.caption),
        ]
        if figure.verdicts:
            parts.append(
                "Verdicts: "
                + ", ".join(f"{count} `{verdict}`" for verdict, count in figure.verdicts.items())
                + "."
            )
    if not figures:
        parts.append("`sweep plot` on this folder draws its figures.")
    settings = json.loads(store.attrs["settings"]) | report.model_dump(
        include={"noise", "window"}, exclude_none=True
    )
    shown = {
        key: value
        for key, value in settings.items()
        if not key.startswith(("features ", "independence ", "trial ", "code "))
    }
    rows = [[text(name), _values(values.tolist())] for name, values in grid.items()] + [
        [text(key), text(value)] for key, value in shown.items()
    ]
    statuses = list(next(iter(counts.cells.values())))
    parts += [
        "## Sweep",
        table(["axis or setting", "values"], rows),
        table(
            ["cells", *statuses],
            [
                [text(name), *(f"{count:,}" for count in by.values())]
                for name, by in counts.cells.items()
            ],
        ),
        *(
            f"{len(samples)} sample(s) failed: {text(reason)}"
            for reason, samples in counts.failures.items()
        ),
        "Every exponent, with its interval and verdict, is in [exponents.csv](exponents.csv).",
    ]
    return "\n\n".join(part for part in parts if part) + "\n"
