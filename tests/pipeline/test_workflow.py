import codecs
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, cli, write_workflow

import sweep
from sweep.pipeline.workflow import files as source
from sweep.pipeline.workflow.schema import load


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sedes": 3}, "sedes: unknown key; did you mean 'seeds'"),
        ({"bandwidth": 3}, "bandwidth: belongs to other models, such as 'kernel'"),
        (
            {"model": "kernel", "a": None, "r": None, "width": 3},
            "width: belongs to other models, such as 'spectral', and not to 'kernel'",
        ),
        ({"a": 0}, "a: must be greater than 0"),
        ({"r": [1, -1]}, "r: must be greater than 0"),
        ({"b": -0.5}, "b: must be at least 0"),
        ({"a": float("nan")}, "a: nan is not a number"),
        ({"a": "inf"}, "a: must be at most"),
        ({"a": True}, "a: True is not a number"),
        ({"a": None}, "a: is required"),
        ({"r": []}, "r: has 0 values"),
        ({"n": 10.5}, "n: must be a whole number"),
        ({"ridge": 0.1}, "found b and ridge"),
        ({"b": None}, "found none"),
        ({"features": "gausian"}, "features: .* did you mean 'gaussian'"),
        ({"p": "inf"}, "p: inf needs sine features"),
        ({"p": "4m"}, "p: "),
        ({"a": {"from": 1, "to": 2}}, "a: a range needs 'count'"),
        ({"a": {"from": 1, "to": 2, "count": 1e12}}, "a: a range's count"),
        ({"seeds": 10**12}, "seeds: must be at most"),
        ({"seeds": 10**5, "a": np.arange(1, 999), "r": np.arange(1, 999)}, "grid is too large"),
        ({"n": 10**6}, r"n = 1,000,000 needs about [\d,]+ TB"),
        ({"window": [100, 200]}, "window: no n"),
        (
            {"figures": [{"name": "f", "kind": "phase", "x": "a", "y": "rr"}]},
            "figures: f: y: 'rr' is unknown",
        ),
        ({"figures": [{"name": "../f", "kind": "curves"}]}, "must be a file name"),
        (
            {"cluster": {"kind": "sge", "cores": 2, "processes": 4, "memory": "1GB"}},
            "4 is more than",
        ),
        ({"cluster": {"kind": "slurm", "core": 2}}, "cluster.core: .* did you mean 'cores'"),
        (
            {"cluster": {"kind": "slurm", "cores": 2, "memory": "100MB"}},
            "is what cluster.memory gives",
        ),
    ],
)
def test_a_bad_workflow_is_named_before_anything_is_written(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**TINY | keys, out="mine")
    assert not list(Path().iterdir())


def test_broken_toml_exits_2_with_its_line():
    Path("flow.toml").write_text("a = 1\nfeatures = gaussian\n")
    result = cli("run", "flow.toml")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "line 2" in result.stderr and "features = gaussian" in result.stderr


def test_ordinary_spellings_are_one_workflow():
    text = 'features = ["Gaussian"]\r\nn = 1e3\r\na = [0.30000000000000004, 0.3, 0.1]'
    text += '\r\nb = "inf"\r\nr = "1"\r\nseeds = 2'
    Path("flow.toml").write_bytes(codecs.BOM_UTF8 + text.encode())
    axes = {name: values.tolist() for name, values in load("flow.toml", {}).experiment.axes.items()}
    assert axes == {
        "features": ["gaussian"],
        "n": [1000],
        "a": [0.1, 0.3],
        "b": [np.inf],
        "r": [1],
        "seed": [0, 1],
    }


def test_overrides_take_toml_or_bare_words():
    texts = [
        "p=2n",
        "features=[sine, gaussian]",
        "n={from=8, to=32, count=3, spacing=log}",
        "b=[1, inf]",
    ]
    model = load(write_workflow(), source.assignments("--set", texts)).experiment.model
    assert (model.p, sorted(model.features), model.n, model.b) == (
        "2n",
        ["gaussian", "sine"],
        (8, 16, 32),
        (1, np.inf),
    )
