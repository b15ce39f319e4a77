"""Run every bundled workflow into this folder, then write README.md: the paper's claims beside the measurements."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweep.pipeline.report.page import table
from sweep.pipeline.workflow.files import bundled, read

HERE = Path(__file__).parent
INDEPENDENT, GENERIC = "features != 'sine'", "features == 'sine'"


@dataclass(frozen=True)
class Claim:
    """cells: a query for the rows of exponents.csv that the claim covers. example: one of them, to show."""

    words: str
    rate: str
    workflow: str
    variable: str
    cells: str
    example: str
    figure: str
    table_2: str = ""


def claims() -> list[Claim]:
    found = []
    strong, weak = "b <= 1 + a", "b > 1 + a"
    for ridge, variable, independent, generic in [
        (strong, "bias", ("Θ n^(−b s̃)", "tight"), [("O n^(−b s̃)", "tight", "")]),
        (
            strong,
            "variance",
            ("Θ n^(−1 + b/(1+a))", "tight"),
            [("O n^(−1 + b/(1+a))", "unknown", "")],
        ),
        (
            weak,
            "bias",
            ("Θ n^(−(1+a) s̃)", "tight"),
            [
                ("Θ n^(−(1+a) s̃)", "tight", "1 < s <= 2"),
                ("O n^(−(1+a) s̃)", "", "s > 2"),
                ("O n^(−min(2(r−a), 2−a)₊)", "", "s <= 1"),
            ],
        ),
        (weak, "variance", ("Θ 1", "tight"), [("O n^(2a)", "not tight", "")]),
    ]:
        figure = (
            "variance"
            if variable == "variance"
            else "bias-ridge"
            if ridge == strong
            else "bias-ridgeless"
        )
        for kind, features, (rate, tight, source) in [
            ("independent", INDEPENDENT, (*independent, "")),
            *(("generic", GENERIC, part) for part in generic),
        ]:
            r = {"s > 2": 2, "s <= 1": 0.4}.get(source, 1)
            words = (
                f"polynomial, {'strong' if ridge == strong else 'weak'} ridge, {kind}: {variable}"
            )
            words += f", {source.replace('<=', '≤')}" if source else ""
            cells = " and ".join(filter(None, [features, ridge, source]))
            example = f"a == 0.5 and r == {r} and b == {1 if ridge == strong else 'inf'}"
            found.append(
                Claim(words, rate, "phase-diagram", variable, cells, example, figure, tight)
            )
    for ridge, variable, *rates in [
        ("strong", "bias", ("Θ e^(−b s̃ n)", "tight"), ("O e^(−b s̃ n)", "tight")),
        ("strong", "variance", ("Θ n^(−1 + b/a)", "tight"), ("O n^(−1 + b/a)", "unknown")),
        ("weak", "bias", ("O e^(−a s̃ n)", "tight"), ("O e^(−a s̃ n)", "tight for s ≤ 2")),
        ("weak", "variance", ("grows", ""), ("grows", "")),
    ]:
        for kind, features, (rate, tight) in zip(
            ("independent", "generic"), (INDEPENDENT, GENERIC), rates
        ):
            cells = f"{features} and b_ratio {'<=' if ridge == 'strong' else '>'} 1"
            example = f"r == 0.125 and b_ratio == {0.5 if ridge == 'strong' else 'inf'}"
            words = f"exponential, {ridge} ridge, {kind}: {variable}"
            found.append(
                Claim(words, rate, "exponential", variable, cells, example, variable, tight)
            )
    return found


def rows(claim: Claim) -> tuple[list[str], list[str]]:
    """The claim's rows in the two tables."""
    fits = pd.read_csv(HERE / claim.workflow / "exponents.csv").query(claim.cells)
    fits = fits.rename(columns=lambda name: name.removeprefix(f"{claim.variable}_"))
    axes = ["a", "b", "r"] if claim.variable == "bias" else ["a", "b"]
    one, fits = fits.query(claim.example).iloc[0], fits.drop_duplicates(["features", *axes])
    verdicts = ", ".join(
        f"{count} {verdict}" for verdict, count in fits.verdict.value_counts().items()
    )
    if claim.rate == "grows":
        verdicts += f"; the interval is above 0 in {(fits.low > 0).sum()}"
    figure = f"[{claim.figure}]({claim.workflow}/figures/{claim.figure}.png)"
    first = [
        claim.words,
        claim.rate,
        ", ".join([one.features, *(f"{axis} = {one[axis]:g}" for axis in axes)]),
        "" if pd.isna(one.theory) else f"{one.theory:.2f}",
        f"{one.exponent:.2f} ± {one.high - one.exponent:.2f}",
        f"`{one.verdict}`",
        verdicts,
        figure,
    ]
    gap = f"{(fits.exponent - fits.theory).median():+.2f}"
    return first, [claim.words, claim.table_2, gap, verdicts, figure]


def page() -> str:
    both = [rows(claim) for claim in claims()]
    workflows = [
        [f"[{name}]({name}/README.md)", read(path)["description"]]
        for name, path in bundled().items()
    ]
    parts = [
        "# Results",
        "`python results/regenerate.py` writes everything in this folder. "
        "[Theory and verdicts](../docs/theory.md) explains the verdicts, and lists the paper's mistakes.",
        "## Table 1: the rates",
        "s̃ = min(s, 2). Independent features are Gaussian and Rademacher ones, and generic features are sines. "
        "Each row shows one cell with its 95% interval, then the verdicts of all the cells that the claim covers.",
        table(
            ["claim", "rate", "cell", "paper", "measured", "verdict", "all cells", "figure"],
            [r for r, _ in both],
        ),
        "## Table 2: which bounds are tight",
        "A bound is tight where the measured exponent meets it. A negative gap means that the risk falls faster, "
        "which at these sizes is also how a `pre_asymptotic` cell looks.",
        table(
            ["claim", "Table 2", "median gap", "all cells", "figure"],
            [row for _, row in both if row[1]],
        ),
        "## Workflows",
        table(["workflow", "what it shows"], workflows),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for name in bundled():
        print(f"== {name}", flush=True)
        subprocess.run(
            [sys.executable, "-m", "sweep", "run", name, "--out", HERE / name], check=True
        )
    (HERE / "README.md").write_text(page(), encoding="utf-8")
