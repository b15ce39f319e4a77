"""Run every bundled workflow into this folder, then set the paper's claims beside the results."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweep.pipeline.report.page import table
from sweep.pipeline.workflow.files import bundled, read

HERE = Path(__file__).parent
FEATURES = {"independent": "features != 'sine'", "generic": "features == 'sine'"}

# Table 1 row by row: ridge, features, variable, the range of s, the rate, and what Table 2 adds.
POLYNOMIAL = [
    ("strong", "independent", "bias", "", "Θ n^(−b s̃)", "tight"),
    ("strong", "generic", "bias", "", "O n^(−b s̃)", "tight"),
    ("strong", "independent", "variance", "", "Θ n^(−1 + b/(1+a))", "tight"),
    ("strong", "generic", "variance", "", "O n^(−1 + b/(1+a))", "unknown"),
    ("weak", "independent", "bias", "", "Θ n^(−(1+a) s̃)", "tight"),
    ("weak", "generic", "bias", "1 < s <= 2", "O n^(−(1+a) s̃)", "tight"),
    ("weak", "generic", "bias", "s > 2", "O n^(−(1+a) s̃)", ""),
    ("weak", "generic", "bias", "s <= 1", "O n^(−min(2(r−a), 2−a)₊)", ""),
    ("weak", "independent", "variance", "", "Θ 1", "tight"),
    ("weak", "generic", "variance", "", "O n^(2a)", "not tight"),
]
EXPONENTIAL = [
    ("strong", "independent", "bias", "", "Θ e^(−b s̃ n)", "tight"),
    ("strong", "generic", "bias", "", "O e^(−b s̃ n)", "tight"),
    ("strong", "independent", "variance", "", "Θ n^(−1 + b/a)", "tight"),
    ("strong", "generic", "variance", "", "O n^(−1 + b/a)", "unknown"),
    ("weak", "independent", "bias", "", "O e^(−a s̃ n)", "tight"),
    ("weak", "generic", "bias", "", "O e^(−a s̃ n)", "tight for s ≤ 2"),
    ("weak", "independent", "variance", "", "grows", ""),
    ("weak", "generic", "variance", "", "grows", ""),
]


@dataclass(frozen=True)
class Claim:
    decay: str
    ridge: str
    features: str
    variable: str
    source: str
    rate: str
    table_2: str

    @property
    def words(self) -> str:
        source = f", {self.source.replace('<=', '≤')}" if self.source else ""
        return f"{self.decay}, {self.ridge} ridge, {self.features}: {self.variable}{source}"

    @property
    def workflow(self) -> str:
        return "exponential" if self.decay == "exponential" else "phase-diagram-fine"

    @property
    def figure(self) -> str:
        name = self.variable
        if self.decay == "polynomial" and self.variable == "bias":
            name = "bias-ridge" if self.ridge == "strong" else "bias-ridgeless"
        return f"[{name}]({self.workflow}/figures/{name}.png)"

    def curves(self) -> pd.DataFrame:
        """The rows of exponents.csv that it covers, with its variable's columns unprefixed."""
        critical = "a" if self.decay == "exponential" else "1 + a"
        ridge = f"b {'<=' if self.ridge == 'strong' else '>'} {critical}"
        query = " and ".join(filter(None, [FEATURES[self.features], ridge, self.source]))
        fits = pd.read_csv(HERE / self.workflow / "exponents.csv").query(query)
        return fits.rename(columns=lambda name: name.removeprefix(f"{self.variable}_"))

    def example(self) -> str:
        """A query for one of them, to show."""
        if self.decay == "exponential":
            return f"r == 0.125 and b_ratio == {0.5 if self.ridge == 'strong' else 'inf'}"
        r = {"s > 2": 2, "s <= 1": 0.4}.get(self.source, 1)
        return f"a == 0.5 and r == {r} and b == {1 if self.ridge == 'strong' else 'inf'}"


def rows(claim: Claim) -> tuple[list[str], list[str]]:
    """The claim's rows in the two tables."""
    axes = ["a", "b", "r"] if claim.variable == "bias" else ["a", "b"]
    fits = claim.curves()
    one, fits = fits.query(claim.example()).iloc[0], fits.drop_duplicates(["features", *axes])
    verdicts = ", ".join(f"{count} {name}" for name, count in fits.verdict.value_counts().items())
    if claim.rate == "grows":
        verdicts += f"; the interval is above 0 in {(fits.low > 0).sum()}"
    first = [
        claim.words,
        claim.rate,
        ", ".join([one.features, *(f"{axis} = {one[axis]:g}" for axis in axes)]),
        "" if pd.isna(one.theory) else f"{one.theory:.2f}",
        f"{one.exponent:.2f} ± {one.high - one.exponent:.2f}",
        f"`{one.verdict}`",
        verdicts,
        claim.figure,
    ]
    gap = f"{(fits.exponent - fits.theory).median():+.2f}"
    return first, [claim.words, claim.table_2, gap, verdicts, claim.figure]


def page() -> str:
    claims = [Claim("polynomial", *row) for row in POLYNOMIAL]
    claims += [Claim("exponential", *row) for row in EXPONENTIAL]
    rates, tightness = zip(*map(rows, claims))
    workflows = [
        [f"[{name}]({name}/README.md)", read(path)["description"]]
        for name, path in bundled().items()
    ]
    header = ["claim", "rate", "cell", "paper", "measured", "verdict", "all cells", "figure"]
    parts = [
        "# Results",
        "`python results/regenerate.py` writes everything in this folder. "
        "[Fits](../docs/fits.md#verdicts) explains the verdicts, and "
        "[Theory](../docs/theory.md) lists the paper's mistakes.",
        "## Table 1: the rates",
        "s̃ = min(s, 2). Independent features are Gaussian and Rademacher ones, and generic "
        "features are sines. Each row shows one cell with its 95% interval, then the verdicts of "
        "all the cells that the claim covers. All exponents are those of the mean over seeds.",
        table(header, rates),
        "## Table 2: which bounds are tight",
        "A bound is tight where the measured exponent meets it. A negative gap means that the risk "
        "falls faster, which at these sizes is also how a `pre_asymptotic` cell looks.",
        table(
            ["claim", "Table 2", "median gap", "all cells", "figure"],
            [row for row in tightness if row[1]],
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
