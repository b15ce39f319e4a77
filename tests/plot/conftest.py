import numpy as np
import pytest
import xarray as xr

import sweep


@pytest.fixture(scope="session")
def result():
    axes = {"n": [16, 32, 64], "a": [0.5, 1, 2], "b": [1, 2, np.inf], "r": [0.25, 1, 2]}
    return sweep.run(features=["gaussian", "sine"], **axes, seeds=8, signs="random", workers=1)


@pytest.fixture
def cell(result):
    """One curve of each variable. Table 1 gives the bias Θ(n^−1.5)."""
    return result.sel(features="gaussian", a=1, b=1, r=1)


@pytest.fixture
def planted():
    """error = n^(−power) · width^(−1 or −2), with its axes in no usual order."""
    coords = {
        "seed": np.arange(4),
        "width": [50, 100, 200],
        "n": [10, 100, 1000],
        "kind": ["narrow", "wide"],
        "power": [1.0, 2.0, 3.0],
    }
    ds = xr.Dataset(coords=coords)
    factor = xr.DataArray([0.7, 0.9, 1.1, 1.3], dims="seed")
    steepness = xr.DataArray([1.0, 2.0], dims="kind")
    return ds.assign(error=factor * ds.width**-steepness * ds.n**-ds.power)
