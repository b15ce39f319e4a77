"""Whatever happens to a folder, no `ok` value differs from a fresh computation."""

import json
import os
import random
import shutil
import tempfile
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import xarray as xr
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import sweep
from sweep.cells import Cells
from sweep.model.axes import Exponents
from sweep.model.base import Model, Variable


def code(features, shift, n, power, seed):
    """Differs in every cell."""
    return 1e4 * (features == "y") + 1e3 * shift + 100 * n + 10 * power + seed


class Labelled(Model):
    power: Exponents
    shift: int = 0

    def own_axes(self):
        return {"power": np.array(self.power)}

    def variables(self):
        return {"label": Variable(("power",), "the cell's own coordinates")}

    def compute(self, features, n, seed, grid):
        return {"label": Cells.of(code(features, self.shift, n, grid["power"], seed))}


def some(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


WORKFLOWS = st.fixed_dictionaries(
    {
        "features": some("x", "y"),
        "n": some(4, 3, 2, 1),
        "power": some(3, 2, 1),
        "seeds": some(2, 1, 0),
        "shift": st.just(0) | st.just(1) | some(0, 1, 2),
    }
)


def assert_right(ds):
    """Values are checked where they are not NaN, which is how plain xarray is used."""
    shift = ds.coords.get("shift", json.loads(ds.attrs["settings"]).get("shift"))
    truth = code(ds.features, shift, ds.n, ds.power, ds.seed)
    assert ((ds.label == truth) | ds.label.isnull()).all()


class Folder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.out, self.backup = self.root / "out", self.root / "backup"
        self.lazy, self.harms, self.copied = [], 0, False
        self.seeded = mock.patch("random.SystemRandom", return_value=random.Random(0))
        self.seeded.start()

    def teardown(self):
        self.seeded.stop()
        shutil.rmtree(self.root)

    def attempt(self, keys):
        """The result, unless the run is rightly refused."""
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                return sweep.run(model=Labelled, **keys, out=self.out, plots=False, workers=1)
        except sweep.InputError as error:
            lost = self.harms > 1 and "its metadata is lost" in str(error)
            # An axis that is left from the store under a copy may as well be a user's array.
            left_over = self.copied and "holds your own array 'shift'" in str(error)
            assert "shift was" in str(error) or lost or left_over
            return None

    @initialize(keys=WORKFLOWS)
    def first_run(self, keys):
        self.run(keys)
        self.back_up()

    @rule(keys=WORKFLOWS)
    def run(self, keys):
        if (ds := self.attempt(keys)) is not None:
            assert ds.label.notnull().all()
            assert_right(ds)
            assert_right(sweep.open(self.out))
            self.lazy.append(xr.open_zarr(self.out / "risk.zarr", chunks=None))
            self.harms = 0

    @rule(keys=WORKFLOWS, moment=st.integers(0, 40))
    def killed_run(self, keys, moment):
        """A kill leaves the folder as it is between two renames, so copy it there."""
        frozen, renames, lock = self.root / "frozen", iter(range(10**6)), threading.Lock()

        def freezing(rename):
            def wrapper(*arguments):
                with lock:
                    if next(renames) == moment:
                        shutil.copytree(self.out, frozen)
                    return rename(*arguments)

            return wrapper

        with mock.patch.multiple(os, rename=freezing(os.rename), replace=freezing(os.replace)):
            self.attempt(keys)
        if frozen.exists():
            shutil.rmtree(self.out)
            frozen.rename(self.out)

    @rule()
    def back_up(self):
        shutil.rmtree(self.backup, ignore_errors=True)
        shutil.copytree(self.out, self.backup)

    @rule(forwards=st.booleans())
    def copy_over(self, forwards):
        """Like `cp -r`, in either direction; the work then goes on in the target."""
        self.copied = True
        source, target = (self.out, self.backup) if forwards else (self.backup, self.out)
        with suppress(shutil.Error):  # a file against a folder, where the dimensions differ
            shutil.copytree(source, target, dirs_exist_ok=True)
        if forwards:
            self.out.rename(self.root / "swap")
            self.backup.rename(self.out)
            (self.root / "swap").rename(self.backup)

    @rule(keys=WORKFLOWS)
    def start_again(self, keys):
        shutil.rmtree(self.out)
        self.run(keys)

    @precondition(lambda self: (self.out / "risk.zarr").exists())
    @rule(place=st.floats(0, 1, exclude_max=True), harm=st.sampled_from(["flip", "cut", "delete"]))
    def damage(self, place, harm):
        files = sorted(path for path in (self.out / "risk.zarr").rglob("*") if path.is_file())
        path = files[int(place * len(files))]
        data = bytearray(path.read_bytes() or b" ")
        data[len(data) // 3] ^= 1
        path.unlink()
        if harm != "delete":
            path.write_bytes(data if harm == "flip" else data[: len(data) // 3])
        self.harms += 2

    @invariant()
    def no_reader_sees_a_wrong_value(self):
        with suppress(sweep.RunError, sweep.InputError):
            ds = sweep.open(self.out)
            assert_right(ds)
            assert ds.label.notnull().where(ds.label_status == 1, True).all()
        for lazy in self.lazy[-3:]:
            with suppress(ValueError, RuntimeError, MemoryError):
                assert_right(lazy.copy().compute())


TestAnyHistory = Folder.TestCase
TestAnyHistory.settings = settings(
    max_examples=int(os.environ.get("SWEEP_HISTORIES", 20)),
    stateful_step_count=10,
    phases=[Phase.generate],  # shrinking would take minutes, and ten steps can be read
)
