import re
import shlex
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, cli

import sweep
from sweep.pipeline.workflow.schema import load

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    if page.stem == "tutorial":
        table = capsys.readouterr().out.partition("|\nThe")[0]
        assert "contradicts" in table and table in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.stem
)
def test_commands_run(page):
    for line in "".join(blocks(page, "console")).splitlines():
        result = cli(*shlex.split(line.removeprefix("$ sweep ")))
        assert result.returncode == 0, result.stderr


def test_workflow_examples_run_and_the_slurm_table_is_accepted():
    tables = blocks(ROOT / "docs/workflows.md", "toml") + blocks(ROOT / "docs/figures.md", "toml")
    Path("flow.toml").write_text("\n".join(tables))
    sweep.run("flow.toml", out="mine")
    assert Path("mine/figures/saturation.png").exists()
    assert (
        load("flow.toml", tomllib.loads(blocks(ROOT / "docs/clusters.md", "toml")[0])).queue.workers
        == 2
    )


@pytest.mark.parametrize("page", [*PAGES, ROOT / "results/README.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
