"""The text of a result folder's README."""

from collections.abc import Mapping, Sequence
from typing import Any

from sweep.cells import Status
from sweep.pipeline.report.ledger import Drawn
from sweep.pipeline.result import Result
from sweep.pipeline.workflow.schema import Report
from sweep.typeset.markup import markdown as text


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def unfinished_page(name: str) -> str:
    return (
        f"# {text(name)}\n\n"
        "A run is under way, or was stopped. Any exponents, figures and explorer here may be from "
        "before it. `sweep status` on this folder counts its cells, and the same `sweep run` "
        "carries on.\n"
    )


def explorer_line(*, is_current: bool) -> str:
    if is_current:
        return "\nTo browse the curves, open [explore.html](explore.html).\n"
    return "\n`sweep explore` writes explore.html again. The one here is of another state.\n"


def page(
    result: Result,
    report: Report,
    figures: list[Drawn],
    verdicts: Mapping[str, Mapping[str, int]] | None,
) -> str:
    """figures: those that show this result. verdicts: None unless exponents.csv does."""
    parts = [f"# {text(result.store.metadata.name)}", text(report.description)]
    for figure in figures:
        parts += _figure(figure)
    if not figures:
        parts.append("`sweep plot` on this folder draws its figures. Any in it are out of date.")
    if notes := result.store.metadata.notes:
        parts += ["## Notes", "\n".join(f"- {text(note)}" for note in notes)]
    parts += ["## Sweep", _settings(result, report), *_counts(result)]
    if verdicts is None:
        parts.append("`sweep fit` writes the exponents. Any in this folder are of another state.")
    else:
        parts += [f"Verdicts on the {text(name)}: {_verdicts(n)}" for name, n in verdicts.items()]
        parts.append(
            "Every exponent, with its interval and verdict, is in [exponents.csv](exponents.csv)."
        )
    return "\n\n".join(filter(None, parts)) + "\n"


def _figure(figure: Drawn) -> list[str]:
    link = f"[{text(figure.name)}](figures/{figure.file})"
    return [
        f"## {text(figure.name)}",
        link if figure.file.endswith(".pdf") else f"!{link}",
        text(figure.caption),
        f"Verdicts: {_verdicts(figure.verdicts)}" if figure.verdicts else "",
    ]


def _verdicts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} `{verdict}`" for verdict, count in counts.items() if count) + "."


def _settings(result: Result, report: Report) -> str:
    metadata = result.store.metadata
    shown = dict(metadata.settings)
    for label in result.grid["features"].tolist():
        own = metadata.recipes[label].settings
        shown |= {f"{key} of {label}": own[key] for key in own if key in metadata.fields}
    shown |= report.model_dump(exclude={"description", "figures", "claims"}, exclude_defaults=True)
    rows = [[text(name), _values(values.tolist())] for name, values in result.grid.items()]
    rows += [[text(key), text(value)] for key, value in shown.items() if value is not None]
    return table(["axis or setting", "values"], rows)


def _values(values: list[Any]) -> str:
    def word(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else text(value)

    if len(values) <= 8:
        return ", ".join(map(word, values))
    return f"{word(values[0])}, {word(values[1])}, …, {word(values[-1])} ({len(values):,} values)"


def _counts(result: Result) -> list[str]:
    counts = result.counts
    rows = [[text(name), *(f"{n:,}" for n in by.values())] for name, by in counts.cells.items()]
    parts = [table(["cells", *next(iter(counts.cells.values()))], rows)]
    if counts.total(Status.PENDING):
        parts.append("A run may have gone on since; `sweep status` has the present counts.")
    for reason, samples in counts.failures.items():
        parts.append(f"{len(samples)} sample(s) failed: {text(reason)}")
    return parts
