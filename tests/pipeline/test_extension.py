"""A user's own model, features or kernel, from a script or a workflow file."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import QUIET, TINY, cli, write_workflow

import sweep
from sweep.cells import Cells
from sweep.model.axes import Exponents
from sweep.model.base import Model, Variable
from sweep.model.features import Family, Gaussian
from sweep.model.linear.spectral import Spectral

GRID = {"features": "plain", "n": [2, 4, 8], "power": [1, 2], "scale": [1, 2, 3], "seeds": 4}


class Power(Model):
    power: Exponents
    scale: Exponents
    noise: float = 0.0

    def own_axes(self):
        return {"power": np.array(self.power)[::-1], "scale": np.array(self.scale)}

    def variables(self):
        return {"height": Variable(("scale", "power"), "a height")}

    def heights(self, n, grid):
        return np.outer(grid["scale"], float(n) ** -(grid["power"] + self.noise))

    def compute(self, features, n, seed, grid):
        return {"height": Cells.of(self.heights(n, grid))}

    def theory(self, ds):
        return {"height": sweep.Theory(claim=-ds.power - self.noise, tight=True)}


class Transposed(Power):
    def heights(self, n, grid):
        return super().heights(n, grid).T


class StudentT(Family):
    def draw(self, rng, n, p):
        return rng.standard_t(5, (p, n)).T * np.sqrt(3 / 5)


def test_odd_declarations_work_and_the_theory_is_judged():
    """One name for features, an unsorted axis, dimensions in another order, a field `noise`."""
    sweep.run(model=Power, **GRID | {"scale": 2}, noise=1, **QUIET)
    ds = sweep.run(model=Power, **GRID, noise=1, **QUIET)
    assert ds.features.values.tolist() == ["plain"]
    expected = ds.scale * ds.n ** -(ds.power + 1)
    xr.testing.assert_allclose(*xr.broadcast(ds.height, expected), rtol=1e-14, atol=0)
    table = pd.read_csv("mine/exponents.csv")
    assert (table.height_theory == -table.power - 1).all()
    assert (table.height_verdict == "matches").all()


def test_any_plain_field_of_a_model_can_be_listed_with_its_theory():
    fits = sweep.fit(sweep.run(model=Power, **GRID, noise=[0, 0.5]))
    xr.testing.assert_allclose(fits.height_exponent, fits.height_theory)
    assert fits.height_theory.sel(noise=0.5, power=2, scale=1).item() == -2.5


def test_a_built_in_model_passed_as_its_class_is_that_model():
    assert sweep.fit(sweep.run(model=Spectral, **TINY, **QUIET)).bias_theory.notnull().all()
    assert sweep.run(**TINY, **QUIET).attrs["model"] == "spectral"


@pytest.mark.parametrize("scale", [[1, 2], [1, 2, 3]])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_transposed_result_is_one_error(scale, workers):
    with pytest.raises(sweep.InputError, match=r"height with shape \(\d, \d\), but its axes"):
        sweep.run(model=Transposed, **GRID | {"scale": scale}, workers=workers)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"compute": lambda *_: {}}, r"compute must return \['height'\]"),
        ({"compute": lambda *_: {"height": np.ones((3, 2))}}, "as Cells.of"),
        ({"variables": lambda _: {"height": Variable(("depth",), "")}}, "height spans"),
        ({"variables": lambda _: {"n": Variable((), "")}}, "the name 'n' is taken"),
        ({"compute": lambda *_: {"height": Cells.of(np.ones((3, 2)) * 1j)}}, "all real"),
        ({"cost": lambda *_: 1}, "cost must give a Cost, not 1"),
        ({"variables": lambda _: {}}, "must declare a Variable that is a curve"),
        ({"own_axes": lambda _: {"seed": [1]}}, "'seed' is the name of a sample axis"),
        ({"__annotations__": {"out": int}, "out": 1}, "rename the field out"),
    ],
)
def test_a_broken_contract_is_named(members, message):
    broken = type("Broken", (Power,), members | {"__module__": __name__})
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(model=broken, **GRID)


@pytest.mark.parametrize("features", [StudentT, StudentT(), {"StudentT": StudentT}])
def test_a_family_is_passed_as_it_is(features):
    cell = sweep.run(**TINY | {"features": features}).isel(n=0, a=0, b=0, r=0, seed=0)
    problem = sweep.problem(cell, features=StudentT)
    found = sweep.risk(problem.design, problem.eigenvalues, problem.target, problem.ridge)
    assert cell.features.item() == "StudentT" and cell.independent.item()
    assert found.bias == pytest.approx(cell.bias.item(), rel=1e-9, abs=0)


def test_a_subclass_does_not_inherit_the_exactness_of_its_base():
    class RankOne(Gaussian):
        def draw(self, rng, n, p):
            return np.outer(rng.standard_normal(n), rng.choice([-1, 1], p) * rng.random(p) * 3**0.5)

    keys = {"features": RankOne, "n": 3, "p": 64, "a": 1, "b": np.inf, "r": 1, "seeds": 1}
    assert sweep.run(**keys).variance_status.item() == sweep.Status.UNRESOLVED


SCRIPT = """
import numpy as np, xarray as xr, sweep
from sweep.model.kernel.functions import KERNELS, Kernel

class Cauchy(Kernel):
    def __call__(self, x):
        return 1 / (1 + x * x)

KERNELS["cauchy"] = Cauchy()
keys = dict(model="kernel", features=["cauchy", {"same": Cauchy}], domain="disk", n=[4, 8], b=1)
one, two = (sweep.run(**keys, seeds=2, test_points=64, workers=count) for count in (1, 2))
assert one.bias.notnull().all() and (one.bias[0] == one.bias[1].values).all()
xr.testing.assert_allclose(one, two, rtol=1e-12, atol=0)
"""


def test_a_scripts_kernel_gives_the_same_on_any_number_of_workers():
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


OWN = """
from pathlib import Path
import sweep
from sweep.cells import Cells
from sweep.model.base import Model, Variable
from beside import WIDTH

Path("imported").touch()

def flat(rng, n, p):
    return rng.uniform(-WIDTH, WIDTH, (n, p))

class Buggy(Model):
    def variables(self):
        return {"height": Variable((), "a height")}

    def compute(self, features, n, seed, grid):
        with Path("attempts").open("a") as log:
            log.write(f"{n} {seed}\\n")
        return {"height": Cells.of(1 / n / (3 - seed))}

    def theory(self, ds):
        return {"height": sweep.Theory(claim=-1.0, tight=True)}
"""


@pytest.fixture
def study():
    Path("study").mkdir()
    Path("study/own.py").write_text(OWN)
    Path("study/beside.py").write_text("WIDTH = 3**0.5")


def test_a_workflow_names_a_function_that_only_run_and_plan_import(study):
    write_workflow("study/flow.toml", features=["gaussian", "own.py:flat"])
    assert cli("run", "study/flow.toml", "--workers", 2, "--no-plots").returncode == 0
    assert sweep.open("results/flow").bias.sel(features="flat").notnull().all()
    Path("imported").unlink()
    for command in "status", "fit":
        assert cli(command, "results/flow").returncode == 0
    assert not Path("imported").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bug_in_a_workflows_model_shows_its_traceback_and_is_tried_once(study, workers):
    Path("flow.toml").write_text('model = "study/own.py:Buggy"\nfeatures = "x"\nn = [2, 4, 8]')
    done = cli("run", "flow.toml", "--set", "seeds=4", "--workers", workers, "--no-plots")
    assert done.returncode == 1 and done.stderr.count("Traceback") == 1
    assert "Cells.of(1 / n / (3 - seed))" in done.stderr
    assert len(Path("attempts").read_text().splitlines()) == 12
    assert pd.read_csv("results/flow/exponents.csv").height_theory.tolist() == [-1]
    assert "theory of Buggy is left out" in cli("fit", "results/flow").stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("study/own.py:flatt", "did you mean 'flat'"), ("nowhere.py:flat", "no file nowhere.py")],
)
def test_a_wrong_name_or_file_is_named(study, name, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**TINY | {"features": name})


@pytest.mark.parametrize(
    "function",
    [
        lambda rng, n, p: 3 * rng.standard_normal((n, p)),
        lambda rng, n, p: 0.9 * rng.standard_normal((n, p)),
        lambda rng, n, p: rng.uniform(-1, 1, (n, p)),
        lambda rng, n, p: np.abs(rng.standard_normal((n, p))),
        lambda rng, n, p: rng.standard_t(5, (n, p)),
        lambda rng, n, p: rng.standard_normal((n, p)) / np.arange(1, p + 1),
    ],
)
def test_features_that_are_not_white_are_refused(function):
    with pytest.raises(sweep.InputError, match="is not whitened"):
        sweep.run(**TINY | {"features": function})


def hermite(rng, n, p):
    x, columns = rng.standard_normal(n), [np.ones(n)]
    for k in range(p - 1):
        columns.append((x * columns[-1] - np.sqrt(k) * columns[k - 1]) / np.sqrt(k + 1))
    return np.column_stack(columns)


@pytest.mark.parametrize(
    "function",
    [
        hermite,
        lambda rng, n, p: rng.standard_t(2.2, (n, p)) * np.sqrt(0.2 / 2.2),
        lambda rng, n, p: np.sqrt(p) * np.eye(p)[rng.integers(p, size=n)],
        lambda rng, n, p: (rng.random((n, p)) < 1e-3) * rng.standard_normal((n, p)) * 1e3**0.5,
        lambda rng, n, p: np.sqrt(p) * np.linalg.qr(rng.standard_normal((p, n)))[0].T,
        lambda rng, n, p: 2**0.5 * np.sin(np.pi * np.outer(rng.random(n), np.arange(0.5, p))),
    ],
)
def test_white_features_with_heavy_tails_or_structure_are_accepted(function):
    assert sweep.run(**TINY | {"features": function, "b": 1, "seeds": 1}).bias.notnull().any()
