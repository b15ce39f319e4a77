"""A user's files are never deleted or overwritten, and the page is never out of date."""

import shutil
from pathlib import Path

import pytest
import zarr
from helpers import QUIET, TINY, TOY, cli, stored

import sweep

PAGE = Path("mine/README.md")
WIDER = {"n": [2, 4, 8, 16]}


def page():
    return PAGE.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["README.md", "risk.zarr/zarr.json"])
def test_someone_elses_folder_is_left_alone(name):
    (path := Path("mine", name)).parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(sweep.InputError, match=r"did not write|not a store that sweep wrote"):
        sweep.run(**TINY, **QUIET)
    assert path.read_text() == "mine"
    assert not Path("mine/.lock").exists()


@pytest.mark.parametrize("name", ["risk.zarr.previous", "risk.zarr.next"])
def test_a_backup_is_kept_whatever_its_name(name):
    sweep.run(**TOY, **QUIET)
    shutil.copytree("mine/risk.zarr", Path("mine", name))
    files = sorted(Path("mine", name).rglob("*"))
    sweep.run(**TOY | WIDER, **QUIET)
    assert sorted(Path("mine", name).rglob("*")) == files


def test_files_in_the_store_come_along_when_it_grows():
    sweep.run(**TOY, **QUIET)
    Path("mine/risk.zarr/notes.txt").write_text("notes")
    Path("mine/risk.zarr/draft.partial").write_text("draft")
    Path("mine/risk.zarr/height/more.txt").write_text("more")
    zarr.open_array("mine/risk.zarr/height").attrs["unit"] = "m"
    sweep.run(**TOY | WIDER, **QUIET)
    assert Path("mine/risk.zarr/notes.txt").read_text() == "notes"
    assert Path("mine/risk.zarr/draft.partial").read_text() == "draft"
    assert Path("mine/risk.zarr/height/more.txt").read_text() == "more"
    assert stored("mine").height.unit == "m"


def test_lines_added_anywhere_on_the_page_are_kept_and_the_rest_is_renewed():
    sweep.run(**TOY, out="mine")
    edited = page().replace("## Sweep", "In the middle.\n\n## Sweep")
    PAGE.write_text(f"On top.\n{edited}\n## Notes\n\nAt the end.\n", encoding="utf-8")
    for seeds in 5, 6:
        sweep.run(**TOY | {"seeds": seeds}, out="mine")
    assert page().endswith("On top.\n\nIn the middle.\n\n## Notes\n\nAt the end.\n")
    assert page().count("| seed |") == 1 and "| seed | 0, 1, 2, 3, 4, 5 |" in page()


def test_a_page_that_was_taken_over_is_left_and_a_folder_without_its_store_is_reused():
    sweep.run(**TOY, **QUIET)
    shutil.rmtree("mine/risk.zarr")
    sweep.run(**TOY, **QUIET)
    PAGE.write_text("my notes")
    sweep.run(**TOY | WIDER, out="mine")
    assert page() == "my notes"


@pytest.mark.parametrize("name", ["exponents.csv", "figures/height-curves.png"])
def test_an_edited_output_is_moved_aside(name):
    sweep.run(**TOY, out="mine")
    for version in "first", "second":
        Path("mine", name).write_text(version)
        with pytest.warns(RuntimeWarning, match="may hold your own work"):
            sweep.run(**TOY, out="mine")
    kept = [path.read_text() for path in Path("mine/kept").rglob("*.*")]
    assert sorted(kept) == ["first", "second"]
    assert Path("mine", name).stat().st_size > 100


def test_without_plots_the_page_shows_figures_only_while_they_are_true():
    sweep.run(**TOY, out="mine")
    sweep.run(**TOY, **QUIET)
    assert "figures/height-curves.png" in page()
    sweep.run(**TOY | WIDER, **QUIET)
    assert "| n | 2, 4, 8, 16 |" in page() and "figures/" not in page()
    assert cli("plot", "mine").returncode == 0
    assert "figures/height-curves.png" in page() and "(exponents.csv)" in page()
    assert cli("fit", "mine", "--window", 4, 16).returncode == 0
    assert "| window | (4.0, 16.0) |" in page() and "figures/" not in page()


def test_the_page_of_a_stopped_run_says_so(monkeypatch):
    sweep.run(**TOY, out="mine")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sweep.run(**TOY | WIDER, out="mine", workers=1)
    assert stored("mine").n.size == 4
    assert "was stopped" in page() and "| n |" not in page() and "figures/" not in page()
