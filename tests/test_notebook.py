"""A notebook's cells, in a real Jupyter kernel."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import ROOT, TINY, wait_until
from jupyter_client.manager import KernelManager

import sweep

SLOW = "features=['toy'], n=[2, 4, 8], power=1, seeds=400, pause=0.01, model=Toy, workers=1"


class Notebook:
    def __init__(self, manager):
        self.manager, self.client = manager, manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)

    def run(self, code, interrupt_when=None):
        """The cell's outputs as a notebook would save them, and every text that they have had."""
        request = self.client.execute(code, stop_on_error=False)
        if interrupt_when:
            wait_until(interrupt_when)
            self.manager.interrupt_kernel()
        outputs, self.history = {}, []
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if content.get("execution_state") == "idle":
                return list(outputs.values())
            if kind not in ("status", "execute_input"):
                place = content.get("transient", {}).get("display_id", message["msg_id"])
                outputs[place] = content.get("data", content)
                self.history.append(outputs[place].get("text/plain", ""))


@pytest.fixture(scope="module")
def notebook():
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        ipc = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        manager = KernelManager(connection_file=f"{folder}/kernel.json", **ipc)
        # This interpreter, whatever kernels the machine has.
        manager.kernel_spec_manager.kernel_dirs = []
        environment = {key: value for key, value in os.environ.items() if key != "MPLBACKEND"}
        paths = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
        manager.start_kernel(
            cwd=folder, env=environment | {"PYTHONPATH": paths, "IPYTHONDIR": folder}
        )
        session = Notebook(manager)
        session.folder = Path(folder)
        try:
            assert not session.run("import sweep; from helpers import TINY, Toy")
            session.run("ds = sweep.run(**TINY, workers=1)")
            yield session
        finally:
            session.client.stop_channels()
            manager.shutdown_kernel(now=True)


@pytest.mark.parametrize(
    ("code", "figures"),
    [
        ("sweep.plot.learning_curves(ds)", 1),
        ("figure = sweep.plot.exponents(ds, 'a')", 1),
        ("import matplotlib.pyplot as plt; figure = sweep.plot.learning_curves(ds); plt.show()", 1),
        ("sweep.plot.learning_curves(ds); sweep.plot.exponents(ds, 'a')", 2),
    ],
)
def test_each_figure_shows_once(notebook, code, figures):
    assert ["image/png" in output for output in notebook.run(code)] == [True] * figures


def test_a_run_has_one_bar_that_ends_over_all_its_rounds_and_shows_no_figure(notebook):
    keys = "half_width=0.15, max_seeds=40, figures=[dict(name='f', kind='curves')], out='rounds'"
    (bar,) = notebook.run(f"grown = sweep.run(**TINY | dict(seeds=4), {keys}, workers=1)")
    assert re.fullmatch(r"([\d,]+) of \1 cells \(100%\), done", bar["text/plain"])
    assert 'value="100"' in bar["text/html"]
    assert sum("100%" in text for text in notebook.history) == 1
    assert sweep.open(notebook.folder / "rounds").sizes["seed"] > 4
    assert (notebook.folder / "rounds/figures/f.png").exists()


@pytest.mark.parametrize(("out", "words"), [("kept", "kept in kept"), (None, "Nothing is kept")])
def test_an_interrupt_stops_the_cell_and_says_in_one_line_what_is_kept(notebook, out, words):
    log = notebook.folder / f"{out}.log"
    bar, error = notebook.run(
        f"sweep.run({SLOW}, log={log.name!r}, out={out!r}); print('went on')",
        interrupt_when=lambda: log.exists() and len(log.read_text().splitlines()) > 5,
    )
    (line,) = error["traceback"]
    assert error["ename"] == "KeyboardInterrupt" and words in line and "\n" not in line
    assert bar["text/plain"].endswith("stopped")
    if out:
        computed = len(log.read_text().splitlines())
        kept = sweep.open(notebook.folder / out).height.count()
        assert computed - 1 <= kept <= computed  # the last may have been under way


def test_a_script_can_show_a_figure_and_a_run_leaves_pyplot_alone():
    figures = [{"name": "f", "kind": "phase", "x": "a", "y": "r"}, {"name": "g", "kind": "curves"}]
    code = f"""
import sys, sweep
from math import inf
ds = sweep.run(**{TINY}, figures={figures}, out="out", workers=1)
assert "matplotlib.pyplot" not in sys.modules
figure = sweep.plot.learning_curves(ds)
import matplotlib.pyplot as plt
assert [plt.figure(number) for number in plt.get_fignums()] == [figure]
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"MPLBACKEND": "agg"})
