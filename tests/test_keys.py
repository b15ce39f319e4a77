"""Each key is described once, on its field. The docs and `help` must follow."""

import doctest
import re

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT

import sweep
from sweep.analysis.options import Claim
from sweep.model.catalogue import MODELS, model_class
from sweep.pipeline.workflow.figures import KINDS, FigureSpec
from sweep.pipeline.workflow.queue import Queue
from sweep.pipeline.workflow.schema import Report
from sweep.pipeline.workflow.seeding import Seeding

WORKFLOW = [*map(model_class, MODELS), Report, Seeding]
PUBLIC = {name: getattr(sweep, name) for name in [*sweep.__all__, "open"] if name != "plot"}
PUBLIC |= {f"plot.{name}": getattr(sweep.plot, name) for name in sweep.plot.__all__}


def described(classes):
    return {
        (field.alias or name, field.description)
        for kind in classes
        for name, field in kind.model_fields.items()
        if not (name == "kind" and kind in KINDS.values())  # each fixes that of their base
    }


def test_the_docs_key_tables_are_the_fields():
    text = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    tables = re.findall(r"^\| key \| meaning \| default \|\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    rows = set(re.findall(r"^\| `(\w+)` \| (.*?) \|", "".join(tables), re.MULTILINE))
    assert rows == described([*WORKFLOW, Queue, Claim, FigureSpec, *KINDS.values()])


def test_help_on_run_names_every_key():
    named = set(re.findall(r"`(\w+)`", sweep.run.__doc__))
    assert {key for key, _ in described(WORKFLOW)} <= named


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example_that_runs(name):
    names = PUBLIC | {"sweep": sweep, "np": np, "xr": xr}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
