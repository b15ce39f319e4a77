"""A store goes on only with the code, the values and the random draws that made it."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import QUIET, ROOT, TINY, stored

import sweep
from sweep.model.features import Gaussian

FEATURES = """
import functools
from dataclasses import dataclass

import numpy as np

import limits

CLIP = 15
WEIGHTS = np.full(3, 16.0)
CALLS = []


@dataclass
class Cap:
    level: float = 17

    def __call__(self, z):
        return np.minimum(z, self.level + 18)


def floor(z, least=-19):
    return np.maximum(z, least - 20)


def enclosing(reach):
    def features(rng, n, p):
        from more_limits import FAR

        CALLS.append(f"{ {'k': n}['k']!r:>{p}}")
        z = np.clip(rng.standard_normal((n, p)), -CLIP * limits.SCALE, WEIGHTS.max() * reach)
        return cap(lifted(z)).clip(-FAR, 21)

    return features


cap, lifted = Cap(), functools.partial(floor, least=-22)
features = enclosing(23)
"""
MODEL = """
import numpy as np

from sweep.cells import Cells
from sweep.model.base import Cost, Model, Variable


class Line(Model):
    shift: float = 0
    weights: object = None

    def variables(self):
        return {"height": Variable((), "a height")}

    def cost(self, features, n, sizes):
        return Cost(0, 0.001, 0)

    def compute(self, features, n, seed, grid):
        return {name: Cells.of(self.shift + 1 / n) for name in self.variables()}
"""
LINE = {"features": ["line"], "n": [1, 2, 4], "seeds": 1}


@pytest.fixture
def defined(monkeypatch):
    """Runs a file's text as a new Python process would, and gives one of its names."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def define(text, name, scale=24, far=25):
        Path("limits.py").write_text(f"SCALE = {scale}")
        Path("more_limits.py").write_text(f"FAR = {far}")
        for module in "limits", "more_limits":
            monkeypatch.delitem(sys.modules, module, raising=False)
        Path("own.py").write_text(text)
        return runpy.run_path("own.py")[name]

    return define


def run(features, **keys):
    return sweep.run(**TINY | {"features": features} | keys, **QUIET)


@pytest.mark.parametrize("number", ["15", "16", "17", "18", "19", "20", "21", "22", "23"])
def test_any_number_that_a_function_reaches_is_guarded(number, defined):
    """None of these changes shows in a trial draw."""
    run(defined(FEATURES, "features"))
    with pytest.raises(sweep.InputError, match="holds other numbers"):
        run(defined(FEATURES.replace(number, "100"), "features"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"scale": 100}, "limits.SCALE.* was 24"), ({"far": 100}, "FAR.* was 25")],
)
def test_a_value_in_another_module_is_guarded_and_named(change, message, defined):
    run(defined(FEATURES, "features"))
    with pytest.raises(sweep.InputError, match=message):
        run(defined(FEATURES, "features", **change))


def test_remarks_layout_and_a_counter_change_nothing(defined):
    features = defined(FEATURES, "features")
    before = run(features)
    run(features, seeds=4)  # by now its list of calls is long
    remarked = FEATURES.replace("n, p):\n", 'n: int, p):\n        """Clipped."""\n\n        # so\n')
    relaid = remarked.replace("np.maximum(z, ", "np.maximum(\n        z,\n        ")
    xr.testing.assert_equal(run(defined(relaid, "features")), before)


def test_an_edit_that_was_not_loaded_yet_does_not_pass_for_the_loaded_code(defined):
    loaded, edited = defined(FEATURES, "features"), FEATURES.replace("21", "100")
    Path("own.py").write_text(edited)
    run(loaded)
    with pytest.raises(sweep.InputError, match="the code of features has changed"):
        run(defined(edited, "features"))


def test_code_without_a_file_is_guarded_too():
    def typed(clip):
        return eval(f"lambda rng, n, p: rng.standard_normal((n, p)).clip(-{clip}, {clip})")

    run(typed(15))
    run(typed(15), seeds=4)
    with pytest.raises(sweep.InputError, match="the code of lambda has changed"):
        run(typed(100))


def other_pythons():
    found = (shutil.which(f"python3.{minor}") for minor in range(11, 16))
    pyenv = Path(sys.base_prefix).parent.glob("3.1[1-9]*/bin/python")
    working = (python for python in [*filter(None, found), *pyenv] if version_of(python))
    return {version_of(python): str(python) for python in working}


def version_of(python):
    command = [python, "-c", "import sys; print(sys.version_info[:2])"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_the_hash_of_the_source_is_the_same_in_every_python():
    """The module needs only the standard library, so any Python on this machine can run it."""
    if len(pythons := other_pythons()) < 2:
        pytest.skip("needs a second version of Python")
    Path("own.py").write_text(FEATURES)
    script = f"""
import pathlib, runpy, sys, types
sys.modules["sweep.hashing"] = hashing = types.ModuleType("hashing")
hashing.short_hash = lambda text: text
syntax = runpy.run_path({str(ROOT / "sweep/model/identity/syntax.py")!r})
whole = compile(pathlib.Path("own.py").read_text(), "own.py", "exec")
names = "features", "floor", "__call__"
print([syntax["source_hash"](code) for code in syntax["nested"](whole) if code.co_name in names])
"""
    hashes = {subprocess.check_output([python, "-c", script]) for python in pythons.values()}
    assert len(hashes) == 1 and hashes.pop().count(b"Return") == 3


def test_another_python_is_accepted_by_the_source(defined, monkeypatch):
    run(defined(FEATURES, "features"))
    monkeypatch.setattr("sweep.model.identity.code._PYTHON", "3.99")
    monkeypatch.setattr("sweep.model.identity.code.bytecode_hash", lambda code: "other")
    run(defined(FEATURES, "features"), seeds=4)
    monkeypatch.setattr("sweep.model.identity.code._PYTHON", "3.98")
    with pytest.raises(sweep.InputError, match="the code of features has changed"):
        run(defined(FEATURES.replace("21", "100"), "features"))


def test_a_function_whose_cells_all_failed_may_be_mended(defined):
    broken = defined(FEATURES.replace("standard_normal", "standard_norml"), "features")
    with pytest.warns(RuntimeWarning, match="standard_norml"):
        before = run(["gaussian", broken])
    mended = run(["gaussian", defined(FEATURES, "features")])
    assert mended.bias.notnull().all()
    xr.testing.assert_equal(mended.sel(features="gaussian"), before.sel(features="gaussian"))


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (MODEL, {"shift": 5}, "shift was 0 and is now 5"),
        (MODEL.replace("= 0\n", "= 5\n"), {}, "shift was 0 and is now 5"),
        (MODEL, {"weights": np.arange(1.0, 4)}, "weights, which Line uses"),
        (MODEL.replace("1 / n", "2 / n"), {}, "the code of Line has changed"),
        (MODEL.replace('t")}', 't"), "more": Variable((), "")}'), {}, "the variables were"),
    ],
)
def test_a_models_fields_and_code_are_guarded_unasked(text, keys, message, defined):
    before = sweep.run(model=defined(MODEL, "Line"), weights=np.ones(3), **LINE, **QUIET)
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(model=defined(text, "Line"), **{"weights": np.ones(3)} | keys, **LINE, **QUIET)
    xr.testing.assert_identical(stored("mine"), before)


def test_a_models_cost_may_be_edited(defined):
    for text in MODEL, MODEL.replace("0.001", "0.002"):
        ds = sweep.run(model=defined(text, "Line"), **LINE, **QUIET)
    assert ds.height.values.ravel().tolist() == [1, 0.5, 0.25]


class OtherNumpy(np.random.Generator):
    def standard_normal(self, *arguments, **keywords):
        return -super().standard_normal(*arguments, **keywords)


@pytest.mark.parametrize(
    "keys",
    [
        TINY,
        {"model": "kernel", "features": "laplace", "domain": "disk", "n": 4, "b": 1, "seeds": 1},
    ],
)
def test_another_sampler_is_refused(keys, monkeypatch):
    sweep.run(**keys, **QUIET)
    monkeypatch.setattr(np.random, "default_rng", lambda seed: OtherNumpy(np.random.PCG64(seed)))
    with pytest.raises(sweep.InputError, match=r"trial draw of .* has changed"):
        sweep.run(**keys | {"seeds": 4}, **QUIET)


def test_a_worker_that_draws_otherwise_stops_the_run(monkeypatch):
    monkeypatch.setattr(Gaussian, "draw", lambda _, rng, n, p: rng.standard_normal((n, p)))
    with pytest.raises(sweep.InputError, match="draws other samples of gaussian"):
        sweep.run(**TINY | QUIET | {"workers": 2})
    assert stored("mine").bias.isnull().all()


def test_every_version_that_computed_cells_is_kept(monkeypatch):
    sweep.run(**TINY, **QUIET)
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    versions = json.loads(sweep.run(**TINY | {"seeds": 4}, **QUIET).attrs["versions"])
    assert versions["python"] == f"{sys.version.split()[0]}, 3.99.0"


PRELUDE = """
import collections, functools
import numpy as np, scipy.sparse
from sweep.cells import Cells
from sweep.model.base import Model, Variable
import limits

class Counted:
    def __init__(self, k):
        self.k, self.calls = k, 0

    def __call__(self):
        self.calls += 1
        return self.k

def scale_of(module):
    return module.SCALE

@functools.singledispatch
def dispatched(x):
    return 0

{}

class Line(Model):
    _private = {}

    def variables(self):
        return {{"height": Variable((), "a height")}}

    def compute(self, features, n, seed, grid):
        return {{"height": Cells.of(float({}) + self._private)}}
"""


@pytest.mark.parametrize(
    ("definition", "use", "before", "after"),
    [
        ("ACT = np.tanh", "ACT(1)", "tanh", "sin"),
        ("", "1", "_private = 0", "_private = 2"),
        ("COUNTED = Counted(17)", "COUNTED()", "17", "18"),
        ("CONFIG = {'k': 17}", "CONFIG.setdefault('other', 1) * CONFIG['k']", "17", "18"),
        ("SPARSE = scipy.sparse.csr_array([[17.0]])", "SPARSE.max()", "17", "18"),
        ("dispatched.register(int, lambda x: 17)", "dispatched(1)", "17", "18"),
        ("EACH = np.frompyfunc(lambda x: 17, 1, 1)", "EACH(1)", "17", "18"),
        ("TABLE = collections.defaultdict(lambda: 17)", "TABLE[n]", "17", "18"),
        ("RNG = np.random.default_rng(17)", "RNG.random()", "17", "18"),
        ("", "scale_of(limits)", "", ""),
        ("", "getattr(limits, 'SCALE')", "", ""),
    ],
)
def test_settings_are_found_wherever_they_are_kept(definition, use, before, after, defined):
    text = PRELUDE.format(definition, 0, use)
    for seeds in 1, 2:
        sweep.run(model=defined(text, "Line"), **LINE | {"seeds": seeds}, **QUIET)
    edited = defined(text.replace(before, after), "Line", scale=24 if before else 25)
    with pytest.raises(sweep.InputError, match="holds other numbers"):
        sweep.run(model=edited, **LINE, **QUIET)
