import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, SWEEP, TINY, cli, write_workflow

import sweep
from sweep import cli as command_line
from sweep.model.linear.spectral import Spectral


def test_list_and_init_give_a_workflow_to_edit_and_never_overwrite():
    assert "phase-diagram" in cli("list").stdout
    assert cli("init", "quickstart").returncode == 0
    assert Path("quickstart.toml").read_bytes() == (ROOT / "workflows/quickstart.toml").read_bytes()
    assert cli("init", "quickstart").returncode == 2
    assert "did you mean 'quickstart'" in cli("run", "quickstrat").stderr


def test_fit_and_plot_work_from_the_store_alone():
    sweep.run(**TINY | {"n": [8, 12, 16, 24]}, out="mine", plots=False)
    assert cli("fit", "mine", "--window", 12, 24, "--noise", 0.1).returncode == 0
    assert set(pd.read_csv("mine/exponents.csv").risk_points) == {3}
    assert (
        cli(
            "plot", "mine", "--x", "a", "--y", "r", "--select", "b=inf", "--format", "pdf"
        ).returncode
        == 0
    )
    assert Path("mine/figures/bias-a-r-b_inf.pdf").read_bytes().startswith(b"%PDF")
    wrong = cli("plot", "mine", "--x", "a", "--y", "r", "--select", "b=7")
    assert wrong.returncode == 2 and "b has no value 7" in wrong.stderr


def test_failed_cells_make_the_exit_status_1_only_where_they_were_asked_for(monkeypatch, capsys):
    compute = Spectral.compute
    monkeypatch.setattr(
        Spectral, "compute", lambda self, *call: 1 / 0 if call[2] == 2 else compute(self, *call)
    )
    for seeds, status in (3, 1), (2, 0):
        with pytest.raises(SystemExit) as stopped:
            command_line.app(["run", write_workflow(seeds=seeds), "--no-plots", "--workers", "1"])
        assert (
            stopped.value.code == status
            and ("ZeroDivisionError" in capsys.readouterr().out) == status
        )


def test_importing_is_light():
    code = "import sys, sweep.cli; sweep.risk\n"
    code += "assert not {'dask', 'matplotlib', 'xarray'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_run_finishes_when_nobody_reads_its_output():
    command = [*SWEEP, "run", write_workflow(), "--out", "mine"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(120) == 0
    assert list(Path("mine/figures").glob("*.png"))


def test_any_text_can_be_printed_in_a_narrow_encoding():
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = cli("run", write_workflow(), "--out", "λ", "--no-plots", env=narrow, encoding="cp1252")
    assert done.returncode == 0 and "exponents.csv" in done.stdout
